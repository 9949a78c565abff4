"""Reads columns of numbers from CSV files as people and spreadsheets save them."""

import csv
import io
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise, zip_longest
from pathlib import Path
from typing import Any, Generic, TextIO, TypeVar

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.io import spool
from data_pipeline.io.spool import Array
from data_pipeline.io.text import text_blocks

MAX_BYTES = 2 << 30  # Of a table that is held in memory.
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
Rows = Iterator[tuple[int, list[str]]]  # The line number and the cells of each.
A = TypeVar("A", bound=Array)
_Plan = Sequence[tuple[str, int, Parser | None]]  # Each column's name, place and own parser.
_Block = tuple[np.ndarray, Sequence[np.ndarray]]  # Some lines, and their values by column.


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
class NumberTable(Generic[A]):
    path: Path
    columns: dict[str, A]
    units: dict[str, str]  # From a name such as "X [mm]"; "" where there is none.
    lines: A  # Each row's line in the file.

    def in_unit(self, column: str, factors: Mapping[str, float]) -> Any:
        """The column times the factor for its unit. With no unit named, the column as it is."""
        unit = self.units[column]
        if unit and unit not in factors:
            known = ", ".join(filter(None, factors))
            raise InputError(f"{self.path}: column {column} is in {unit!r}. Use one of {known}.")
        return spool.mapped(lambda values: values * factors.get(unit, 1.0), self.columns[column])

    def each(self, change: Callable[[A], A]) -> "NumberTable[A]":
        """With the same choice of rows from every column."""
        columns = {name: change(values) for name, values in self.columns.items()}
        return replace(self, columns=columns, lines=change(self.lines))

    def require(self, column: str, valid: Array, expected: str) -> None:
        """Names the first row that is not `valid`."""
        if (row := spool.first_false(valid)) is not None:
            raise InputError(
                f"{self.path}, line {self.lines[row]}: {column} is {self.columns[column][row]:g}, "
                f"not {expected}. Correct or delete the line."
            )


def read_table(path: Path, required: Sequence[str]) -> NumberTable[np.ndarray]:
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


def all_rows(header: Header) -> Rows:
    """Each row below the header that is not blank."""
    with _body(header) as texts:
        yield from _rows_in(header, texts, header.line)


def _rows_in(header: Header, texts: Iterable[str], line_before: int) -> Rows:
    lines = chain.from_iterable(map(_lines, texts))
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True)
    # Files that were joined end to end repeat the header, and its byte-order mark.
    repeats = {_squeezed(cells) for cells in (header.names, *header.rows)} | {""}
    for cells in reader:
        if _squeezed(cells) not in repeats:
            yield line_before + reader.line_num, cells


def _lines(text: str) -> Iterator[str]:
    return io.StringIO(text, newline="")


def _squeezed(cells: list[str]) -> str:
    return "".join(cells).replace(" ", "").strip().lstrip("\ufeff#").casefold()


def full_rows(header: Header, rows: Rows | None = None) -> Rows:
    width = _width(header)
    for line, cells in rows or all_rows(header):
        # A comment, and not Excel's #N/A.
        if cells[0].startswith(("#", "```")) and len(cells) < width:
            continue
        if len(cells) < width or "".join(cells[len(header.names) :]).strip():
            raise header.wrong_width(line, cells, f"the header {width}")
        yield line, cells


def _width(header: Header) -> int:
    return max(i for i, name in enumerate(header.names) if name.strip()) + 1


def read_columns(
    header: Header,
    places: Mapping[str, int],
    parsers: Mapping[str, Parser] | None = None,
    rows: Rows | None = None,
) -> NumberTable[np.ndarray]:
    """`parsers` are for columns that hold something other than plain numbers."""
    if header.path.stat().st_size > MAX_BYTES:
        raise InputError(f"{header.path}: is larger than the limit of 2 GiB. Split it into parts.")
    lines, values = zip(*_blocks(header, places, parsers or {}, rows, iter), strict=True)
    columns = dict(zip(places, map(np.concatenate, zip(*values, strict=True)), strict=True))
    return NumberTable(header.path, columns, _units(header, places), np.concatenate(lines))


