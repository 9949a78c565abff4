"""Every command and public Python call, each in a new process, on small and large inputs.

Later rows use what earlier ones wrote in WORK, so run them all once before you use --only.
Linux only.
"""

import argparse
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tools.benchmarks.common import in_new_process, table

ROOT = Path(__file__).parents[2]
SECONDS = {"small": 20, "large": 3600, "night": 36_000}  # Of a capture, at 10 Hz.
_SCRIPTS = "from tools.benchmarks.interface_scripts import *; "


class Job(NamedTuple):
    name: str
    line: str  # After `w2b`, or Python if it has a bracket. A script prints its first result.
    frames: int = 0
    writes: str = ""  # Removed before each run.
    streams: bool = False  # Whether its first line is its first result. If not, its end is.


class Cost(NamedTuple):
    first_s: float
    total_s: float
    peak_mb: float


def _capture_jobs(seconds: int) -> Iterator[Job]:
    frames = 10 * seconds
    for kind, capture in (("packets", "capture.dat"), ("CSV", "capture.csv")):
        yield Job(f"inspect, {kind}", f"inspect {capture}", frames)
        line = f"predict {capture} --out poses.csv"
        yield Job(f"predict, {kind} to CSV", line, frames, writes="poses.csv")
    for suffix in ("npz", "jsonl", "trc"):
        line = f"predict capture.dat --out poses/a.{suffix}"
        yield Job(f"predict, packets to {suffix.upper()}", line, frames, writes="poses")
    line = "prepare capture.dat --format capture --out unlabelled"
    yield Job("prepare, packets", line, frames, writes="unlabelled")
    yield Job("data_pipeline.read", "read('capture.dat')", frames)


def _stream_jobs(seconds: int, is_large: bool) -> Iterator[Job]:
    frames, some = 10 * seconds, 3000 if is_large else 200
    line = f"live capture.dat --speed inf --frames {some}"
    yield Job("live, replayed flat out", line, some, streams=True)
    yield Job("record, a played board", f"record({some})", some, writes="take.w2b")
    line = f"view capture.dat --out a.gif --seconds {10 if is_large else 2}"
    yield Job("view, to a GIF", line, 100 if is_large else 20, writes="a.gif")
    yield Job("load, predict", "predict('capture.dat')", frames, streams=True)
    yield Job("load, step", f"step('capture.dat', {some})", some, streams=True)
    yield Job("live()", f"live('capture.dat', {some})", some, streams=True)
    yield Job("serve, connect", f"connect('capture.dat', {some})", some, streams=True)
    line = "calibrate project capture.csv --calibration rig.json --out pixels.csv"
    yield Job("calibrate mmvr", "calibrate mmvr --out rig.json", writes="rig.json")
    yield Job("calibrate project", line, frames, writes="pixels.csv")


def _run_jobs(task: str, recipe: str, minutes: float, steps: int) -> Iterator[Job]:
    data, run, again = f"{task}-data", f"{task}-run", f"{task}-again"
    for name, line, writes in (
        ("simulate", f"simulate --task {task} --minutes {minutes} --out {data}", data),
        ("inspect", f"inspect {data}", ""),
        (
            "train",
            f"train --data {data} --recipe {recipe} --run {run} --set max_steps={steps}",
            run,
        ),
        ("evaluate", f"evaluate {run}", ""),
        ("compare", f"compare {run}", ""),
        ("report", f"report {run} --skip_costs --out {task}.html", f"{task}.html"),
        ("export", f"export {run} --out {task}-model", f"{task}-model"),
        (
            "study --dry_run",
            f"study --data {data} --recipe {recipe} --out study --dry_run",
            "study",
        ),
        ("train()", f"train({data!r}, {recipe!r}, {again!r}, {steps})", again),
        ("evaluate()", f"w2b_tf.evaluate({run!r})", ""),
        ("export()", f"w2b_tf.export({run!r}, {again!r})", again),
        ("load_model, dataset", f"call_model({run!r})", ""),
    ):
        yield Job(f"{name}, {task}", line, writes=writes, streams=name.startswith("load_model"))


def _map_jobs(frames: int) -> Iterator[Job]:
    yield Job(
        "simulate --adc", f"simulate --task heatmap --adc {frames} --out raw", frames, writes="raw"
    )
    raw = "raw/horizontal --vertical raw/vertical --calibration raw/rig.json --gain 16"
    yield Job("process, to maps", f"process {raw} --out maps", frames, writes="maps")
    line = "process raw/horizontal --out points.csv"
    yield Job("process, to points", line, frames, writes="points.csv")
    line = "prepare maps --format mmvr --labels raw/labels.json --out map-data"
    yield Job("prepare, maps", line, frames, writes="map-data")
    line = "predict maps --model heatmap-model --out people.json"
    yield Job("predict, maps", line, frames, writes="people.json")
    yield Job("load, predict, maps", "predict_maps('maps', 'heatmap-model')", frames, streams=True)


