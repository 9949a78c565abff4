"""Convert a data set, motion clips or a capture into prepared data."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from data_pipeline.files import require_unused
from w2b_tf.cli.console import import_tensorflow
from w2b_tf.cli.inspect import describe_prepared, format_description


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="SOURCE")
    parser.add_argument("--format", required=True, help="mars, joints22 or csv")
    parser.add_argument("--out", type=Path, required=True, metavar="DATA", help="a new folder")


def run(flags: Namespace) -> None:
    from data_pipeline.formats import read_dataset

    require_unused(flags.out, "--out")
    dataset = read_dataset(flags.source, flags.format)

    import_tensorflow()
    from data_pipeline.store import write_store

    print(format_description(describe_prepared(write_store(dataset, flags.out, flags.format))))
    print(f"Wrote {flags.out}")
