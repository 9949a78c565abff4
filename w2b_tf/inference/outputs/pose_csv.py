"""Poses as CSV: a row a person and frame."""

import csv
from pathlib import Path

from data_pipeline.io.files import atomic_write
from w2b_tf.inference.outputs.context import Context, Frames
from w2b_tf.inference.outputs.text import spreadsheet_text


def write(path: Path, context: Context, frames: Frames) -> list[Path]:
    with atomic_write(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        joints = context.card.skeleton.joints
        coordinates = [f"{joint}_{axis}" for joint in joints for axis in "xyz"]
        extras = [*context.extra_columns, "posture", "speed_mps"]
        names = ["frame", "time_s", "person", "state", *coordinates, *extras]
        writer.writerow(map(spreadsheet_text, names))
        for frame, people in frames:
            for person in people:
                values = [f"{value:.5f}" for value in person.joints.ravel()]
                values += context.extras(person, unknown="")
                values += [person.posture, f"{person.speed_mps:.5f}"]
                writer.writerow(
                    [frame.number, f"{frame.time_s:.4f}", person.id, person.state, *values]
                )
    return [path]
