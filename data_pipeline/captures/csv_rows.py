"""Turns the rows of point logs that are laid out otherwise into a row a point."""

import math
import re
from dataclasses import replace
from itertools import chain, islice

from data_pipeline.captures.csv_columns import COUNT, FRAME, INDEX, MEASURED, TIME
from data_pipeline.errors import InputError
from data_pipeline.io.tables import Header, Rows, all_rows, full_rows

TYPED = ("fN", "type")

_WRAPPING = re.compile(r"(?:np\.|numpy\.)?(?:array|u?int\d+|float\d+)\(|dtype=[\w.]+|[\[\](){}']")
_LIST = re.compile(r"\s*(\[[-+\d\s.n\]]|array\(|.*\.\d+[\s,;]+[-+]?\d+\.)")
_JUDGED_ROWS = 200
_KEEP_POINTS = "Keep only the points' rows, under a header that names their columns."


def has_lists(header: Header, place: int) -> bool:
    judged = islice(all_rows(header), _JUDGED_ROWS)
    return any(
        _LIST.match(row[place]) for _, row in judged if len(row) > place and row[0][:1] != "#"
    )


def listed_points(header: Header, places: dict[str, int]) -> tuple[Header, dict[str, int], Rows]:
    """For a row a frame, with lists in its cells as Python and NumPy print them."""
    width = len(header.names)
    lists = [i for name, i in places.items() if name in MEASURED]

    def rows() -> Rows:
        for number, (line, cells) in enumerate(full_rows(header)):
            items = [re.findall(r"[^\s,;]+", _WRAPPING.sub(" ", cells[i])) for i in lists]
            if "..." in chain(*items) or len(set(map(len, items))) > 1:
                raise InputError(
                    f"{header.path}, line {line}: its lists differ in length, or were shortened "
                    "with '...'. Delete the line, and have the logger write list(values)."
                )
            row = (cells + [""] * width)[:width]
            for index, point in enumerate(list(zip(*items, strict=True)) or [("",) * len(lists)]):
                for place, item in zip(lists, point, strict=True):
                    row[place] = item
                yield line, [*row, str(index), str(number)]

    places = {name: i for name, i in places.items() if name != COUNT} | {INDEX: width}
    if not places.keys() & {FRAME, TIME}:
        places[FRAME] = width + 1
    return replace(header, names=[*header.names, INDEX, FRAME]), places, rows()


def typed_points(header: Header) -> tuple[Header, Rows]:
    """For Joybien's logs, which mix points (v6), tracks (v7) and more under the tracks' header.

    A point has elevation, azimuth, range and Doppler, SNR, x, y and z. Releases of the logger
    differ in whether range or Doppler comes first.
    """
    kind_at = header.place("type") or 0
    if not header.lacks("XYZ"):
        judged = islice(all_rows(header), _JUDGED_ROWS)
        if len({"".join(cells[kind_at : kind_at + 1]) for _, cells in judged}) > 1:
            raise InputError(f"{header.path}: mixes kinds of row. {_KEEP_POINTS}")
        return header, full_rows(header)

    def points() -> Rows:
        for line, cells in all_rows(header):
            if "".join(cells[kind_at : kind_at + 1]).strip().lower() == "v6":
                if len(cells) < kind_at + 9 or not cells[kind_at + 8].strip():
                    raise header.wrong_width(line, cells, f"a point {kind_at + 9}")
                yield line, cells[: kind_at + 9]

    is_range = [0, 0]
    for _, cells in islice(points(), _JUDGED_ROWS):
        try:
            *pair, _, x, y, z = map(header.number, cells[-6:])
        except ValueError:
            continue  # The reader of the columns names the cell.
        for i, value in enumerate(pair):
            is_range[i] += math.isclose(value, math.hypot(x, y, z), rel_tol=0.02)
    if is_range[0] == is_range[1]:
        raise InputError(
            f"{header.path}: mixes kinds of row, and has no points of type v6 whose range fits "
            f"their x, y and z. {_KEEP_POINTS}"
        )
    pair_names = ["Range", "Doppler"] if is_range[0] > is_range[1] else ["Doppler", "Range"]
    names = [*header.names[: kind_at + 1], "Elevation", "Azimuth", *pair_names, "SNR", *"XYZ"]
    return replace(header, names=names), points()


def marking_empty(places: dict[str, int], rows: Rows) -> Rows:
    """A row with no x, y and z stands for a frame with no points. Its values become NaN."""
    x, y, z = (places[axis] for axis in "XYZ")
    blanks = [i for name, i in places.items() if name in (*MEASURED, COUNT)]
    for line, cells in rows:
        if not (cells[x].strip() or cells[y].strip() or cells[z].strip()):
            cells = ["nan" if i in blanks else cell for i, cell in enumerate(cells)]
        yield line, cells
