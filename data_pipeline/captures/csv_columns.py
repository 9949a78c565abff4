"""Which column of a CSV file of points is which."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from data_pipeline.captures import csv_times
from data_pipeline.errors import InputError
from data_pipeline.io.tables import Header, all_rows, plain, possible_headers

FRAME, COUNT, INDEX, TIME = "Frame #", "# Obj", "Point index", "Time"
CALENDAR = ("Day", "Hour", "Minute", "Second")
MEASURED = ("X", "Y", "Z", "Doppler", "Intensity", "SNR")
_COUNTER_WORDS = ("number", "num", "no", "nr", "id", "index", "idx", "count", "counter")
_SPELLINGS = {
    FRAME: (FRAME, *(f"Frame {word}" for word in _COUNTER_WORDS), "fN"),
    INDEX: ("DetObj#", "Point id", "Point index"),
    COUNT: (COUNT,),
    "X": ("X",),
    "Y": ("Y",),
    "Z": ("Z",),
    "Doppler": ("Doppler", "Velocity", "v", "v Doppler", "Radial velocity", "Vel", "Speed"),
    "Intensity": ("Intensity", "PeakVal"),
    "SNR": ("SNR",),
    TIME: csv_times.NAMES,
}
_NUMBER = re.compile(r"\s*[-+\N{MINUS SIGN}]?[\d.,]*\d([eE][-+]?\d+)?\s*")


def places_in(header: Header) -> dict[str, int]:
    names, dates = list(header.names), {}
    letters = list(map(plain, names))
    for i in range(len(names)):
        if letters[i : i + 6] == list("ymdhms"):  # mmGait's date, whose y is not the coordinate.
            dates = dict(zip(CALENDAR, range(i + 2, i + 6), strict=True))
            names[i : i + 6] = [""] * 6
            if i > 1 and letters[i - 2 : i] == ["doppler", ""]:  # Its 60 GHz files leave it blank.
                names[i - 1] = "Intensity"
    header = replace(header, names=names)
    found = {name: header.place(*spellings) for name, spellings in _SPELLINGS.items()}
    if found["SNR"] is not None:
        del found["Intensity"]
    return dates | {name: place for name, place in found.items() if place is not None}


def given_header(path: Path, columns: str) -> Header:
    """From --columns. The rows start at the first line of numbers."""
    names = [name.strip() for name in columns.split(",")]
    if missing := Header(path, 0, ",", names).lacks("XYZ"):
        raise InputError(f"{path}: --columns lacks {', '.join(missing)}. Write it as frame,x,y,z.")
    rows = [row for row in possible_headers(path) if _count_numbers(row.names) >= 3]
    if not rows:
        raise InputError(f"{path}: has no row of numbers near its start. Is it a capture?")
    first = max(rows, key=lambda row: (-row.line, _count_numbers(row.names)))
    width = max(i for i, cell in enumerate(first.names) if cell.strip()) + 1
    if width != len(names):
        raise InputError(
            f"{path}, line {first.line}: has {width} fields, and --columns names {len(names)}. "
            "Name every column; those with other names, such as 'skip', are not read."
        )
    return Header(path, first.line - 1, first.delimiter, names)


def block_rows(header: Header) -> Iterator[tuple[int, list[str]]]:
    """For files with a line of text before each frame's rows. Adds the frame's number as a cell."""
    number, width = 0, len(header.names)
    for line, cells in all_rows(replace(header, line=0)):
        if len(cells) == width and _count_numbers(cells) > width // 2:
            yield line, [*cells, str(number)]
        elif _count_numbers(cells[:1]) and "." in cells[0] and abs(header.number(cells[0])) < 1e3:
            raise header.wrong_width(line, cells, f"the header {width}")
        else:
            stated = re.search(r"frame[^\d\n]{0,12}(\d{1,10})", " ".join(cells), re.IGNORECASE)
            number = int(stated[1]) if stated else number + 1


def _count_numbers(cells: list[str]) -> int:
    return sum(len(cell) < 40 and bool(_NUMBER.fullmatch(cell)) for cell in cells)
