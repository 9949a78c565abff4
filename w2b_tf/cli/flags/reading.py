"""The flags that tell a reader what a file does not say."""

import dataclasses
from argparse import ArgumentParser, Namespace

from data_pipeline.options import Options


def add_reading_flags(parser: ArgumentParser, *readers: str) -> None:
    """For these readers, or with none named for all."""
    group = parser.add_argument_group("what a file does not say")
    for field in dataclasses.fields(Options):
        if not readers or set(readers) & set(field.metadata["readers"]):
            group.add_argument(f"--{field.name}", **field.metadata["argument"])


def reading_options(flags: Namespace) -> Options:
    return Options(**{f.name: getattr(flags, f.name, None) for f in dataclasses.fields(Options)})
