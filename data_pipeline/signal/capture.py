"""A raw capture: its radar, and its frames, each read only when it is asked for."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from data_pipeline.captures.paths import require_exists
from data_pipeline.errors import InputError
from data_pipeline.signal import raw_files
from data_pipeline.signal.layout import Layout
from data_pipeline.signal.radar import BOARDS, AntennaArray, RawRadar
from data_pipeline.signal.settings import RawSettings, read_settings

MAX_FRAME_BYTES = 64 << 20  # For each chip.
_MIRRORED_RATIO = 4.0


@dataclass(frozen=True)
class RawOptions:
    """What the user says of a capture. Each outranks the settings file."""

    cfg: Path | None = None
    board: str | None = None
    lanes: int | None = None
    iq_order: str | None = None  # "iq" or "qi"
    flip: str | None = None  # "x", "z" or "xz"
    partial: bool = False


@dataclass(frozen=True)
class RawCapture:
    path: Path
    radar: RawRadar
    layout: Layout
    streams: list[raw_files.Stream]
    frames: int
    notes: tuple[str, ...] = ()

    def read(self, number: int) -> list[bytes]:
        size = self.layout.frame_bytes(self.radar.chirps)
        return [raw_files.read_span(stream, number * size, size) for stream in self.streams]

    def cube(self, number: int, channels: np.ndarray | None = None) -> np.ndarray:
        chirps = self.radar.chirps
        channels = np.arange(chirps.channels) if channels is None else channels
        return self.layout.decode(self.read(number), chirps, channels)


def open_capture(path: Path, options: RawOptions | None = None) -> RawCapture:
    """`path` is a DCA1000's file or the folder of its parts, or a cascade's folder."""
    options = options or RawOptions()
    require_exists(path)
    if path.is_file() and path.suffix.lower() in (".cfg", ".json", ".csv", ".npy"):
        raise InputError(f"{path}: is not a raw capture. Give the .bin file, or its folder.")
    path = path.parent if raw_files.CASCADE_FILE.fullmatch(path.name) else path
    is_cascade = path.is_dir() and any(path.glob("*_????_data.bin"))
    streams = [] if is_cascade else [raw_files.dca1000_stream(path)]
    settings = read_settings(options.cfg or _settings_beside(path))
    board, notes = _board(settings, options.board, is_cascade)
    if options.cfg is None:
        notes.append(f"The settings are those in {settings.path}.")
    layout = _layout(settings, board, options)
    if layout.lanes and not options.lanes and settings.lanes not in (None, layout.lanes):
        notes.append(
            f"It is read as {layout.lanes} lanes, the {board.name}'s, though the settings suggest "
            f"{settings.lanes}. If they are right, give --lanes {settings.lanes}."
        )

    if is_cascade:
        streams = raw_files.cascade_streams(path, settings, layout, options.partial)
        frames = sum(part.size for part in streams[0]) // layout.frame_bytes(settings.chirps)
    else:
        frames = raw_files.count_frames(streams[0], settings, layout, options.partial)
    radar = RawRadar(settings.chirps, board.flipped(options.flip or ""))
    capture = _with_used_lanes(RawCapture(path, radar, layout, streams, frames))
    return replace(capture, notes=(*notes, *_note_if_mirrored(capture)))


def _settings_beside(path: Path) -> Path:
    folder = path if path.is_dir() else path.parent
    found = sorted([*folder.glob("*.mmwave.json"), *folder.glob("*.cfg")])
    if len(found) != 1:
        beside = f"{len(found)} settings files lie" if found else "no .cfg or .mmwave.json lies"
        raise InputError(
            f"{path}: does not record its own dimensions, and {beside} beside it. "
            "Give the one that the radar ran with --cfg."
        )
    return found[0]


def _board(
    settings: RawSettings, named: str | None, is_cascade: bool
) -> tuple[AntennaArray, list[str]]:
    chirps, name, notes = settings.chirps, named or settings.board, []
    if is_cascade and (name != "cascade" or len(chirps.receivers) != 16):
        raise InputError(
            f"{settings.path}: a cascade's capture needs the .mmwave.json of its four chips, with "
            "all 16 receivers on, and no --board."
        )
    if name == "cascade" and not is_cascade:
        raise InputError(
            f"{settings.path}: is for a cascade. Give the folder that has master_0000_data.bin."
        )
    # The 77 GHz boards with a third transmitter share a layout, and all have one row of four.
    if not name and chirps.start_hz > 70e9 and (2 in chirps.transmitters or chirps.channels <= 4):
        name = "iwr1443" if settings.lanes == 4 else "iwr1843"
        notes.append(f"The antennas are taken to be an {name}'s. If they are not, give --board.")
    if not name:
        raise InputError(
            f"{settings.path}: does not name the board, and the wrong antenna layout would give "
            f"wrong angles. Give --board {', '.join(n for n in BOARDS if n != 'cascade')}."
        )
    board = BOARDS[name]
    transmitters, receivers = len(board.transmitters), len(board.receivers)
    if max(chirps.transmitters) >= transmitters or max(chirps.receivers) >= receivers:
        raise InputError(f"{settings.path}: uses antennas that the {name} lacks. Check --board.")
    return board, notes


def _layout(settings: RawSettings, board: AntennaArray, options: RawOptions) -> Layout:
    # The chip decides the lanes: Studio's file counts only those that are in use.
    lanes = None if board.name == "cascade" else options.lanes or board.lanes
    q_first = options.iq_order == "qi" if options.iq_order else settings.q_first
    layout = Layout(lanes, q_first, settings.bits)
    if lanes == 2 and settings.chirps.samples % 2:
        raise InputError(f"{settings.path}: two lanes need an even number of samples. Check it.")
    if layout.frame_bytes(settings.chirps) > MAX_FRAME_BYTES:
        raise InputError(
            f"{settings.path}: its frames are larger than the limit of {MAX_FRAME_BYTES >> 20} MiB "
            "for each chip. Use fewer loops or samples."
        )
    return layout


def _with_used_lanes(capture: RawCapture) -> RawCapture:
    """Which of four lanes carry fewer receivers is in no .cfg, but the others hold zeros."""
    receivers = capture.radar.chirps.receivers
    if capture.layout.lanes != 4 or len(receivers) == 4:
        return capture
    words = np.frombuffer(capture.read(capture.frames // 2)[0], "<i2").reshape(-1, 4)
    used = tuple(np.flatnonzero(words.any(axis=0)).tolist())
    used = used if len(used) == len(receivers) else receivers
    return replace(capture, layout=replace(capture.layout, used_lanes=used))


def _note_if_mirrored(capture: RawCapture) -> list[str]:
    """Echoes fade with range, so strong ones at the far end mean that I and Q are swapped."""
    chirps = capture.radar.chirps
    if chirps.sampling == "real":
        return []
    samples = capture.cube(capture.frames // 2, np.arange(1))
    power = (np.abs(np.fft.fft(samples)) ** 2).sum(axis=(0, 1))[1:]
    half = len(power) // 2
    if power[-half:].sum() <= _MIRRORED_RATIO * power[:half].sum():
        return []
    other = "iq" if capture.layout.q_first else "qi"
    return [
        "Most of the signal is in the far half of the range, as it is when I and Q are swapped. "
        f"Unless the strongest reflectors are that far away, give --iq_order {other}."
    ]
