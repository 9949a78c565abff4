"""Score a run, overall, per action and per joint, beside the mean pose."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

import w2b_tf


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN")
    parser.add_argument("--subset", choices=("test", "validation", "train"), default="test")
    parser.add_argument("--data", type=Path, help="where the run's data is now, if it has moved")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(flags: Namespace) -> None:
    from w2b_tf.training.run import Run

    trained = Run(flags.run)
    report = w2b_tf.evaluate(trained, flags.subset, flags.data)
    print(json.dumps(report) if flags.json else trained.plan.family.task.format_report(report))
