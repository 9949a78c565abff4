"""Captures of any length in each format, made by repeating a recording on a clock that runs on."""

import json
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from data_pipeline.channels import Channels, Selection
from data_pipeline.records import TI_CHANNELS, Recording
from tests.support import wire

T = TypeVar("T")
Clouds = Sequence[np.ndarray]  # Each of x, y, z, Doppler and SNR in dB.

RATE = 10
_EPOCH_S = 1_700_000_000
_CFG = wire.CFG.replace(" 50 1 0", f" {1000 // RATE} 1 0")
_PIECE_FRAMES = 100  # As TI's Industrial Visualizer saves them.


def write_repeated(folder: Path, format_name: str, seconds: float, source: Recording) -> Path:
    """A capture at RATE in one of FORMATS."""
    to_db = Selection("", Channels(source.channels, source.intensity), Channels(TI_CHANNELS, "db"))
    clouds = [to_db(frame.points).astype(float) for frame in source]
    for cloud in clouds:
        cloud[:, 4] = cloud[:, 4].round(1)  # As packets hold it.
    suffix, write = FORMATS[format_name]
    path = folder / f"{format_name}_{seconds:g}s{suffix}"
    write(path, clouds, round(seconds * RATE))
    return path


def _repeated(items: Iterable[T], frames: int) -> Iterator[tuple[int, T]]:
    return enumerate(islice(cycle(items), frames))


