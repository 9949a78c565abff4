"""Poses as JSON Lines: an object a frame, also when nobody is there."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from data_pipeline.io.files import atomic_write
from data_pipeline.records import Frame
from w2b_tf.inference.card import Card
from w2b_tf.inference.outputs.angles import angle_names, joint_angles
from w2b_tf.inference.outputs.context import Context, Frames, batched
from w2b_tf.inference.person import Person, by_name


def write(path: Path, context: Context, frames: Frames) -> list[Path]:
    with atomic_write(path) as draft, draft.open("w", encoding="utf-8") as file:
        for some in batched(frames):
            angles = _angles(
                context.card, [p for _, people in some for p in people], context.angles
            )
            file.writelines(f"{_line(frame, people, angles)}\n" for frame, people in some)
    return [path]


def frame_line(
    card: Card, frame: Frame, people: Sequence[Person], angles: bool = False, **more: Any
) -> str:
    """Without a line ending. `more` are further keys."""
    return _line(frame, people, _angles(card, people, angles), **more)


def _line(frame: Frame, people: Sequence[Person], angles: Iterator[dict], **more: Any) -> str:
    fields = {
        "frame": int(frame.number),
        "time_s": round(float(frame.time_s), 6),
        "people": [person.to_dict() | next(angles, {}) for person in people],
        **more,
    }
    return orjson.dumps(fields).decode()


def _angles(card: Card, people: Sequence[Person], wanted: bool) -> Iterator[dict]:
    if wanted and people:
        names, poses = angle_names(card.skeleton), np.array([person.joints for person in people])
        yield from ({"angles": by_name(names, a, 2)} for a in joint_angles(card.skeleton, poses))
