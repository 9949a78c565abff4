"""People of differing build on the SMPL skeleton. They face -y, with their left at +x."""

from dataclasses import dataclass

import numpy as np

from data_pipeline.skeletons import MARS_19, SMPL_22, Skeleton, joint_map

RATE = 30.0  # Samples a second, of all motion.
SIDES = ("left", "right")
OUTWARDS = np.array([1.0, -1.0])  # The sign of x on each side.
JOINT = {name: index for index, name in enumerate(SMPL_22.joints)}

# From each joint's parent, for someone about 1.75 m tall with their arms down.
_LEFT_AND_CENTRE = {
    "pelvis": (0, 0, 0),
    "left_hip": (0.085, -0.02, -0.08),
    "left_knee": (0, 0, -0.415),
    "left_ankle": (0, 0, -0.365),
    "left_foot": (0.01, -0.1, -0.075),
    "spine1": (0, 0.02, 0.12),
    "spine2": (0, 0.01, 0.14),
    "spine3": (0, 0, 0.06),
    "neck": (0, 0, 0.185),
    "head": (0, -0.005, 0.135),
    "left_collar": (0.07, -0.005, 0.11),
    "left_shoulder": (0.11, -0.005, 0.015),
    "left_elbow": (0, 0, -0.26),
    "left_wrist": (0, 0, -0.24),
}
_ON_PELVIS = ("left_hip", "right_hip", "spine1")
_KINECT_ROOT_BEHIND_HIPS_M = 0.035


@dataclass(frozen=True)
class Physique:
    offsets: np.ndarray  # [22, 3], from each joint's parent
    cycle_s: float  # Of one repetition of an exercise.
    vigour: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Physique":
        size, legs = rng.uniform(0.86, 1.1), rng.uniform(0.92, 1.06)
        left = {
            name: size * rng.uniform(0.93, 1.07) * np.array(offset)
            for name, offset in _LEFT_AND_CENTRE.items()
        }
        left["left_knee"] *= legs
        left["left_ankle"] *= legs
        offsets = [
            left[name.replace("right", "left")] * (-1 if name.startswith("right") else 1, 1, 1)
            for name in SMPL_22.joints
        ]
        return cls(np.array(offsets), rng.uniform(2.2, 4.2), rng.uniform(0.8, 1.1))

    def offset(self, joint: str) -> np.ndarray:
        return self.offsets[JOINT[joint]]

    def length(self, joint: str) -> float:
        """Of the bone that ends at `joint`."""
        return float(np.linalg.norm(self.offset(joint)))

    @property
    def leg_m(self) -> float:
        return self.length("left_knee") + self.length("left_ankle")

    @property
    def pelvis_height_m(self) -> float:
        return self.leg_m - float(self.offset("left_hip")[2] + self.offset("left_foot")[2])


def assemble(
    person: Physique, pelvis: np.ndarray, chest: np.ndarray, directions: dict[str, np.ndarray]
) -> np.ndarray:
    """[samples, 22, 3] about the pelvis, with the person's bone lengths.

    A bone points along its entry in `directions`, or else turns with the rotation matrices
    [samples, 3, 3] of the pelvis or the chest.
    """
    joints = np.zeros((len(pelvis), len(JOINT), 3))
    for parent, joint in SMPL_22.bones:
        name = SMPL_22.joints[joint]
        if name in directions:
            bone = person.length(name) * unit(directions[name])
        else:
            bone = (pelvis if name in _ON_PELVIS else chest) @ person.offset(name)
        joints[:, joint] = joints[:, parent] + bone
    return joints


def in_skeleton(joints: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    mapped = joint_map(SMPL_22, skeleton) @ joints
    if skeleton == MARS_19:
        across = joints[:, JOINT["left_hip"]] - joints[:, JOINT["right_hip"]]
        back = unit(np.cross(joints[:, JOINT["spine1"]] - mapped[:, 0], across))
        mapped[:, 0] += _KINECT_ROOT_BEHIND_HIPS_M * back
    return mapped


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def rotation(axis: str, angles: np.ndarray) -> np.ndarray:
    """[..., 3, 3]. A positive angle leans forwards (x), leans left (y) or turns left (z)."""
    k = "xyz".index(axis)
    i, j = (k + 1) % 3, (k + 2) % 3
    matrices = np.zeros((*angles.shape, 3, 3))
    matrices[..., k, k] = 1
    matrices[..., i, i] = matrices[..., j, j] = np.cos(angles)
    matrices[..., j, i] = np.sin(angles)
    matrices[..., i, j] = -matrices[..., j, i]
    return matrices


def turned(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.einsum("...ij,...j->...i", matrices, vectors)
