"""Captures that come in numbered pieces, and the limits on their size."""

import filecmp
import re
from collections.abc import Iterable
from pathlib import Path

from data_pipeline.errors import InputError

# Browsers and file managers rename a piece: "replay_2 (1).json", "Copy of replay_2.json".
_PIECE = r"(?:copy of )?{}_?(\d+)(?:[ (].*|[_-]copy\d*)?\.{}"
PACKET_PIECES = re.compile(_PIECE.format("pHistBytes", "bin"), re.IGNORECASE)
REPLAY_PIECES = re.compile(_PIECE.format("replay(?=_)", "json"), re.IGNORECASE)
_HEAD_BYTES = 1 << 16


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


def joined_pieces(
    path: Path, pattern: re.Pattern[str], mark: bytes
) -> tuple[list[Path], dict[str, int]]:
    """One file for each number, and the losses. `mark` shows a piece under any other name."""
    if not path.is_dir():
        return [path], {}
    found: dict[int, Path] = {}
    for file in (named := pieces(path, pattern)):
        first = found.setdefault(int(pattern.findall(file.name)[0]), file)
        if first != file and not filecmp.cmp(first, file, shallow=False):
            raise InputError(
                f"{path}: {first.name} and {file.name} have one number and differ, so they are of "
                "two captures. Give each capture a folder of its own."
            )
    for file in in_natural_order(set(path.glob("[!.]*")) - set(named)):
        if file.is_file() and file.suffix.lower() == named[0].suffix.lower():
            with file.open("rb") as content:
                if mark in content.read(_HEAD_BYTES):
                    raise InputError(
                        f"{file}: holds frames, but its name gives it no place among the pieces. "
                        f"Name it like {named[0].name}, with its own number, or move it elsewhere."
                    )
    missing = max(found) - min(found) + 1 - len(found)
    return [found[number] for number in sorted(found)], {"missing pieces": missing}


def require_exists(path: Path) -> None:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder. Check the path.")


def require_size(path: Path, size: int, limit: int, remedy: str) -> None:
    if size > limit:
        raise InputError(f"{path}: is larger than the limit of {limit >> 20} MiB. {remedy}")
