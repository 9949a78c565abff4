"""Rows that wait on disk, for a format that must know them all before it can begin."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np


class Spool:
    def __init__(self, file: BinaryIO, row_type: np.dtype) -> None:
        self._file, self._type = file, row_type

    def add(self, table: np.ndarray) -> range:
        """Gives the numbers of its rows."""
        first = self._file.seek(0, os.SEEK_END) // self._type.itemsize
        self._file.write(table.tobytes())
        return range(first, first + len(table))

    def read(self, spans: Iterable[range]) -> Iterator[np.ndarray]:
        for span in spans:
            self._file.seek(span.start * self._type.itemsize)
            yield np.frombuffer(self._file.read(len(span) * self._type.itemsize), self._type)


@contextmanager
def spool_beside(draft: Path, row_type: np.dtype) -> Iterator[Spool]:
    """On the output's disk, since the system's temporary folder may be memory."""
    with tempfile.TemporaryFile(dir=draft.parent) as file:
        yield Spool(file, row_type)
