"""Which radar frame goes with which camera frame."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from data_pipeline.calibration.rig import Clock, Rig
from data_pipeline.errors import InputError
from data_pipeline.heatmaps.geometry import VIEWS, View
from data_pipeline.signal.capture import RawCapture
from data_pipeline.tables import Table, find_header, read_columns

ROUNDING_FRAMES = 0.3  # The deviation of a moment that is rounded to a frame.
MOST_DRIFT_ERROR = 1e-3


@dataclass(frozen=True)
class ClockFit:
    clock: Clock
    drift_ppm: float | None  # How much faster than stated the radar runs. None if not measured.
    drift_error_ppm: float | None  # One standard error.
    residuals: np.ndarray  # In the radar's frames.


def read_key_frames(path: Path, view: View) -> Table:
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


def fit_clock(table: Table, view: View, stated_ratio: float, tolerance: float = 2.0) -> ClockFit:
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


@dataclass(frozen=True)
class Schedule:
    """The frames to make. With clocks they are the camera's, and otherwise the radars' own."""

    numbers: range
    frame_rate: float
    clocks: Mapping[View, Clock]

    def radar_frame(self, view: View, number: int) -> int:
        """The nearest."""
        return math.floor(self.clocks[view].to_radar(number) + 0.5)


def schedule(
    captures: Mapping[View, RawCapture], rig: Rig, wanted: slice = slice(None)
) -> Schedule:
    """Every frame from the start on that all captures cover, and that lies in `wanted`."""
    known = {view: clock for view, clock in (rig.starts | rig.clocks).items() if view in captures}
    rates = {view: capture.radar.chirps.frame_rate for view, capture in captures.items()}
    if len(known) < len(captures) and (known or max(rates.values()) > 1.001 * min(rates.values())):
        unknown = next(view for view in captures if view not in known)
        reason = "only the other has a clock" if known else "their frame rates differ"
        raise InputError(
            f"{captures[unknown].path}: cannot be put in step with the other radar, as {reason}. "
            f"Run `w2b calibrate start` or `clock` with --view {unknown}, and give --calibration."
        )
    clocks = {view: known.get(view, Clock(0, 0)) for view in captures}
    first = max(0, *(rig.starts[v].camera_frame if v in rig.starts else 0 for v in captures))
    stop = math.inf
    for view, clock in clocks.items():  # Just inside the half frame that rounds to either end.
        first = max(first, math.ceil(clock.to_camera(-0.499)))
        stop = min(stop, math.floor(clock.to_camera(captures[view].frames - 0.501)) + 1)
    numbers = range(max(first, wanted.start or 0), int(min(stop, wanted.stop or stop)))
    if not numbers:
        covered = f"frames {first} to {stop - 1}" if first < stop else "none of the camera's frames"
        raise InputError(
            f"{next(iter(captures.values())).path}: no frame to make, as it covers {covered}. "
            "Check --frames, and that --calibration has this recording's clocks."
        )
    view = next(iter(captures))
    return Schedule(numbers, rates[view] / clocks[view].radar_frames_per_camera_frame, clocks)
