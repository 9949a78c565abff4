"""Write a run, or the shipped model, as the next version of a SavedModel."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import w2b_tf


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "run", type=Path, nargs="?", metavar="RUN", help="by default the shipped model"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="holds the versions")
    parser.add_argument(
        "--int8", action="store_true", help="quantize for LiteRT: faster, a little less accurate"
    )


def run(flags: Namespace) -> None:
    print(f"Wrote {w2b_tf.export(flags.run, flags.out, int8=flags.int8)}")
