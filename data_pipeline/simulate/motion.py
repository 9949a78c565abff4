"""Procedural exercises on the SMPL skeleton, for people of differing build."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from data_pipeline.skeletons import SMPL_22

SENSOR_HEIGHT_M = 0.95

# From each joint's parent, for someone 1.72 m tall who faces -y with their left at +x, arms down.
_LEFT_AND_CENTRE = {
    "pelvis": (0, 0, 0),
    "left_hip": (0.08, 0, -0.08),
    "left_knee": (0.01, 0, -0.39),
    "left_ankle": (0, 0.01, -0.41),
    "left_foot": (0.01, -0.13, -0.05),
    "spine1": (0, 0.01, 0.11),
    "spine2": (0, 0, 0.13),
    "spine3": (0, 0, 0.06),
    "neck": (0, 0, 0.21),
    "head": (0, -0.02, 0.12),
    "left_collar": (0.07, 0, 0.12),
    "left_shoulder": (0.11, 0, 0.02),
    "left_elbow": (0.03, 0, -0.27),
    "left_wrist": (0, -0.02, -0.25),
}
_OFFSETS = np.array(
    [
        np.multiply(_LEFT_AND_CENTRE[name.replace("right", "left")], (-1, 1, 1))
        if name.startswith("right")
        else _LEFT_AND_CENTRE[name]
        for name in SMPL_22.joints
    ]
)

# For each joint that moves: its swing forwards and its lift outwards, in radians.
Angles = dict[str, tuple[np.ndarray | float, np.ndarray | float]]


def _rise(phase: np.ndarray) -> np.ndarray:
    return (1 - np.cos(phase)) / 2


def _raise_arms(*sides: str) -> Callable[[np.ndarray], Angles]:
    return lambda phase: {
        f"{side}_shoulder": (0.2 * _rise(phase), 2.2 * _rise(phase)) for side in sides
    }


def _squat(phase: np.ndarray) -> Angles:
    depth = _rise(phase)
    angles: Angles = {"spine1": (-0.5 * depth, 0)}
    for side in ("left", "right"):
        angles[f"{side}_hip"] = (1.3 * depth, 0.15 * depth)
        angles[f"{side}_knee"] = (-1.8 * depth, 0)
        angles[f"{side}_ankle"] = (0.5 * depth, 0)
        angles[f"{side}_shoulder"] = (1.9 * depth, 0)
    return angles


def _jumping_jack(phase: np.ndarray) -> Angles:
    legs = {f"{side}_hip": (0, 0.35 * _rise(phase)) for side in ("left", "right")}
    return {**_raise_arms("left", "right")(phase), **legs}


def _march(phase: np.ndarray) -> Angles:
    angles: Angles = {}
    for side, swing in (("left", np.sin(phase)), ("right", -np.sin(phase))):
        lift = np.maximum(swing, 0) ** 2
        angles[f"{side}_hip"] = (1.2 * lift, 0)
        angles[f"{side}_knee"] = (-1.4 * lift, 0)
        angles[f"{side}_shoulder"] = (-0.7 * swing, 0.1)
        angles[f"{side}_elbow"] = (0.7 - 0.4 * swing, 0)
    return angles


ACTIONS: dict[str, Callable[[np.ndarray], Angles]] = {
    "left_arm": _raise_arms("left"),
    "right_arm": _raise_arms("right"),
    "squat": _squat,
    "jumping_jack": _jumping_jack,
    "march": _march,
}


@dataclass(frozen=True)
class Person:
    bone_scales: np.ndarray  # [joints, 1]
    cycle_s: float
    vigour: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Person":
        names = [name.replace("right", "left") for name in SMPL_22.joints]
        proportion = {name: rng.uniform(0.96, 1.04) for name in _LEFT_AND_CENTRE}
        scales = rng.uniform(0.9, 1.1) * np.array([proportion[name] for name in names])
        return cls(scales[:, None], rng.uniform(2.2, 3.6), rng.uniform(0.8, 1.1))


def perform(
    person: Person, action: str, time_s: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """[frames, 22, 3] in the sensor frame. The person roughly faces the radar, and drifts about."""

    def wander(reach: float, period_s: float) -> np.ndarray:
        period_s *= rng.uniform(0.7, 1.3)
        return reach * np.sin(2 * np.pi * (time_s / period_s + rng.uniform()))

    angles = ACTIONS[action](2 * np.pi * (time_s / person.cycle_s + rng.uniform()) + wander(0.6, 9))
    turns = [Rotation.from_rotvec(wander(0.4, 15)[:, None] * [0, 0, 1])]
    joints = np.zeros((len(time_s), len(_OFFSETS), 3))
    for parent, joint in SMPL_22.bones:
        name = SMPL_22.joints[joint]
        swing, lift = (person.vigour * a + wander(0.04, 5) for a in angles.get(name, (0, 0)))
        outwards = 1 if name.startswith("right") else -1
        bend = Rotation.from_euler("xy", np.column_stack([-swing, outwards * lift]))
        turns.append(turns[parent] * bend)
        bone = _OFFSETS[joint] * person.bone_scales[joint]
        joints[:, joint] = joints[:, parent] + turns[parent].apply(bone)

    floor = -SENSOR_HEIGHT_M - joints[..., 2].min(axis=1)
    root = np.column_stack([wander(0.7, 17), 2.4 + wander(0.6, 13), floor])
    return joints + root[:, None]
