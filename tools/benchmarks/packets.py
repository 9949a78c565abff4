"""How fast TI packets go from a file's bytes to a recording, in processor time."""

import struct
import tempfile
import time
from pathlib import Path

import numpy as np

import data_pipeline
from tests.support import wire

KINDS = (
    "float",
    "fixed-point",
    "spherical",
    "compressed",
    "compressed spherical",
    "44-byte header",
    "48-byte header",
)
POINTS = ((10, 40), (100, 400))
BYTES, REPEATS = 8_000_000, 5


def megabytes_per_second() -> dict[str, float]:
    """The best of REPEATS, by the kind of packet and its number of points."""
    speeds = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "capture.dat"
        for kind in KINDS:
            for fewest, most in POINTS:
                size = path.write_bytes(stream(kind, fewest, most, BYTES))
                seconds = min(_seconds(path) for _ in range(REPEATS))
                speeds[f"{kind}, {fewest} to {most} points"] = size / 1e6 / seconds
    return speeds


def stream(kind: str, fewest: int, most: int, size: int) -> bytes:
    rng, data, number = np.random.default_rng(0), bytearray(), 0
    version = 0x02010004 if kind == "fixed-point" else 0x03060000
    while len(data) < size:
        count, number = int(rng.integers(fewest, most + 1)), number + 1
        records = _records(kind, count, rng)
        if kind == "48-byte header":
            data += wire.people_counting(number, [(6, records[0][1])])
        else:
            tail = (count, len(records), 0, *[0] * (kind == "44-byte header"))
            data += wire.packet(number, records, version, tail=tail)
    return bytes(data)


def _records(kind: str, count: int, rng: np.random.Generator) -> list[tuple[int, bytes]]:
    if kind == "fixed-point":
        return [(1, struct.pack("<HH", count, 9) + rng.bytes(12 * count))]
    if kind == "compressed":
        return [(301, struct.pack("<4fHH", 3e-4, 1e-4, 0.25, 1, count, 0) + rng.bytes(10 * count))]
    if kind in ("compressed spherical", "48-byte header"):
        return [(1020, struct.pack("<5f", 0.01, 0.01, 28e-5, 25e-5, 0.04) + rng.bytes(8 * count))]
    points = rng.random((count, 4), np.float32).tobytes()
    return [(1000 if kind == "spherical" else 1, points), (7, rng.bytes(4 * count))]


def _seconds(path: Path) -> float:
    start = time.process_time()
    recording = data_pipeline.read(path)
    seconds = time.process_time() - start
    if recording.losses:
        raise RuntimeError(f"The benchmark's packets were not all read: {recording.losses}")
    return seconds


if __name__ == "__main__":
    for name, speed in megabytes_per_second().items():
        print(f"{name}: {speed:.0f} MB/s")
