"""CSV with one row a point, under a header such as `Frame #,X,Y,Z,Doppler,Intensity,Abs Time`."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np

from data_pipeline.captures import clock, csv_columns, csv_times, intensity, packet_csv, ros_points
from data_pipeline.captures.assemble import assemble, settings_of
from data_pipeline.captures.csv_columns import CALENDAR, COUNT, FRAME, TIME
from data_pipeline.errors import InputError
from data_pipeline.io.files import atomic_write
from data_pipeline.io.tables import Header, NumberTable, find_header, read_columns, read_table
from data_pipeline.options import METRES, Options
from data_pipeline.records import Recording, frame_starts

HEADER = ("Frame #", "# Obj", "X", "Y", "Z", "Doppler", "Intensity", "Abs Time")

_ROSTOPIC = tuple(f"field.{name}" for name in ros_points.SCAN_FIELDS)
_SPEEDS = {unit + per: METRES[unit] for unit in ("m", "cm", "mm") for per in ("/s", "ps", "_s")}
_SCALES = {"db": "db", "0.1 db": "tenth_db", "0.1db": "tenth_db", "ratio": "ratio"}
_RATE_REMEDY = "Give the radar's rate in Hz with --frame_rate, or its settings with --cfg."


def read(path: Path, options: Options) -> Recording:
    if options.columns:
        return _read_points(csv_columns.given_header(path, options.columns), options)
    remedy = "Name the columns in the file, or with --columns, as in --columns frame,x,y,z,doppler."
    header = find_header(path, "XYZ", packet_csv.COLUMNS, _ROSTOPIC, remedy=remedy)
    if not header.lacks("XYZ"):
        return _read_points(header, options)
    if not header.lacks(packet_csv.COLUMNS):
        return packet_csv.read(header, options)
    table = read_table(path, ("%time", *_ROSTOPIC))
    fields = {name.removeprefix("field."): table.columns[name] for name in _ROSTOPIC}
    return ros_points.from_scans(path, fields, table.columns["%time"] * 1e-9, options)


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
    columns = _coordinates(table, options.unit)
    if "Doppler" in table.columns:
        columns["doppler"] = table.in_unit("Doppler", _SPEEDS)
    kind, notes = None, []
    for name in table.columns.keys() & {"Intensity", "SNR"}:
        scale = options.intensity or _stated_scale(table, name)
        if scale is None:
            is_raw = header.place("DetObj#") is not None and not (table.columns[name] % 1).any()
            scale = "tenth_db" if is_raw else intensity.infer_scale(table.columns[name])
            notes.append(intensity.note_on(scale))
        columns["intensity"], kind = intensity.convert(table.columns[name], scale)

    if FRAME in table.columns:
        starts = frame_starts(table.columns[FRAME])
        numbers = table.columns[FRAME][starts]
        _check_order(table, starts)
    else:
        starts = _starts_by_time(table)
        numbers = np.arange(len(starts))
        notes.append("There is no frame column, so rows with the same time make a frame.")
    lengths = np.diff(starts, append=len(table.lines))
    if settings.frame_rate:
        times = clock.from_counter(numbers, settings.frame_rate)
    else:
        times = _clock(header, table, starts, numbers)
    notes += _note_if_cut_off(table, starts, lengths)
    path = header.path
    return assemble(path, columns, lengths, numbers, times, settings, intensity=kind, notes=notes)


def _read_table(header: Header) -> NumberTable:
    places, rows = csv_columns.places_in(header), None
    if not places.keys() & {FRAME, TIME}:
        if header.lacks(["TrackIndex"]):
            raise InputError(
                f"{header.path}: has no column for the frame's number or time. Name one 'Frame', "
                "in the file or with --columns."
            )
        places[FRAME], rows = len(header.names), csv_columns.block_rows(header)
        header = replace(header, names=[*header.names, FRAME])
    # A time that cannot be read matters only if there is no --frame_rate.
    parsers = dict.fromkeys([TIME, *CALENDAR], csv_times.time_parser(header))
    table = read_columns(header, places, parsers, rows)
    for name, values in table.columns.items():
        # Then a row with none is no point: a total, say.
        if name in parsers and np.isfinite(values).mean() > 0.5:
            table.require(name, np.isfinite(values), "a time")
    if FRAME in places:
        numbers = table.columns[FRAME]
        table.require(FRAME, (numbers % 1 == 0) & (np.abs(numbers) < 2**53), "a whole number")
    return table


def _coordinates(table: NumberTable, unit: str | None) -> dict[str, np.ndarray]:
    columns = {}
    for name in "XYZ":
        stated = table.units[name]
        if unit and stated and stated != unit:
            raise InputError(f"{table.path}: column {name} is in {stated!r}. Leave out --unit.")
        columns[name.lower()] = table.in_unit(name, METRES) * METRES["m" if stated else unit or "m"]
    return columns


def _stated_scale(table: NumberTable, name: str) -> str | None:
    unit = table.units[name]
    if name == "Intensity" and unit in ("", "linear"):
        return "linear"
    scale = "ratio" if unit == "linear" else _SCALES.get(unit)
    if unit and scale is None:
        raise InputError(f"{table.path}: column {name} is in {unit!r}. Give --intensity.")
    return scale


def _starts_by_time(table: NumberTable) -> np.ndarray:
    times = table.columns[TIME]
    table.require(TIME, np.isfinite(times), "a number or an ISO date and time")
    table.require(TIME, np.diff(times, prepend=times[0]) >= 0, "in order")
    starts = frame_starts(times)
    if len(starts) > 1 and len(starts) == len(times):
        raise InputError(
            f"{table.path}: has no frame column, and every row has its own time. Add a column "
            "named 'Frame'."
        )
    return starts


def _check_order(table: NumberTable, starts: np.ndarray) -> None:
    """A counter may restart now and then. Rows that a spreadsheet sorted go back all the time."""
    backwards = np.flatnonzero(np.diff(table.columns[FRAME][starts]) < 0)
    if len(backwards) > max(1, len(starts) / 10):
        raise InputError(
            f"{table.path}, line {table.lines[starts[backwards[0] + 1]]}: the rows are not in "
            "frame order. Sort them by frame number, smallest first."
        )


def _note_if_cut_off(table: NumberTable, starts: np.ndarray, lengths: np.ndarray) -> list[str]:
    if COUNT in table.columns:
        stated = table.columns[COUNT][starts]
        if lengths[-1] < stated[-1] and (lengths[:-1] == stated[:-1]).all():
            return [f"It is cut off: its last frame has {lengths[-1]} of {stated[-1]:g} points."]
    return []


def _clock(
    header: Header, table: NumberTable, starts: np.ndarray, numbers: np.ndarray
) -> clock.FrameTimes:
    if TIME in table.columns:
        stamps = csv_times.in_seconds(header, table.columns[TIME][starts], table.units[TIME])
    elif CALENDAR[0] in table.columns:
        parts = np.column_stack([table.columns[name][starts] for name in CALENDAR])
        stamps = parts @ (86400.0, 3600.0, 60.0, 1.0)
    else:
        raise InputError(f"{table.path}: has no time column. {_RATE_REMEDY}")
    if not np.isfinite(stamps).all():
        line = table.lines[starts[np.argmin(np.isfinite(stamps))]]
        raise InputError(
            f"{table.path}, line {line}: the time is not a number or an ISO date and time. "
            + _RATE_REMEDY
        )
    # MARS's own files round Unix time to five digits, which leaves nothing of the clock.
    if (stamps == stamps[0]).all() or (stamps % 1e5 == 0).all():
        return clock.assumed(numbers, "Its clock stands still, as in MARS's files")
    if found := clock.from_stamps(stamps, numbers):
        return found
    if (stalls := np.diff(stamps) <= 0).any():
        line = table.lines[starts[np.argmax(stalls) + 1]]
        raise InputError(f"{table.path}, line {line}: the time does not rise. {_RATE_REMEDY}")
    raise InputError(
        f"{table.path}: its frames are {np.median(np.diff(stamps)):.3g} s apart, which is no "
        "radar's rate. Put the unit in the header, as in 'Time [ms]', or give --frame_rate."
    )
