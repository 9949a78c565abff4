"""Skeletons in CSV, a row a body and frame, with columns such as `Head_X` or `head.y [mm]`."""

import functools
from dataclasses import replace
from pathlib import Path

import numpy as np

from data_pipeline.captures import clock, csv_times
from data_pipeline.errors import InputError
from data_pipeline.io.tables import Header, NumberTable, read_columns, unit_of
from data_pipeline.mocap import bodies, clips, joint_columns, named_points
from data_pipeline.options import METRES, Options
from data_pipeline.records import Dataset, Recording

DEFAULT_RATE = 30.0
NO_CLOCK = f"The skeletons have no time column, so Kinect's {DEFAULT_RATE:g} Hz is assumed."

_OTHER_COLUMNS = {
    "time": (*csv_times.NAMES, "Relative Time", "Timestamp usec", "Device Timestamp", "Seconds"),
    "frame": ("Frame", "Frame Number", "Frame Index", "Frame ID"),
}
_TICKS = {"ms": 1e-3, "microseconds": 1e-6, "ticks of 100 ns": 1e-7, "ns": 1e-9}
_CAMERA_RATES = (8, 80)  # No wider than the ratio of any two _TICKS, so at most one fits.


def read(source: Path, options: Options) -> Dataset:
    return clips.list_clips(source, ".csv", functools.partial(_read_clip, options))


def _read_clip(options: Options, path: Path, name: str) -> Recording:
    header = joint_columns.find_header(path)
    points = joint_columns.points(header)
    columns = list(points.values())
    found = named_points.find_bodies(path, list(points))
    used = [i for landmarks in found.values() for i in landmarks.values()]
    places = {header.names[place]: place for i in used for place in columns[i]}
    unit = _stated_unit(path, list(places))
    scored = [joint_columns.score_column(header, list(points)[i]) for i in used]
    places |= {header.names[place]: place for place in scored if place is not None}
    parsers = dict.fromkeys(places, named_points.coordinate_parser(header))
    for kind, spellings in _OTHER_COLUMNS.items():
        if (place := header.place(*spellings)) is not None:
            places[kind], parsers[kind] = place, csv_times.time_parser(header)
    table = read_columns(header, places, parsers)
    xyz = np.array([[table.columns[header.names[place]] for place in columns[i]] for i in used])
    xyz = xyz.transpose(2, 0, 1)  # [rows, points, 3]

    taken = {*places.values(), *(place for own in columns for place in own)}
    firsts, rows = bodies.sort_rows(header, table, xyz, taken)
    sure = np.ones(len(xyz))
    scores = np.array([sure if i is None else table.columns[header.names[i]] for i in scored]).T
    if not (scores > 1).any():  # Larger ones are a depth camera's levels.
        xyz = np.dstack([xyz, scores])
    xyz = np.concatenate([xyz, np.full_like(xyz[:1], np.nan)])  # For row -1: not there.
    people = {
        owner or body: {landmark: xyz[own, used.index(i)] for landmark, i in landmarks.items()}
        for body, own in rows.items()
        for owner, landmarks in found.items()
    }
    clocks = {kind: values[firsts] for kind, values in table.columns.items()}
    times = _clock(header, replace(table, columns=clocks, lines=table.lines[firsts]), options)
    recording = named_points.motion(path, people, unit, times, options)
    return replace(recording, name=name, format="kinect")


def _stated_unit(path: Path, columns: list[str]) -> str | None:
    units = {unit_of(name) for name in columns} - {""}
    if len(units) > 1 or not units <= METRES.keys():
        raise InputError(
            f"{path}: its joints are in {' and '.join(map(repr, sorted(units)))}. Put them all in "
            f"one of {', '.join(METRES)}."
        )
    return units.pop() if units else None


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
