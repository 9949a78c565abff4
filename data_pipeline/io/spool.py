"""Arrays that may be too long for memory, and work on them a block at a time.

Every function here takes a NumPy array as well, and a short result is one.
"""

import os
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from data_pipeline.errors import InputError

BLOCK_ROWS = 1 << 14
HELD_BYTES = 1 << 18  # A longer array goes to disk.
SAMPLE_ROWS = 100_000
FOLDERS = ("/var/tmp", "/tmp")  # Many systems keep /tmp in memory.


class LongArray:
    """Fetches just the rows that a number, a slice or an array of numbers asks for."""

    def __init__(self, length: int, fetch: Callable[[int, int], np.ndarray]) -> None:
        self._fetch, empty = fetch, fetch(0, 0)
        self.shape, self.dtype = (length, *empty.shape[1:]), empty.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[np.s_[:]], dtype)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, int | np.integer):
            row = range(len(self))[key]
            return self._fetch(row, row + 1)[0]
        if isinstance(key, slice) and key.step is None:
            start, stop, _ = key.indices(len(self))
            return self._fetch(start, max(start, stop))
        if isinstance(key, np.ndarray) and key.dtype.kind == "i" and key.ndim == 1:
            return self._picked(key)
        return np.asarray(self)[key]

    def _picked(self, rows: np.ndarray) -> np.ndarray:
        picked = np.empty((len(rows), *self.shape[1:]), self.dtype)
        for first in range(0, len(rows), BLOCK_ROWS):
            own = rows[first : first + BLOCK_ROWS] % len(self)
            order = np.argsort(own, kind="stable")
            own = own[order]
            edges = np.flatnonzero(np.diff(own // BLOCK_ROWS, prepend=-1, append=-1))
            for a, b in pairwise(edges):
                picked[first + order[a:b]] = self[own[a] : own[b - 1] + 1][own[a:b] - own[a]]
        return picked


Array: TypeAlias = np.ndarray | LongArray


class Spool:
    """Named arrays that grow at their ends. A long one is in a file that has no name."""

    def __init__(self) -> None:
        self._growing: dict[str, _Growing] = defaultdict(_Growing)

    def add(self, **blocks: np.ndarray) -> None:
        for name, block in blocks.items():
            self._growing[name].add(block)

    def finish(self) -> dict[str, Array]:
        return {name: self._growing.pop(name).finish() for name in list(self._growing)}


class _Growing:
    def __init__(self) -> None:
        self._held: list[np.ndarray] = []
        self._held_bytes = self._length = 0
        self._file: int | None = None
        self._folder = _temporary_folder()

    def add(self, block: np.ndarray) -> None:
        self._length += len(block)
        self._held_bytes += block.nbytes + 100  # Even an empty array takes room.
        self._held.append(block if block.base is None else block.copy())
        if self._held_bytes > HELD_BYTES and self._folder:
            self._spill()

    def finish(self) -> Array:
        if self._file is None:
            return np.concatenate(self._held)
        self._spill()
        return LongArray(self._length, self._fetch)

    def _spill(self) -> None:
        rows = np.ascontiguousarray(np.concatenate(self._held))
        self._held, self._held_bytes = [rows[:0].copy()], 0
        with _explained(self._folder):
            if self._file is None:
                import tempfile

                with tempfile.TemporaryFile(dir=self._folder) as file:
                    self._file = os.dup(file.fileno())
                weakref.finalize(self, os.close, self._file)
            data = rows.reshape(-1).view(np.uint8)
            while len(data):
                data = data[os.write(self._file, data.data) :]

    def _fetch(self, start: int, stop: int) -> np.ndarray:
        assert self._file is not None
        [empty] = self._held
        rows = np.empty((stop - start, *empty.shape[1:]), empty.dtype)
        data, offset = rows.reshape(-1).view(np.uint8), int(start) * rows[:1].nbytes
        for done in range(0, len(data), 1 << 30):  # One call reads under 2 GiB.
            os.preadv(self._file, [data[done : done + (1 << 30)].data], offset + done)
        return rows


def _temporary_folder() -> str:
    """Nothing on a system that is read-only, where memory has to do."""
    writable = (folder for folder in FOLDERS if os.access(folder, os.W_OK))
    return os.environ.get("TMPDIR") or next(writable, "")


@contextmanager
def _explained(folder: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{folder}: cannot hold the temporary files of a long capture ({error.strerror}). "
            "Set TMPDIR to a folder with more room."
        ) from error


def spooled(parts: Iterable[np.ndarray]) -> Array:
    """Joins them. There must be one at least."""
    growing = _Growing()
    for part in parts:
        growing.add(part)
    return growing.finish()


def put_aside(array: np.ndarray) -> Array:
    """Frees its memory, if it is long, for work that does not need it."""
    return spooled(blocks(array))


def blocks(array: Array) -> Iterator[np.ndarray]:
    """One at least, which is empty if the array is."""
    for start in range(0, max(len(array), 1), BLOCK_ROWS):
        yield array[start : start + BLOCK_ROWS]


def mapped(function: Callable[..., np.ndarray], *arrays: Array) -> Array:
    """Of a function that takes each row by itself. For long arrays it runs at each reading."""
    if all(isinstance(array, np.ndarray) for array in arrays):
        return function(*arrays)
    return LongArray(len(arrays[0]), lambda a, b: function(*(array[a:b] for array in arrays)))


def column(array: Array, index: int) -> Array:
    return mapped(lambda rows: rows[:, index], array)


def steps(array: Array) -> Array:
    """From each row to the next."""
    if isinstance(array, np.ndarray):
        return np.diff(array, axis=0)
    return LongArray(max(len(array) - 1, 0), lambda a, b: np.diff(array[a : b + 1], axis=0))


def count(test: Callable[..., np.ndarray], *arrays: Array) -> int:
    """Of the rows for which `test` is not 0."""
    return sum(int(np.count_nonzero(block)) for block in blocks(mapped(test, *arrays)))


def where(holds: Array) -> np.ndarray:
    found = enumerate(blocks(holds))
    return np.concatenate([np.flatnonzero(block) + i * BLOCK_ROWS for i, block in found])


def first_false(holds: Array) -> int | None:
    found = ((i, block) for i, block in enumerate(blocks(holds)) if not block.all())
    return next((i * BLOCK_ROWS + int(block.argmin()) for i, block in found), None)


def run_starts(is_new: Callable[..., np.ndarray], *arrays: Array) -> np.ndarray:
    """Row 0, and each row for which `is_new` holds of the arrays' steps up to it."""
    starts = np.r_[-1, where(mapped(is_new, *map(steps, arrays)))]
    starts += 1
    return starts


def sampled(array: Array) -> np.ndarray:
    """All of a short array, and SAMPLE_ROWS evenly spaced rows of a long one, or fewer."""
    return array[np.arange(0, len(array), 1 + len(array) // SAMPLE_ROWS)]


def picked(array: Array, rows: np.ndarray) -> Array:
    return spooled(array[block] for block in blocks(rows))


def selected(array: Array, is_kept: Array) -> Array:
    if first_false(is_kept) is None:
        return array
    return spooled(rows[kept] for rows, kept in zip(blocks(array), blocks(is_kept), strict=True))


def groups(lengths: np.ndarray) -> Iterator[tuple[slice, slice]]:
    """Of runs of rows, such as frames: whole ones that fill a block or so, and their rows."""
    first = row = 0
    while first < len(lengths):
        ends = np.cumsum(lengths[first : first + BLOCK_ROWS])
        taken = max(1, int(np.searchsorted(ends, BLOCK_ROWS, side="right")))
        yield slice(first, first + taken), slice(row, row := row + int(ends[taken - 1]))
        first += taken


def sums(values: Array, lengths: np.ndarray) -> np.ndarray:
    """Of the whole numbers, or the true values, in each run."""
    totals = np.empty(len(lengths), np.int64)
    for runs, rows in groups(lengths):
        running = np.r_[0, np.cumsum(values[rows])]
        totals[runs] = np.diff(running[np.cumsum(lengths[runs])], prepend=0)
    return totals


def gathered(array: Array, lengths: Array, chosen: np.ndarray) -> Array:
    """The rows of the `chosen` runs, in that order."""
    ends, counts = np.cumsum(np.asarray(lengths)), lengths[chosen]

    def parts() -> Iterator[np.ndarray]:
        yield array[:0]
        for runs, rows in groups(counts):
            shifts = np.repeat(ends[chosen[runs]] - np.cumsum(counts[runs]), counts[runs])
            yield array[shifts + np.arange(rows.stop - rows.start)]

    return spooled(parts())
