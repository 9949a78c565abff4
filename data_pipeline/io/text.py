"""Long text files, a block of lines at a time."""

import os
from collections.abc import Iterator
from typing import TextIO

from data_pipeline.io.progress import reading

BLOCK_CHARACTERS = 1 << 17
LONGEST_LINE = 1 << 21


def text_blocks(file: TextIO, by_lines: bool = True) -> Iterator[str]:
    """The rest of the file. `by_lines` ends a block with a line, if within LONGEST_LINE."""
    more = LONGEST_LINE if by_lines else 0
    blocks = iter(lambda: file.read(BLOCK_CHARACTERS) + file.readline(more), "")
    return iter(reading(blocks, os.fstat(file.fileno()).st_size))