def _write(path: Path, head: bytes, parts: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.write(head)
        file.writelines(parts)


def _packets(clouds: Clouds, frames: int) -> Iterator[bytes]:
    for number, packet in _repeated((wire.floats(0, cloud) for cloud in clouds), frames):
        cycles = number * (200_000_000 // RATE) % 2**32
        yield packet[:20] + struct.pack("<II", number, cycles) + packet[28:]


def _write_packets(path: Path, clouds: Clouds, frames: int) -> None:
    _write(path, b"", _packets(clouds, frames))


def _write_pieces(path: Path, clouds: Clouds, frames: int) -> None:
    path.mkdir()
    packets = _packets(clouds, frames)
    for piece in range(0, frames, _PIECE_FRAMES):
        name = f"pHistBytes_{piece // _PIECE_FRAMES + 1}.bin"
        _write(path / name, b"", islice(packets, _PIECE_FRAMES))


def _write_hex(path: Path, clouds: Clouds, frames: int) -> None:
    _write(path, b"", (f"{packet.hex(' ')}\n".encode() for packet in _packets(clouds, frames)))


def _write_packet_csv(path: Path, clouds: Clouds, frames: int) -> None:
    tails = _repeated((str(list(wire.floats(0, cloud)[28:]))[1:] for cloud in clouds), frames)
    rows = (
        f'{_EPOCH_S + i / RATE:.3f},"{str(list(packet[:28]))[:-1]}, {tail}"\n'.encode()
        for (i, tail), packet in zip(tails, _packets(clouds, frames), strict=True)
    )
    _write(path, b"Timestamp,RawData\n", rows)


def _write_recording(path: Path, clouds: Clouds, frames: int) -> None:
    def block(number: int, data: bytes) -> bytes:
        checked = struct.pack("<dI", _EPOCH_S + number / RATE, len(data)) + data
        return b"\xabW2B" + struct.pack("<I", zlib.crc32(checked)) + checked

    setup = json.dumps({"board": "xWR18xx", "cfg_name": "a.cfg", "cfg": _CFG, "mounting": None})
    head = b"w2b recording 1\n" + block(0, setup.encode()) + block(0, b"")
    _write(path, head, (block(*each) for each in enumerate(_packets(clouds, frames))))


def _filled(
    templates: Iterable[bytes], frames: int, clock: Callable[[int], str]
) -> Iterator[bytes]:
    """Each frame's text, with its number for # and its time for @."""
    for number, text in _repeated(templates, frames):
        yield text.replace(b"#", b"%d" % number).replace(b"@", clock(number).encode())


def _write_csv(path: Path, clouds: Clouds, frames: int) -> None:
    row = b"#,%d,%.5g,%.5g,%.5g,%.5g,%.5g,@\n"
    templates = (b"".join(row % (len(cloud), *point) for point in cloud) for cloud in clouds)
    head = b"Frame #,# Obj,X,Y,Z,Doppler,Intensity [dB],Abs Time\n"
    _write(path, head, _filled(templates, frames, lambda i: f"{_EPOCH_S + i / RATE:.3f}"))


def _write_radhar(path: Path, clouds: Clouds, frames: int) -> None:
    def template(cloud: np.ndarray) -> bytes:
        return "".join(
            f'header: \n  seq: #\n  stamp: \n@\n  frame_id: "ti_mmwave"\npoint_id: {i}\n'
            f"x: {y:.5g}\ny: {-x:.5g}\nz: {z:.5g}\nrange: 2.0\nvelocity: {doppler:.5g}\n"
            f"doppler_bin: 8\nbearing: 0.0\nintensity: {snr:.5g}\n---\n"
            for i, (x, y, z, doppler, snr) in enumerate(cloud)
        ).encode()

    def clock(number: int) -> str:
        return f"    secs: {_EPOCH_S + number // RATE}\n    nsecs: {number % RATE * 10**9 // RATE}"

    _write(path, b"", _filled(map(template, clouds), frames, clock))


def _write_json(path: Path, clouds: Clouds, frames: int, in_pieces: bool) -> None:
    def template(cloud: np.ndarray) -> bytes:
        rows = json.dumps([[*point, 40.0, 255.0] for point in cloud.round(5).tolist()])
        fields = f'"error": 0, "frameNum": #, "pointCloud": {rows}'
        return f'{{"timestamp": @, "frameData": {{{fields}}}}}'.encode()

    def write(file: Path, entries: Iterator[bytes]) -> None:
        head = f'{{"cfg": {json.dumps(_CFG.splitlines())}, "data": ['.encode()
        _write(file, head + next(entries), (b", " + entry for entry in entries))
        with file.open("ab") as end:
            end.write(b"]}")

    entries = _filled(map(template, clouds), frames, lambda i: str((_EPOCH_S + i / RATE) * 1000))
    if not in_pieces:
        write(path, entries)
        return
    path.mkdir()
    for piece in range(0, frames, _PIECE_FRAMES):
        write(path / f"replay_{piece // _PIECE_FRAMES + 1}.json", islice(entries, _PIECE_FRAMES))


def _write_bag(path: Path, clouds: Clouds, frames: int, storage: str = "") -> None:
    from rosbags import rosbag1, rosbag2
    from rosbags.typesys import Stores, get_typestore

    kind = "sensor_msgs/msg/PointCloud2"
    store = get_typestore(Stores.ROS2_HUMBLE if storage else Stores.ROS1_NOETIC)
    types: dict[str, Any] = store.types
    names = ("x", "y", "z", "velocity", "intensity")
    layout = [types["sensor_msgs/msg/PointField"](n, 4 * i, 7, 1) for i, n in enumerate(names)]
    time = types["builtin_interfaces/msg/Time"](0, 0)
    header = types["std_msgs/msg/Header"](*[0][: not storage], time, "")

    def message(cloud: np.ndarray) -> bytes:
        rows = cloud[:, [1, 0, 2, 3, 4]] * (1, -1, 1, 1, 1)
        data = np.frombuffer(rows.astype("<f4").tobytes(), np.uint8)
        points = types[kind](header, 1, len(cloud), layout, False, 20, len(data), data, True)
        return bytes((store.serialize_cdr if storage else store.serialize_ros1)(points, kind))

    bag: Any = rosbag1.Writer(path) if not storage else None
    bag = bag or rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
    with bag:
        connection = bag.add_connection("/ti_mmwave/radar_scan_pcl", kind, typestore=store)
        for number, data in _repeated(map(message, clouds), frames):
            nanoseconds = _EPOCH_S * 10**9 + number * 10**9 // RATE
            # The stamp follows ROS 2's four bytes of encoding, or ROS 1's counter.
            first = data[:4] if storage else struct.pack("<I", number)
            stamp = struct.pack("<II", *divmod(nanoseconds, 10**9))
            bag.write(connection, nanoseconds, first + stamp + data[12:])


FORMATS: dict[str, tuple[str, Callable[[Path, Clouds, int], None]]] = {
    "packets": (".dat", _write_packets),
    "packet_pieces": ("", _write_pieces),
    "w2b": (".w2b", _write_recording),
    "csv": (".csv", _write_csv),
    "hex": (".txt", _write_hex),
    "packet_csv": (".csv", _write_packet_csv),
    "json": (".json", partial(_write_json, in_pieces=False)),
    "json_pieces": ("", partial(_write_json, in_pieces=True)),
    "ros1": (".bag", _write_bag),
    "ros2_sqlite": ("", partial(_write_bag, storage="SQLITE3")),
    "ros2_mcap": ("", partial(_write_bag, storage="MCAP")),
    "radhar": (".txt", _write_radhar),
}
