"""What the scoreboard measures of the people that an export gives."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from data_pipeline.mounting import LEVEL_HEIGHT_M, Mounting
from data_pipeline.records import Recording
from data_pipeline.skeletons import MARS_19
from w2b_tf.inference.estimator import Estimator
from w2b_tf.inference.person import Person

JOINT = {name: i for i, name in enumerate(MARS_19.joints)}
UPRIGHT_M = 1.3  # From the lowest joint to the highest.
FOUND_M = 0.7


class Row(NamedTuple):
    test: str
    measured: str
    target: str = ""
    met: bool | None = None


class Played(NamedTuple):
    """A recording of one person. Each frame counts the estimate nearest to them, however far."""

    recording: Recording
    people: list[list[Person]]
    joints: np.ndarray  # [frames, joints, 3], NaN where nobody was given
    radius: np.ndarray

    @property
    def truth(self) -> np.ndarray:
        assert self.recording.poses
        return self.recording.poses.joints[:, 0]

    @property
    def found(self) -> np.ndarray:
        return np.isfinite(self.joints[:, 0, 0])

    @property
    def alone(self) -> np.ndarray:
        return np.array([len(people) == 1 for people in self.people])

    @property
    def ids(self) -> int:
        return len({person.id for people in self.people for person in people})

    @property
    def mounting(self) -> Mounting:
        """The last that the export gave."""
        given = [p.mounting for people in self.people for p in people if p.mounting]
        return given[-1] if given else Mounting(LEVEL_HEIGHT_M)

    def after(self, seconds: float) -> np.ndarray:
        return self.recording.time_s >= self.recording.time_s[0] + seconds


def play(estimator: Estimator, recording: Recording) -> Played:
    seen = [people for _, people in estimator.predict(recording)]
    joints = np.full((len(seen), len(JOINT), 3), np.nan)
    radius = joints[..., 0].copy()
    for i, people in enumerate(seen):
        if people:
            at = recording.poses.joints[i, 0, 0] if recording.poses else people[0].joints[0]
            person = people[np.argmin([np.linalg.norm(p.joints[0] - at) for p in people])]
            joints[i], radius[i] = person.joints, person.radius
    return Played(recording, seen, joints, radius)


def errors(plays: Sequence[Played], aligned: bool = False) -> tuple[float, float]:
    """The mean error in mm over the frames with someone, and the share within the radius."""
    gaps = np.concatenate([(p.joints - p.truth)[p.found] for p in plays])
    radii = np.concatenate([p.radius[p.found] for p in plays])
    distances = np.linalg.norm(gaps - aligned * gaps[:, :1], axis=-1)
    return 1e3 * float(distances.mean()), float(np.mean(distances <= radii))


def stature(joints: np.ndarray) -> np.ndarray:
    return np.ptp(joints[..., 2], axis=-1)


def ankle_gap(joints: np.ndarray) -> np.ndarray:
    return joints[:, JOINT["left_ankle"], :2] - joints[:, JOINT["right_ankle"], :2]


def facing(joints: np.ndarray) -> np.ndarray:
    """Unit vectors over the floor, from the hips and the shoulders."""
    left, right = ([JOINT[f"{s}_hip"], JOINT[f"{s}_shoulder"]] for s in ("left", "right"))
    x, y, _ = (joints[:, left] - joints[:, right]).sum(axis=1).T
    return np.column_stack([y, -x]) / np.hypot(x, y)[:, None]


def correlation(a: np.ndarray, b: np.ndarray) -> float:
    """0 where either never changes."""
    return float(np.corrcoef(a, b)[0, 1]) if len(a) > 2 and min(a.std(), b.std()) > 1e-6 else 0.0
