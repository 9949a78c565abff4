"""Reads columns of numbers from CSV files as people and spreadsheets save them."""

import csv
import re
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from data_pipeline.errors import InputError

MAX_BYTES = 2 << 30
MAX_TITLE_LINES = 50
_DELIMITERS = ",;\t|"
_UNIT = re.compile(r"[\[(](.*)[\])]\s*$")


@dataclass(frozen=True)
class Table:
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

    def require(self, column: str, sound: np.ndarray, expected: str) -> None:
        """Names the first row that is not `sound`."""
        if not sound.all():
            row = int(np.argmin(sound))
            raise InputError(
                f"{self.path}, line {self.lines[row]}: {column} is {self.columns[column][row]:g}, "
                f"not {expected}. Correct or delete the line."
            )


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Table:
    """Finds columns by name, whatever their order, letter case and punctuation."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: is larger than the limit of 2 GiB. Split it into parts.")
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            header_line, delimiter, header = _find_header(path, file, required)
            places = _places(path, header, [*required, *optional])
            values, lines = array("d"), array("q")
            for line, cells in _rows(path, file, header_line, delimiter, header):
                values.extend(_numbers(path, line, cells, places, delimiter))
                lines.append(line)
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path}: is not CSV text in UTF-8. Save it as 'CSV UTF-8'.") from error
    if not lines:
        raise InputError(f"{path}: has a header but no rows. Is it cut off?")
    columns = dict(zip(places, np.asarray(values).reshape(len(lines), -1).T, strict=True))
    units = {name: _unit(header[place]) for name, place in places.items()}
    return Table(path, columns, units, np.asarray(lines))


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", _UNIT.sub("", name)).casefold()


def _unit(name: str) -> str:
    match = _UNIT.search(name)
    return match[1].strip().casefold() if match else ""


def _find_header(path: Path, file: TextIO, required: Sequence[str]) -> tuple[int, str, list[str]]:
    fewest_missing = list(required)
    for line, text in enumerate(islice(file, MAX_TITLE_LINES), start=1):
        for delimiter in _DELIMITERS:
            header = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
            names = set(map(_plain, header))
            missing = [name for name in required if _plain(name) not in names]
            if not missing:
                return line, delimiter, header
            fewest_missing = min(fewest_missing, missing, key=len)
    listed = ", ".join(fewest_missing[:8]) + (", ..." if len(fewest_missing) > 8 else "")
    raise InputError(
        f"{path}: no header row in the first {MAX_TITLE_LINES} lines names {listed}. "
        "Add or rename those columns."
    )


def _places(path: Path, header: list[str], wanted: Sequence[str]) -> dict[str, int]:
    places = {}
    for name in wanted:
        matches = [i for i, cell in enumerate(header) if _plain(cell) == _plain(name)]
        # Some loggers have both Y and y (the year), so the exact spelling settles a tie.
        matches = [i for i in matches if header[i].strip() == name] or matches
        if len(matches) > 1:
            raise InputError(f"{path}: has {len(matches)} columns named {name}. Keep one.")
        if matches:
            places[name] = matches[0]
    return places


def _rows(
    path: Path, file: TextIO, header_line: int, delimiter: str, header: list[str]
) -> Iterator[tuple[int, list[str]]]:
    width = max(i for i, name in enumerate(header) if name.strip()) + 1
    reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        # Files that were joined end to end repeat the header.
        if not "".join(cells).strip() or cells == header:
            continue
        if cells[0].startswith("#") and len(cells) < width:  # A comment, and not Excel's #N/A.
            continue
        line = header_line + reader.line_num
        if len(cells) < width or "".join(cells[len(header) :]).strip():
            raise InputError(
                f"{path}, line {line}: has {len(cells)} fields, and the header {width}. "
                "The file may be cut off. Copy it again, or delete the line."
            )
        yield line, cells


def _numbers(
    path: Path, line: int, cells: list[str], places: dict[str, int], delimiter: str
) -> Iterator[float]:
    parse: Callable[[str], float] = float if delimiter == "," else _decimal_comma
    for name, place in places.items():
        try:
            yield parse(cells[place].replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            raise InputError(
                f"{path}, line {line}: {name} is {cells[place][:40]!r}, not a plain number. "
                "Correct or delete the line."
            ) from None


def _decimal_comma(text: str) -> float:
    return float(text.replace(",", "."))
