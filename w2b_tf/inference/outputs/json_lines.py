"""Poses as JSON Lines: an object a frame, also when nobody is there."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data_pipeline.io.files import atomic_write
from data_pipeline.records import Frame
from data_pipeline.skeletons import Skeleton
from w2b_tf.inference.card import Card
from w2b_tf.inference.followers import Person
from w2b_tf.inference.outputs.angles import angle_names, joint_angles
from w2b_tf.inference.outputs.context import Context, Frames


def write(path: Path, context: Context, frames: Frames) -> list[Path]:
    with atomic_write(path) as draft, draft.open("w", encoding="utf-8") as file:
        for frame, people in frames:
            print(frame_line(context.card, frame, people, context.angles), file=file)
    return [path]


def frame_line(card: Card, frame: Frame, people: Sequence[Person], angles: bool = False) -> str:
    """Without a line ending."""
    fields = {
        "frame": int(frame.number),
        "time_s": round(float(frame.time_s), 6),
        "people": [_person(card.skeleton, person, angles) for person in people],
    }
    return json.dumps(fields, separators=(",", ":"), allow_nan=False)


def _person(skeleton: Skeleton, person: Person, angles: bool) -> dict[str, Any]:
    names = skeleton.joints
    fields = {"id": int(person.id), "state": person.state, "joints": _named(names, person.joints)}
    if person.radius is not None:
        fields["radius"] = _named(names, person.radius)
    if angles:
        degrees = joint_angles(skeleton, person.joints)
        fields["angles"] = _named(angle_names(skeleton), degrees, decimals=2)
    return fields | {"posture": person.posture, "speed_mps": round(person.speed_mps, 5)}


def _named(names: Sequence[str], values: np.ndarray, decimals: int = 5) -> dict[str, Any]:
    rounded = values.astype(np.float64).round(decimals)  # In float32, 0.1 prints 17 digits.
    if not (known := np.isfinite(rounded)).all():
        rounded = np.where(known, rounded, np.array(None))  # JSON has no NaN.
    return dict(zip(names, rounded.tolist(), strict=True))
