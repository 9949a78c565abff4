"""Tells which kind of motion a single file holds."""

from pathlib import Path

from data_pipeline.errors import InputError
from data_pipeline.io.arrays import npz_keys
from data_pipeline.mocap.joint_columns import has_joints


def motion_format(path: Path) -> str | None:
    """None for anything that is not a motion file. An .npz file that is damaged is an error."""
    suffix = path.suffix.lower() if path.is_file() else ""
    if suffix in (".bvh", ".c3d", ".trc"):
        return suffix[1:]
    if suffix in (".csv", ".tsv", ".txt"):
        return "kinect" if has_joints(path) else None
    keys = npz_keys(path) if suffix == ".npz" else set()
    if {"person", "state"} <= keys:  # Its rows mix people, so they are no clip.
        raise InputError(f"{path}: is what `w2b predict` wrote. Give the capture itself.")
    if {"poses", "trans"} <= keys:
        return "amass"
    return "joints22" if "joints" in keys else None
