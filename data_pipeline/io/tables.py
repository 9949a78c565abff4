"""Reads columns of numbers from CSV files as people and spreadsheets save them."""

import csv
import re
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise, zip_longest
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
_UNIT_SPELLINGS = {
    "m": "met(er|re)s?",
    "cm": "centimet(er|re)s?",
    "mm": "millimet(er|re)s?",
    "in": "inch(es)?",
    "s": "sec(ond)?s?",
    "ms": "msecs?|millis(ec(ond)?s?)?",
    "us": "[uμ]s(ecs?)?|micros(ec(ond)?s?)?",
    "ns": "nsecs?|nanos(ec(ond)?s?)?",
    "m/s": "m(et(er|re)s?)?( per |/)sec(ond)?|m[ .*·]?s\\^?-1",
    "": r"[-#/1\N{EN DASH}\N{EM DASH}]|n/?a|none|units?:?",
}
_TELLING_UNITS = {
    "m",
    "cm",
    "mm",
    "in",
    "ft",
    "s",
    "ms",
    "us",
    "ns",
    "m/s",
    "db",
    "frame",
    "frames",
}

Parser = Callable[[str], float]


@dataclass(frozen=True)
class Header:
    path: Path
    line: int  # The rows follow it.
    delimiter: str
    names: list[str]  # With the units of a row of units, as in "X [mm]".
    rows: tuple[list[str], ...] = ()  # As the file has it, where that differs from `names`.
    is_above_numbers: bool = False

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

    def take(self, rows: np.ndarray | slice) -> "NumberTable":
        columns = {name: values[rows] for name, values in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[rows])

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
    return _unit(match[1] or match[2] or "") if match else ""


def _unit(text: str) -> str:
    text = text.strip(" []()").casefold()
    return next(
        (unit for unit, words in _UNIT_SPELLINGS.items() if re.fullmatch(words, text)), text
    )


def possible_headers(path: Path) -> Iterator[Header]:
    """Each of the first lines, split in each way."""
    with _open(path) as file:
        lines = re.split(r"\r\n|\r|\n", file.read(_MAX_HEAD_CHARACTERS))[:MAX_TITLE_LINES]
        filled = [(line, text) for line, text in enumerate(lines, 1) if text.strip(_DELIMITERS)]
        for (line, text), (next_line, next_text) in pairwise([*(filled or [(1, "")]), (0, "")]):
            for delimiter in _DELIMITERS:
                # numpy.savetxt puts "# " before the names.
                cells = _split(text.removeprefix("# ") if delimiter == " " else text, delimiter)
                below = _split(next_text, delimiter)
                header = Header(path, line, delimiter, cells, (), _count_digits(below) > 0)
                yield _with_units(header, next_line, below)


def _split(text: str, delimiter: str) -> list[str]:
    return next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))


def _count_digits(cells: list[str]) -> int:
    """The cells that start as a number, a date or a list does."""
    return sum(bool(re.match(r"[\s\[(+\-\N{MINUS SIGN}.,]*\d", cell)) for cell in cells)


def _with_units(header: Header, line: int, cells: list[str]) -> Header:
    """Takes in the row below the header, if that is a row of units."""
    if len(cells) < 2 or _count_digits(cells) > len(cells) / 2:
        return header
    units = [_unit(cell) for cell in cells]
    has_values = any(re.fullmatch(r"[\d\W]*\d[\d\W]*", unit) for unit in units)
    has_none = "".join(cells).strip() and not ("".join(units) or _count_digits(cells))
    if has_values or not (has_none or _TELLING_UNITS.intersection(units)):
        return header
    if len(header.names) < 2 or _count_digits(header.names) or "".join(units[len(header.names) :]):
        return header
    names = [
        f"{_UNIT.sub('', name).strip()} [{unit}]" if unit and name.strip() else name
        for name, unit in zip_longest(header.names, units[: len(header.names)], fillvalue="")
    ]
    return replace(
        header, line=line, names=names, rows=(header.names, cells), is_above_numbers=True
    )


def find_header(
    path: Path, *choices: Sequence[str], remedy: str = "Add or rename those columns."
) -> Header:
    """The first line that has all the names of one of `choices`, unless that is only a title."""
    fewest_missing, first = list(choices[0]), None
    for header in possible_headers(path):
        if not all(map(header.lacks, choices)):
            if header.is_above_numbers:
                return header
            first = first or header
        fewest_missing = min(fewest_missing, header.lacks(choices[0]), key=len)
    if first:
        return first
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
        # Files that were joined end to end repeat the header, and its byte-order mark.
        repeats = {_squeezed(cells) for cells in (header.names, *header.rows)} | {""}
        for cells in reader:
            if _squeezed(cells) not in repeats:
                yield header.line + reader.line_num, cells


def _squeezed(cells: list[str]) -> str:
    return "".join(cells).replace(" ", "").strip().lstrip("\ufeff#").casefold()


def full_rows(header: Header) -> Iterator[tuple[int, list[str]]]:
    width = max(i for i, name in enumerate(header.names) if name.strip()) + 1
    for line, cells in all_rows(header):
        # A comment, and not Excel's #N/A.
        if cells[0].startswith(("#", "```")) and len(cells) < width:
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
