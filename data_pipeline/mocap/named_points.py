"""From joints or markers with names, in any unit and axes, to MARS's 19 in metres with z up."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from data_pipeline.camera.keypoints import SEEN
from data_pipeline.captures.clock import FrameTimes
from data_pipeline.errors import InputError
from data_pipeline.io.tables import Header, Parser
from data_pipeline.mocap.bvh import UNITS, infer_unit, require_human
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
    ("neck", {"spine_shoulder": 1.13, "spine_base": -0.13}),
]
_JOINT = {name: i for i, name in enumerate(MARS_19.joints)}
_OWNER = re.compile(r".*:|\D*\d+")
_LEAST_LANDMARKS = 12
_MISSING = ("", "na", "n/a", "#n/a", "null", "none", "-nan(ind)")
_OPTIONAL = ("head", "left_foot", "right_foot")


@dataclass(frozen=True)
class ScoredPoses(Poses):
    """A joint that a camera model has only guessed keeps its place, and is not valid."""

    scores: np.ndarray  # [frames, people, joints], up to 1. They are 0 where there is no guess.


def landmark_count(names: Sequence[str]) -> int:
    spellings = {spelling for name in names for spelling in spellings_of(name)}
    return sum(not spellings.isdisjoint(wanted) for wanted in _SPELLINGS.values())


def find_bodies(path: Path, names: Sequence[str]) -> dict[str, dict[str, int]]:
    """Each body's landmarks. Several are told apart by a prefix, as in Ann:LKNE or Body2_Head."""
    owned: dict[str, list[str]] = {}
    for i, name in enumerate(names):
        owner = match[0].strip(": ") if (match := _OWNER.match(name)) else ""
        owned.setdefault(owner, [""] * len(names))[i] = name
    people = {owner: own for owner, own in owned.items() if landmark_count(own) >= _LEAST_LANDMARKS}
    if len(people) < 2:
        return {"": _find_landmarks(path, names)}
    return {owner: _find_landmarks(path, own) for owner, own in people.items()}


def _find_landmarks(path: Path, names: Sequence[str]) -> dict[str, int]:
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
            raise InputError(
                f"{path}: has both {first!r} and {second!r}. Keep one, or if they are two people's "
                "put each person's name first, as in Ann:Head."
            )
        if matches:
            found[landmark] = matches[0][2]
    if "spine_shoulder" not in found:  # Then "neck" is some other skeleton's, which is lower.
        found.pop("neck", None)
    return found


def coordinate_parser(header: Header) -> Parser:
    return lambda text: np.nan if text.strip().lower() in _MISSING else header.number(text)


def motion(
    path: Path,
    bodies: Mapping[str, dict[str, np.ndarray]],
    unit: str | None,
    times: FrameTimes,
    options: Options,
) -> Recording:
    """Each body's landmarks are [frames, 3], or [frames, 4] with a score from 0 to 1.

    `unit` is the one that the file states.
    """
    people, notes = _assemble_all(path, bodies)
    people, scores = people[..., :3], people[..., 3]
    joints = people.reshape(-1, len(_JOINT), 3)
    legs = [[_JOINT[f"{side}_{name}"] for name in ("hip", "knee", "ankle")] for side in _SIDES]
    lengths = np.linalg.norm(np.diff(joints[:, legs], axis=2), axis=-1).sum(axis=2)
    leg = float(np.nanmedian(lengths))
    if not (unit := options.unit or unit):
        unit = infer_unit(path, leg)
        notes.append(f"Lengths are taken to be in {unit}, from the length of the legs.")
    require_human(path, leg, unit)
    joints = _upright(path, joints * UNITS[unit], options.up, notes)
    if _is_mirrored(joints):
        joints[..., 0] *= -1
        notes.append("The feet pointed backwards, so the axes are taken to be left-handed.")
    people = joints.reshape(people.shape).astype(np.float32)
    known = np.isfinite(people).all(axis=-1)
    scores = np.where(known, scores, 0).astype(np.float32)
    valid = scores >= SEEN
    poses = ScoredPoses(np.where(known[..., None], people, 0), valid, MARS_19, scores)
    unlabelled = int((~valid[:, :, 0].any(axis=1)).sum())
    return replace(
        Recording.of_motion(path.name, poses, times.rate),
        time_s=times.time_s,
        losses={"unlabelled_frames": unlabelled} if unlabelled else {},
        notes=(*times.notes, *notes),
    )


def _assemble_all(
    path: Path, bodies: Mapping[str, dict[str, np.ndarray]]
) -> tuple[np.ndarray, list[str]]:
    """[frames, people, joints, 4]. Someone who is never wholly in view is left out."""
    people, notes, faults = {}, [], []
    for name, landmarks in bodies.items():
        try:
            people[name], own_notes = _assemble(path, landmarks)
            notes += own_notes
        except InputError as error:
            faults.append(error)
            notes.append(f"Left out {name}, who is never seen whole.")
    if not people:
        raise faults[0]
    if len(people) > 1:
        listed = ", ".join(f"body {i} is {name}" for i, name in enumerate(people, start=1))
        notes.insert(0, f"It has {len(people)} bodies: {listed}.")
    return np.stack(list(people.values()), axis=1), list(dict.fromkeys(notes))


def _assemble(path: Path, landmarks: dict[str, np.ndarray]) -> tuple[np.ndarray, list[str]]:
    known = {}
    for name, values in landmarks.items():
        xyz, score = values[:, :3], values[:, 3] if values.shape[1] > 3 else np.ones(len(values))
        # Trackers write zeros, or infinity, for what they have lost.
        seen = (np.abs(xyz) < 1e9).all(axis=1) & xyz.any(axis=1)
        if seen.any():
            scored = np.column_stack([xyz, np.nan_to_num(score).clip(1e-3, 1)])
            known[name] = np.where(seen[:, None], scored, np.nan)
    made = [name for name in MARS_19.joints if name not in known]
    for name, blend in _BLENDS:
        if name not in known and blend.keys() <= known.keys():
            known[name] = np.sum([weight * known[part] for part, weight in blend.items()], axis=0)
            known[name][:, 3] = np.min([known[part][:, 3] for part in blend], axis=0)
    # Many marker sets end at the neck, and COCO's points at the ankles.
    absent = [name for name in _OPTIONAL if name not in known]
    made = [name for name in made if name not in absent]
    if missing := [name for name in made if name not in known]:
        limbs = [name for name in missing if not name.startswith(("spine", "neck"))]
        raise InputError(
            f"{path}: has no positions for {', '.join(limbs[:6]).replace('_', ' ')}"
            f"{', ...' * (len(limbs) > 6)}. It must be a whole person, with names such as "
            "KneeLeft, left_knee, LKnee or LKNE."
        )
    unknown = np.full_like(known["spine_base"], np.nan)
    joints = np.stack([known.get(name, unknown) for name in MARS_19.joints], axis=1)
    if (
        not np.isfinite(np.delete(joints, [_JOINT[n] for n in {"head", *absent}], axis=1))
        .all(axis=(1, 2))
        .any()
    ):
        raise InputError(f"{path}: no frame has the whole body. Record with all of it in view.")
    notes = [f"Estimated from the points round them: {', '.join(made)}."] if made else []
    return joints, notes + [f"The file has no point on the {n.replace('_', ' ')}." for n in absent]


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
    signs = np.sign(np.sum(forward * toes, axis=1))
    return bool(np.nansum(signs) < -0.5 * np.isfinite(signs).sum())
