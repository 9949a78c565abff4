"""A pairing as a data set, split in time."""

import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np

from data_pipeline.datasets.common import SUBSETS, empty_split
from data_pipeline.pairing.pair import Pairing
from data_pipeline.records import Dataset, Piece, Poses, Recording, Split
from data_pipeline.skeletons import Skeleton, joint_map

ROUND_S = 20.0  # Short, so that what is held out seldom swallows a whole movement.
SHARES = (0.7, 0.15, 0.15)  # Of each round, in the order of SUBSETS.
CAVEAT = (
    "The test frames are from the recording that the training frames are from, so another person "
    "or movement will have larger errors, perhaps larger than before fine-tuning."
)
FILMED_CAVEAT = (
    "The labels are model-labelled from one camera, and have errors of their own, mostly in depth. "
    "Errors against them include those."
)


def labelled(capture: Recording, pairing: Pairing, source: Skeleton, target: Skeleton) -> Dataset:
    """`source` is the skeleton of the track that was paired."""
    joints = pairing.joints if source == target else joint_map(source, target) @ pairing.joints
    poses = Poses.of_one_person(joints, target)
    known = np.flatnonzero(poses.valid[:, 0, 0])
    missing = len(capture) - len(known)
    unlabelled = {"unlabelled_frames": missing} if missing else {}
    name = Path(capture.name).name
    recording = replace(capture, name=name, poses=poses, losses={**capture.losses, **unlabelled})
    split = split_in_time(name, known, capture.frame_rate)
    caveats = (CAVEAT, *[FILMED_CAVEAT] * pairing.is_filmed)
    return Dataset([recording], {"time": split}, pairing.notes, caveats=caveats)


def split_in_time(name: str, frames: np.ndarray, frame_rate: float) -> Split:
    """In rounds, so that each subset has some of what was done early and of what was done late.

    `frames` are the positions of the labelled ones.
    """
    rounds = max(1, round(len(frames) / frame_rate / ROUND_S))
    ends = np.round(np.cumsum([0, *SHARES * rounds]) / rounds * len(frames)).astype(int)
    split = empty_split()
    for subset, (start, stop) in zip(itertools.cycle(SUBSETS), itertools.pairwise(ends)):
        if start < stop:
            split[subset].append(Piece(name, int(frames[start]), int(frames[stop - 1]) + 1))
    return split
