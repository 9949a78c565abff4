"""Files of TI's UART packets: the Demo Visualizer's `.dat`, and `pHistBytes_<n>.bin` pieces."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from data_pipeline.captures import clock, hex_text, timeline
from data_pipeline.captures.assemble import assemble, settings_of
from data_pipeline.captures.firmware_tracks import by_time, track_blocks
from data_pipeline.captures.paths import PACKET_PIECES, in_turn, joined_pieces
from data_pipeline.captures.ti_cfg import TiConfig, read_cfg, read_cfg_text
from data_pipeline.captures.ti_points import decode, firmware_tracks
from data_pipeline.captures.ti_stream import MAGIC, Packet, PacketParser
from data_pipeline.errors import InputError
from data_pipeline.io import spool
from data_pipeline.io.progress import reading
from data_pipeline.io.spool import Array
from data_pipeline.options import Options
from data_pipeline.records import TI_CHANNELS, Intensity, Recording

MAX_LEADING_BYTES = 8 << 20  # With no packet in these, the file is something else.
_CHUNK_BYTES = 1 << 17
_CYCLES_PER_S = 200e6
_PLATFORM = re.compile(r"Platform: *(\wWRL?([16])\w+)", re.IGNORECASE)
_OLDEST_HEADER = re.compile(re.escape(MAGIC) + rb".{6}\x0a\x00", re.DOTALL)  # Platform, not length.


def read(path: Path, options: Options) -> Recording:
    files, losses = joined_pieces(path, PACKET_PIECES, MAGIC)
    parser = PacketParser()
    return to_recording(path, _batches(path, files, parser), parser, options, losses=losses)


def _batches(path: Path, files: list[str], parser: PacketParser) -> Iterator[list[Packet]]:
    found, head = False, b""
    for chunk in _chunks(files):
        packets = parser.feed(chunk)
        found, head = found or bool(packets), head or chunk
        yield packets
        if not found and parser.skipped_bytes > MAX_LEADING_BYTES:
            break
    yield (packets := parser.finish())
    if not (found or packets) and _OLDEST_HEADER.search(head):
        raise InputError(
            f"{path}: has the 52-byte header of TI's oldest people-counting firmware, which w2b "
            "does not read. Record with the out-of-box or the 3D People Tracking firmware."
        )


def _chunks(files: list[str]) -> Iterator[bytes]:
    for path in in_turn(files):
        if hex_text.is_hex(path):
            yield from hex_text.chunks(path)
            continue
        with path.open("rb") as file:
            yield from reading(iter(partial(file.read, _CHUNK_BYTES), b""), path.stat().st_size)


def to_recording(
    path: Path,
    batches: Iterable[list[Packet]],
    parser: PacketParser,
    options: Options,
    stamps: Callable[[], Array] | None = None,
    losses: Mapping[str, int] | None = None,
) -> Recording:
    """`parser` and `stamps` (a host's time for each packet) are read once `batches` is used up."""
    beside = None if options.cfg else _cfg_beside(path)
    config, notes = _read_beside(beside) if beside else (None, [])
    settings = settings_of(options, config)
    found, intensities = _decoded(batches, settings.doppler_step_mps)
    if not found:
        raise InputError(
            f"{path}: holds no whole TI packet (damaged ones: {parser.damaged_packets}). Record "
            "the radar's data port at its baud rate. Raw ADC samples and firmware are not packets."
        )
    if len(intensities) > 1:
        raise InputError(f"{path}: mixes packets of SDK 2 and of SDK 3 or later. Split the file.")
    found |= _of_frames(found, stamps() if stamps else None)
    host_s = np.asarray(found["stamps"]) if stamps else None
    numbers = np.asarray(found["numbers"])
    frames = timeline.arrange(numbers, host_s, found["lengths"], found["points"])
    host_s = None if host_s is None else frames.of_each(host_s)
    points = frames.of_points(found["points"])
    columns = {name: spool.column(points, i) for i, name in enumerate(TI_CHANNELS)}

    # Other firmware counts on another processor, or not at all.
    major, platform = (int(np.median(spool.sampled(found[n]))) for n in ("majors", "platforms"))
    has_known_cycles = major == 3 or platform == 0xA1443
    by_cycles = _cycle_rate(frames, found["cycles"]) if has_known_cycles else None
    if beside and config:
        by_host = timeline.by_host(host_s, frames.numbers, counted=True)
        is_named = beside.stem == path.stem
        misfit = _other_rate(config, by_cycles, by_host, is_named)
        if misfit := misfit or ("" if is_named else _other_band(beside, platform)):
            settings = settings_of(options)
            notes = [f"{beside.name}, beside the capture, is not used: {misfit}."]
    notes += frames.notes
    if intensities == {"linear"} and settings.doppler_step_mps is None:
        del columns["doppler"]
        notes.append("Doppler is left out: these packets need --cfg to turn its bins into m/s.")
    notes += _settle_missing_snr(columns)
    times = _clock(path, frames.numbers, host_s, by_cycles, settings.frame_rate, options)
    recording = assemble(
        path,
        columns,
        frames.lengths,
        frames.numbers,
        times,
        settings,
        intensity=next(iter(intensities), "db"),
        losses={**parser.losses, **frames.losses, **(losses or {})},
        notes=notes,
        tracks=by_time(found, times.time_s, found["starts"], frames.places),
    )
    return replace(recording, format="ti_packets")


def _decoded(
    batches: Iterable[list[Packet]], doppler_step_mps: float | None
) -> tuple[dict[str, Array], set[Intensity]]:
    """The points, and the fields of each packet."""
    found, intensities = spool.Spool(), set()
    for packets in filter(None, batches):
        points, lengths, kinds = decode(packets, doppler_step_mps)
        intensities |= kinds
        headers = np.array(list(zip(*packets, strict=True))[:5], np.int64)
        numbers, subframes, cycles, versions, platforms = headers
        found.add(points=points, lengths=lengths, numbers=numbers, subframes=subframes)
        found.add(cycles=cycles, majors=versions >> 24, platforms=platforms)
        found.add(**track_blocks(list(map(firmware_tracks, packets))))
    return found.finish(), intensities


def _of_frames(packets: Mapping[str, Array], stamps: Array | None) -> dict[str, Array]:
    """The subframes of a frame come as packets with the same number."""
    numbers, subframes = packets["numbers"], packets["subframes"]
    starts = spool.run_starts(lambda number, sub: (number != 0) | (sub <= 0), numbers, subframes)
    own = {"numbers": numbers, "cycles": packets["cycles"], "stamps": stamps}
    frames = {name: spool.picked(each, starts) for name, each in own.items() if each is not None}
    lengths = spool.sums(packets["lengths"], np.diff(starts, append=len(numbers)))
    return frames | {"lengths": spool.put_aside(lengths), "starts": spool.put_aside(starts)}


def _cfg_beside(path: Path) -> Path | None:
    folder = path if path.is_dir() else path.parent
    found = [file for file in folder.glob("[!.]*.[cC][fF][gG]") if file.is_file()]
    found = [file for file in found if file.stem == path.stem] or found
    return found[0] if len(found) == 1 else None


def _read_beside(cfg: Path) -> tuple[TiConfig | None, list[str]]:
    try:
        note = f"Settings come from {cfg.name}, beside the capture. --cfg names another file."
        return read_cfg(cfg), [note]
    except InputError as error:
        return None, [f"The .cfg beside the capture is not used. {error}"]


def _other_rate(
    config: TiConfig, by_cycles: float | None, by_host: clock.FrameTimes | None, is_named: bool
) -> str:
    measured = by_cycles or (by_host.rate if by_host else None)
    # The cycle counter is exact, and a file of another name has nothing else to speak for it.
    tolerance = 0.03 if by_cycles and not is_named else 0.2
    if (
        measured
        and config.frame_rate
        and not timeline.agree(config.frame_rate, measured, tolerance)
    ):
        return f"it is for {config.frame_rate:.3g} Hz, and the packets come at {measured:.3g}"
    return ""


def _other_band(cfg: Path, platform: int) -> str:
    """A chip's first digit tells 60 GHz from 77, and no board runs the other band's settings."""
    stated, chip = _PLATFORM.search(read_cfg_text(cfg)), f"{platform & 0xFFFF:x}"
    if stated and chip[0] in "16" and stated[2] != chip[0]:
        return f"it is for an {stated[1]}, and the packets are from an xWR{chip}"
    return ""


def _settle_missing_snr(columns: dict[str, Array]) -> list[str]:
    missing = spool.count(np.isnan, snr := columns["intensity"])
    if missing > len(snr) / 2:
        del columns["intensity"]
        return ["Intensity is left out: the packets lack side information, which guiMonitor sets."]
    if missing:
        columns["intensity"] = spool.mapped(lambda own: np.where(np.isnan(own), 0, own), snr)
        return [f"{missing:,} points came without side information, and are given 0 dB."]
    return []


def _cycle_rate(frames: timeline.Frames, cycles: Array) -> float | None:
    """The frame rate by the processor's cycle counter, if that runs steadily."""
    are_next = np.diff(frames.numbers) == 1
    periods = (np.diff(frames.of_each(cycles)) % 2**32)[are_next] / _CYCLES_PER_S
    if len(periods) < 2:
        return None
    typical = float(np.median(periods))
    steady = np.abs(periods - typical) <= 0.1 * typical
    if steady.mean() < 0.8 or not 0.01 <= typical <= 2:
        return None
    return round(1 / float(periods[steady].mean()), 2)


def _clock(
    path: Path,
    numbers: np.ndarray,
    host_s: np.ndarray | None,
    by_cycles: float | None,
    rate: float | None,
    options: Options,
) -> clock.FrameTimes:
    if times := timeline.frame_times(path, numbers, host_s, rate, options):
        if rate and by_cycles and not timeline.agree(rate, by_cycles):
            timeline.require_same_rate(path, rate, by_cycles, "its cycle counter", options)
            doubt = f"{rate:.3g} Hz is used, but the cycle counter suggests {by_cycles:.3g} Hz."
            return times._replace(notes=(f"{doubt} Check --frame_rate.",))
        return times
    if by_cycles:
        note = (
            f"The rate of {by_cycles:.3g} Hz comes from the packets' cycle counter, taken to run "
            "at 200 MHz. --cfg or --frame_rate replaces it."
        )
        return clock.from_counter(numbers, by_cycles, note)
    return clock.assumed(numbers, "The packets have no usable clock")
