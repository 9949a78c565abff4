"""`w2b train` of recipe `stream` with five stages of ten steps, whole process, beside a release.

python -m tools.benchmarks.short_run MARS RELEASE [--minutes M]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tools.benchmarks.common import table
from w2b_tf.families.stream.presets import STREAM

ROOT = Path(__file__).parents[2]


def seconds(checkout: Path, data: Path, settings: list[str]) -> tuple[float, float]:
    """By the clock, and of CPU time in all its processes."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "w2b_tf", "train", "--recipe=stream", f"--data={data}"]
        command += [f"--run={folder}/run", *(f"--set={setting}" for setting in settings)]
        environment = os.environ | {"PYTHONPATH": str(checkout)}
        start, used = time.perf_counter(), sum(os.times()[2:4])
        subprocess.run(command, cwd=checkout, env=environment, check=True, capture_output=True)
        return time.perf_counter() - start, sum(os.times()[2:4]) - used


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="prepared data")
    parser.add_argument("release", type=Path, help="a checkout of it, with its ops built")
    parser.add_argument("--minutes", type=float, default=STREAM.simulated_minutes)
    flags = parser.parse_args()
    same = [f"simulated_minutes={flags.minutes}", *(f"{s}.steps=10" for s in STREAM.stages())]
    runs = {
        f"The release, {flags.minutes:g} simulated minutes": (flags.release.resolve(), same),
        "Now, with the same settings": (ROOT, same),
        "Now, with `max_steps=10`: half a minute, one validation": (ROOT, ["max_steps=10"]),
    }
    times = [seconds(at, flags.data.resolve(), settings) for at, settings in runs.values()]
    rows = [
        [name, f"{clock:.1f}", f"{cpu:.1f}", f"{times[0][0] / clock:.1f}"]
        for name, (clock, cpu) in zip(runs, times, strict=True)
    ]
    print(table(["Run", "Seconds", "CPU seconds", "Times as fast"], rows))


if __name__ == "__main__":
    main()
