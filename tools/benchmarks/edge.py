"""Installs the edge package from a git URL into a new environment, and runs it with no checkout.

It installs the last commit, needs the package index, and is for Linux.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from data_pipeline.simulate.scenes import simulate_activity
from data_pipeline.simulate.settings import Radar
from data_pipeline.skeletons import MARS_19
from tests.support import ROOT
from tools.benchmarks.captures import write_capture
from tools.benchmarks.common import table

# Those of Raspberry Pi OS 12 and Debian 12, whose glibc is 2.36.
ARM_PLATFORMS = [f"manylinux_2_{minor}_aarch64" for minor in range(17, 37)]


def _run(*command: str | Path, folder: Path) -> str:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment |= {"CC": "false", "CXX": "false"}  # So that needing a compiler is a failure.
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))}\n{done.stdout}{done.stderr}")
    return done.stdout


def _disk_mb(folder: Path) -> str:
    return f"{sum(path.lstat().st_blocks for path in folder.rglob('*')) * 512 / 1e6:.0f} MB"


def measure(folder: Path) -> list[tuple[str, str]]:
    pip, w2b = folder / "venv/bin/pip", folder / "venv/bin/w2b"
    url = f"git+{ROOT.as_uri()}#subdirectory=tools/edge"
    _run(sys.executable, "-m", "venv", "venv", folder=folder)
    empty = _disk_mb(folder / "venv")
    began_s = time.perf_counter()
    _run(pip, "install", url, folder=folder)
    rows = [
        ("Version", _run(w2b, "--version", folder=folder).strip()),
        ("Time to install", f"{time.perf_counter() - began_s:.0f} s"),
        ("The environment on disk; when empty", f"{_disk_mb(folder / 'venv')}; {empty}"),
    ]

    squats = simulate_activity("squat", 20, Radar(), MARS_19, seed=0)
    capture, seconds = write_capture(folder, "packets", 20, squats), []
    for _ in range(5):
        began_s = time.perf_counter()
        _run(w2b, "predict", capture, "--out", "poses.csv", "--overwrite", folder=folder)
        seconds.append(time.perf_counter() - began_s)
    poses = len((folder / "poses.csv").read_text().splitlines()) - 1
    rows.append(
        ("`w2b predict`, 20 s simulated, best of 5", f"{min(seconds):.2f} s; {poses} poses")
    )

    _run(pip, "wheel", "--no-deps", "--wheel-dir=arm", url, folder=folder)
    platforms = [f"--platform={name}" for name in ("manylinux2014_aarch64", *ARM_PLATFORMS)]
    (wheel,) = (folder / "arm").iterdir()
    _run(pip, "download", "--only-binary=:all:", "--dest=arm", *platforms, wheel, folder=folder)
    count = len([*(folder / "arm").iterdir()])
    return [*rows, ("Wheels for 64-bit Arm", f"{count}, of {_disk_mb(folder / 'arm')} in all")]


def main() -> None:
    argparse.ArgumentParser(
        prog="python -m tools.benchmarks.edge", description=__doc__
    ).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print(table(("The edge install", "Measured"), measure(Path(folder))))


if __name__ == "__main__":
    main()
