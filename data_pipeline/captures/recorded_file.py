"""The file that `w2b record` writes: a line that names it, then checked blocks. See docs/live.md.

It is only ever added to, so whatever was on the disk when the power went can still be read.
"""

import fcntl
import mmap
import os
import re
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from struct import Struct
from typing import TYPE_CHECKING, NamedTuple

from data_pipeline.errors import InputError
from data_pipeline.mounting import Mounting

if TYPE_CHECKING:
    from pydantic import TypeAdapter

FORMAT_VERSION = 1
SUFFIX = ".w2b"
SYNC_S = 0.5
MAX_BLOCK_BYTES = 8 << 20  # Room for the largest .cfg, however JSON spells it.
_NAME = b"w2b recording "
_FIRST_LINE = re.compile(_NAME + rb"(\d{1,9})\n")
_MARK = b"\xabW2B"
_START = Struct("<4sI")  # The mark, and a CRC-32 of the rest of the block.
_FIELDS = Struct("<dI")  # The host's time, and the length of the data.
BLOCK_HEADER_BYTES = _START.size + _FIELDS.size
_RESIDENT_BYTES = 1 << 20


@dataclass(frozen=True)
class Setup:
    board: str  # As it describes itself.
    cfg_name: str
    cfg: str
    mounting: Mounting | None


class Chunk(NamedTuple):
    host_s: float  # Unix time, by a clock that is never set while it runs.
    data: bytes  # As the data port gave them. No bytes at all mark a start of the sensor.


def _setup_as_json() -> "TypeAdapter[Setup]":
    from pydantic import TypeAdapter  # Slow, and every capture is tried for `is_recording`.

    return TypeAdapter(Setup)


def is_recording(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(_NAME)) == _NAME
    return False


class Writer:
    """Makes the file at the first chunk, so that a board that never starts leaves none."""

    def __init__(self, path: Path, setup: Setup, overwrite: bool = False) -> None:
        self.path, self._setup, self._overwrite = path, setup, overwrite
        self._descriptor: int | None = None
        self._closing = threading.Event()
        self._failure: OSError | None = None
        # A memory card can take a second to sync, and the port must be read meanwhile.
        self._syncer = threading.Thread(target=self._keep_syncing, daemon=True)

    def write(self, chunk: Chunk) -> None:
        with self._explained():
            data = _block(chunk)
            if self._descriptor is None:
                setup = Chunk(chunk.host_s, _setup_as_json().dump_json(self._setup))
                data = b"%s%d\n%s%s" % (_NAME, FORMAT_VERSION, _block(setup), data)
                self._descriptor = self._create()
                self._syncer.start()
            while data:
                data = data[os.write(self._descriptor, data) :]

    def close(self) -> None:
        if self._descriptor is None or self._closing.is_set():
            return
        self._closing.set()
        self._syncer.join()
        try:
            with self._explained():
                os.fsync(self._descriptor)
        finally:
            os.close(self._descriptor)

    def _create(self) -> int:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        only_new = 0 if self._overwrite else os.O_EXCL
        descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT | only_new, 0o666)
        try:
            if _is_taken(descriptor):
                raise InputError(
                    f"{self.path}: another w2b is recording to it. Stop that one, or record to "
                    "another file."
                )
            os.ftruncate(descriptor, 0)
        except BaseException:
            os.close(descriptor)
            raise
        return descriptor

    def _keep_syncing(self) -> None:
        assert self._descriptor is not None
        with suppress(OSError):  # Some file systems cannot sync a folder, which holds the name.
            folder = os.open(self.path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
        try:
            while not self._closing.wait(SYNC_S):
                os.fsync(self._descriptor)
        except OSError as error:
            self._failure = error

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            if self._failure:
                raise self._failure
            yield
        except OSError as error:
            kept = "" if self._descriptor is None else "What it holds so far can be read. "
            raise InputError(
                f"{self.path}: cannot be written ({error.strerror}). {kept}Record to another place."
            ) from error


def _is_taken(descriptor: int) -> bool:
    """If it is not, this takes it until it is closed."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # A file system with no locks can still be recorded to.
        return isinstance(error, BlockingIOError)
    return False


def _block(chunk: Chunk) -> bytes:
    checked = _FIELDS.pack(chunk.host_s, len(chunk.data)) + chunk.data
    return _START.pack(_MARK, zlib.crc32(checked)) + checked


class Reader:
    """Iterating gives every whole chunk, and counts what lies between and after them."""

    def __init__(self, path: Path) -> None:
        self.damaged_bytes = self.cut_off_bytes = 0
        self._path = path
        with self._mapped() as data:
            line = _FIRST_LINE.match(data[:32])
            if line and int(line[1]) > FORMAT_VERSION:
                raise InputError(
                    f"{path}: has format version {int(line[1])}, and this w2b reads up to "
                    f"{FORMAT_VERSION}. Upgrade w2b-tf."
                )
            first, self._start = _block_at(data, line.end()) if line else (None, 0)
        try:
            self.setup = _setup_as_json().validate_json(first.data if first else b"")
        except ValueError:
            raise InputError(
                f"{path}: does not start as a recording of `w2b record` does, or its start is cut "
                "off or damaged. Restore it from a copy, or record again."
            ) from None

    def __iter__(self) -> Iterator[Chunk]:
        self.damaged_bytes = 0
        with self._mapped() as data:
            position = read_to = released = self._start
            while (position := data.find(_MARK, position)) >= 0:
                chunk, end = _block_at(data, position)
                if chunk:
                    self.damaged_bytes += position - read_to
                    read_to = end
                    yield chunk
                position = end
                if position > released + _RESIDENT_BYTES and isinstance(data, mmap.mmap):
                    data.madvise(mmap.MADV_DONTNEED)  # Or every page read would stay resident.
                    released = position
            self.cut_off_bytes = len(data) - read_to

    @contextmanager
    def _mapped(self) -> Iterator[bytes | mmap.mmap]:
        if not self._path.stat().st_size:
            yield b""
            return
        with (
            self._path.open("rb") as file,
            mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data,
        ):
            yield data


def _block_at(data: bytes | mmap.mmap, start: int) -> tuple[Chunk | None, int]:
    """The chunk, or None if it is not whole; and where to look for the next."""
    first = start + BLOCK_HEADER_BYTES
    if first <= len(data):
        _, crc = _START.unpack_from(data, start)
        host_s, length = _FIELDS.unpack_from(data, start + _START.size)
        end = first + length
        if length <= MAX_BLOCK_BYTES and zlib.crc32(data[start + _START.size : end]) == crc:
            return Chunk(host_s, data[first:end]), end
    return None, start + 1
