"""Write a run, or the shipped model, as the next version of a SavedModel."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import w2b_tf
from data_pipeline.errors import InputError
from w2b_tf.console import import_tensorflow


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "run", type=Path, nargs="?", metavar="RUN", help="by default the shipped model"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="holds the versions")
    parser.add_argument(
        "--int8", action="store_true", help="quantize for LiteRT: faster, a little less accurate"
    )


def run(flags: Namespace) -> None:
    print(f"Wrote {_int8(flags) if flags.int8 else w2b_tf.export(flags.run, flags.out)}")


def _int8(flags: Namespace) -> Path:
    from w2b_tf.serving.export import export
    from w2b_tf.training.run import Run

    if flags.run is None:
        raise InputError("--int8 needs a RUN. The shipped model is exported only as it is.")
    opened = Run(flags.run)
    opened.require_finished("export")
    import_tensorflow()
    return export(opened, flags.out, int8=True)
