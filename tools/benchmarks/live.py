"""`w2b live` on a played board: the delay from a packet to its line, and memory over a long run.

Any other flags go to `w2b live`, which otherwise runs with its defaults. Linux only.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from tests.support.played_board import PlayedBoard, simulated_clouds
from tools.benchmarks.common import memory_mb, table

Clouds = list[list[list[float]]]


@contextmanager
def _running(
    clouds: Clouds, is_paced: bool, flags: list[str], sent_at: dict[int, float] | None = None
) -> Iterator[tuple[int, Iterator[bytes]]]:
    """The process's id, and its lines."""
    with tempfile.TemporaryDirectory() as folder:
        board = PlayedBoard(Path(folder), itertools.cycle(clouds), is_paced=is_paced)
        if sent_at is not None:
            board.on_last_byte = lambda number: sent_at.setdefault(number, time.perf_counter())
        command = [sys.executable, "-m", "w2b_tf", "live", *board.flags.split(), *flags]
        with board, subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            assert process.stdout
            try:
                yield process.pid, iter(process.stdout)
            finally:
                process.terminate()
                process.stdout.read()
    if process.returncode:
        sys.exit("`w2b live` failed.")


def delays(clouds: Clouds, frames: int, flags: list[str]) -> list[tuple[str, str]]:
    """At the radar's own rate, so that every frame finds the process asleep, as in use."""
    sent_at: dict[int, float] = {}
    with _running(clouds, True, flags, sent_at) as (_, lines):
        arrivals = [(time.perf_counter(), line) for line in itertools.islice(lines, frames)]
    records = [(at, json.loads(line)) for at, line in arrivals]
    ms = [1000 * (at - sent_at[record["frame"]]) for at, record in records]
    with_pose = sum(bool(record["people"]) for _, record in records)
    dropped = records[-1][1]["frame"] - len(records)
    return [
        ("Frames timed; with a pose; dropped", f"{len(ms):,}; {with_pose:,}; {dropped:,}"),
        ("Last byte to line, median", f"{np.median(ms):.2f} ms"),
        ("Last byte to line, p99", f"{np.percentile(ms, 99):.2f} ms"),
        ("Last byte to line, most", f"{max(ms):.2f} ms"),
    ]


def memory(clouds: Clouds, frames: int, flags: list[str]) -> list[tuple[str, str]]:
    marks, rows = {frames // 10, frames // 2, frames}, []
    with _running(clouds, False, ["--every_frame", *flags]) as (pid, lines):
        for count, _ in enumerate(itertools.islice(lines, frames), start=1):
            if count in marks:
                rows.append((f"Resident memory after {count:,} frames", f"{memory_mb(pid):.1f} MB"))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m tools.benchmarks.live", description=__doc__, allow_abbrev=False
    )
    parser.add_argument("--timed_frames", type=int, default=500, help="0 skips that part")
    parser.add_argument("--long_frames", type=int, default=30_000, help="0 skips that part")
    own, flags = parser.parse_known_args()
    clouds = simulated_clouds()
    rows = [("Points a frame, simulated", f"{np.mean([len(cloud) for cloud in clouds]):.0f}")]
    rows += delays(clouds, own.timed_frames, flags) if own.timed_frames else []
    rows += memory(clouds, own.long_frames, flags) if own.long_frames else []
    print(table((f"`{' '.join(['w2b live', *flags])}`, one person", "Measured"), rows))


if __name__ == "__main__":
    main()
