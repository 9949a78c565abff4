"""The body as a radar sees it: patches of skin on capsules, some facing it and some hidden."""

from typing import NamedTuple

import numpy as np

from data_pipeline.simulate.settings import Glint
from data_pipeline.skeletons import Skeleton

Blend = dict[str, float]  # A point, as a weighted sum of joints. "own_" and "other_" name a side.

SPECULAR_WIDTH = 0.27  # In the sine of the angle by which it is turned.
HIDDEN = 0.15  # The amplitude that gets round another part of the body.
DEPTH_M = 0.03  # Real echoes come from this much farther than the capsules' skin.


class Capsule(NamedTuple):
    start: Blend
    end: Blend
    radius_m: float
    patches: int
    reflectivity: float
    part: str = ""  # A field of `Glint`.


def _mostly(joint: str, share: float) -> Blend:
    return {f"own_{joint}": share, f"other_{joint}": 1 - share}


# Two capsules side by side make the trunk wider than deep.
# A forearm reaches past the wrist, for the hand.
_EACH_SIDE = (
    Capsule(_mostly("hip", 0.9), _mostly("shoulder", 0.72), 0.125, 8, 1.0),
    Capsule({"own_shoulder": 1}, {"own_elbow": 1}, 0.045, 5, 1.3, "arms"),
    Capsule({"own_elbow": 1}, {"own_wrist": 1.5, "own_elbow": -0.5}, 0.035, 7, 1.15, "arms"),
    Capsule({"own_hip": 1}, {"own_knee": 1}, 0.07, 6, 0.27, "legs"),
    Capsule({"own_knee": 1}, {"own_ankle": 1}, 0.05, 5, 0.27, "legs"),
    Capsule({"own_ankle": 1}, {"own_foot": 1}, 0.04, 2, 0.27, "legs"),
)
_HEAD = Capsule(_mostly("shoulder", 0.5), {"head": 1}, 0.08, 5, 1.8, "head")


class Patches(NamedTuple):
    xyz: np.ndarray  # [frames, patches, 3]
    speed: np.ndarray  # [frames, patches], away from the radar
    amplitude: np.ndarray  # [frames, patches], in the root of square metres


def patches(
    joints: np.ndarray,
    velocities: np.ndarray,
    skeleton: Skeleton,
    rng: np.random.Generator,
    evenly: bool = False,
    glint: Glint = Glint(),  # noqa: B008
) -> Patches:
    """From positions and velocities [frames, joints, 3] in the sensor frame.

    With `evenly`, all skin reflects alike, where otherwise each part is as MARS's radar finds it.
    """
    capsules, to_starts, to_ends = _capsules(skeleton)
    counts = [capsule.patches for capsule in capsules]
    owner = np.repeat(np.arange(len(capsules)), counts)
    radii = np.array([capsule.radius_m for capsule in capsules], np.float32)
    # One patch somewhere in each equal stretch of a capsule.
    stretch = np.concatenate([np.arange(count) for count in counts])
    along = (stretch + rng.random((len(joints), len(owner)))) / np.take(counts, owner)
    along = along.astype(np.float32)[..., None]

    def on_axis(values: np.ndarray) -> np.ndarray:
        start, end = (blend[owner] @ values.astype(np.float32) for blend in (to_starts, to_ends))
        return start + along * (end - start)

    starts, ends = (blend @ joints.astype(np.float32) for blend in (to_starts, to_ends))
    lengths = _norm(ends - starts)
    axes = ((ends - starts) / lengths[..., None])[:, owner]
    centres = on_axis(joints)
    sight = centres / _norm(centres)[..., None]
    turned = _dot(axes, sight)
    # The echo of a cylinder comes from the line on it that is nearest to the radar.
    xyz = centres - radii[owner, None] * (sight - turned[..., None] * axes)

    areas = 2 * radii * lengths / np.array(counts, np.float32)
    reflectivity = np.array([1 if evenly else c.reflectivity for c in capsules], np.float32)
    reflectivity *= [getattr(glint, c.part, 1) for c in capsules]
    shine = glint.diffuse + (1 - glint.diffuse) * np.exp(-((turned / SPECULAR_WIDTH) ** 2) / 2)
    amplitude = (reflectivity * np.sqrt(areas))[:, owner] * shine
    amplitude[_is_hidden(xyz, owner, starts, ends, radii)] *= HIDDEN
    return Patches(xyz + DEPTH_M * sight, _dot(on_axis(velocities), sight), amplitude)


def _capsules(skeleton: Skeleton) -> tuple[list[Capsule], np.ndarray, np.ndarray]:
    """The capsules, and the matrices that take joints to their starts and to their ends."""
    sided = [(c, "left", "right") for c in (*_EACH_SIDE, _HEAD)]
    sided += [(c, "right", "left") for c in _EACH_SIDE]
    # Human3.6M has no feet, and its nose is where the others have the head.
    sided = [row for row in sided if "own_foot" not in row[0].end or "left_foot" in skeleton.joints]
    names = ["head" if name == "nose" else name for name in skeleton.joints]
    weights = np.zeros((2, len(sided), len(skeleton.joints)), np.float32)
    for row, (capsule, own, other) in enumerate(sided):
        for end, blend in enumerate((capsule.start, capsule.end)):
            for name, weight in blend.items():
                joint = name.replace("own", own).replace("other", other)
                weights[end, row, names.index(joint)] = weight
    return [capsule for capsule, _, _ in sided], weights[0], weights[1]


def _is_hidden(
    xyz: np.ndarray, owner: np.ndarray, starts: np.ndarray, ends: np.ndarray, radii: np.ndarray
) -> np.ndarray:
    """Whether the line of sight to each patch passes through another capsule on its way."""
    distance = _norm(xyz)[..., None]
    sight, axes = xyz / distance, ends - starts
    # [frames, patches, capsules]: the place on each axis that is nearest to each line.
    start_depth, axis_depth = (sight @ v.transpose(0, 2, 1) for v in (starts, axes))
    ss, sa, aa = (_dot(a, b)[:, None] for a, b in ((starts, starts), (starts, axes), (axes, axes)))
    along = np.clip((start_depth * axis_depth - sa) / np.maximum(aa - axis_depth**2, 1e-6), 0, 1)
    depth = start_depth + along * axis_depth
    miss_squared = ss + along * (2 * sa + along * aa) - depth**2
    is_other = owner[:, None] != np.arange(len(radii))
    return ((miss_squared < radii**2) & (depth < distance) & is_other).any(axis=-1)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i", a, b)


def _norm(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(_dot(vectors, vectors) + 1e-12)
