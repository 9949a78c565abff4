"""From where the pelvis and the toes are to joints, so that a planted foot stays where it is."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from data_pipeline.simulate import body
from data_pipeline.simulate.body import OUTWARDS, RATE, SIDES, Physique, rotation, turned, unit

# The directions of the left upper arm and forearm, on the chest.
ARMS = {
    "down": np.array([(0.16, 0.05, -1), (0, -0.2, -1)]),
    "forward": np.array([(0.15, -1, 0), (0.05, -1, 0.15)]),
    "spread": np.array([(1, -0.1, -0.2), (1, -0.2, -0.05)]),
    "on_hips": np.array([(0.6, 0.2, -0.8), (-0.5, -0.35, -0.8)]),
    "clasped": np.array([(0.3, -0.35, -0.9), (-0.7, -0.6, 0.4)]),
    "on_lap": np.array([(0.15, -0.15, -1), (-0.2, -0.9, -0.45)]),
    "on_desk": np.array([(0.2, -0.6, -0.8), (-0.3, -1, 0.1)]),
    "guard": np.array([(0.2, -0.4, -0.9), (-0.2, -0.5, 0.85)]),
    "folded": np.array([(0.1, -0.3, -1), (-0.9, -0.35, 0.2)]),
}


@dataclass
class Posture:
    """Arrays over time, which an activity changes from standing still. Angles are in radians."""

    pelvis: np.ndarray  # [samples, 3]
    toes: np.ndarray  # [samples, sides, 3]
    arms: np.ndarray  # [samples, sides, 2, 3], both as ARMS gives the left one
    heading: np.ndarray
    lean: np.ndarray  # Of the chest, forwards.
    side_lean: np.ndarray  # Of the chest, to the left.
    recline: np.ndarray  # Of the whole trunk, backwards.
    toes_up: np.ndarray
    roll: np.ndarray  # Of the whole body, about the way it faces: from the back on to a side.

    @classmethod
    def standing(cls, person: Physique, samples: int, rng: np.random.Generator) -> "Posture":
        ankle = (rng.uniform(0.08, 0.16), rng.uniform(0, 0.04), 0)
        toe = (person.offset("left_foot") + ankle) * (1, 1, 0)
        sway = [wander(samples, 0.012, 5, rng), wander(samples, 0.012, 4, rng)]
        return cls(
            np.column_stack([*sway, np.full(samples, person.pelvis_height_m)]),
            np.tile([toe, toe * (-1, 1, 1)], (samples, 1, 1)),
            np.tile(ARMS["down"], (samples, 2, 1, 1)),
            *np.zeros((6, samples)),
        )

    @property
    def time_s(self) -> np.ndarray:
        return np.arange(len(self.pelvis)) / RATE

    def move_arms(self, directions: np.ndarray, share: np.ndarray | float = 1.0) -> None:
        self.arms += np.reshape(share, (-1, 1, 1, 1)) * (directions - self.arms)

    def level_arms(self) -> None:
        """Undoes what the chest's lean does to them."""
        self.arms[:] = turned(rotation("x", -self.lean)[:, None, None], self.arms)


def wander(samples: int, reach: float, period_s: float, rng: np.random.Generator) -> np.ndarray:
    cycles = np.arange(samples) / (RATE * period_s * rng.uniform(0.7, 1.3))
    return reach * np.sin(2 * np.pi * (cycles + rng.uniform()))


def ease(values: np.ndarray, start: float = 0, stop: float = 1) -> np.ndarray:
    """Goes smoothly from 0 to 1 as `values` go from `start` to `stop`."""
    return (1 - np.cos(np.pi * np.clip((values - start) / (stop - start), 0, 1))) / 2


def solve(person: Physique, posture: Posture, rng: np.random.Generator) -> np.ndarray:
    """[samples, 22, 3] with the floor at 0. No two performances hold the upper body alike."""

    def unrest(reach: float) -> np.ndarray:
        return rng.normal(0, reach) + wander(len(posture.pelvis), reach, 5, rng)

    facing = rotation("z", posture.heading)
    pelvis = facing @ rotation("x", 0.7 * posture.lean - posture.recline)
    chest = pelvis @ rotation("x", 0.3 * posture.lean + unrest(0.03))
    chest = chest @ rotation("y", posture.side_lean + unrest(0.02)) @ rotation("z", unrest(0.06))
    directions = {"head": turned(chest @ rotation("x", unrest(0.08)), person.offset("head"))}

    hips, ankles = [], []
    for s, side in enumerate(SIDES):
        for bone, joint in enumerate(("elbow", "wrist")):
            arm = posture.arms[:, s, bone] + np.column_stack([unrest(0.05) for _ in "xyz"])
            directions[f"{side}_{joint}"] = turned(chest, arm * (OUTWARDS[s], 1, 1))
        # The heel rises as the foot is left behind.
        behind = np.einsum("ti,ti->t", posture.toes[:, s] - posture.pelvis, facing[..., 1])
        pitch = 0.9 * ease(behind, -0.05, 0.45) - posture.toes_up
        foot = turned(facing @ rotation("x", pitch), person.offset(f"{side}_foot"))
        directions[f"{side}_foot"] = foot
        hips.append(posture.pelvis + pelvis @ person.offset(f"{side}_hip"))
        ankles.append(posture.toes[:, s] - foot)

    legs = np.subtract(ankles, hips)
    drop = _drop(legs, 0.998 * person.leg_m)
    for side, leg in zip(SIDES, legs + drop, strict=True):
        thigh = _thigh(person, leg, facing[..., 0])
        directions[f"{side}_knee"], directions[f"{side}_ankle"] = thigh, leg - thigh
    joints = body.assemble(person, pelvis, chest, directions)
    if posture.roll.any():
        roll = facing @ rotation("y", posture.roll) @ facing.transpose(0, 2, 1)
        joints = turned(roll[:, None], joints)
    joints += (posture.pelvis - drop)[:, None]
    joints[..., 2] -= np.minimum(joints[..., 2].min(axis=1, keepdims=True), 0)
    return joints


def _drop(legs: np.ndarray, reach_m: float) -> np.ndarray:
    """[samples, 3]: how far the pelvis has to sink for both feet to be within reach."""
    height = np.sqrt(np.maximum(reach_m**2 - (legs[..., :2] ** 2).sum(axis=-1), 0))
    needed = np.maximum(-legs[..., 2] - height, 0).max(axis=0)
    # Widened by the radius of the blur, so that the result is never less than what is needed.
    return gaussian_filter1d(maximum_filter1d(needed, 7), 2, radius=3)[:, None] * (0, 0, 1)


def _thigh(person: Physique, leg: np.ndarray, hinge: np.ndarray) -> np.ndarray:
    """From the hip to a knee that bends about `hinge`, given the way from hip to ankle."""
    thigh, shin = person.length("left_knee"), person.length("left_ankle")
    span = np.linalg.norm(leg, axis=1, keepdims=True)
    along = np.clip((span**2 + thigh**2 - shin**2) / (2 * span), -thigh, thigh)
    return along * unit(leg) + np.sqrt(thigh**2 - along**2) * unit(np.cross(leg, hinge))
