"""Convert a data set, motion capture or radar captures into prepared data."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from data_pipeline.errors import InputError
from data_pipeline.formats import CAPTURE, DATASETS, read_dataset
from data_pipeline.io.files import require_unused
from data_pipeline.io.processes import cores
from data_pipeline.records import Dataset
from w2b_tf.cli.commands.inspect import OVERLAY, describe_prepared, format_description
from w2b_tf.cli.flags.reading import add_reading_flags, reading_options


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="SOURCE")
    parser.add_argument("--format", required=True, help=", ".join([*DATASETS, CAPTURE]))
    add_writing_flags(parser)
    add_reading_flags(parser)


def add_writing_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DATA", help="a new folder")
    parser.add_argument("--workers", type=int, metavar="N", help="by default one for each core")


def run(flags: Namespace) -> None:
    require_unused(flags.out, "--out")
    write(read_dataset(flags.source, flags.format, reading_options(flags)), flags.format, flags)


def write(dataset: Dataset, format_name: str, flags: Namespace) -> None:
    from data_pipeline.preparation import write_store

    if flags.workers is not None and flags.workers < 1:
        raise InputError(f"--workers must be 1 or more, not {flags.workers}.")
    written = write_store(dataset, flags.out, format_name, flags.workers or cores())
    is_drawn = written.kind == "heatmaps" or (written.channels and written.skeleton)
    picture = flags.out / OVERLAY if is_drawn else None
    print(f"{format_description(describe_prepared(flags.out, picture))}\nWrote {flags.out}")
