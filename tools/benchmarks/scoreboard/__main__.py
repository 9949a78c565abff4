"""Scores an export as users run it: default settings, through the tracker, on LiteRT.

python -m tools.benchmarks.scoreboard EXPORT --mars MARS --mmpose MMPOSE --radhar RADHAR

A real data set that is not named is left out. The simulated rows always run, unless --only.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

from absl import logging

import w2b_tf
from tools.benchmarks.common import table
from tools.benchmarks.scoreboard import real, simulated
from tools.benchmarks.scoreboard.measures import Row
from tools.benchmarks.scoreboard.strips import write_strips

REAL = {"radhar": real.on_radhar, "mmpose": real.on_mmpose, "mars": real.on_mars}
SIMULATED = {"walks": simulated.walks, "still": simulated.still, "absence": simulated.absence}
_MARKS = {None: "", True: "yes", False: "**no**"}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.benchmarks.scoreboard")
    parser.add_argument("export", type=Path)
    for name in REAL:
        parser.add_argument(f"--{name}", type=Path, metavar="CLONE")
    parser.add_argument("--subset", choices=("validation", "test"), default="validation")
    parser.add_argument("--only", nargs="+", choices=[*REAL, *SIMULATED])
    parser.add_argument("--picture", type=Path, default=Path("scoreboard.png"))
    flags = parser.parse_args(arguments)
    logging.set_verbosity(logging.ERROR)

    groups: dict[str, Callable[..., real.Rows]] = {
        name: partial(rows, source=source)
        for name, rows in REAL.items()
        if (source := getattr(flags, name))
    }
    estimator = w2b_tf.load(flags.export, "litert")
    results = [
        result
        for name, rows in (groups | SIMULATED).items()
        if name in (flags.only or [name])
        for result in rows(estimator, subset=flags.subset)
    ]
    cells = [[*row[:3], _MARKS[row.met]] for row in results if isinstance(row, Row)]
    print(table([f"On {flags.subset} data", "Measured", "Target", "Met"], cells))
    if plays := dict(result for result in results if not isinstance(result, Row)):
        write_strips(flags.picture, plays)
        print(f"\nLook at {flags.picture}.")


if __name__ == "__main__":
    main()
