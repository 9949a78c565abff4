"""CSV with one row a point, under a header such as `Frame #,X,Y,Z,Doppler,Intensity,Abs Time`."""

import csv
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from data_pipeline.captures import (
    csv_columns,
    csv_frames,
    csv_rows,
    csv_times,
    hex_text,
    intensity,
    packet_csv,
    ros_points,
    ti_packets,
)
from data_pipeline.captures.assemble import assemble, settings_of
from data_pipeline.captures.csv_columns import CALENDAR, COUNT, FRAME, INDEX, TIME
from data_pipeline.errors import InputError
from data_pipeline.io.files import atomic_write
from data_pipeline.io.spool import Array, count, mapped
from data_pipeline.io.tables import Header, NumberTable, find_header, spool_columns
from data_pipeline.options import METRES, Options
from data_pipeline.records import Recording

HEADER = ("Frame #", "# Obj", "X", "Y", "Z", "Doppler", "Intensity", "Abs Time")

_ROSTOPIC = tuple(f"field.{name}" for name in ros_points.SCAN_FIELDS)
_SPEEDS = {unit + per: METRES[unit] for unit in ("m", "cm", "mm") for per in ("/s", "ps", "_s")}
_SPEEDS["km/h"] = 1 / 3.6
_SCALES = {"db": "db", "0.1 db": "tenth_db", "0.1db": "tenth_db", "ratio": "ratio"}
_UNCALIBRATED = ("", "linear", "a.u.", "au", "counts", "raw")


def read(path: Path, options: Options) -> Recording:
    if options.columns:
        return _read_points(csv_columns.given_header(path, options.columns), options)
    remedy = "Name the columns in the file, or with --columns, as in --columns frame,x,y,z,doppler."
    try:
        choices = ("XYZ", packet_csv.COLUMNS, _ROSTOPIC, csv_rows.TYPED)
        header = find_header(path, *choices, remedy=remedy)
    except InputError:
        if hex_text.is_hex(path):
            return ti_packets.read(path, options)
        raise
    if not (header.lacks("XYZ") and header.lacks(csv_rows.TYPED)):
        return _read_points(header, options)
    if not header.lacks(packet_csv.COLUMNS):
        return packet_csv.read(header, options)
    header = find_header(path, names := ("%time", *_ROSTOPIC))
    table = spool_columns(header, {name: header.place(name) or 0 for name in names})
    fields = {name.removeprefix("field."): table.columns[name] for name in _ROSTOPIC}
    stamps = mapped(lambda nanoseconds: nanoseconds * 1e-9, table.columns["%time"])
    return ros_points.from_scans(path, fields, stamps, options)


def write(path: Path, recording: Recording) -> None:
    """The recording must have TI_CHANNELS."""
    unit = " [dB]" if recording.intensity == "db" else ""
    with atomic_write(path) as draft, draft.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(name + unit if name == "Intensity" else name for name in HEADER)
        for number, time_s, points in recording:
            writer.writerows([number, len(points), *point, f"{time_s:.4f}"] for point in points)


def _read_points(header: Header, options: Options) -> Recording:
    settings, table = settings_of(options), _read_table(header)
    table, frames, times = csv_frames.frames_of(header, table, settings.frame_rate, options)
    columns = _coordinates(table, options.unit)
    if "Doppler" in table.columns:
        is_overruled = options.doppler_unit is not None  # It is applied for every reader alike.
        columns["doppler"] = (
            table.columns["Doppler"] if is_overruled else table.in_unit("Doppler", _SPEEDS)
        )
    kind, notes = None, []
    for name in table.columns.keys() & {"Intensity", "SNR"}:
        scale = options.intensity or _stated_scale(table, name)
        if scale is None:
            is_raw = header.place("DetObj#") is not None and not count(
                _fraction, table.columns[name]
            )
            scale = "tenth_db" if is_raw else intensity.infer_scale(table.columns[name])
            notes.append(intensity.note_on(scale))
        columns["intensity"], kind = intensity.convert(table.columns[name], scale)

    return assemble(
        header.path,
        columns,
        frames.lengths,
        frames.numbers,
        times,
        settings,
        intensity=kind,
        losses=frames.losses,
        notes=notes + frames.notes + _note_if_cut_off(table, frames.lengths),
    )


def _read_table(header: Header) -> NumberTable:
    rows = None
    if not header.lacks(csv_rows.TYPED):
        header, rows = csv_rows.typed_points(header)
    places = csv_columns.places_in(header)
    if rows is None and csv_rows.has_lists(header, places["X"]):
        header, places, rows = csv_rows.listed_points(header, places)
    if not places.keys() & {FRAME, TIME}:
        if header.lacks(["TrackIndex"]):
            raise InputError(
                f"{header.path}: has no column for the frame's number or time. Name one 'Frame', "
                "in the file or with --columns."
            )
        places[FRAME], rows = len(header.names), csv_columns.block_rows(header)
        header = replace(header, names=[*header.names, FRAME])
    # A time that cannot be read matters only if there is no --frame_rate.
    clocks = {name: csv_times.time_parser(header) for name in (TIME, *CALENDAR)}
    parsers = clocks | dict.fromkeys(places.keys() & {INDEX}, csv_times.time_parser(header))
    table = spool_columns(header, places, parsers, rows, partial(csv_rows.marking_empty, places))
    for name, values in table.columns.items():
        # Then a row with none is no point: a total, say.
        if name in clocks and count(np.isfinite, values) > len(values) / 2:
            table.require(name, mapped(np.isfinite, values), "a time")
    if FRAME in places:
        table.require(FRAME, mapped(_are_whole, table.columns[FRAME]), "a whole number")
    return table


def _fraction(values: np.ndarray) -> np.ndarray:
    return values != np.floor(values)


def _are_whole(numbers: np.ndarray) -> np.ndarray:
    return ~_fraction(numbers) & (np.abs(numbers) < 2**53)


def _coordinates(table: NumberTable, unit: str | None) -> dict[str, Array]:
    columns = {}
    for name in "XYZ":
        stated = table.units[name]
        if unit and stated and stated != unit:
            raise InputError(f"{table.path}: column {name} is in {stated!r}. Leave out --unit.")
        columns[name.lower()] = table.in_unit(name, {**METRES, "": METRES[unit or "m"]})
    return columns


def _stated_scale(table: NumberTable, name: str) -> str | None:
    unit = table.units[name]
    if name == "Intensity" and unit in _UNCALIBRATED:
        return "linear"
    scale = "ratio" if unit == "linear" else _SCALES.get(unit)
    if unit and scale is None:
        raise InputError(f"{table.path}: column {name} is in {unit!r}. Give --intensity.")
    return scale


def _note_if_cut_off(table: NumberTable, lengths: Array) -> list[str]:
    if COUNT in table.columns and 0 < lengths[-1] < table.columns[COUNT][-1]:
        lengths = np.asarray(lengths)
        lengths = lengths[lengths > 0]
        stated = table.columns[COUNT][np.cumsum(lengths) - 1]
        if (lengths[:-1] == stated[:-1]).all():
            return [f"It is cut off: its last frame has {lengths[-1]} of {stated[-1]:g} points."]
    return []
