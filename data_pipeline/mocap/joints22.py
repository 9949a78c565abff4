"""`*_joints22.npz` clips: `joints` [frames, 22, 3] in SMPL order, metres, z up; `fps` if known."""

from pathlib import Path

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.files import read_arrays
from data_pipeline.records import Dataset, Poses, Recording
from data_pipeline.skeletons import SMPL_22

PATTERN = "*_joints22.npz"
DEFAULT_RATE = 30.0


def read(source: Path) -> Dataset:
    if source.is_file():
        return Dataset([_read_clip(source, source.name)])
    paths = sorted(path for path in source.rglob(PATTERN) if not path.name.startswith("."))
    if not paths:
        raise InputError(f"{source}: holds no {PATTERN} files. Give a folder that does.")
    return Dataset(_read_clip(path, path.relative_to(source).as_posix()) for path in paths)


def _read_clip(path: Path, name: str) -> Recording:
    arrays = read_arrays(path, "Copy it again, or move it out of the folder.")
    joints = arrays.get("joints")
    if joints is None or joints.shape[1:] != (22, 3) or joints.dtype.kind != "f":
        found = {key: value.shape for key, value in arrays.items()}
        raise InputError(f"{path}: needs float `joints` of shape (frames, 22, 3), but has {found}.")
    poses = Poses.of_one_person(joints, SMPL_22)
    reach = np.abs(poses.joints - poses.joints[:, :, :1]).max(axis=(1, 2, 3))
    if len(reach) and np.median(reach) > 5:
        raise InputError(f"{path}: the body is {np.median(reach):.0f} long. Convert it to metres.")
    return Recording.of_motion(name, poses, float(np.ravel(arrays.get("fps", DEFAULT_RATE))[0]))
