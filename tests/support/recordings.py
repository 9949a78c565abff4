"""Skeleton tracks for the benchmarks of pairing and fine-tuning."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np

from data_pipeline.records import Poses, Recording
from data_pipeline.skeletons import MARS_19


def part(recording: Recording, start: int, stop: int | None = None) -> Recording:
    """So many frames, on a clock that starts with the first."""
    frames, poses = slice(start, stop), recording.poses
    lengths, first = recording.lengths[frames], recording.lengths[:start].sum()
    return replace(
        recording,
        points=recording.points[first : first + lengths.sum()],
        lengths=lengths,
        frame_numbers=recording.frame_numbers[frames],
        time_s=recording.time_s[frames] - recording.time_s[start],
        poses=poses and Poses(poses.joints[frames], poses.valid[frames], poses.skeleton),
    )


def joints_of(recording: Recording) -> np.ndarray:
    assert recording.poses is not None
    return recording.poses.joints[:, 0]


def as_kinect(joints: np.ndarray, time_s: np.ndarray) -> Recording:
    motion = Recording.of_motion("kinect", Poses.of_one_person(joints, MARS_19), 10)
    return replace(motion, time_s=time_s - time_s[0], format="kinect")


def write_kinect(path: Path, joints: np.ndarray, time_s: np.ndarray) -> None:
    """In Kinect's own axes: x to its left, y up and z ahead."""
    rows = (joints[..., [0, 2, 1]] * (-1, 1, 1)).reshape(len(joints), -1)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["Time", *(f"{name}_{axis}" for name in MARS_19.joints for axis in "XYZ")])
        writer.writerows(np.column_stack([time_s, rows]).round(4).tolist())


def moved(recording: Recording, dx: float, dy: float, dz: float = 0) -> Recording:
    """The points and the labels, shifted. Doppler and intensity stay as they were."""
    poses = poses_of(recording)
    shift = np.array([dx, dy, dz], np.float32)
    points = recording.points.copy()
    points[:, :3] += shift
    return replace(recording, points=points, poses=replace(poses, joints=poses.joints + shift))


def overlaid(a: Recording, b: Recording, dx: float, dy: float) -> Recording:
    """`a` where it is (person 0) and `b` moved (person 1), on `a`'s clock, while both last."""
    b = moved(b, dx, dy)
    clouds = [np.concatenate([one.points, two.points]) for one, two in zip(a, b, strict=False)]
    frames = len(clouds)
    first, second = poses_of(a), poses_of(b)
    joints = np.concatenate([first.joints[:frames], second.joints[:frames]], axis=1)
    valid = np.concatenate([first.valid[:frames], second.valid[:frames]], axis=1)
    return replace(
        a,
        name=f"{a.name}+{b.name}",
        points=np.concatenate(clouds),
        lengths=np.array([len(cloud) for cloud in clouds]),
        frame_numbers=a.frame_numbers[:frames],
        time_s=a.time_s[:frames],
        poses=Poses(joints, valid, first.skeleton),
    )


def poses_of(recording: Recording) -> Poses:
    if recording.poses is None:
        raise ValueError(f"{recording.name} has no labels.")
    return recording.poses