def spool_columns(
    header: Header,
    places: Mapping[str, int],
    parsers: Mapping[str, Parser] | None = None,
    rows: Rows | None = None,
    mend: Callable[[Rows], Rows] = iter,
) -> NumberTable[Array]:
    """Likewise, of any length. `mend` is sure to see only the rows that are not just numbers."""
    found = spool.Spool()
    for lines, values in _blocks(header, places, parsers or {}, rows, mend):
        found.add(_lines=lines, **dict(zip(places, values, strict=True)))
    columns = found.finish()
    return NumberTable(header.path, columns, _units(header, places), columns.pop("_lines"))


def _units(header: Header, places: Mapping[str, int]) -> dict[str, str]:
    return {name: unit_of(header.names[place]) for name, place in places.items()}


def _blocks(
    header: Header,
    places: Mapping[str, int],
    parsers: Mapping[str, Parser],
    rows: Rows | None,
    mend: Callable[[Rows], Rows],
) -> Iterator[_Block]:
    plan = [(name, place, parsers.get(name)) for name, place in places.items()]
    blocks = _row_by_row(header, plan, mend(rows)) if rows else _of_file(header, plan, mend)
    if (first := next(blocks, None)) is None:
        raise InputError(f"{header.path}: has a header but no rows. Is it cut off?")
    return chain([first], blocks)


def _of_file(header: Header, plan: _Plan, mend: Callable[[Rows], Rows]) -> Iterator[_Block]:
    line = header.line
    with _body(header) as texts:
        for text in texts:
            has_quotes = '"' in text  # Then a cell may run on into the next block.
            if not has_quotes and (values := _at_once(header, plan, text.splitlines())):
                yield np.arange(line + 1, (line := line + len(values[0])) + 1), values
            else:
                rows = _rows_in(header, chain([text], texts if has_quotes else ()), line)
                yield from _row_by_row(header, plan, mend(full_rows(header, rows)))
                line += len(list(_lines(text)))


def _at_once(header: Header, plan: _Plan, lines: list[str]) -> list[np.ndarray] | None:
    """Much faster than row by row. None unless each line is a plain, full row."""
    first = lines[0].split(header.delimiter)
    kinds = ["U1"] * len(first)
    if len(first) < max(2, _width(header)) or (header.delimiter == " " and "" in first):
        return None
    for _, place, parse in plan:
        kinds[place] = "O" if parse or kinds[place] == "O" else "f8"
    if "f8" not in kinds:  # Only a number tells a row from a repeat of the header.
        return None
    try:
        rows = np.loadtxt(lines, ",".join(kinds), None, header.delimiter, ndmin=1)
        beyond = (rows[f"f{i}"] for i in range(len(header.names), len(kinds)))
        if len(rows) != len(lines) or any((cells != "").any() for cells in beyond):
            return None
        return [_parsed(rows[f"f{place}"], parse or header.number) for _, place, parse in plan]
    except ValueError:
        return None


def _parsed(cells: np.ndarray, parse: Parser) -> np.ndarray:
    if cells.dtype != object:
        return cells.copy()
    starts = np.flatnonzero(np.r_[True, cells[1:] != cells[:-1]])
    values = np.array([parse(text.lstrip(" ")) for text in cells[starts]], float)
    return np.repeat(values, np.diff(starts, append=len(cells)))


def _row_by_row(header: Header, plan: _Plan, rows: Rows) -> Iterator[_Block]:
    steps = [(name, place, parse or header.number) for name, place, parse in plan]
    while True:
        values, lines = array("d"), array("q")
        for line, cells in islice(rows, spool.BLOCK_ROWS):
            for name, place, parse in steps:
                try:
                    values.append(parse(cells[place]))
                except ValueError:
                    raise InputError(
                        f"{header.path}, line {line}: {name} is {cells[place][:40]!r}, not a plain "
                        "number. Correct or delete the line."
                    ) from None
            lines.append(line)
        if not lines:
            return
        yield np.asarray(lines), list(np.asarray(values).reshape(len(lines), -1).T)


@contextmanager
def _body(header: Header) -> Iterator[Iterator[str]]:
    with _open(header.path) as file:
        for _ in range(header.line):
            file.readline()
        yield text_blocks(file)


@contextmanager
def _open(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except csv.Error as error:
        raise InputError(f"{path}: is not CSV ({error}). Look for an unclosed quote.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not CSV text in UTF-8. Save it as 'CSV UTF-8'.") from error
