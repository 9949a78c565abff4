"""Poses as NumPy arrays: a row a person and frame, since people come and go."""

import zipfile
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import numpy as np

from data_pipeline.io.files import atomic_write
from data_pipeline.io.spool import blocks, spooled
from w2b_tf.inference.outputs.angles import angle_names
from w2b_tf.inference.outputs.context import Context, Frames

FORMAT_VERSION = 1


def write(path: Path, context: Context, frames: Frames) -> list[Path]:
    skeleton, row_type = context.card.skeleton, context.row_type
    whole = {
        "format_version": np.array(FORMAT_VERSION),
        "frame_rate": np.array(float(context.frame_rate)),
        "joint_names": np.array(skeleton.joints),
        "parents": np.array(skeleton.parents),
    }
    columns = ["frame", "time_s", "person", "state", "joints", "posture", "speed_mps"]
    if context.card.stream:
        columns.append("radius")
    if context.angles:
        whole["angle_names"] = np.array(angle_names(skeleton), str)
        columns.append("angles")
    with atomic_write(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        rows = spooled(chain([np.zeros(0, row_type)], context.tables(frames)))
        for name, values in whole.items():
            _add(archive, name, values.dtype, values.shape, [values])
        for name in columns:
            kind = np.dtype(np.float32) if name in ("speed_mps", "angles") else row_type[name].base
            shape = len(rows), *row_type[name].shape
            _add(archive, name, kind, shape, (table[name] for table in blocks(rows)))
    return [path]


def _add(
    archive: zipfile.ZipFile, name: str, kind: np.dtype, shape: tuple, parts: Iterable[np.ndarray]
) -> None:
    """`np.savez` would need the whole array in memory."""
    with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
        header = {"descr": kind.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for part in parts:
            file.write(part.astype(kind).tobytes())
