"""From joints or markers with names, in any unit and axes, to MARS's 19 in metres with z up."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from data_pipeline.captures.clock import FrameTimes
from data_pipeline.errors import InputError
from data_pipeline.io.tables import Header, Parser
from data_pipeline.mocap.bvh import LEG_M, UNITS, infer_unit
from data_pipeline.mocap.retarget import sided, spellings_of
from data_pipeline.options import Options
from data_pipeline.records import Poses, Recording
from data_pipeline.skeletons import MARS_19

_SIDES = {"left": "right", "right": "left"}
# Each landmark's spellings: Kinect's three generations', OpenPose's and Plug-in Gait's.
_SIDED = {
    "hip": ("hip", "hjc"),
    "knee": ("knee", "kjc", "kne"),
    "ankle": ("ankle", "ajc", "ank"),
    "foot": ("bigtoe", "toe", "footindex", "foot"),
    "shoulder": ("shoulder", "sjc", "sho"),
    "elbow": ("elbow", "ejc", "elb"),
    "wrist": ("wrist", "wjc"),
    "wrist_a": ("wra",),
    "wrist_b": ("wrb",),
    "front_spine": ("asis", "asi"),  # Of the hip bone.
    "back_spine": ("psis", "psi"),
    "head_front": ("fhd",),
    "head_back": ("bhd",),
    "ear": ("ear",),
}
_SPELLINGS: dict[str, Sequence[str]] = {
    "spine_base": ("spinebase", "hipcenter"),
    "spine_mid": ("spinemid",),
    "spine_shoulder": ("spineshoulder", "shouldercenter"),
    "neck": ("neck",),
    "head": ("head",),
    "nose": ("nose",),
    "sacrum": ("sacrum", "sacral", "sacr"),
    **{f"{side}_{name}": sided(side, words) for name, words in _SIDED.items() for side in _SIDES},
}


def _both(name: str, weight: float) -> dict[str, float]:
    return {f"{side}_{name}": weight / 2 for side in _SIDES}


# How to make a landmark that a file lacks, in Kinect's proportions. Each may use those above it.
_BLENDS: list[tuple[str, dict[str, float]]] = [
    ("sacrum", _both("back_spine", 1)),
    *(
        blend
        for own, other in _SIDES.items()
        for blend in (
            (f"{own}_wrist", {f"{own}_wrist_a": 0.5, f"{own}_wrist_b": 0.5}),
            (
                f"{own}_hip",
                {f"{own}_front_spine": 0.55, f"{other}_front_spine": 0.05, "sacrum": 0.25}
                | {f"{own}_knee": 0.15},
            ),
        )
    ),
    ("head", _both("head_front", 0.5) | _both("head_back", 0.5)),
    ("head", _both("ear", 1)),
    ("head", {"nose": 1}),
    ("spine_base", _both("hip", 1)),
    ("spine_shoulder", _both("shoulder", 1.08) | {"spine_base": -0.08}),
    ("spine_mid", {"spine_base": 0.42, "spine_shoulder": 0.58}),
    ("neck", {"spine_shoulder": 0.66, "head": 0.34}),
]
_JOINT = {name: i for i, name in enumerate(MARS_19.joints)}
_MISSING = ("", "na", "n/a", "#n/a", "null", "none", "-nan(ind)")


def find_landmarks(path: Path, names: Sequence[str]) -> dict[str, int]:
    """Which of the names is each landmark, whatever its case, punctuation and prefix."""
    spellings = [spellings_of(name) for name in names]
    found = {}
    for landmark, wanted in _SPELLINGS.items():
        matches = sorted(
            (rank, own.index(word), i)
            for rank, word in enumerate(wanted)
            for i, own in enumerate(spellings)
            if word in own
        )
        if len(matches) > 1 and matches[0][:2] == matches[1][:2]:
            first, second = (names[i] for _, _, i in matches[:2])
            raise InputError(f"{path}: has both {first!r} and {second!r}. Keep one person only.")
        if matches:
            found[landmark] = matches[0][2]
    if "spine_shoulder" not in found:  # Then "neck" is some other skeleton's, which is lower.
        found.pop("neck", None)
    return found


def coordinate_parser(header: Header) -> Parser:
    return lambda text: np.nan if text.strip().lower() in _MISSING else header.number(text)


def motion(
    path: Path,
    landmarks: dict[str, np.ndarray],
    unit: str | None,
    times: FrameTimes,
    options: Options,
) -> Recording:
    """Each landmark is [frames, 3]. `unit` is the one that the file states."""
    joints, notes = _assemble(path, landmarks)
    legs = [[_JOINT[f"{side}_{name}"] for name in ("hip", "knee", "ankle")] for side in _SIDES]
    lengths = np.linalg.norm(np.diff(joints[:, legs], axis=2), axis=-1).sum(axis=2)
    leg = float(np.nanmedian(lengths))
    if not (unit := options.unit or unit):
        unit = infer_unit(path, leg)
        notes.append(f"Lengths are taken to be in {unit}, from the length of the legs.")
    elif not LEG_M[0] / 2 <= leg * UNITS[unit] <= LEG_M[1] * 2:
        raise InputError(
            f"{path}: in {unit}, the legs are {leg * UNITS[unit]:.2g} m long. Give the true --unit."
        )
    joints = _upright(path, joints * UNITS[unit], options.up, notes)
    if _is_mirrored(joints):
        joints[..., 0] *= -1
        notes.append("The feet pointed backwards, so the axes are taken to be left-handed.")
    poses = Poses.of_one_person(joints, MARS_19)
    unlabelled = int((~poses.valid[:, 0, 0]).sum())
    return replace(
        Recording.of_motion(path.name, poses, times.rate),
        time_s=times.time_s,
        losses={"unlabelled_frames": unlabelled} if unlabelled else {},
        notes=(*times.notes, *notes),
    )


def _assemble(path: Path, landmarks: dict[str, np.ndarray]) -> tuple[np.ndarray, list[str]]:
    known = {}
    for name, xyz in landmarks.items():
        # Trackers write zeros, or infinity, for what they have lost.
        seen = (np.abs(xyz) < 1e9).all(axis=1) & xyz.any(axis=1)
        if seen.any():
            known[name] = np.where(seen[:, None], xyz, np.nan)
    made = [name for name in MARS_19.joints if name not in known]
    for name, blend in _BLENDS:
        if name not in known and blend.keys() <= known.keys():
            known[name] = np.sum([weight * known[part] for part, weight in blend.items()], axis=0)
    if missing := [name for name in made if name not in known]:
        limbs = [name for name in missing if not name.startswith(("spine", "neck"))]
        raise InputError(
            f"{path}: has no positions for {', '.join(limbs[:6]).replace('_', ' ')}"
            f"{', ...' * (len(limbs) > 6)}. It must be a whole person, with names such as Head, "
            "KneeLeft, left_knee, LKnee or LKNE."
        )
    joints = np.stack([known[name] for name in MARS_19.joints], axis=1)
    if not np.isfinite(joints).all(axis=(1, 2)).any():
        raise InputError(f"{path}: no frame has the whole body. Record with all of it in view.")
    notes = [f"Estimated from the points round them: {', '.join(made)}."] if made else []
    return joints, notes


def _upright(path: Path, joints: np.ndarray, axis: str | None, notes: list[str]) -> np.ndarray:
    """A camera's depth axis becomes y, so that its track looks the way that the camera did."""
    ankles = joints[:, [_JOINT["left_ankle"], _JOINT["right_ankle"]]].mean(axis=1)
    body = joints[:, _JOINT["spine_shoulder"]] - ankles
    mean = np.nanmean(body, axis=0)
    index = "xyz".index(axis) if axis else int(np.abs(mean).argmax())
    up = np.eye(3)[index] * (-1 if mean[index] < 0 else 1)
    if not axis:
        if mean @ up < 0.7 * np.nanmean(np.linalg.norm(body, axis=1)):
            raise InputError(f"{path}: cannot tell which way is up. Give --up y, --up z or --up x.")
        name = "-" * int(up.sum() < 0) + "xyz"[index]
        notes.append(f"The up axis is taken to be {name}, from how the body stands.")
    ahead = np.eye(3)[1 if index == 2 else 2]
    return joints @ np.array([np.cross(ahead, up), ahead, up]).T


def _is_mirrored(joints: np.ndarray) -> bool:
    def span(start: str, end: str) -> np.ndarray:
        return joints[:, _JOINT[end]] - joints[:, _JOINT[start]]

    forward = np.cross(span("right_hip", "left_hip"), (0, 0, 1))
    toes = span("left_ankle", "left_foot") + span("right_ankle", "right_foot")
    return bool(np.nanmean(np.sign(np.sum(forward * toes, axis=1))) < -0.5)
