"""Captures that come in numbered pieces, and the limits on their size."""

import re
from collections.abc import Iterable
from pathlib import Path

from data_pipeline.errors import InputError

PACKET_PIECES = re.compile(r"pHistBytes_?\d+\.bin", re.IGNORECASE)
REPLAY_PIECES = re.compile(r"replay_\d+\.json", re.IGNORECASE)


def in_natural_order(paths: Iterable[Path]) -> list[Path]:
    """2 comes before 10."""

    def key(path: Path) -> tuple[list[int | str], str]:
        parts = re.split(r"([0-9]+)", path.name.casefold())
        return [int(part) if i % 2 else part for i, part in enumerate(parts)], path.name

    return sorted(paths, key=key)


def pieces(path: Path, pattern: re.Pattern[str]) -> list[Path]:
    """A file is its own only piece."""
    if not path.is_dir():
        return [path]
    return in_natural_order(child for child in path.iterdir() if pattern.fullmatch(child.name))


def require_exists(path: Path) -> None:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder. Check the path.")


def require_size(path: Path, size: int, limit: int, remedy: str = "Split it into parts.") -> None:
    if size > limit:
        stated = f"{limit >> 30} GiB" if limit >> 30 else f"{limit >> 20} MiB"
        raise InputError(f"{path}: is larger than the limit of {stated}. {remedy}")
