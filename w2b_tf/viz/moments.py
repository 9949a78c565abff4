"""What the viewer and the GIF show of each frame, and in which colours."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.mounting import LEVEL_HEIGHT_M, Mounting
from data_pipeline.records import Frame, Recording
from data_pipeline.skeletons import Skeleton
from w2b_tf.inference.person import Person

# ColorBrewer's Dark2, without its grey, which labels have.
PEOPLE = ("#d95f02", "#1b9e77", "#7570b3", "#e7298a", "#66a61e", "#e6ab02", "#a6761d")
POINTS, LABELS = "#1f78b4", "#8a8a8a"
LONGEST_WAIT_S = 1.0
_WAIT_AT_A_CUT_S = 0.1
_LEVEL_DEGREES = 5.0


class Moment(NamedTuple):
    number: int
    time_s: float
    points: np.ndarray  # [points, 3]
    people: Sequence[Person]
    labels: np.ndarray  # [people, joints, 3], with NaN for a joint that is unknown

    @classmethod
    def of(
        cls, frame: Frame, people: Sequence[Person], labels: np.ndarray | None = None
    ) -> "Moment":
        """Copies the points, so that it keeps no larger buffer alive."""
        points = np.array(frame.points[:, :3], np.float32).reshape(-1, 3)
        labels = np.zeros((0, 0, 3)) if labels is None else labels
        return cls(frame.number, frame.time_s, points, people, labels)

    def in_room(self, mounting: Mounting) -> "Moment":
        return self._replace(
            points=mounting.to_room(self.points),
            people=[p._replace(joints=mounting.to_room(p.joints)) for p in self.people],
            labels=mounting.to_room(self.labels),
        )

    @property
    def mounting(self) -> Mounting | None:
        return self.people[0].mounting if self.people else None

    def wait_s(self, following: "Moment") -> float:
        """How long to show this one. A long pause in a capture is cut short."""
        gap = following.time_s - self.time_s
        return min(gap, LONGEST_WAIT_S) if gap > 0 else _WAIT_AT_A_CUT_S

    @property
    def caption(self) -> str:
        return f"Frame {self.number}, {self.time_s:.2f} s"


@dataclass(frozen=True)
class Clip:
    """A stretch of a recording, in the sensor frame."""

    title: str
    moments: Sequence[Moment]
    skeleton: Skeleton | None  # Of the people, where a model has looked for them.
    label_skeleton: Skeleton | None = None
    mounting: Mounting | None = None
    has_radar: bool = True

    @property
    def has_radius(self) -> bool:
        return any(p.radius is not None for moment in self.moments for p in moment.people)

    @property
    def guessed_mounting(self) -> Mounting:
        """Labels may place the floor, and so may the model's estimate from the points. Its
        skeletons may not: one that floats must be seen to."""
        labelled = [m._replace(people=()) for m in self.moments if np.isfinite(m.labels).any()]
        if labelled and not (self.estimate and self.estimate.tilt_degrees > _LEVEL_DEGREES):
            return Mounting(-float(occupied(labelled)[0, 2]))
        return self.estimate or Mounting(LEVEL_HEIGHT_M)

    @property
    def estimate(self) -> Mounting | None:
        """The model's last."""
        return next((m.mounting for m in reversed(self.moments) if m.mounting), None)


def occupied(moments: Sequence[Moment]) -> np.ndarray:
    """The lowest and highest corner of where the skeletons are, or with none most of the points."""
    bodies = [body for m in moments for body in (*m.labels, *(p.joints for p in m.people))]
    for rows, outliers in ((bodies, 0.1), ([m.points for m in moments], 5.0)):
        xyz = np.concatenate([np.zeros((0, 3)), *rows])
        if len(xyz := xyz[np.isfinite(xyz).all(axis=1)]):
            return np.percentile(xyz, [outliers, 100 - outliers], axis=0)
    return np.array([[-0.5, 1.5, -1.0], [0.5, 2.5, 1.0]])


def segments(skeleton: Skeleton | None, bodies: np.ndarray) -> np.ndarray:
    """[bones, 2, 3], of all the bones in [people, joints, 3] whose ends are known."""
    if skeleton is None or not len(bodies):
        return np.zeros((0, 2, 3))
    ends = bodies[:, np.array(skeleton.bones)].reshape(-1, 2, 3)
    return ends[np.isfinite(ends).all(axis=(1, 2))]


def rgb(code: str) -> np.ndarray:
    return np.frombuffer(bytes.fromhex(code[1:]), np.uint8) / 255


def colour(person: Person) -> np.ndarray:
    """Their id's, and pale while they are held."""
    own = rgb(PEOPLE[person.id % len(PEOPLE)])
    return own if person.state == "tracked" else 0.45 * own + 0.55


def tag(person: Person) -> str:
    return str(person.id) if person.state == "tracked" else f"{person.id} {person.state}"


def above(person: Person) -> np.ndarray:
    """Where their tag goes."""
    return np.array([*person.joints[0, :2], person.joints[:, 2].max() + 0.15])


def printable(text: str, longest: int = 80) -> str:
    """The end of a name, which tells recordings apart, with `?` for what cannot be drawn."""
    shown = text if len(text) <= longest else "..." + text[3 - longest :]
    return "".join(character if character.isprintable() else "?" for character in shown)


def stretch(recording: Recording, start_s: float, seconds: float) -> slice:
    """The frames in those seconds, counted from the recording's first."""
    since_s = recording.time_s - recording.time_s[:1]
    inside = np.flatnonzero((since_s >= start_s - 1e-6) & (since_s < start_s + seconds - 1e-6))
    if not len(inside):
        raise InputError(
            f"{recording.name}: has no frames there. It lasts {since_s.max(initial=0):.1f} s. "
            "Change --start or --seconds."
        )
    return slice(int(inside[0]), int(inside[-1]) + 1)


def make_clip(
    recording: Recording,
    frames: slice,
    skeleton: Skeleton | None = None,
    seen: Iterable[tuple[Frame, Sequence[Person]]] | None = None,
) -> Clip:
    """`seen` is from the recording's first frame, and is read no further than needed."""
    poses = recording.poses
    seen = ((frame, ()) for frame in recording) if seen is None else seen
    moments = []
    for i, (frame, people) in itertools.islice(enumerate(seen), frames.start, frames.stop):
        labels = np.where(poses.valid[i, ..., None], poses.joints[i], np.nan) if poses else None
        moments.append(Moment.of(frame, people, labels))
    label_skeleton = poses.skeleton if poses else None
    has_radar = bool(recording.channels)
    return Clip(recording.name, moments, skeleton, label_skeleton, recording.mounting, has_radar)
