"""BVH motion capture, as SMPL's 22 joints in metres, with z up and the floor at 0."""

import functools
from pathlib import Path

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.mocap import clips
from data_pipeline.mocap.bvh_file import read_bvh
from data_pipeline.mocap.retarget import smpl_weights
from data_pipeline.options import METRES, Options
from data_pipeline.records import Dataset, Recording

# Thigh plus shin. The range is narrower than the ratio of any two units, so at most one fits.
LEG_M = (0.55, 1.15)

UNITS = {**METRES, "CMU's unit of 56.4 mm": 0.0254 / 0.45}
# For each up axis, a rotation that takes it to z.
_TO_Z_UP = {
    "x": np.array([[0, 1, 0], [0, 0, 1], [1, 0, 0]]),
    "y": np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "z": np.eye(3),
}
_LEGS, _ARMS = [[1, 4, 7], [2, 5, 8]], [[16, 18, 20], [17, 19, 21]]
_ANKLES, _NECK = [7, 8], 12


def read(source: Path, options: Options) -> Dataset:
    return clips.list_clips(source, ".bvh", functools.partial(_read_clip, options))


def _read_clip(options: Options, path: Path, name: str) -> Recording:
    rig, positions, frame_time_s = read_bvh(path)
    # Measured in motion, since position channels replace offsets. The root has no bone.
    lengths = np.linalg.norm(positions[-1] - positions[-1, np.maximum(rig.parents, 0)], axis=-1)
    weights = smpl_weights(path, rig, lengths)
    joints = weights @ positions
    notes = ["BVH joints are mapped to SMPL's by name; the spine and collars are approximate."]

    leg = _limb_lengths(joints[-1], _LEGS).mean()
    unit = options.unit or infer_unit(path, leg)
    joints *= UNITS[unit]
    if not options.unit:
        notes.append(f"Lengths are taken to be in {unit}, from the length of the legs.")
    elif not LEG_M[0] <= leg * UNITS[unit] <= LEG_M[1]:
        require_human(path, leg, unit)
        notes.append(f"With --unit {unit} the legs are {leg * UNITS[unit]:.2g} m long. Check it.")

    if _starts_with_added_pose(joints):
        joints = joints[1:]
        notes.append("Dropped a leading T-pose frame, which is no part of the motion.")

    rest = weights @ [rig.offsets[rig.lineage(j)].sum(axis=0) for j in range(len(rig.names))]
    up = options.up or _infer_up(path, joints, rest)
    if not options.up:
        notes.append(f"The up axis is taken to be {up}, from how the body stands.")
    joints = joints @ _TO_Z_UP[up].T
    joints[..., 2] -= np.percentile(joints[..., 2].min(axis=1), 5)
    return clips.motion(name, joints, options.frame_rate or _rate(path, frame_time_s), "bvh", notes)


def _limb_lengths(pose: np.ndarray, limbs: list[list[int]]) -> np.ndarray:
    return np.linalg.norm(np.diff(pose[limbs], axis=1), axis=-1).sum(axis=1)


def infer_unit(path: Path, leg: float) -> str:
    for unit, metres in UNITS.items():
        if LEG_M[0] <= leg * metres <= LEG_M[1]:
            return unit
    raise InputError(
        f"{path}: its legs are {leg:.3g} long, which fits an adult in no usual unit. Give --unit "
        f"({', '.join(METRES)}), or export it in one of those."
    )


def require_human(path: Path, leg: float, unit: str) -> None:
    """A child or a giant will do."""
    if not LEG_M[0] / 2 <= leg * UNITS[unit] <= LEG_M[1] * 1.5:
        raise InputError(
            f"{path}: in {unit}, the legs are {leg * UNITS[unit]:.2g} m long. Give the true --unit."
        )


def _starts_with_added_pose(joints: np.ndarray) -> bool:
    """Straight limbs, and then a jump that is far larger than the steps that follow."""
    if len(joints) < 3:
        return False
    limbs = _LEGS + _ARMS
    reach = np.linalg.norm(joints[0, limbs][:, 0] - joints[0, limbs][:, 2], axis=-1)
    jump, *steps = np.linalg.norm(np.diff(joints[:22], axis=0), axis=-1).mean(axis=1)
    is_straight = (reach > 0.95 * _limb_lengths(joints[0], limbs)).all()
    return is_straight and jump > 3 * np.median(steps) + 0.02


def _infer_up(path: Path, joints: np.ndarray, rest: np.ndarray) -> str:
    """Someone who lies along z looks like someone who stands in a z-up file, so the rest pose has
    to agree. Some y-up exporters lay every bone along x at rest, and that says nothing."""
    body = joints[:, _NECK] - joints[:, _ANKLES].mean(axis=1)
    mean = body.mean(axis=0)
    moving = "xyz"[mean.argmax()]
    resting = "xyz"[np.abs(rest[_NECK] - rest[_ANKLES].mean(axis=0)).argmax()]
    is_upright = mean.max() > 0.7 * np.linalg.norm(body, axis=-1).mean()
    if is_upright and (moving == resting or (moving, resting) == ("y", "x")):
        return moving
    raise InputError(
        f"{path}: cannot tell which way is up, as the body lies along {resting} at rest but does "
        "not stand along it in motion. Give --up y (the usual one), --up z or --up x."
    )


def _rate(path: Path, frame_time_s: float) -> float:
    if not 1e-4 <= frame_time_s <= 1:
        raise InputError(f"{path}: its Frame Time is {frame_time_s:g} s. Give --frame_rate.")
    rate = 1 / frame_time_s
    # Files round the period, as in 0.008333. NTSC's 29.97 must stay as it is.
    return float(round(rate)) if abs(rate - round(rate)) < 5e-4 * rate else rate
