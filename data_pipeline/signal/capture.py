"""A raw capture: its radar, and its frames, each read only when it is asked for."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from data_pipeline.captures.paths import require_exists
from data_pipeline.errors import InputError
from data_pipeline.signal import iq_order, raw_files
from data_pipeline.signal.layout import Layout
from data_pipeline.signal.packets import Packets
from data_pipeline.signal.radar import BOARDS, AntennaArray, RawRadar
from data_pipeline.signal.settings import RawSettings, read_settings

MAX_FRAME_BYTES = 64 << 20  # For each chip.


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
    streams: Sequence[raw_files.Stream | Packets]
    whole: Sequence[int]  # The frames that have all of their samples, in order.
    notes: tuple[str, ...] = ()

    @property
    def frames(self) -> int:
        return self.whole[-1] + 1

    def has(self, number: int) -> bool:
        return self._last_whole(number) == number

    def _last_whole(self, number: int) -> int:
        return self.whole[max(0, bisect_right(self.whole, number) - 1)]

    def read(self, number: int) -> list[bytes]:
        """A frame that is not whole repeats the last that is."""
        number = self._last_whole(number)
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
    stream = None if is_cascade else raw_files.dca1000_stream(path)
    settings = read_settings(options.cfg or _settings_beside(path))
    board, notes = _board(settings, options.board, is_cascade)
    if options.cfg is None:
        notes.append(f"The settings are those in {settings.path}.")
    layout = _layout(settings, board, options)
    frame_bytes = layout.frame_bytes(settings.chirps)

    streams: Sequence[raw_files.Stream | Packets]
    whole: Sequence[int]
    if stream is None:
        streams = chips = raw_files.cascade_streams(path, settings, layout, options.partial)
        whole = range(sum(part.size for part in chips[0]) // frame_bytes)
    elif isinstance(stream, Packets):
        whole, losses = raw_files.whole_frames(stream, settings, layout, options.partial)
        streams, notes = [stream], notes + losses
    else:
        streams = [stream]
        whole = range(raw_files.count_frames(stream, settings, layout, options.partial))
    radar = RawRadar(settings.chirps, board.flipped(options.flip or ""))
    capture = _with_used_lanes(RawCapture(path, radar, layout, streams, whole, tuple(notes)))
    return _with_true_order(capture, settings, is_told=bool(options.iq_order))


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
    is_partly_used = lanes == 4 and len(settings.chirps.receivers) < 4
    if lanes and not (options.lanes or is_partly_used) and settings.lanes not in (None, lanes):
        raise InputError(
            f"{settings.path}: is for {settings.lanes} lanes, and an {board.name} has {lanes}. "
            f"Check --board. If it is right, give --lanes {lanes}."
        )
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


def _with_true_order(capture: RawCapture, settings: RawSettings, is_told: bool) -> RawCapture:
    """Tools that repack a capture may swap I and Q, and the settings do not show it."""
    chirps, layout = capture.radar.chirps, capture.layout
    if chirps.sampling == "real":
        return capture
    some = capture.whole[:: -(-len(capture.whole) // 3)]
    verdict = iq_order.judge(np.concatenate([capture.cube(n, np.arange(1)) for n in some]), chirps)
    # A cascade has one order, and w2b knows the one that it wrote itself.
    if verdict == "right" or (verdict != "swapped" and settings.knows_order and not is_told):
        return capture
    own, other = ("qi", "iq") if layout.q_first else ("iq", "qi")
    doubt = (
        "The signal is strong at the far end of the range, as it is when I and Q are swapped. "
        f"Unless the strongest reflectors are that far away, give --iq_order {other}."
    )
    # Q first is the setting that such a tool undoes, so it gets no benefit of the doubt.
    if is_told or (verdict == "far" and not layout.q_first):
        return replace(capture, notes=(*capture.notes, doubt))
    if verdict != "swapped":
        raise InputError(f"{capture.path}: {doubt} If they are, give --iq_order {own}.")
    note = (
        f"I and Q are read as {other}, against the settings: as {own}, the antennas' own leakage "
        f"lay at the far end of the range. --iq_order {own} undoes this."
    )
    swapped = replace(layout, q_first=not layout.q_first)
    return replace(capture, layout=swapped, notes=(*capture.notes, note))
