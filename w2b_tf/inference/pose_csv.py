"""Poses as CSV: a row a person and frame."""

import csv
from collections.abc import Iterable
from pathlib import Path

from data_pipeline.files import whole
from data_pipeline.records import Frame
from data_pipeline.skeletons import Skeleton
from w2b_tf.inference.estimator import Person


def write_poses(
    path: Path, skeleton: Skeleton, frames: Iterable[tuple[Frame, list[Person]]]
) -> int:
    """Returns the number of rows."""
    rows = 0
    with whole(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        coordinates = [f"{joint}_{axis}" for joint in skeleton.joints for axis in "xyz"]
        writer.writerow(["frame", "time_s", "person", "state", *coordinates])
        for frame, people in frames:
            for person in people:
                joints = (f"{value:.5f}" for value in person.joints.ravel())
                writer.writerow(
                    [frame.number, f"{frame.time_s:.4f}", person.id, person.state, *joints]
                )
                rows += 1
    return rows
