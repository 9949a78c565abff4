"""Hidden drafts. Beside each is a lock that its writer holds, and that a killed one lets go of."""

import fcntl
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PREFIX = ".partial-"
_STEM = re.escape(PREFIX) + "[0-9a-f]{8}"
_DRAFT_OR_LOCK = re.compile(rf"({_STEM})(-.+|\.lock)", re.DOTALL)
_held: set[str] = set()  # On some network file systems, a process's own locks do not stop it.


@contextmanager
def new_draft(target: Path) -> Iterator[Path]:
    """A free path beside `target`. Whatever is there at the end is removed."""
    while True:
        lock = target.with_name(f"{PREFIX}{secrets.token_hex(4)}.lock")
        draft = lock.with_name(f"{lock.stem}-{target.name}")
        with lock.open("x") as file:
            with suppress(OSError):  # On a file system with no locks, no draft counts as left.
                fcntl.flock(file, fcntl.LOCK_EX)
            if not lock.exists():  # Another command cleared it before it was locked.
                continue
            _held.add(lock.stem)
            try:
                yield draft
            finally:
                _held.remove(lock.stem)
                _remove(draft)
                _remove(lock)
            return


def remove_drafts(folder: Path) -> None:
    """Clears what killed writers left, and nothing of one that still runs."""
    for path in folder.glob(f"{PREFIX}*"):
        if (match := _DRAFT_OR_LOCK.fullmatch(path.name)) and match[1] not in _held:
            lock = folder / f"{match[1]}.lock"
            with suppress(OSError):  # It is locked, or another user's.
                if not os.path.lexists(lock):
                    _remove(path)
                    continue
                with lock.open("r+b", buffering=0) as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _remove(path)


def outside_drafts(path: Path) -> Path:
    """Where `path` will be once the drafts that it lies in have taken their places."""
    return Path(*(re.sub(f"^{_STEM}-", "", part) for part in path.parts))


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
