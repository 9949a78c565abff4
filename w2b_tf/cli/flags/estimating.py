"""The flags that choose a model, and where it runs."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from absl import logging

import w2b_tf
from data_pipeline.tracking.target import HOLD_S
from w2b_tf.cli.flags.reading import positive
from w2b_tf.console import import_tensorflow
from w2b_tf.families.tasks import TASKS
from w2b_tf.inference.card import Card
from w2b_tf.inference.export import Export
from w2b_tf.inference.runtimes import RUNTIMES, fastest_runtime


def add_model_flags(parser: ArgumentParser) -> None:
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--model", type=Path, metavar="DIR", help="an export; by default the shipped model"
    )
    where.add_argument(
        "--server",
        metavar="URL",
        help="run the network on `w2b serve` or TF Serving, at its REST address: "
        "http://HOST:8501, with /v1/models/NAME if the name is not w2b",
    )
    parser.add_argument(
        "--runtime", choices=RUNTIMES, help="by default litert, wherever the export has it"
    )
    parser.add_argument(
        "--hold_minutes",
        type=positive(float),
        default=HOLD_S / 60,
        metavar="N",
        help=f"how long someone who keeps quite still stays present; by default {HOLD_S / 60:g}",
    )


def add_output_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--angles", action="store_true", help="add joint angles, in degrees")
    parser.add_argument(
        "--room",
        action="store_true",
        help="give joints in room coordinates: level, with the floor under the radar at 0",
    )


def expect_many_shapes() -> None:
    """Call it before TensorFlow is imported. Its oneDNN builds and keeps kernels for each shape
    that it meets, which for clouds of every size doubles the time and takes hundreds of MB."""
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")


def load_estimator(flags: Namespace, export: Export | None = None) -> Any:
    """Without `export`, the one that the flags name, which must be for point clouds."""
    if flags.server is not None:
        estimator = w2b_tf.connect(flags.server)
    else:
        if export is None:
            (export := Export.read(flags.model)).card_as(Card)
        runtime = flags.runtime or fastest_runtime(export)
        if runtime == "saved_model":
            if export.card.has_state:
                expect_many_shapes()
            import_tensorflow()
        estimator = TASKS[export.card.task].estimator(export, runtime, None)
    estimator.hold_s = 60 * flags.hold_minutes
    if estimator.card.simulated:
        logging.info("%s was trained on simulated data only.", flags.server or flags.model)
    return estimator
