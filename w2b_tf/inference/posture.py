"""A person's posture and speed, from their joints over time."""

import math
from collections import deque
from typing import Literal, NamedTuple

import numpy as np

from data_pipeline.skeletons import Skeleton
from data_pipeline.tracking.motion import WALKING_M_S

Posture = Literal["standing", "sitting", "lying", "unknown"]

SMOOTH_S = 0.5
SPEED_S = 0.7  # About one step, which averages the pelvis's sway away.
# The hips' height above the ankles, as a share of the leg. Between the two, it cannot tell.
SEATED, STANDING = 0.70, 0.76
RECLINED = 0.55  # The trunk's rise, as a share of its length, below which it is lying.
# How long a new posture must last. The bottom of a squat is shaped like sitting.
LASTING_S: dict[Posture, float] = {"standing": 0.7, "sitting": 2.0, "lying": 1.5, "unknown": 3.0}
FEWEST_POINTS = 10  # In all, before any posture is given.
# With a floor that is only guessed, height says nothing, and shape takes so many points a second.
SHAPE_POINTS, SHAPE_S = 20, 10.0
# So few points seldom show the legs. Over a floor that is given, the hips' height says more.
SPARSE_POINTS, SEATED_M, HEIGHT_POINTS = 60, 0.72, 150

_CHAIN = ("shoulder", "hip", "knee", "ankle")


class Stance(NamedTuple):
    """What counts of a pose."""

    root: list[float]
    shape: complex | None  # The legs' rise as a share of their length, and the trunk's.


def stances(skeleton: Skeleton, poses: np.ndarray) -> list[Stance]:
    """Of [poses, joints, 3] that are level, with z up."""
    names = [f"{side}_{joint}" for joint in _CHAIN for side in ("left", "right")]
    shapes = [None] * len(poses)
    if set(names) <= set(skeleton.joints):
        chain = poses.T[:, [skeleton.joints.index(name) for name in names]].astype(float)
        bones = chain[:, :-2] - chain[:, 2:]  # [3, trunk and thigh and shin on each side, poses]
        both = np.array([bones[2], np.sqrt((bones * bones).sum(axis=0))])
        (legs, legs_m), (trunk, trunk_m) = both[:, 2:].sum(axis=1), both[:, :2].sum(axis=1)
        shapes = (legs / (legs_m + 1e-9) + 1j * trunk / (trunk_m + 1e-9)).tolist()
    return list(map(Stance, poses[:, 0].tolist(), shapes))


class PostureTracker:
    """Follows one person. `floor_z` is the floor's height, where that is given."""

    def __init__(self, floor_z: float | None = None) -> None:
        self._floor_z, self._hips_z = floor_z, 0.0
        self._path: deque[tuple[float, complex]] = deque()
        self._shape: complex | None = None
        self._posture: Posture = "unknown"
        self._pending: tuple[Posture, float] = "unknown", 0.0  # Since when.
        self._points = 0
        self._recent_points = self._recent_s = 0.0

    def step(
        self, stance: Stance, time_s: float, points: int, held: bool, knows_floor: bool
    ) -> tuple[Posture, float]:
        """The posture, and the speed over the floor in m/s."""
        elapsed_s = time_s - self._path[-1][0] if self._path else 0.0
        fading = math.exp(-elapsed_s / SHAPE_S)
        self._points += points
        self._recent_points = self._recent_points * fading + points
        self._recent_s = self._recent_s * fading + SHAPE_S * (1 - fading)
        if points and not held:
            share = min(points / min(self._points, HEIGHT_POINTS), 1)
            self._hips_z += share * (stance.root[2] - self._hips_z)
        posture = self._classify(stance.shape, elapsed_s)
        speed = self._speed(complex(*stance.root[:2]), time_s)
        is_sparse = self._recent_points < SPARSE_POINTS * self._recent_s
        if self._floor_z is not None and is_sparse and posture != "lying" and speed < WALKING_M_S:
            posture = "sitting" if self._hips_z - self._floor_z < SEATED_M else "standing"
        posture = self._settle(posture, time_s)
        shows_shape = self._recent_points >= SHAPE_POINTS * self._recent_s
        if self._points < FEWEST_POINTS or not (knows_floor or shows_shape):
            posture = "unknown"
        return posture, 0.0 if held else speed

    def _classify(self, shape: complex | None, elapsed_s: float) -> Posture:
        if shape is None:
            return "unknown"
        kept = math.exp(-elapsed_s / SMOOTH_S)
        self._shape = shape if self._shape is None else shape + kept * (self._shape - shape)
        if self._shape.real > SEATED:
            return "standing" if self._shape.real > STANDING else "unknown"
        return "lying" if self._shape.imag < RECLINED and self._shape.real < 0.45 else "sitting"

    def _settle(self, posture: Posture, time_s: float) -> Posture:
        if posture != self._pending[0]:
            self._pending = posture, time_s
        at_once = posture == "standing" and self._posture == "unknown"
        if at_once or time_s - self._pending[1] >= LASTING_S[posture]:
            self._posture = posture
        return self._posture

    def _speed(self, place: complex, time_s: float) -> float:
        self._path.append((time_s, place))
        while len(self._path) > 2 and time_s - self._path[1][0] >= SPEED_S - 1e-6:
            self._path.popleft()
        then_s, there = self._path[0]
        # Over a frame or two, the pose settling would pass for speed.
        return abs(place - there) / max(time_s - then_s, SPEED_S / 2)
