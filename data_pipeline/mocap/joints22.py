"""`*_joints22.npz` clips: `joints` [frames, 22, 3] in SMPL order, metres, z up; `fps` if known."""

import functools
from pathlib import Path

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.io import arrays
from data_pipeline.mocap import clips
from data_pipeline.options import Options
from data_pipeline.records import Dataset, Recording

SUFFIX = "_joints22.npz"
DEFAULT_RATE = 30.0


def read(source: Path, options: Options) -> Dataset:
    return clips.list_clips(source, SUFFIX, functools.partial(_read_clip, options))


def _read_clip(options: Options, path: Path, name: str) -> Recording:
    stored = arrays.read_npz(path, ["joints", "fps"])
    joints = arrays.numbers(path, "`joints`", stored.get("joints"), None, 22, 3).astype(np.float32)
    reach = np.nan_to_num(np.abs(joints - joints[:, :1])).max(axis=(1, 2))
    if len(reach) and np.median(reach) > 5:
        raise InputError(f"{path}: the body is {np.median(reach):.0f} long. Convert it to metres.")
    if options.frame_rate or "fps" in stored:
        rate = options.frame_rate or clips.stored_rate(path, "fps", stored["fps"])
        return clips.motion(name, joints, rate, "joints22")
    note = f"A clip with no `fps` is taken to have {DEFAULT_RATE:g} frames a second."
    return clips.motion(name, joints, DEFAULT_RATE, "joints22", [note])
