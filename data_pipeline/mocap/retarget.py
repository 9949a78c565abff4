"""Finds SMPL's 22 joints in a rig, whatever its naming scheme."""

import itertools
import re
from pathlib import Path

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.mocap.bvh_file import BvhHierarchy
from data_pipeline.skeletons import SMPL_22

# The first name that a rig has wins: "shoulder" is the collar wherever there is also an "arm",
# and "leg" the knee unless there is a "shin".
_LEG = {
    "hip": ("upleg", "upperleg", "thigh", "thighbend", "femur", "hip", "leg"),
    "knee": ("knee", "shin", "calf", "lowerleg", "lowleg", "tibia", "leg"),
    "ankle": ("ankle", "foot"),
}
_ARM = {
    "shoulder": ("upperarm", "uparm", "arm", "shldr", "shldrbend", "humerus", "shoulder"),
    "elbow": ("elbow", "forearm", "forearmbend", "lowerarm", "lowarm", "radius"),
    "wrist": ("wrist", "hand"),
}
_TOES = ("toebase", "toe", "toes", "toe0", "ball", "forefoot")
_SPINE = {"spine1": 0.23, "spine2": 0.5, "spine3": 0.62}  # Of the way from pelvis to neck.


def smpl_weights(path: Path, rig: BvhHierarchy, lengths: np.ndarray) -> np.ndarray:
    """[22, rig joints]: each joint as a blend of the rig's. `lengths` are those of its bones."""
    spellings = [spellings_of(name) for name in rig.names]
    has_length = lengths > 1e-4 * lengths.max()
    one = np.eye(len(rig.names))
    found = {"head": _require(path, rig, "head", _find_head(rig, spellings))}
    for side, limb in itertools.product(("left", "right"), (_LEG, _ARM)):
        for part, words in limb.items():
            joint = _find(spellings, sided(side, words))
            found[f"{side}_{part}"] = _require(path, rig, f"{side} {part}", joint)
        for upper, lower in itertools.pairwise(found[f"{side}_{part}"] for part in limb):
            if upper not in rig.lineage(lower)[:-1]:
                raise InputError(
                    f"{path}: expected joint {rig.names[lower]!r} to hang from "
                    f"{rig.names[upper]!r}. Export the skeleton with Mixamo's or CMU's names."
                )
    weights = {name: one[joint] for name, joint in found.items()}

    trunk = _trunk(rig, spellings, found)
    if len(trunk) < 2:
        raise InputError(f"{path}: the legs hang from the head. Export it with the hips as root.")
    # In CMU's rigs, the first neck joint lies on the chest's.
    necks = [j for j in trunk[1:-1] if "neck" in rig.names[j].lower() and has_length[j]]
    back = [trunk[0], *(j for j in trunk[1:] if has_length[j] and j <= [*necks, trunk[-1]][0])]
    along = np.cumsum([0, *lengths[back[1:]]])
    neck_at = along[-1] if necks else 0.8 * along[-1]
    for name, share in {"pelvis": 0, **_SPINE, "neck": 1}.items():
        blend = [np.interp(share * neck_at, along, row) for row in np.eye(len(back))]
        weights[name] = np.array(blend) @ one[back]
    if necks and len(back) == 5:  # Three spine joints, as SMPL has.
        weights |= dict(zip(_SPINE, one[back[1:4]], strict=True))

    for side in ("left", "right"):
        ankle, shoulder = found[f"{side}_ankle"], found[f"{side}_shoulder"]
        toe = _find(spellings, sided(side, _TOES))
        if toe is None:  # The next joint, which may be the End Site.
            toe = rig.parents.index(ankle) if ankle in rig.parents else ankle
        weights[f"{side}_foot"] = one[toe]
        collar = rig.parents[shoulder]
        if collar not in trunk and has_length[collar]:
            weights[f"{side}_collar"] = one[collar]
        else:
            chest = (weights["spine3"] + weights["neck"]) / 2
            weights[f"{side}_collar"] = 0.65 * chest + 0.35 * one[shoulder]
    return np.array([weights[name] for name in SMPL_22.joints])


def _find_head(rig: BvhHierarchy, spellings: list[list[str]]) -> int | None:
    """Where no joint is named so, it is whatever ends the neck: often an End Site."""
    if (head := _find(spellings, ["head"])) is not None:
        return head
    necks = [j for j, name in enumerate(rig.names) if "neck" in name.lower()]
    # Some rigs hang the collars from the neck too.
    ends = (j for j, parent in enumerate(rig.parents) if parent in necks[-1:])
    return next((j for j in ends if not rig.names[j] or "end" in spellings[j]), None)


def _trunk(rig: BvhHierarchy, spellings: list[list[str]], found: dict[str, int]) -> list[int]:
    """From the pelvis to the head. The root may be a marker on the floor, and a 3ds Max Biped's
    legs hang from its spine."""
    line = rig.lineage(found["head"])
    shared = [j for j in line if j in rig.lineage(found["left_hip"])]
    named = [j for j in shared if {"pelvis", "hips", "hip"} & set(spellings[j])]
    return line[line.index((named or shared)[-1]) :]


def spellings_of(name: str) -> list[str]:
    """The name in plain lower case, then without its first word, and so on: prefixes vary."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name[-100:])
    return ["".join(words[start:]).lower() for start in range(len(words))]


def sided(side: str, words: tuple[str, ...]) -> list[str]:
    marks = (side, side[0])
    return [name for word in words for mark in marks for name in (mark + word, word + mark)]


def _find(spellings: list[list[str]], wanted: list[str]) -> int | None:
    for name in wanted:
        # The shortest prefix, so that Leg_L is not taken from Up_Leg_L.
        if matches := [(own.index(name), j) for j, own in enumerate(spellings) if name in own]:
            return min(matches)[1]
    return None


def _require(path: Path, rig: BvhHierarchy, part: str, joint: int | None) -> int:
    if joint is None:
        some = ", ".join([name for name in rig.names if name][:8])
        raise InputError(
            f"{path}: found no {part} among its joints ({some}, ...). It must be a whole person. "
            "Rename the joints as Mixamo or CMU does (Head, LeftUpLeg, LeftForeArm, ...)."
        )
    return joint
