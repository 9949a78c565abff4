"""C3D marker files, as Vicon, Qualisys and Motive write them."""

import functools
import struct
import warnings
from dataclasses import replace
from pathlib import Path

import c3d
import numpy as np

from data_pipeline.captures import clock
from data_pipeline.errors import InputError
from data_pipeline.mocap import clips, named_points
from data_pipeline.options import METRES, Options
from data_pipeline.records import Dataset, Recording

_REMEDY = "Copy or export it again."
# The library has no error of its own.
_FAULTS = (
    ArithmeticError,
    MemoryError,
    AssertionError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
    struct.error,
    OSError,
)


def read(source: Path, options: Options) -> Dataset:
    return clips.list_clips(source, ".c3d", functools.partial(_read_clip, options))


def _read_clip(options: Options, path: Path, name: str) -> Recording:
    # The library warns of all that a file lacks, such as force plates.
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            reader = c3d.Reader(file)
            frames = [points for _, points, _ in reader.read_frames(analog_transform=False)]
            labels = [label.strip() for label in reader.point_labels[: reader.point_used]]
            units = reader.get("POINT:UNITS")
            unit = units.string_value.strip("\0 ").lower() if units else ""
            rate, stated = float(reader.point_rate), int(reader.frame_count)
        except _FAULTS as error:
            raise InputError(f"{path}: cut off, or not C3D with markers. {_REMEDY}") from error
    if not frames:
        raise InputError(f"{path}: has no frames. {_REMEDY}")
    if not (options.frame_rate or 0 < rate < np.inf):
        raise InputError(f"{path}: its rate is {rate:g} Hz. Give the true one with --frame_rate.")
    points = np.stack(frames)
    xyz = np.where(points[..., 3:4] < 0, np.nan, points[..., :3])  # A residual of -1: not seen.
    bodies = {
        body: {landmark: xyz[:, i] for landmark, i in landmarks.items()}
        for body, landmarks in named_points.find_bodies(path, labels).items()
    }
    note = f"It may be cut off: it has {len(xyz)} of the {stated} frames that it states."
    notes = [note] * (len(xyz) < stated)
    times = clock.from_counter(np.arange(len(xyz)), options.frame_rate or rate, *notes)
    recording = named_points.motion(path, bodies, unit if unit in METRES else None, times, options)
    return replace(recording, name=name, format="c3d")
