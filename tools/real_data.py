"""The real data behind the shipped model, and what of it is held out."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.records import Dataset, Poses, Recording, Subset
from tests.support.recordings import part

MARS_OFFSET_M = 0.16  # MARS's skeletons lie this far to +x of its points.
RADHAR_ACTIVITIES = ("walk", "jack", "jump", "boxing", "squats")


def recordings_of(dataset: Dataset) -> list[Recording]:
    """Of a data set that is read at once, as MARS and mmPose-NLP are."""
    return [r for r in dataset.recordings if isinstance(r, Recording)]


def on_the_points(recording: Recording) -> Recording:
    """One of MARS's, with its labels moved."""
    assert recording.poses
    joints = recording.poses.joints - np.array([MARS_OFFSET_M, 0, 0], np.float32)
    return replace(recording, poses=Poses(joints, recording.poses.valid, recording.poses.skeleton))


def pieces_of(dataset: Dataset, split: str, subset: Subset) -> list[Recording]:
    named = {r.name: r for r in recordings_of(dataset)}
    return [part(named[name], start, stop) for name, start, stop in dataset.splits[split][subset]]


def radhar_files(source: Path, activity: str, subset: Subset) -> list[Path]:
    """Of every five files of RadHAR's Train folder, one validates and one tests."""
    files = sorted((source / "Data" / "Train" / activity).glob("*.txt"))
    if not files:
        raise InputError(f"{source}: has no Data/Train/{activity}. Give a clone of RadHAR.")
    held_out = {1: "validation", 3: "test"}
    return [path for i, path in enumerate(files) if held_out.get(i % 5, "train") == subset]
