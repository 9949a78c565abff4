"""TRC marker files, as OpenSim, Pose2Sim, Vicon and `w2b predict` write them."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from data_pipeline.captures import clock
from data_pipeline.errors import InputError
from data_pipeline.io.tables import Header, NumberTable, all_rows, find_header, plain, read_columns
from data_pipeline.mocap import clips, named_points
from data_pipeline.options import METRES, Options
from data_pipeline.records import Dataset, Recording

_REMEDY = "Export it as TRC again."


def read(source: Path, options: Options) -> Dataset:
    return clips.list_clips(source, ".trc", functools.partial(_read_clip, options))


def _read_clip(options: Options, path: Path, name: str) -> Recording:
    keys = find_header(path, ("NumFrames", "Units"), remedy=_REMEDY)
    values = next(all_rows(keys), (0, []))[1]
    stated = {plain(key): value.strip() for key, value in zip(keys.names, values, strict=False)}
    header = find_header(path, ("Frame#", "Time"), remedy=_REMEDY)
    markers = [cell.strip() for cell in header.names[2:] if cell.strip()]
    found = named_points.find_bodies(path, markers)

    used = [i for landmarks in found.values() for i in landmarks.values()]
    places = {f"{markers[i]} {a}": 2 + 3 * i + n for i in used for n, a in enumerate("XYZ")}
    parsers = dict.fromkeys(places, named_points.coordinate_parser(header))
    width = 2 + 3 * len(markers)
    columns = replace(header, names=[*header.names[:2], *[""] * width])
    table = read_columns(columns, {"Frame#": 0, "Time": 1, **places}, parsers, _rows(header, width))
    points = {i: np.column_stack([table.columns[f"{markers[i]} {a}"] for a in "XYZ"]) for i in used}
    xyz = {body: {name: points[i] for name, i in own.items()} for body, own in found.items()}
    unit = stated.get("units", "").lower()
    times, rows = _clock(table, options), len(table.lines)
    if (frames := stated.get("numframes", "")).isdecimal() and int(frames) > rows:
        note = f"It may be cut off: it has {rows} of the {frames} frames that it states."
        times = times._replace(notes=(*times.notes, note))
    recording = named_points.motion(path, xyz, unit if unit in METRES else None, times, options)
    return replace(recording, name=name, format="trc")


def _rows(header: Header, width: int) -> Iterator[tuple[int, list[str]]]:
    for line, cells in all_rows(header):
        if line <= header.line + 2 and "".join(cells).strip().upper().startswith("X"):
            continue  # X1, Y1, Z1, ...
        # Some writers stop a row at its last marker that was seen. Only tabs keep those apart.
        filled = max(i for i, cell in enumerate(cells) if cell.strip()) + 1
        if len(cells) < width and (filled % 3 != 2 or header.delimiter == " "):
            raise header.wrong_width(line, cells, f"the markers need {width}")
        yield line, cells + [""] * (width - len(cells))


def _clock(table: NumberTable, options: Options) -> clock.FrameTimes:
    numbers, stamps = table.columns["Frame#"], table.columns["Time"]
    table.require("Frame#", np.diff(numbers, prepend=-np.inf) > 0, "above the row before's")
    if options.frame_rate:
        return clock.from_counter(numbers, options.frame_rate)
    table.require("Time", np.diff(stamps, prepend=-np.inf) >= 0, "in order")
    if found := clock.from_stamps(stamps, numbers):
        return found
    raise InputError(f"{table.path}: its Time column gives no frame rate. Give --frame_rate.")
