"""Poses as CSV: a row a person and frame."""

import csv
from pathlib import Path

from data_pipeline.io.files import atomic_write
from w2b_tf.inference.outputs.context import Context, Frames, as_lines
from w2b_tf.inference.outputs.text import spreadsheet_text

_FORMATS = {
    "frame": "%d",
    "time_s": "%.4f",
    "person": "%d",
    "state": "%s",
    "joints": "%.5f",
    "radius": "%.5f",
    "angles": "%.2f",
    "posture": "%s",
    "speed_mps": "%.5f",
}


def write(path: Path, context: Context, frames: Frames) -> list[Path]:
    with atomic_write(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        joints = context.card.skeleton.joints
        coordinates = [f"{joint}_{axis}" for joint in joints for axis in "xyz"]
        extras = [*context.extra_columns, "posture", "speed_mps"]
        names = ["frame", "time_s", "person", "state", *coordinates, *extras]
        writer.writerow(map(spreadsheet_text, names))
        for table in context.tables(frames):
            file.write(as_lines(((form, table[name]) for name, form in _FORMATS.items()), ",", ""))
    return [path]
