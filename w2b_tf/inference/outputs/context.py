"""What every writer is given, and the table that it makes of people."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

import numpy as np

from data_pipeline.mounting import Mounting
from data_pipeline.records import Frame
from w2b_tf.inference.card import Card
from w2b_tf.inference.outputs.angles import angle_names, joint_angles
from w2b_tf.inference.person import Person

T = TypeVar("T")
Frames = Iterable[tuple[Frame, Sequence[Person]]]

ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class Context:
    card: Card
    frame_rate: float  # The capture's, which need not be the model's.
    mounting: Mounting | None = None
    angles: bool = False

    @property
    def extra_columns(self) -> list[str]:
        """The names of a row's radii and angles."""
        skeleton = self.card.skeleton
        radii = [f"{joint}_radius" for joint in skeleton.joints if self.card.stream]
        return radii + [f"{name}_deg" for name in angle_names(skeleton) if self.angles]

    @property
    def row_type(self) -> np.dtype:
        """Of one person in one frame. Without radii or angles, there are none in their fields."""
        joints = len(self.card.skeleton.joints)
        return np.dtype(
            [
                ("frame", np.int64),
                ("time_s", np.float64),
                ("person", np.int64),
                ("state", "U7"),
                ("joints", np.float32, (joints, 3)),
                ("posture", "U8"),
                ("speed_mps", np.float64),
                ("radius", np.float32, (joints if self.card.stream else 0,)),
                ("angles", np.float64, (len(angle_names(self.card.skeleton)) * self.angles,)),
            ]
        )

    def tables(self, frames: Frames) -> Iterator[np.ndarray]:
        """Of `row_type`, a few rows at a time."""
        for some in batched((frame, person) for frame, people in frames for person in people):
            table = np.zeros(len(some), self.row_type)
            table["frame"] = [frame.number for frame, _ in some]
            table["time_s"] = [frame.time_s for frame, _ in some]
            table["person"] = [person.id for _, person in some]
            for name in ("state", "joints", "posture", "speed_mps", "radius"):
                if table[name].size:
                    table[name] = [getattr(person, name) for _, person in some]
            if self.angles:
                table["angles"] = joint_angles(self.card.skeleton, table["joints"])
            yield table


def batched(rows: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(rows)
    while some := list(islice(rest, ROWS_AT_ONCE)):
        yield some


def as_lines(columns: Iterable[tuple[str, np.ndarray]], separator: str, unknown: str) -> str:
    """Each is a % format, and an array with a row for each line."""
    formats, arrays = [], []
    for form, values in columns:
        arrays.append(values.reshape(len(values), -1 if values.size else 0))
        formats += [form] * arrays[-1].shape[1]
    lines = f"{separator.join(formats)}\n" * len(arrays[0])
    return (lines % (*np.hstack(arrays, dtype=object).ravel().tolist(),)).replace("nan", unknown)
