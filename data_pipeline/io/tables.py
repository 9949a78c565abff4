"""Reads columns of numbers from CSV files as people and spreadsheets save them."""

import csv
import re
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np

from data_pipeline.errors import InputError

MAX_BYTES = 2 << 30
MAX_TITLE_LINES = 50
_MAX_HEAD_CHARACTERS = 1 << 17
_DELIMITERS = ",;\t| "
_UNIT = re.compile(
    r"[\[(]([^\[\]()]*)[\])]\s*$|(?<=\w)[_ /]([cm]?m(?:/s|ps|_s)?|[mun]?s|db)\s*$", re.IGNORECASE
)

Parser = Callable[[str], float]


@dataclass(frozen=True)
class Header:
    path: Path
    line: int  # The rows follow it.
    delimiter: str
    names: list[str]

    def place(self, *spellings: str) -> int | None:
        """The column with the first of these names, whatever its case, punctuation and unit."""
        for name in spellings:
            matches = [i for i, cell in enumerate(self.names) if plain(cell) == plain(name)]
            # Some loggers have both Y and y (the year), so the exact spelling settles a tie.
            matches = [i for i in matches if self.names[i].strip() == name] or matches
            if len(matches) > 1:
                raise InputError(f"{self.path}: has {len(matches)} columns named {name}. Keep one.")
            if matches:
                return matches[0]
        return None

    def lacks(self, required: Sequence[str]) -> list[str]:
        names = set(map(plain, self.names))
        return [name for name in required if plain(name) not in names]

    def number(self, text: str) -> float:
        text = text.replace("\N{MINUS SIGN}", "-")
        return float(text if self.delimiter == "," else text.replace(",", "."))

    def wrong_width(self, line: int, cells: Sequence[str], expected: str) -> InputError:
        return InputError(
            f"{self.path}, line {line}: has {len(cells)} fields, and {expected}. "
            "The file may be cut off. Copy it again, or delete the line."
        )


@dataclass(frozen=True)
class NumberTable:
    path: Path
    columns: dict[str, np.ndarray]
    units: dict[str, str]  # From a name such as "X [mm]"; "" where there is none.
    lines: np.ndarray  # Each row's line in the file.

    def in_unit(self, column: str, factors: Mapping[str, float]) -> np.ndarray:
        """The column times the factor for its unit. With no unit named, the column as it is."""
        unit = self.units[column]
        if unit and unit not in factors:
            raise InputError(
                f"{self.path}: column {column} is in {unit!r}. Use one of {', '.join(factors)}."
            )
        return self.columns[column] * factors.get(unit, 1.0)

    def require(self, column: str, valid: np.ndarray, expected: str) -> None:
        """Names the first row that is not `valid`."""
        if not valid.all():
            row = int(np.argmin(valid))
            raise InputError(
                f"{self.path}, line {self.lines[row]}: {column} is {self.columns[column][row]:g}, "
                f"not {expected}. Correct or delete the line."
            )


def read_table(path: Path, required: Sequence[str]) -> NumberTable:
    """Finds columns by name, whatever their order, letter case and punctuation."""
    header = find_header(path, required)
    places = {name: header.place(name) for name in required}
    return read_columns(header, {name: i for name, i in places.items() if i is not None})


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", _UNIT.sub("", name)).casefold()


def unit_of(name: str) -> str:
    match = _UNIT.search(name)
    return (match[1] or match[2] or "").strip().casefold() if match else ""


def possible_headers(path: Path) -> Iterator[Header]:
    """Each of the first lines, split in each way."""
    with _open(path) as file:
        lines = re.split(r"\r\n|\r|\n", file.read(_MAX_HEAD_CHARACTERS))[:MAX_TITLE_LINES]
        for line, text in enumerate(lines, start=1):
            for delimiter in _DELIMITERS:
                cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
                yield Header(path, line, delimiter, cells)


def find_header(
    path: Path, *choices: Sequence[str], remedy: str = "Add or rename those columns."
) -> Header:
    """The first line that has all the names of one of `choices`."""
    fewest_missing = list(choices[0])
    for header in possible_headers(path):
        if not all(map(header.lacks, choices)):
            return header
        fewest_missing = min(fewest_missing, header.lacks(choices[0]), key=len)
    listed = ", ".join(fewest_missing[:8]) + (", ..." if len(fewest_missing) > 8 else "")
    raise InputError(
        f"{path}: no header row in the first {MAX_TITLE_LINES} lines names {listed}. {remedy}"
    )


def all_rows(header: Header) -> Iterator[tuple[int, list[str]]]:
    """The line number and cells of each row below the header that is not blank."""
    with _open(header.path) as file:
        for _ in range(header.line):
            file.readline()
        reader = csv.reader(file, delimiter=header.delimiter, skipinitialspace=True)
        for cells in reader:
            # Files that were joined end to end repeat the header, and its byte-order mark.
            if "".join(cells).strip() and [cells[0].lstrip("\ufeff"), *cells[1:]] != header.names:
                yield header.line + reader.line_num, cells


def full_rows(header: Header) -> Iterator[tuple[int, list[str]]]:
    width = max(i for i, name in enumerate(header.names) if name.strip()) + 1
    for line, cells in all_rows(header):
        if cells[0].startswith("#") and len(cells) < width:  # A comment, and not Excel's #N/A.
            continue
        if len(cells) < width or "".join(cells[len(header.names) :]).strip():
            raise header.wrong_width(line, cells, f"the header {width}")
        yield line, cells


def read_columns(
    header: Header,
    places: Mapping[str, int],
    parsers: Mapping[str, Parser] | None = None,
    rows: Iterator[tuple[int, list[str]]] | None = None,
) -> NumberTable:
    """`parsers` are for columns that hold something other than plain numbers."""
    plan = [(name, i, (parsers or {}).get(name, header.number)) for name, i in places.items()]
    values, lines = array("d"), array("q")
    for line, cells in rows or full_rows(header):
        for name, place, parse in plan:
            try:
                values.append(parse(cells[place]))
            except ValueError:
                raise InputError(
                    f"{header.path}, line {line}: {name} is {cells[place][:40]!r}, not a plain "
                    "number. Correct or delete the line."
                ) from None
        lines.append(line)
    if not lines:
        raise InputError(f"{header.path}: has a header but no rows. Is it cut off?")
    columns = dict(zip(places, np.asarray(values).reshape(len(lines), -1).T, strict=True))
    units = {name: unit_of(header.names[place]) for name, place in places.items()}
    return NumberTable(header.path, columns, units, np.asarray(lines))


@contextmanager
def _open(path: Path) -> Iterator[TextIO]:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: is larger than the limit of 2 GiB. Split it into parts.")
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except csv.Error as error:
        raise InputError(f"{path}: is not CSV ({error}). Look for an unclosed quote.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not CSV text in UTF-8. Save it as 'CSV UTF-8'.") from error
