"""Which columns of a table hold joints, whether one row names them or several."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from data_pipeline.errors import InputError
from data_pipeline.io.tables import Header, possible_headers
from data_pipeline.mocap.named_points import landmark_count

_LEAST_POINTS = 6
_UNIT = r"(?:[\W_]+[cm]?m|\s*[\[(][^\[\]()]*[\])])?\s*"
_POSITION = r"(?:[\W_]*(?:position|pos|camera))?"
_AXIS_LAST = re.compile(rf"\s*(?P<name>.+?){_POSITION}[\W_]*(?P<axis>[xyz]){_UNIT}", re.IGNORECASE)
_AXIS_FIRST = re.compile(rf"\s*(?P<axis>[xyz])[\W_]+(?P<name>.+?){_UNIT}", re.IGNORECASE)
_AXIS_ALONE = re.compile(rf"{_POSITION}[\W_]*(?P<axis>[xyz])\d*(?P<unit>{_UNIT})", re.IGNORECASE)
_SCORES = ("visibility", "vis", "v", "score", "confidence", "conf", "likelihood")
_TURN = re.compile(r"\s*(rotation|orientation)", re.IGNORECASE)


def has_joints(path: Path) -> bool:
    try:
        return any(len(points(header)) >= _LEAST_POINTS for header in _headers(path))
    except InputError:  # Whichever reader is tried next says what is wrong with the text.
        return False


def find_header(path: Path) -> Header:
    headers = [header for header in _headers(path) if len(points(header)) >= _LEAST_POINTS]
    if not headers:
        raise InputError(
            f"{path}: no header row names joints. Skeletons need a row a frame, under columns "
            "such as SpineBase_X, SpineBase_Y, SpineBase_Z."
        )
    return max(headers, key=lambda header: landmark_count(list(points(header))))


def points(header: Header) -> dict[str, list[int]]:
    """The columns of x, y and z, for each name that has just those."""
    found: dict[str, list[tuple[str, int]]] = {}
    for i, cell in enumerate(header.names):
        if len(cell) < 100 and (match := _AXIS_LAST.fullmatch(cell) or _AXIS_FIRST.fullmatch(cell)):
            found.setdefault(match["name"], []).append((match["axis"].lower(), i))
    return {
        name: [i for _, i in sorted(axes)]
        for name, axes in found.items()
        if sorted(axis for axis, _ in axes) == ["x", "y", "z"]
    }


def score_column(header: Header, name: str) -> int | None:
    """The column of a point's score, as in left_knee_visibility."""
    return header.place(*(key for word in _SCORES for key in (name + word, word + name)))


def _headers(path: Path) -> Iterator[Header]:
    """Each line by itself, and each line of bare axes with each line above it."""
    earlier: list[Header] = []
    for header in possible_headers(path):
        yield header
        axes = {
            i: match
            for i, cell in enumerate(header.names)
            if len(cell) < 100 and (match := _AXIS_ALONE.fullmatch(cell))
        }
        if len(axes) >= 3 * _LEAST_POINTS:
            above = [other.names for other in earlier if other.delimiter == header.delimiter]
            for names in above:
                yield replace(header, names=_joined(names, header.names, axes, above))
        earlier.append(header)


def _joined(
    upper: list[str], lower: list[str], axes: dict[int, re.Match[str]], above: list[list[str]]
) -> list[str]:
    """A joint's name may stand over each of its columns, or over any one of them."""
    upper = upper + [""] * len(lower)
    names = [own if own.strip() else upper[i] for i, own in enumerate(lower)]
    groups: list[dict[str, int]] = []
    for i, match in axes.items():
        if not groups or match["axis"].lower() in groups[-1]:
            groups.append({})
        groups[-1][match["axis"].lower()] = i
    for columns in (list(group.values()) for group in groups):
        name = next((upper[i].strip() for i in columns if upper[i].strip()), "")
        # Motive gives each bone's rotation the same axes as its position.
        is_turn = any(_TURN.match(cell) for row in above for cell in row[columns[0] :][:1])
        for i in columns:
            names[i] = "-" if is_turn else f"{name}_{axes[i]['axis']}{axes[i]['unit']}"
    return names
