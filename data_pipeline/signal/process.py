"""Turns raw captures into a folder of maps or a file of points, a frame at a time."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path

import numpy as np

from data_pipeline.captures.point_csv import HEADER
from data_pipeline.errors import InputError
from data_pipeline.heatmaps.geometry import MAP_SHAPE, VIEWS, View
from data_pipeline.heatmaps.mmvr_files import Origin, write_frame
from data_pipeline.heatmaps.records import HeatmapFrame
from data_pipeline.io.files import atomic_write
from data_pipeline.records import Frame
from data_pipeline.signal.capture import RawCapture
from data_pipeline.signal.frame_plan import FramePlan
from data_pipeline.signal.maps import Mapper
from data_pipeline.signal.points import Detector

_UNSEEN = np.full(MAP_SHAPE, np.nan, np.float32)
# A radar on its side has its own right upward, and its own top to the left.
_STOOD_UP = np.array([[0, 0, 1], [0, 1, 0], [-1, 0, 0]], np.float32)


def map_frames(
    captures: Mapping[View, RawCapture],
    mappers: Mapping[View, Mapper],
    schedule: FramePlan,
    gain: float = 1.0,
) -> Iterator[HeatmapFrame]:
    """A view that has no capture is all NaN."""

    @lru_cache(maxsize=len(VIEWS))  # A camera that is faster than a radar repeats its frames.
    def view_map(view: View, number: int) -> np.ndarray:
        return gain * mappers[view](captures[view].cube(number, mappers[view].channels))

    for number in schedule.numbers:
        maps = [
            view_map(view, schedule.radar_frame(view, number)) if view in captures else _UNSEEN
            for view in VIEWS
        ]
        yield HeatmapFrame(number, np.stack(maps))


def write_maps(folder: Path, frames: Iterable[HeatmapFrame], origin: Origin | None = None) -> float:
    """Gives the median cell of the first frame, by which to compare scales."""
    median = None
    with atomic_write(folder) as draft:
        draft.mkdir()
        for frame in frames:
            write_frame(draft, frame, origin)
            median = median or float(np.nanmedian(frame.maps))
    return median or 0.0


def point_frames(
    capture: RawCapture, detector: Detector, view: View, numbers: Iterable[int]
) -> Iterator[Frame]:
    """Points are right, ahead and up of the radar, whichever way up it stands."""
    for number in numbers:
        points = detector(capture.cube(number, detector.channels))
        if view == "vertical":
            points[:, :3] = points[:, :3] @ _STOOD_UP
        yield Frame(number, number / capture.radar.chirps.frame_rate, points)


def write_points(path: Path, frames: Iterable[Frame]) -> int:
    """Gives the number of points."""
    count = 0
    with atomic_write(path) as draft, draft.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(f"{name} [dB]" if name == "Intensity" else name for name in HEADER)
        for number, time_s, points in frames:
            rows = ([f"{value:z.4f}" for value in point] for point in points.tolist())
            writer.writerows([number, len(points), *row, f"{time_s:.6f}"] for row in rows)
            count += len(points)
        if not count:
            raise InputError(
                f"{path}: not written, as CFAR found no point in any frame. If nothing moved, "
                "give --static keep. Otherwise raise --false_alarm_rate."
            )
    return count
