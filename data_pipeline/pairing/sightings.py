"""The radar's side of a pairing: the points of the person whom the tracker follows."""

from dataclasses import dataclass, replace

import numpy as np

from data_pipeline.mounting import levelled, unlevelled
from data_pipeline.records import Recording
from data_pipeline.tracking.clutter import LEAKAGE_M
from data_pipeline.tracking.tracker import Tracker, near


@dataclass(frozen=True)
class Sightings:
    frame: np.ndarray  # [points]: the position of each one's frame in the capture.
    xyz: np.ndarray  # [points, 3], in the sensor frame
    doppler: np.ndarray | None  # [points]
    frame_time_s: np.ndarray  # [frames]
    path: np.ndarray | None = None  # [frames, 3]: where the body is, if its track does not say

    @classmethod
    def of(cls, capture: Recording) -> "Sightings":
        tracker = Tracker(capture.channels)
        clouds = []
        for frame in capture:
            points = levelled(frame.points, capture.mounting)
            tracker.step(points, frame.time_s)
            clouds.append(points[:0] if tracker.lead is None else near(points, tracker.lead))
        rows = np.concatenate(clouds)
        frames = np.repeat(np.arange(len(clouds)), [len(cloud) for cloud in clouds])
        kept = np.hypot(rows[:, 0], rows[:, 1]) > LEAKAGE_M
        rows, names = rows[kept], capture.channels
        doppler = rows[:, names.index("doppler")] if "doppler" in names else np.zeros(0)
        xyz = unlevelled(rows[:, :3], capture.mounting)
        time_s = capture.time_s - capture.time_s[0]
        return cls(frames[kept], xyz, doppler if doppler.any() else None, time_s)

    @property
    def time_s(self) -> np.ndarray:
        return self.frame_time_s[self.frame]

    @property
    def about_path(self) -> np.ndarray:
        return self.xyz if self.path is None else self.xyz - self.path[self.frame]

    def on_path(self, joints: np.ndarray) -> np.ndarray:
        """[frames, joints, 3], from about the path to the sensor frame."""
        return joints if self.path is None else joints + self.path[:, None]

    def chosen(self, rows: np.ndarray) -> "Sightings":
        doppler = None if self.doppler is None else self.doppler[rows]
        return Sightings(self.frame[rows], self.xyz[rows], doppler, self.frame_time_s, self.path)

    def mirrored(self) -> "Sightings":
        flip = np.array([-1, 1, 1], self.xyz.dtype)
        path = None if self.path is None else self.path * flip
        return replace(self, xyz=self.xyz * flip, path=path)

    def thinned(self, most: int) -> "Sightings":
        count = len(self.frame)
        return self.chosen(np.linspace(0, count - 1, min(most, count)).astype(int))
