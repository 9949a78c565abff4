"""Skeletons in CSV, a row a frame, with columns such as `SpineBase_X` or `left_knee.y [mm]`."""

import functools
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from data_pipeline.captures import clock, csv_times
from data_pipeline.errors import InputError
from data_pipeline.io.tables import Header, NumberTable, possible_headers, read_columns, unit_of
from data_pipeline.mocap import clips, named_points
from data_pipeline.options import METRES, Options
from data_pipeline.records import Dataset, Recording

DEFAULT_RATE = 30.0
NO_CLOCK = f"The skeletons have no time column, so Kinect's {DEFAULT_RATE:g} Hz is assumed."

_LEAST_POINTS = 6
_OTHER_COLUMNS = {
    "time": (*csv_times.NAMES, "Relative Time", "Timestamp usec", "Device Timestamp", "Seconds"),
    "frame": ("Frame", "Frame Number", "Frame Index", "Frame ID"),
    "body": ("Body ID", "Body", "Body Index", "Tracking ID", "Skeleton ID", "Person"),
}
_UNIT = r"(?:[\W_]+[cm]?m|\s*[\[(][^\[\]()]*[\])])?\s*"
_POSITION = r"(?:[\W_]*(?:position|pos|camera))?"
_AXIS_LAST = re.compile(rf"\s*(?P<name>.+?){_POSITION}[\W_]*(?P<axis>[xyz]){_UNIT}", re.IGNORECASE)
_AXIS_FIRST = re.compile(rf"\s*(?P<axis>[xyz])[\W_]+(?P<name>.+?){_UNIT}", re.IGNORECASE)
_TICKS = {"ms": 1e-3, "microseconds": 1e-6, "ticks of 100 ns": 1e-7, "ns": 1e-9}
_CAMERA_RATES = (8, 80)  # No wider than the ratio of any two _TICKS, so at most one fits.


def read(source: Path, options: Options) -> Dataset:
    return clips.list_clips(source, ".csv", functools.partial(_read_clip, options))


def has_joints(path: Path) -> bool:
    try:
        return any(len(_points(header)) >= _LEAST_POINTS for header in possible_headers(path))
    except InputError:  # Whichever reader is tried next says what is wrong with the text.
        return False


def _read_clip(options: Options, path: Path, name: str) -> Recording:
    header = max(possible_headers(path), key=lambda header: len(_points(header)))
    if len(points := _points(header)) < _LEAST_POINTS:
        raise InputError(
            f"{path}: no header row names joints. Skeletons need a row a frame, under columns "
            "such as SpineBase_X, SpineBase_Y, SpineBase_Z."
        )
    names = list(points)
    landmarks = {k: points[names[i]] for k, i in named_points.find_landmarks(path, names).items()}
    places = {header.names[i]: i for columns in landmarks.values() for i in columns}
    parsers = dict.fromkeys(places, named_points.coordinate_parser(header))
    unit = _stated_unit(path, list(places))
    for kind, spellings in _OTHER_COLUMNS.items():
        if (place := header.place(*spellings)) is not None:
            places[kind], parsers[kind] = place, csv_times.time_parser(header)
    table = read_columns(header, places, parsers)
    _require_one_body(table)
    xyz = {
        landmark: np.column_stack([table.columns[header.names[i]] for i in columns])
        for landmark, columns in landmarks.items()
    }
    recording = named_points.motion(path, xyz, unit, _clock(header, table, options), options)
    return replace(recording, name=name, format="kinect")


def _points(header: Header) -> dict[str, list[int]]:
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


def _stated_unit(path: Path, columns: list[str]) -> str | None:
    units = {unit_of(name) for name in columns} - {""}
    if len(units) > 1 or not units <= METRES.keys():
        raise InputError(
            f"{path}: its joints are in {' and '.join(map(repr, sorted(units)))}. Put them all in "
            f"one of {', '.join(METRES)}."
        )
    return units.pop() if units else None


def _require_one_body(table: NumberTable) -> None:
    """A camera renames someone whom it has lost. It never goes back to an earlier name."""
    if "body" in table.columns:
        rows = np.flatnonzero(np.nan_to_num(table.columns["body"], nan=-1) >= 0)
        bodies = table.columns["body"][rows]
        changes = rows[1:][np.diff(bodies) != 0]
        if len(changes) > max(len(set(bodies)), len(rows) / 20):
            raise InputError(
                f"{table.path}, line {table.lines[changes[0]]}: has rows for several bodies. Keep "
                "the rows of one person only."
            )


def _clock(header: Header, table: NumberTable, options: Options) -> clock.FrameTimes:
    numbers = table.columns.get("frame", np.arange(len(table.lines)))
    if "frame" in table.columns:
        table.require("frame", np.diff(numbers, prepend=-np.inf) > 0, "above the row before's")
    if options.frame_rate:
        return clock.from_counter(numbers, options.frame_rate)
    if "time" not in table.columns or len(numbers) < 2:
        return clock.from_counter(numbers, DEFAULT_RATE, NO_CLOCK)
    stamps, unit = table.columns["time"], table.units["time"]
    table.require("time", np.isfinite(stamps), "a number or an ISO date and time")
    table.require("time", np.diff(stamps, prepend=-np.inf) >= 0, "in order")
    stamps, notes = csv_times.in_seconds(header, stamps, unit), []
    period = np.median(np.diff(stamps) / np.diff(numbers))
    for name, seconds in _TICKS.items():
        if not unit and _CAMERA_RATES[0] * period <= 1 / seconds < _CAMERA_RATES[1] * period:
            stamps = (stamps - stamps[0]) * seconds
            notes.append(f"Time is taken to be in {name}, from the frame rate that it gives.")
    found = clock.from_stamps(stamps, numbers)
    if found is None or found.rate < 3:
        raise InputError(
            f"{table.path}: its frames are {period:.3g} s apart, which is no camera's rate. Put "
            "the unit in the header, as in 'Time [ms]', or give --frame_rate."
        )
    return found._replace(notes=(*notes, *found.notes))
