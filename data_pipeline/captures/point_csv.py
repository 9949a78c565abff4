"""MARS-style CSV: one row a point, under `Frame #,# Obj,X,Y,Z,Doppler,Intensity,Abs Time`."""

import csv
from pathlib import Path

import numpy as np
from absl import logging

from data_pipeline.datasets import mars
from data_pipeline.errors import InputError
from data_pipeline.files import whole
from data_pipeline.records import TI_CHANNELS, Recording, frame_starts
from data_pipeline.tables import Table, read_table

HEADER = ("Frame #", "# Obj", "X", "Y", "Z", "Doppler", "Intensity", "Abs Time")
RESTART_PAUSE_S = 10.0

_METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}
_UNITS = {
    "X": _METRES,
    "Y": _METRES,
    "Z": _METRES,
    "Doppler": {"m/s": 1.0, "cm/s": 0.01, "mm/s": 0.001},
    "Intensity": {"linear": 1.0, "db": 1.0},
}


def read(path: Path, frame_rate: float | None = None) -> Recording:
    optional = ["# Obj", "Doppler", "Intensity"] + (["Abs Time"] if frame_rate is None else [])
    table = read_table(path, ("Frame #", "X", "Y", "Z"), optional)
    for name, values in table.columns.items():
        table.require(name, np.abs(values) < 1e30, "a finite number")
    numbers = table.columns["Frame #"]
    table.require("Frame #", (numbers % 1 == 0) & (np.abs(numbers) < 2**53), "a whole number")

    channels = {
        channel: table.in_unit(name, _UNITS[name])
        for channel, name in zip(TI_CHANNELS, _UNITS, strict=True)
        if name in table.columns
    }
    points = np.column_stack(list(channels.values()))
    if np.median(np.abs(points[:, :3]).max(axis=1)) > 50:
        raise InputError(
            f"{path}: most points lie over 50 m away, so X, Y and Z are probably not in metres. "
            "Give the unit in the header, as in 'X [mm]'."
        )

    starts = frame_starts(numbers)
    lengths = np.diff(starts, append=len(numbers))
    _check_order(table, starts)
    _warn_if_cut_off(table, starts, lengths)
    time_s, rate = _clock(table, starts, frame_rate)
    return Recording(
        name=str(path),
        points=points.astype(np.float32),
        lengths=lengths,
        frame_numbers=numbers[starts].astype(np.int64),
        time_s=time_s,
        channels=tuple(channels),
        frame_rate=rate,
        intensity=(
            None
            if "intensity" not in channels
            else ("db" if table.units["Intensity"] == "db" else "linear")
        ),
    )


def write(path: Path, recording: Recording) -> None:
    """The recording must have TI_CHANNELS."""
    with whole(path) as draft, draft.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(HEADER)
        for number, time_s, points in recording:
            writer.writerows([number, len(points), *point, f"{time_s:.4f}"] for point in points)


def _check_order(table: Table, starts: np.ndarray) -> None:
    """A counter may restart now and then. Rows that a spreadsheet sorted go back all the time."""
    backwards = np.flatnonzero(np.diff(table.columns["Frame #"][starts]) < 0)
    if len(backwards) > len(starts) / 10:
        raise InputError(
            f"{table.path}, line {table.lines[starts[backwards[0] + 1]]}: the rows are not in "
            "frame order. Sort them by 'Frame #', smallest first."
        )


def _warn_if_cut_off(table: Table, starts: np.ndarray, lengths: np.ndarray) -> None:
    if "# Obj" in table.columns:
        stated = table.columns["# Obj"][starts]
        if lengths[-1] < stated[-1] and (lengths[:-1] == stated[:-1]).all():
            logging.warning(
                "%s: cut off: its last frame has %d of %d points. Using what is there.",
                table.path,
                lengths[-1],
                stated[-1],
            )


def _clock(table: Table, starts: np.ndarray, rate: float | None) -> tuple[np.ndarray, float]:
    """Seconds since the first frame, and the frame rate."""
    steps = np.diff(table.columns["Frame #"][starts])
    if rate is None:
        remedy = "Give the radar's rate in Hz with --frame_rate."
        if "Abs Time" not in table.columns:
            raise InputError(f"{table.path}: has no 'Abs Time' column. {remedy}")
        times = table.in_unit("Abs Time", {"s": 1.0, "ms": 0.001})[starts]
        # MARS's own files round Unix time to five digits, which leaves nothing of the clock.
        if (times == times[0]).all() or (times % 1e5 == 0).all():
            logging.info("%s: its clock stands still, so taking MARS's 10 Hz.", table.path)
            rate = mars.FRAME_RATE
        elif (np.diff(times) > 0).all():
            rate = float(np.median((steps / np.diff(times))[steps > 0]))
            if not 0.5 <= rate <= 1000:
                raise InputError(f"{table.path}: 'Abs Time' gives {rate:.3g} Hz. {remedy}")
            return times - times[0], rate
        else:
            raise InputError(f"{table.path}: 'Abs Time' does not rise with every frame. {remedy}")
    if not 0 < rate < np.inf:
        raise InputError(f"--frame_rate must be positive, not {rate}.")
    periods = np.where(steps > 0, steps, RESTART_PAUSE_S * rate)
    return np.concatenate([[0], np.cumsum(periods)]) / rate, rate
