"""Poses as JSON Lines: an object a frame, also when nobody is there."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from data_pipeline.io.files import atomic_write
from data_pipeline.records import Frame
from data_pipeline.skeletons import Skeleton
from w2b_tf.inference.card import Card
from w2b_tf.inference.followers import Person, by_name
from w2b_tf.inference.outputs.angles import angle_names, joint_angles
from w2b_tf.inference.outputs.context import Context, Frames


def write(path: Path, context: Context, frames: Frames) -> list[Path]:
    with atomic_write(path) as draft, draft.open("w", encoding="utf-8") as file:
        for frame, people in frames:
            print(frame_line(context.card, frame, people, context.angles), file=file)
    return [path]


def frame_line(
    card: Card, frame: Frame, people: Sequence[Person], angles: bool = False, **more: Any
) -> str:
    """Without a line ending. `more` are further keys."""
    fields = {
        "frame": int(frame.number),
        "time_s": round(float(frame.time_s), 6),
        "people": [_person(card.skeleton, person, angles) for person in people],
        **more,
    }
    return json.dumps(fields, separators=(",", ":"), allow_nan=False)


def _person(skeleton: Skeleton, person: Person, angles: bool) -> dict[str, Any]:
    fields = person.to_dict()
    if angles:
        fields["angles"] = by_name(angle_names(skeleton), joint_angles(skeleton, person.joints), 2)
    return fields
