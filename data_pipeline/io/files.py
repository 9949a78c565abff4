"""Files and folders that appear whole or not at all, and JSON that is checked as it is read."""

import errno
import fcntl
import functools
import hashlib
import json
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import TypeAdapter, ValidationError

from data_pipeline.errors import InputError, UnknownKindError
from data_pipeline.io import guard
from data_pipeline.io.drafts import PREFIX, new_draft, outside_drafts, remove_drafts

T = TypeVar("T")
StrPath = str | os.PathLike[str]
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_adapter: Any = functools.cache(TypeAdapter)


@contextmanager
def atomic_write(target: Path) -> Iterator[Path]:
    """Yields a hidden path to write a file or folder at, and renames it to `target` on success."""
    target = target.resolve()
    guard.require_replaceable(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    remove_drafts(target.parent)
    try:
        with new_draft(target) as draft:
            if target.is_file():
                draft.touch(0o600)  # The file that it replaces may be private.
            yield draft
            for path in [*draft.rglob("*"), draft]:
                if not path.is_symlink():
                    _flush(path)
            publish(draft, target)
    except OSError as error:
        is_denied = error.errno in (errno.EACCES, errno.EROFS) and PREFIX in str(error.filename)
        if not is_denied and error.errno not in NO_ROOM:
            raise
        raise OSError(error.errno, error.strerror, str(outside_drafts(target))) from error


def publish(draft: Path, target: Path) -> None:
    """Renames it, unless another command got there first. What it replaces keeps its rights."""
    with _one_at_a_time(target.parent):
        guard.require_replaceable(target)
        if target.is_dir() and draft.is_dir() and any(target.iterdir()):
            raise guard.written_meanwhile(target)
        if target.exists() and target.is_dir() == draft.is_dir():
            old = target.stat()
            for owner in ((-1, old.st_gid), (old.st_uid, -1)):
                with suppress(OSError):  # Only root may give a file away.
                    os.chown(draft, *owner)
            with suppress(PermissionError):  # FAT has no modes.
                shutil.copymode(target, draft)
        draft.replace(target)
        guard.note_written(target)


@contextmanager
def _one_at_a_time(folder: Path) -> Iterator[None]:
    with ExitStack() as stack:
        with suppress(OSError):  # NFS cannot lock a folder.
            stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def locked(folder: Path, busy: str) -> Iterator[None]:
    """The system releases the lock however the process ends."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{busy} Wait for it, or choose another folder.") from None
        yield


def require_unused(folder: Path, flag: str) -> None:
    remove_drafts(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: already exists. Choose another {flag}, or delete it first.")


def write_json(path: Path, value: Any) -> None:
    with atomic_write(path) as draft:
        draft.write_bytes(_adapter(type(value)).dump_json(value, indent=1) + b"\n")


def read_json(path: Path, kind: type[T], newest_version: int) -> T:
    return parse_json(path.read_bytes(), path, kind, newest_version)


def parse_json(text: str | bytes, source: object, kind: type[T], newest_version: int) -> T:
    remedy = "Restore the file from a copy, or make its folder again."
    try:
        fields = json.loads(text)
        version = int(fields["format_version"])
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"{source}: cut off or damaged ({error}). {remedy}") from error
    if version > newest_version:
        raise InputError(
            f"{source}: has format version {version}, and this w2b reads up to {newest_version}. "
            "Upgrade w2b-tf."
        )
    try:
        return _adapter(kind).validate_python(fields)
    except ValidationError as error:
        raise InputError(f"{source}: damaged ({first_fault(error)}). {remedy}") from error
    except UnknownKindError as error:
        raise InputError(f"{source}: {error}") from error


def first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    place = ".".join(map(str, fault["loc"]))
    message = fault["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    with atomic_write(path) as draft, draft.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_arrays(path: Path, remedy: str) -> dict[str, np.ndarray]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            return dict(archive)
    except FileNotFoundError as error:
        raise InputError(f"{path}: missing. {remedy}") from error
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: cut off or damaged ({error}). {remedy}") from error


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(value: Any) -> str:
    """A short digest of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def check_targets(targets: Iterable[Path], source: Path, overwrite: bool) -> None:
    for target in targets:
        guard.claim(target)
        if not target.exists():
            continue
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


def require_room(out: Path, needed: int, flag: str) -> None:
    free = free_bytes(out)
    if needed > free:
        raise InputError(
            f"{out}: would take {needed / 1e9:,.1f} GB, and its disk has {free / 1e9:,.1f} GB "
            f"free. Lower {flag}, or choose another --out."
        )
