"""Which radar frame goes with which camera frame."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from data_pipeline.camera.rig import Clock
from data_pipeline.errors import InputError
from data_pipeline.heatmaps.geometry import VIEWS, View
from data_pipeline.io.tables import NumberTable, find_header, read_columns

ROUNDING_FRAMES = 0.3  # The deviation of a moment that is rounded to a frame.
MOST_DRIFT_ERROR = 1e-3


@dataclass(frozen=True)
class ClockFit:
    clock: Clock
    drift_ppm: float | None  # How much faster than stated the radar runs. None if not measured.
    drift_error_ppm: float | None  # One standard error.
    residuals: np.ndarray  # In the radar's frames.


def read_key_frames(path: Path, view: View) -> NumberTable:
    """Columns "camera" and one or both views. One that is named "radar" is `view`'s."""
    radars = (*VIEWS, "radar")
    choices = [("camera" + end, name + end) for end in ("", " frame") for name in radars]
    remedy = "Name the columns camera, and horizontal, vertical or both."
    header = find_header(path, *choices, remedy=remedy)
    found = {name: header.place(name, f"{name} frame") for name in ("camera", *radars)}
    places = {view if n == "radar" else n: place for n, place in found.items() if place is not None}
    table = read_columns(header, places)
    for name, frames in table.columns.items():
        if table.units[name] not in ("", "frame", "frames"):
            raise InputError(f"{path}: column {name} is in {table.units[name]!r}. Give frames.")
        is_frame = (frames >= 0) & (frames < 1e8) & (frames == frames.round())
        table.require(name, is_frame, "a frame's whole number, counted from 0")
    return table


def fit_clock(
    table: NumberTable, view: View, stated_ratio: float, tolerance: float = 2.0
) -> ClockFit:
    """A line through the key frames. If they are too close to show a drift, just an offset."""
    camera, radar = table.columns["camera"], table.columns[view]
    centred, ratio = camera - camera.mean(), stated_ratio
    drift = error = None
    if reach := float(np.linalg.norm(centred)):
        slope = float(centred @ radar) / reach**2
        scatter = np.linalg.norm(radar - radar.mean() - slope * centred)
        spread = max(ROUNDING_FRAMES, float(scatter) / math.sqrt(max(1, len(camera) - 2))) / reach
        if spread < MOST_DRIFT_ERROR * ratio or abs(slope - ratio) > 3 * spread:
            ratio = slope
            drift, error = 1e6 * (slope / stated_ratio - 1), 1e6 * spread / stated_ratio
    if not 0.01 <= ratio <= 100:
        raise InputError(
            f"{table.path}: {view} does not rise with camera. Each row must be one moment, as the "
            "number of the frame that shows it in each sensor."
        )
    offset = float(np.mean(radar - ratio * camera))
    residuals = radar - offset - ratio * camera
    worst = np.abs(residuals).argmax()
    if abs(residuals[worst]) > tolerance:
        raise InputError(
            f"{table.path}, line {table.lines[worst]}: {view} is {abs(residuals[worst]):.1f} "
            f"frames off a steady clock, over --tolerance {tolerance:g}. Match that moment again. "
            "If a sensor dropped frames, calibrate and process each side of the gap by itself."
        )
    return ClockFit(Clock(0, offset, ratio), drift, error, residuals)
