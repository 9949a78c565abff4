"""Captures that come in numbered pieces, and the limits on their size."""

import filecmp
import re
from collections.abc import Iterable
from pathlib import Path

from data_pipeline.errors import InputError
from data_pipeline.io.progress import progress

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


def has_pieces(folder: Path, pattern: re.Pattern[str]) -> bool:
    return any(pattern.fullmatch(child.name) for child in folder.iterdir())


def joined_pieces(
    path: Path, pattern: re.Pattern[str], mark: bytes
) -> tuple[list[str], dict[str, int]]:
    """One file for each number, and the losses. `mark` shows a piece under any other name.

    A night has thousands of pieces, which take less memory as text than as paths.
    """
    if not path.is_dir():
        return [str(path)], {}
    found: dict[int, str] = {}
    others = []
    for name in sorted((child.name for child in path.iterdir()), key=str.casefold):
        if not (match := pattern.fullmatch(name)):
            others.append(path / name)
        elif (first := found.setdefault(int(match[1]), name)) != name and not filecmp.cmp(
            path / first, path / name, shallow=False
        ):
            raise InputError(
                f"{path}: {first} and {name} have one number and differ, so they are of "
                "two captures. Give each capture a folder of its own."
            )
    model = Path(found[min(found)])
    for file in in_natural_order(others):
        if file.name[0] != "." and file.is_file() and file.suffix.lower() == model.suffix.lower():
            with file.open("rb") as content:
                if mark in content.read(_HEAD_BYTES):
                    raise InputError(
                        f"{file}: holds frames, but its name gives it no place among the pieces. "
                        f"Name it like {model}, with its own number, or move it elsewhere."
                    )
    missing = max(found) - min(found) + 1 - len(found)
    return [str(path / found[number]) for number in sorted(found)], {"missing pieces": missing}


def in_turn(files: list[str]) -> Iterable[Path]:
    """A file alone shows its own progress."""
    paths = map(Path, files)
    return progress(paths, len(files), "files", "Reading") if files[1:] else paths


def require_exists(path: Path) -> None:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder. Check the path.")


def require_size(path: Path, size: int, limit: int, remedy: str) -> None:
    if size > limit:
        raise InputError(f"{path}: is larger than the limit of {limit >> 20} MiB. {remedy}")
