"""Motion capture, replayed by another person at another speed."""

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.ndimage import gaussian_filter1d

from data_pipeline.records import Recording
from data_pipeline.simulate.body import JOINT, RATE, SIDES, Physique, assemble, unit
from data_pipeline.skeletons import SMPL_22, joint_map

JUMP_MPS = 15.0  # A joint that seems to move faster than this is a fault in the capture.

_LIMBS = [f"{s}_{j}" for s in SIDES for j in ("knee", "ankle", "foot", "elbow", "wrist")]


def usable_joints(clip: Recording) -> np.ndarray:
    """[frames, 22, 3]: the longest stretch in which every joint is known and none jumps."""
    if clip.poses is None or len(clip) < 3 or not clip.poses.joints.shape[1]:
        return np.zeros((0, len(JOINT), 3))
    # The first frame is often a T-pose.
    joints = joint_map(clip.poses.skeleton, SMPL_22) @ clip.poses.joints[1:, 0]
    known = clip.poses.valid[1:, 0].min(axis=1)
    moves = np.linalg.norm(np.diff(joints - joints[:, :1], axis=0), axis=-1).max(axis=1)
    breaks = ~(known[1:] & known[:-1]) | (moves * clip.frame_rate > JUMP_MPS)
    return max(np.split(joints, np.flatnonzero(breaks) + 1), key=len)


def replay(
    joints: np.ndarray, frame_rate: float, person: Physique, samples: int, rng: np.random.Generator
) -> np.ndarray:
    """[samples, 22, 3] at `body.RATE`. At either end the clip slows to a stop and runs back."""
    last = len(joints) - 1
    played = np.arange(samples) * rng.uniform(0.7, 1.2) * frame_rate / RATE
    played += rng.uniform(0, max(last - played[-1], 0))
    position = gaussian_filter1d(last - abs(played % (2 * last) - last), 0.2 * RATE, mode="nearest")
    joints = make_interp_spline(np.arange(len(joints)), joints, k=1)(position)
    joints = gaussian_filter1d(joints, 1, axis=0, mode="nearest")  # Jitter would become Doppler.
    if rng.random() < 0.5:
        joints = joints[:, SMPL_22.mirror] * (-1, 1, 1)
    return _retarget(joints, person)


def _retarget(joints: np.ndarray, person: Physique) -> np.ndarray:
    """Limbs keep their directions. The trunk is the person's own, as conventions for it differ."""

    def between(start: str, end: str) -> np.ndarray:
        return joints[:, JOINT[end]] - joints[:, JOINT[start]]

    def bone(end: str) -> np.ndarray:
        return between(SMPL_22.joints[SMPL_22.parents[JOINT[end]]], end)

    pelvis = _frame(between("right_hip", "left_hip"), between("pelvis", "spine2"))
    chest = _frame(between("right_shoulder", "left_shoulder"), between("spine1", "neck"))
    posed = assemble(person, pelvis, chest, {name: bone(name) for name in (*_LIMBS, "head")})
    leg_m = sum(np.linalg.norm(bone(f"{s}_{j}")[0]) for s in SIDES for j in ("knee", "ankle")) / 2
    scaled = joints * person.leg_m / leg_m
    lowest = scaled[..., 2].min(axis=1)
    height = np.maximum(lowest - np.percentile(lowest, 10), 0) - posed[..., 2].min(axis=1)
    return posed + np.column_stack([scaled[:, 0, :2], height])[:, None]


def _frame(left: np.ndarray, up: np.ndarray) -> np.ndarray:
    back = unit(np.cross(up, left))
    return np.stack([unit(left), back, np.cross(unit(left), back)], axis=-1)