def jobs(size: str, mars: Path) -> Iterator[Job]:
    yield from _capture_jobs(SECONDS[size])
    if size == "night":
        return
    is_large = size == "large"
    yield from _stream_jobs(SECONDS[size], is_large)
    yield from _run_jobs("points", "stream", *((20, 100) if is_large else (2, 10)))
    yield from _run_jobs("heatmap", "two_view_detr", *((1, 40) if is_large else (0.25, 10)))
    yield from _map_jobs(60 if is_large else 10)
    if is_large:
        pair = mars / "synced_data/woutlier/subject4/timesplit"
        files = shlex.join(str(pair / f"{name}_data_test.csv") for name in ("radar", "kinect"))
        line = f"pair {files} --yaw 0 --offset 0 --within 0.3 --out paired"
        yield Job("pair", line, writes="paired")
        line = f"prepare {shlex.quote(str(mars))} --format mars --out mars"
        yield Job("prepare, MARS", line, writes="mars")
    else:
        yield from (Job(line, line) for line in ("--help", "doctor", "benchmark --recipe small"))
        yield Job("demo, ten steps", "demo --out demo --set max_steps=10", writes="demo")


def measure(job: Job, folder: Path, checkout: Path) -> Cost:
    if job.writes:
        old = folder / job.writes
        shutil.rmtree(old) if old.is_dir() else old.unlink(missing_ok=True)
    is_script = re.match(r"[\w.]+\(", job.line)
    words = ["-c", _SCRIPTS + job.line] if is_script else ["-m", "w2b_tf", *shlex.split(job.line)]
    env, start = os.environ | {"PYTHONPATH": str(checkout)}, time.perf_counter()
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            [sys.executable, *words], cwd=folder, env=env, stdout=subprocess.PIPE, stderr=log
        ) as process,
    ):
        assert process.stdout
        process.stdout.readline()
        first_s = time.perf_counter() - start
        while process.stdout.read(1 << 16):
            pass
        _, status, usage = os.wait4(process.pid, 0)
        total_s = time.perf_counter() - start
        if status:
            log.seek(0)
            sys.exit(f"{job.line}: failed.\n{log.read().decode()[-2000:]}")
    return Cost(first_s if job.streams else total_s, total_s, usage.ru_maxrss / 1000)


def _write_captures(folder: Path, seconds: int, mars: Path) -> None:
    from data_pipeline.datasets.mars import read
    from data_pipeline.records import Recording
    from tools.benchmarks.captures import write_capture

    source = read(mars).recordings[2]
    assert isinstance(source, Recording)
    for kind, name in (("packets", "capture.dat"), ("csv", "capture.csv")):
        write_capture(folder, kind, seconds, source).rename(folder / name)


def _row(job: Job, size: str, cost: Cost, other: Cost | None = None) -> list[str]:
    rate = f"{job.frames / cost.total_s:,.0f}" if job.frames else ""
    row = [
        job.name,
        size,
        f"{cost.first_s:.2f}",
        f"{cost.total_s:.2f}",
        rate,
        f"{cost.peak_mb:.0f}",
    ]
    if other:
        row += [
            f"{other.total_s:.2f}",
            f"{other.peak_mb:.0f}",
            f"{other.total_s / cost.total_s:.1f}",
        ]
    return row


def main() -> None:
    parser = argparse.ArgumentParser("python -m tools.benchmarks.interfaces", description=__doc__)
    parser.add_argument("mars", type=Path, help="a clone of MARS")
    parser.add_argument("work", type=Path)
    parser.add_argument("--size", choices=SECONDS, action="append", help="by default not night")
    parser.add_argument("--only", default="", metavar="PATTERN", help="of the rows' names")
    parser.add_argument("--against", type=Path, help="another built checkout, to take turns with")
    parser.add_argument("--repeats", type=int, default=1, help="of which the median counts")
    flags = parser.parse_args()
    mars, checkouts = flags.mars.resolve(), [ROOT, *filter(None, [flags.against])]
    header = ["Work", "Input", "First result, s", "In all, s", "Frames a second", "Peak MB"]
    print(table(header + ["Other, s", "Its MB", "Times faster"] * bool(flags.against), []))
    for size in flags.size or ("small", "large"):
        (folder := flags.work / size).mkdir(parents=True, exist_ok=True)
        if not (folder / "capture.csv").exists():
            # Apart, since a child's peak memory is never below its parent's.
            in_new_process(_write_captures, folder, SECONDS[size], mars)
        for job in (job for job in jobs(size, mars) if re.search(flags.only, job.name)):
            turns = [
                [measure(job, folder, c.resolve()) for c in checkouts] for _ in range(flags.repeats)
            ]
            costs = (
                Cost(*map(statistics.median, zip(*own, strict=True)))
                for own in zip(*turns, strict=True)
            )
            print(f"| {' | '.join(_row(job, size, *costs))} |", flush=True)


if __name__ == "__main__":
    main()
