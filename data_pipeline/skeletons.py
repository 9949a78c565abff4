"""Skeletons, and maps between them."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from data_pipeline.errors import InputError

PARTS = ("left_leg", "right_leg", "spine", "left_arm", "right_arm")
# As in LeftElbow, left_elbow, LElbow, elbow.l and ElbowR.
_SIDE = re.compile(r"(?i:left|right)|(?<![A-Za-z])[LRlr](?![a-z])|(?<=[a-z])[LR]$")
_OTHER = {"left": "right", "right": "left", "l": "r", "r": "l"}


@dataclass(frozen=True)
class Skeleton:
    """Joint 0 is the root. Every other joint is in at least one of the five PARTS."""

    name: str
    joints: tuple[str, ...]
    parents: tuple[int, ...]
    parts: tuple[tuple[int, ...], ...]

    def __post_init__(self) -> None:
        covered = {joint for part in self.parts for joint in part}
        if len(self.parts) != len(PARTS) or covered != set(range(1, len(self.joints))):
            raise ValueError(f"{self.name}: five parts must cover every joint but the root")
        if len(self.parents) != len(self.joints):
            raise ValueError(f"{self.name}: every joint needs a parent, -1 for the root")

    @property
    def bones(self) -> list[tuple[int, int]]:
        return [(parent, joint) for joint, parent in enumerate(self.parents) if parent >= 0]

    @cached_property
    def mirror(self) -> tuple[int, ...]:
        """Each joint's twin on the other side. A joint on the midline is its own.

        Twins are told by their names, and failing that by their places along the limbs.
        """
        twins, names = list(range(len(self.joints))), [name.lower() for name in self.joints]
        limbs = (self.parts[0], self.parts[1]), (self.parts[3], self.parts[4])
        for sides in limbs:
            for a, b in zip(*(sorted(side, key=self._depth) for side in sides), strict=False):
                twins[a], twins[b] = b, a
        for joint, name in enumerate(self.joints):
            if (other := _SIDE.sub(lambda side: _OTHER[side[0].lower()], name)) != name:
                twins[joint] = (
                    names.index(other.lower()) if other.lower() in names else twins[joint]
                )
        swapped = all({twins[joint] for joint in left} == set(right) for left, right in limbs)
        if not swapped or any(twins[twin] != joint for joint, twin in enumerate(twins)):
            raise InputError(
                f"Skeleton {self.name} cannot be mirrored: its left and right limbs differ. Give "
                "both sides the same joints, or use a recipe that mirrors nothing, such as small."
            )
        return tuple(twins)

    def _depth(self, joint: int) -> int:
        return 0 if joint < 0 else 1 + self._depth(self.parents[joint])


# fmt: off
SMPL_22 = Skeleton(
    name="smpl22",
    joints=(
        "pelvis", "left_hip", "right_hip", "spine1", "left_knee", "right_knee", "spine2",
        "left_ankle", "right_ankle", "spine3", "left_foot", "right_foot", "neck", "left_collar",
        "right_collar", "head", "left_shoulder", "right_shoulder", "left_elbow", "right_elbow",
        "left_wrist", "right_wrist",
    ),
    parents=(-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19),
    parts=(
        (1, 4, 7, 10), (2, 5, 8, 11), (3, 6, 9, 12, 15), (9, 13, 16, 18, 20), (9, 14, 17, 19, 21),
    ),
)

MARS_19 = Skeleton(
    name="mars19",
    joints=(
        "spine_base", "spine_mid", "neck", "head", "left_shoulder", "left_elbow", "left_wrist",
        "right_shoulder", "right_elbow", "right_wrist", "left_hip", "left_knee", "left_ankle",
        "left_foot", "right_hip", "right_knee", "right_ankle", "right_foot", "spine_shoulder",
    ),
    parents=(-1, 0, 18, 2, 18, 4, 5, 18, 7, 8, 0, 10, 11, 12, 0, 14, 15, 16, 1),
    parts=((10, 11, 12, 13), (14, 15, 16, 17), (1, 18, 2, 3), (18, 4, 5, 6), (18, 7, 8, 9)),
)

H36M_17 = Skeleton(
    name="h36m17",
    joints=(
        "pelvis", "right_hip", "right_knee", "right_ankle", "left_hip", "left_knee", "left_ankle",
        "spine", "thorax", "nose", "head_top", "left_shoulder", "left_elbow", "left_wrist",
        "right_shoulder", "right_elbow", "right_wrist",
    ),
    parents=(-1, 0, 1, 2, 0, 4, 5, 0, 7, 8, 9, 8, 11, 12, 8, 14, 15),
    parts=((4, 5, 6), (1, 2, 3), (7, 8, 9, 10), (8, 11, 12, 13), (8, 14, 15, 16)),
)
# fmt: on
SKELETONS = {skeleton.name: skeleton for skeleton in (MARS_19, SMPL_22, H36M_17)}

# Joints that are not simply the source's joint of the same name, as weighted sums.
_BLENDS: dict[tuple[str, str], dict[str, dict[str, float]]] = {
    ("smpl22", "mars19"): {
        # Kinect's root is level with its hips, and its head joint is higher than SMPL's.
        "spine_base": {"left_hip": 0.5, "right_hip": 0.5},
        "spine_mid": {"spine2": 1.0},
        "spine_shoulder": {"neck": 1.0},
        "neck": {"neck": 0.5, "head": 0.5},
        "head": {"head": 1.75, "neck": -0.75},
    },
    ("smpl22", "h36m17"): {
        # This root is level with the hips too, and SMPL has no joint above the base of the skull.
        "pelvis": {"left_hip": 0.5, "right_hip": 0.5},
        "spine": {"spine2": 1.0},
        "thorax": {"neck": 1.0},
        "nose": {"head": 1.0},
        "head_top": {"head": 2.0, "neck": -1.0},
    },
}


def joint_map(source: Skeleton, target: Skeleton) -> np.ndarray:
    """The matrix that takes poses [..., source joints, 3] to roughly [..., target joints, 3]."""
    blends = {} if source == target else _BLENDS.get((source.name, target.name))
    if blends is None:
        raise InputError(
            f"Poses with the {source.name} skeleton cannot be mapped to {target.name}. "
            f"Use poses with the {target.name} skeleton."
        )
    weights = np.zeros((len(target.joints), len(source.joints)), np.float32)
    for row, joint in zip(weights, target.joints, strict=True):
        for name, weight in blends.get(joint, {joint: 1.0}).items():
            row[source.joints.index(name)] = weight
    return weights
