"""The guard on --out, for commands that turn one input into a file."""

import shutil
from argparse import ArgumentParser
from collections.abc import Iterable
from pathlib import Path

from data_pipeline.errors import InputError


def add_overwrite_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace --out if it exists")


def check_targets(targets: Iterable[Path], source: Path, overwrite: bool) -> None:
    for target in filter(Path.exists, targets):
        if not target.is_file() or (source.exists() and target.samefile(source)):
            raise InputError(
                f"{target}: is the capture itself, or not a file. Choose another --out."
            )
        if not overwrite:
            raise InputError(f"{target}: already exists. Choose another --out, or add --overwrite.")


def free_bytes(target: Path) -> int:
    """On the disk that holds `target`, or would."""
    target = target.resolve()
    return shutil.disk_usage(next(filter(Path.exists, (target, *target.parents)))).free
