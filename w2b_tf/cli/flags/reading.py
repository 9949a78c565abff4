"""The flags that tell a reader what a file does not say, and the kinds of flag that recur."""

import dataclasses
import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable

from data_pipeline.options import Options


def add_reading_flags(parser: ArgumentParser, *readers: str) -> None:
    """For these readers, or with none named for all."""
    group = parser.add_argument_group("what a file does not say")
    for field in dataclasses.fields(Options):
        if not readers or set(readers) & set(field.metadata["readers"]):
            group.add_argument(f"--{field.name}", **field.metadata["argument"])


def reading_options(flags: Namespace) -> Options:
    return Options(**{f.name: getattr(flags, f.name, None) for f in dataclasses.fields(Options)})


def add_overwrite_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace --out if it exists")


def positive(kind: type, finite: bool = False) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not (value := kind(text)) > 0 or (finite and value == math.inf):
            raise ArgumentTypeError(f"must be positive, not {text}")
        return value

    return number


finite_positive = positive(float, finite=True)
