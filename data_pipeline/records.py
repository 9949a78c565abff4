"""What every reader gives: metres and seconds in the sensor frame (+x right, +y ahead, +z up)."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.heatmaps.records import HeatmapRecording
from data_pipeline.io.spool import Array, blocks, groups
from data_pipeline.mounting import Mounting
from data_pipeline.skeletons import Skeleton

XYZ = ("x", "y", "z")
TI_CHANNELS = (*XYZ, "doppler", "intensity")

Vector = tuple[float, float, float]
Box = tuple[Vector, Vector]  # The lowest corner and the highest.
Intensity = Literal["linear", "db"]
Subset = Literal["train", "validation", "test"]


@dataclass(frozen=True)
class Poses:
    joints: np.ndarray  # [frames, people, joints, 3] float32
    valid: np.ndarray  # [frames, people, joints] bool
    skeleton: Skeleton

    def __post_init__(self) -> None:
        expected = (len(self.skeleton.joints), 3)
        if self.joints.shape[2:] != expected or self.valid.shape != self.joints.shape[:3]:
            raise InputError(
                f"Poses need joints [frames, people, {expected[0]}, 3] and a validity for each, "
                f"not shapes {self.joints.shape} and {self.valid.shape}."
            )
        if not np.isfinite(self.joints).all():
            raise InputError("Joints must be finite. Set unknown ones to 0 and mark them invalid.")

    @classmethod
    def of_one_person(cls, joints: np.ndarray, skeleton: Skeleton) -> "Poses":
        """From [frames, joints, 3], with NaN for a joint that is unknown."""
        valid = np.isfinite(joints).all(axis=-1)
        known = np.where(valid[..., None], joints, 0).astype(np.float32)
        return cls(known[:, None], valid[:, None], skeleton)


class _Frame(NamedTuple):
    number: int
    time_s: float
    points: np.ndarray  # [points, channels]


class Frame(_Frame):
    """It unpacks to three values. `tracks` is there by name alone."""

    # [tracks, 2]: x and y over the floor of whomever people-tracking firmware follows.
    tracks: np.ndarray | None = None

    def with_tracks(self, tracks: np.ndarray | None) -> "Frame":
        frame = Frame(*self)
        frame.tracks = tracks
        return frame


@dataclass(frozen=True)
class Recording:
    """Point clouds over time. Motion capture is a recording with poses, no channels, no points."""

    name: str
    points: Array  # [all points, channels] float32, frame after frame. `open_capture`'s is on disk.
    lengths: np.ndarray  # [frames]
    frame_numbers: np.ndarray  # [frames], as the source counts them
    time_s: np.ndarray  # [frames] float64
    channels: tuple[str, ...]
    frame_rate: float
    intensity: Intensity | None = None
    poses: Poses | None = None
    subject: str = ""
    action: str = ""
    format: str = ""  # Of the file that it came from.
    mounting: Mounting | None = None  # Where it is known. The points stay in the sensor frame.
    losses: Mapping[str, int] = field(default_factory=dict)  # What the reader could not use.
    notes: tuple[str, ...] = ()  # What the reader assumed, in whole sentences.
    tracks: Mapping[float, np.ndarray] = field(default_factory=dict)  # Frames' own, by their times.
    flat_cause: str | None = None  # What the radar's settings say, should the cloud be flat.
    read_axes: str | None = None  # What a reader assumed of its file's axes, until that is checked.

    def __post_init__(self) -> None:
        counts = {len(self.lengths), len(self.frame_numbers), len(self.time_s)}
        if self.poses is not None:
            counts.add(len(self.poses.joints))
        if len(counts) > 1:
            raise InputError(f"{self.name}: its arrays disagree on the frames: {sorted(counts)}.")
        if self.channels and self.channels[:3] != XYZ:
            raise InputError(f"{self.name}: channels must start x, y, z, not {self.channels}.")
        expected = (int(self.lengths.sum()), len(self.channels))
        if self.points.shape != expected or (self.lengths < 0).any():
            raise InputError(f"{self.name}: points must be {expected}, not {self.points.shape}.")
        held = self.points if isinstance(self.points, np.ndarray) else 0  # Readers check the rest.
        if not (np.isfinite(held).all() and np.isfinite(self.time_s).all()):
            raise InputError(f"{self.name}: holds NaN or infinity. Remove those points.")
        if not 0 < self.frame_rate < np.inf:
            raise InputError(f"{self.name}: frame rate must be positive, not {self.frame_rate}.")

    @classmethod
    def of_motion(cls, name: str, poses: Poses, frame_rate: float) -> "Recording":
        numbers = np.arange(len(poses.joints))
        no_points = np.zeros((0, 0), np.float32)
        time_s = numbers / frame_rate
        return cls(name, no_points, 0 * numbers, numbers, time_s, (), frame_rate, poses=poses)

    @property
    def extent(self) -> Box | None:
        """Of the points, or for motion capture of the joints."""
        poses = self.poses
        xyz = poses.joints[poses.valid] if poses and not self.channels else self.points
        if not len(xyz):
            return None
        ends = np.array([[(axis.min(), axis.max()) for axis in rows.T[:3]] for rows in blocks(xyz)])
        return tuple(ends.min(axis=(0, 2)).tolist()), tuple(ends.max(axis=(0, 2)).tolist())

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[Frame]:
        for frames, rows in groups(self.lengths):
            points, start = self.points[rows], 0
            numbers, times = self.frame_numbers[frames].tolist(), self.time_s[frames].tolist()
            ends = np.cumsum(self.lengths[frames]).tolist()
            for number, time_s, end in zip(numbers, times, ends, strict=True):
                frame = Frame(int(number), float(time_s), points[start:end])
                yield frame.with_tracks(self.tracks.get(time_s)) if self.tracks else frame
                start = end


class Piece(NamedTuple):
    """Frames [start, stop) of a recording, by position."""

    recording: str
    start: int
    stop: int


Split = dict[Subset, list[Piece]]
OVERFIT = "overfit"  # The one split whose subsets may share frames.


@dataclass(frozen=True)
class Pending:
    """A recording that is read only when it is needed, perhaps in another process."""

    name: str
    # Picklable. Gives None for a file that holds none.
    read: Callable[[], Recording | HeatmapRecording | None]
    files: Sequence[Path]  # If one of these changes, a resumed `prepare` reads it again.


@dataclass(frozen=True)
class Dataset:
    """What `prepare` stores. The first split is the default one."""

    recordings: Sequence[Recording | Pending]
    splits: dict[str, Split] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    simulated: bool = False
    action_groups: dict[str, tuple[str, ...]] = field(default_factory=dict)
    caveats: tuple[str, ...] = ()  # What errors on this data mean. Every evaluation repeats them.
    source: Path | None = None  # Holds the files of its heatmaps, which are left there.
    root_aligned: bool = False  # Whether its poses are right only relative to their own roots.


def frame_starts(numbers: np.ndarray) -> np.ndarray:
    """The first row of each frame, given each row's frame number."""
    return np.flatnonzero(np.diff(numbers, prepend=np.nan) != 0)
