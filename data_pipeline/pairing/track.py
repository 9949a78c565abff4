"""The skeletons' side of a pairing: a body that can be asked for at any time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from data_pipeline.skeletons import MARS_19

STEP_S = 0.025
GAP_S = 0.35  # No pose is made up across a longer gap.
_SPAN_S = 0.05  # Speeds are measured from this long before to this long after.
_SEEN_MPS = 0.2  # A radar sees little of what is slower.
_STANDING_M = 0.3  # A path must spread further than this to say more of the floor than a stance.

JOINT = {name: i for i, name in enumerate(MARS_19.joints)}
_ANKLES = [JOINT["left_ankle"], JOINT["right_ankle"]]

# Places that reflect, along the bone that ends at each joint: how many, the body's radius there,
# and how many points each gives. A radar at table height sees little of the legs.
_BONES = {
    "spine_mid": (3, 0.12, 1.0),
    "spine_shoulder": (2, 0.12, 1.0),
    "head": (1, 0.09, 1.0),
    "shoulder": (1, 0.07, 0.6),
    "elbow": (2, 0.045, 0.5),
    "wrist": (3, 0.04, 0.4),
    "hip": (1, 0.09, 0.3),
    "knee": (2, 0.07, 0.12),
    "ankle": (2, 0.05, 0.06),
}
_PLACES = [
    (MARS_19.parents[joint], joint, (i + 1) / count, radius, share)
    for name, joint in JOINT.items()
    if (bone := _BONES.get(name.removeprefix("left_").removeprefix("right_")))
    for count, radius, share in [bone]
    for i in range(count)
]
_FROM, _TO, _ALONG, RADII_M, _SHARES = map(np.array, zip(*_PLACES, strict=True))


class BodySamples(NamedTuple):
    """A body every STEP_S, from the start of its track. Where a place is unknown, all is 0."""

    positions: np.ndarray  # [times, 3, places]
    velocities: np.ndarray  # [times, 3, places]
    shares: np.ndarray  # [times, places]: of the points to expect. All 0 where nobody is known.


@dataclass(frozen=True)
class SkeletonTrack:
    time_s: np.ndarray  # [frames], rising from 0
    joints: np.ndarray  # [frames, joints, 3], with z up and NaN where unknown
    scores: np.ndarray | None = None  # [frames, joints]: how sure a camera is of each, up to 1

    def at(self, time_s: np.ndarray) -> np.ndarray:
        """The joints between frames too. NaN outside the track and in its gaps."""
        after = np.clip(np.searchsorted(self.time_s, time_s), 1, len(self.time_s) - 1)
        start, span = self.time_s[after - 1], np.diff(self.time_s)[after - 1]
        share = (time_s - start) / span
        joints = self.joints[after - 1]
        joints = joints + share.astype(np.float32)[:, None, None] * (self.joints[after] - joints)
        joints[(share < 0) | (share > 1) | (span > GAP_S)] = np.nan
        for frame in (after - 1, after):  # A frame's own pose needs no neighbour.
            exact = np.abs(self.time_s[frame] - time_s) < 1e-3
            joints[exact] = self.joints[frame[exact]]
        return joints

    def scores_at(self, time_s: np.ndarray) -> np.ndarray:
        if self.scores is None:
            return np.ones((len(time_s), self.joints.shape[1]), np.float32)
        return np.nan_to_num(SkeletonTrack(self.time_s, self.scores[..., None]).at(time_s)[..., 0])

    def reflectors(self, jitter_mps: tuple[float, float, float] = (0, 0, 0)) -> BodySamples:
        """Of a track with the mars19 skeleton, whose noise looks like this speed on each axis."""
        time_s = np.arange(0, self.time_s[-1], STEP_S)
        before, now, after = (_along_bones(self.at(time_s + s)) for s in (-_SPAN_S, 0, _SPAN_S))
        velocities = (after - before) / np.float32(2 * _SPAN_S)
        there = np.isfinite(now + velocities).all(axis=1)
        there &= there.mean(axis=1, keepdims=True) > 0.5
        now, velocities = (np.where(there[:, None], v, 0) for v in (now, velocities))
        squares, noise = np.square(velocities), np.square(jitter_mps, dtype=np.float32)[:, None]
        velocities *= np.divide(squares, squares + noise, where=squares > 0, out=squares)
        shares = there * _SHARES * (0.2 + np.tanh(np.linalg.norm(velocities, axis=1) / _SEEN_MPS))
        scores = self.scores_at(time_s)
        shares *= np.minimum(scores[:, _FROM], scores[:, _TO])
        shares /= shares.sum(axis=1, keepdims=True) + 1e-9
        return BodySamples(now, velocities, shares.astype(np.float32))

    def upright(self, by_floor: bool = True) -> np.ndarray:
        """The rotation that levels a tilted camera's track: by the floor where the person walks,
        and by how they stand where they do not."""
        ankles = self.joints[:, _ANKLES]
        body = self.joints[:, JOINT["spine_shoulder"]] - ankles.mean(axis=1)
        known = np.isfinite(body).all(axis=1)
        if not known.any():
            return np.eye(3)
        ankles, body = ankles[known], body[known]
        # Someone stands straightest when they are tall and their feet are together.
        stance = np.linalg.norm(body, axis=1) - np.linalg.norm(ankles[:, 0] - ankles[:, 1], axis=1)
        rotation = _turning_up(body[stance >= np.percentile(stance, 75)].mean(axis=0))
        if not by_floor:
            return rotation
        ankles = ankles @ rotation.T
        planted = ankles[np.arange(len(ankles)), ankles[..., 2].argmin(axis=1)]
        spread = np.cov(planted.T, bias=True)
        trust = _STANDING_M**4 / (np.linalg.eigvalsh(spread[:2, :2]).mean() + 1e-6) / 4
        slope = np.linalg.solve(spread[:2, :2] + trust * np.eye(2), spread[:2, 2])
        return _turning_up(np.append(-slope, 1)) @ rotation

    def floor_m(self) -> float:
        lowest = np.fmin.reduce(self.joints[..., 2], axis=1)
        return float(np.nanpercentile(lowest, 25))


def smoothed(
    time_s: np.ndarray, values: np.ndarray, seconds: float, weights: np.ndarray | None = None
) -> np.ndarray:
    """A Gaussian mean over uneven times. NaN stays NaN, and a frame of no weight is filled in.

    Gaps are bridged first, or the mean beside one would lag behind someone who moves.
    """
    grid_s = np.arange(time_s[0], time_s[-1] + STEP_S, STEP_S)
    weights = np.ones(len(time_s)) if weights is None else weights
    means = values.reshape(len(time_s), -1).astype(float)
    for column in means.T:
        known = np.isfinite(column)
        if (used := known & (weights > 0)).any():
            level, weight = (np.interp(grid_s, time_s[used], v[used]) for v in (column, weights))
            sums = gaussian_filter1d([level * weight, weight], seconds / STEP_S, mode="constant")
            column[known] = np.interp(time_s[known], grid_s, sums[0] / sums[1])
    return means.reshape(values.shape)


def _along_bones(joints: np.ndarray) -> np.ndarray:
    start = joints[:, _FROM]
    places = start + _ALONG.astype(np.float32)[:, None] * (joints[:, _TO] - start)
    return np.ascontiguousarray(places.transpose(0, 2, 1), np.float32)


def _turning_up(direction: np.ndarray) -> np.ndarray:
    """The rotation that takes `direction` to z, and keeps y's bearing."""
    up = direction / np.linalg.norm(direction)
    right = np.cross([0, 1, 0], up)
    right /= np.linalg.norm(right)
    return np.array([right, np.cross(up, right), up])
