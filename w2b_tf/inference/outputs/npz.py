"""Poses as NumPy arrays: a row a person and frame, since people come and go."""

from pathlib import Path

import numpy as np

from data_pipeline.io.files import write_arrays
from w2b_tf.inference.outputs.angles import angle_names, joint_angles
from w2b_tf.inference.outputs.context import Context, Frames

FORMAT_VERSION = 1


def write(path: Path, context: Context, frames: Frames) -> list[Path]:
    skeleton = context.card.skeleton
    count = len(skeleton.joints)
    rows = [(frame, person) for frame, people in frames for person in people]
    joints = np.array([person.joints for _, person in rows], np.float32).reshape(-1, count, 3)
    arrays = {
        "format_version": np.array(FORMAT_VERSION),
        "frame_rate": np.array(float(context.frame_rate)),
        "joint_names": np.array(skeleton.joints),
        "parents": np.array(skeleton.parents),
        "frame": np.array([frame.number for frame, _ in rows], np.int64),
        "time_s": np.array([frame.time_s for frame, _ in rows], np.float64),
        "person": np.array([person.id for _, person in rows], np.int64),
        "state": np.array([person.state for _, person in rows], str),
        "joints": joints,
        "posture": np.array([person.posture for _, person in rows], str),
        "speed_mps": np.array([person.speed_mps for _, person in rows], np.float32),
    }
    if context.card.stream:
        radii = np.array([person.radius for _, person in rows], np.float32)
        arrays["radius"] = radii.reshape(-1, count)
    if context.angles:
        arrays["angle_names"] = np.array(angle_names(skeleton), str)
        arrays["angles"] = joint_angles(skeleton, joints).astype(np.float32)
    write_arrays(path, arrays)
    return [path]
