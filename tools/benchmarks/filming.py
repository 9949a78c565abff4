"""Takes of real radar, and the same takes as a simulated phone would have labelled them."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from data_pipeline.mocap.camera_json import read_clip
from data_pipeline.options import Options
from data_pipeline.pairing.track import SkeletonTrack, smoothed
from data_pipeline.records import Poses, Recording
from data_pipeline.skeletons import MARS_19
from tests.support.phone import Phone, film, write_labels
from tests.support.recordings import joints_of

CLIP_GAP_S = 2.0  # Between clips in which the person stands in different places.


def joined(parts: Sequence[Recording], gap_s: float = 0) -> Recording:
    """One after another, frame after frame."""
    rate = parts[0].frame_rate
    gaps = np.repeat(np.arange(len(parts)) * round(gap_s * rate), [len(p) for p in parts])
    numbers = np.arange(len(gaps)) + gaps
    return replace(
        parts[0],
        name="capture",
        points=np.concatenate([p.points for p in parts]),
        lengths=np.concatenate([p.lengths for p in parts]),
        frame_numbers=numbers,
        time_s=numbers / rate,
        poses=Poses.of_one_person(np.concatenate([joints_of(p) for p in parts]), MARS_19),
    )


def in_a_level_room(recordings: Sequence[Recording], steady_s: float = 0) -> list[Recording]:
    """Without the Kinect's tilt.

    mmPose-NLP's skeletons are placed on their clouds' centres, whose jitter would give the offset
    away. `steady_s` smooths it out.
    """
    every = np.concatenate([joints_of(r) for r in recordings])
    level = SkeletonTrack(np.arange(len(every)), every).upright(by_floor=False)
    found = []
    for r in recordings:
        roots = joints_of(r)[:, :1]
        path = smoothed(r.time_s - r.time_s[0], roots, steady_s) if steady_s else roots
        joints = (joints_of(r) - roots) @ level.T + path
        found.append(replace(r, poses=Poses.of_one_person(joints, MARS_19)))
    return found


def filmed(take: Recording, seed: int, hip_centred: bool = False) -> tuple[Phone, Recording]:
    rng = np.random.default_rng(seed)
    phone = Phone.watching(joints_of(take), rng)
    labels = film(joints_of(take), take.time_s, phone, rng)
    with tempfile.TemporaryDirectory() as folder:
        path = write_labels(Path(folder) / "labels.json", labels, hip_centred)
        return phone, read_clip(path, Options())
