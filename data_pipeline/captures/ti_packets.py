"""Files of TI's UART packets: the Demo Visualizer's `.dat`, and `pHistBytes_<n>.bin` pieces."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from data_pipeline.captures import clock, hex_text, timeline
from data_pipeline.captures.assemble import assemble, settings_of
from data_pipeline.captures.paths import PACKET_PIECES, joined_pieces, require_size
from data_pipeline.captures.ti_cfg import TiConfig, read_cfg, read_cfg_text
from data_pipeline.captures.ti_points import decode, firmware_tracks
from data_pipeline.captures.ti_stream import MAGIC, Packet, PacketParser
from data_pipeline.errors import InputError
from data_pipeline.options import Options
from data_pipeline.records import TI_CHANNELS, Intensity, Recording

MAX_BYTES = 4 << 30
MAX_LEADING_BYTES = 8 << 20  # With no packet in these, the file is something else.
_CHUNK_BYTES = 1 << 17
_CYCLES_PER_S = 200e6
_PLATFORM = re.compile(r"Platform: *(\wWRL?([16])\w+)", re.IGNORECASE)
_OLDEST_HEADER = re.compile(re.escape(MAGIC) + rb".{6}\x0a\x00", re.DOTALL)  # Platform, not length.


def read(path: Path, options: Options) -> Recording:
    files, losses = joined_pieces(path, PACKET_PIECES, MAGIC)
    require_size(path, sum(file.stat().st_size for file in files), MAX_BYTES)
    parser = PacketParser()
    return to_recording(path, _batches(path, files, parser), parser, options, losses=losses)


def _batches(path: Path, files: list[Path], parser: PacketParser) -> Iterator[list[Packet]]:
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


def _chunks(files: list[Path]) -> Iterator[bytes]:
    for path in files:
        if hex_text.is_hex(path):
            yield from hex_text.chunks(path)
            continue
        with path.open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                yield chunk


def to_recording(
    path: Path,
    batches: Iterable[list[Packet]],
    parser: PacketParser,
    options: Options,
    stamps: list[float] | None = None,
    losses: Mapping[str, int] | None = None,
) -> Recording:
    """`parser` and `stamps` (a host's time for each packet) are read once `batches` is used up."""
    beside = None if options.cfg else _cfg_beside(path)
    config, notes = _read_beside(beside) if beside else (None, [])
    settings = settings_of(options, config)
    parts, headers = [], []
    tracks: list[np.ndarray | None] = []
    for packets in filter(None, batches):
        parts.append(decode(packets, settings.doppler_step_mps))
        tracks += map(firmware_tracks, packets)
        headers.append(np.array(list(zip(*packets, strict=True))[:5], np.int64))
    if not parts:
        raise InputError(
            f"{path}: holds no whole TI packet (damaged ones: {parser.damaged_packets}). Record "
            "the radar's data port at its baud rate. Raw ADC samples and firmware are not packets."
        )
    intensities: set[Intensity] = set().union(*(part.intensities for part in parts))
    if len(intensities) > 1:
        raise InputError(f"{path}: mixes packets of SDK 2 and of SDK 3 or later. Split the file.")
    numbers, subframes, cycles, versions, platforms = np.concatenate(headers, axis=1)
    # The subframes of a frame come as packets with the same number.
    starts = np.flatnonzero(np.r_[True, (np.diff(numbers) != 0) | (np.diff(subframes) <= 0)])
    lengths = np.add.reduceat(np.concatenate([part.lengths for part in parts]), starts)
    points = np.concatenate([part.points for part in parts])
    host_s = None if stamps is None else np.array(stamps)[starts]
    frames = timeline.arrange(numbers[starts], host_s, lengths, points)
    starts, host_s = starts[frames.places], None if host_s is None else host_s[frames.places]
    columns = dict(zip(TI_CHANNELS, points[frames.rows].T, strict=True))

    # Other firmware counts on another processor, or not at all.
    has_known_cycles = np.median(versions >> 24) == 3 or np.median(platforms) == 0xA1443
    by_cycles = _cycle_rate(frames.numbers, cycles[starts]) if has_known_cycles else None
    if beside and config:
        by_host = timeline.by_host(host_s, frames.numbers, counted=True)
        is_named = beside.stem == path.stem
        misfit = _other_rate(config, by_cycles, by_host, is_named)
        if misfit := misfit or ("" if is_named else _other_band(beside, int(np.median(platforms)))):
            settings = settings_of(options)
            notes = [f"{beside.name}, beside the capture, is not used: {misfit}."]
    notes += frames.notes
    if intensities == {"linear"} and settings.doppler_step_mps is None:
        del columns["doppler"]
        notes.append("Doppler is left out: these packets need --cfg to turn its bins into m/s.")
    notes += _settle_missing_snr(columns)
    recording = assemble(
        path,
        columns,
        frames.lengths,
        frames.numbers,
        _clock(path, frames.numbers, host_s, by_cycles, settings.frame_rate, options),
        settings,
        intensity=next(iter(intensities), "db"),
        losses={**parser.losses, **frames.losses, **(losses or {})},
        notes=notes,
        tracks=[tracks[start] for start in starts.tolist()],
    )
    return replace(recording, format="ti_packets")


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


def _settle_missing_snr(columns: dict[str, np.ndarray]) -> list[str]:
    missing = np.isnan(columns["intensity"])
    if missing.sum() > len(missing) / 2:
        del columns["intensity"]
        return ["Intensity is left out: the packets lack side information, which guiMonitor sets."]
    if missing.any():
        columns["intensity"][missing] = 0
        return [f"{missing.sum():,} points came without side information, and are given 0 dB."]
    return []


def _cycle_rate(numbers: np.ndarray, cycles: np.ndarray) -> float | None:
    """The frame rate by the processor's cycle counter, if that runs steadily."""
    periods = (np.diff(cycles) % 2**32)[np.diff(numbers) == 1] / _CYCLES_PER_S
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
