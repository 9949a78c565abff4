"""What the readers of motion files share: one file is one recording."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.io import arrays
from data_pipeline.records import Dataset, Pending, Poses, Recording
from data_pipeline.skeletons import SMPL_22


def list_clips(
    source: Path,
    suffix: str,
    read_clip: Callable[[Path, str], Recording | None],
    also_needs: Sequence[Path] = (),
) -> Dataset:
    """The file itself, or the files below a folder. Each is named by its path within it."""
    if source.is_file():
        paths = {source.name: source}
    else:
        below = {path.relative_to(source).as_posix(): path for path in sorted(source.rglob("*"))}
        paths = {
            name: path
            for name, path in below.items()
            if name.lower().endswith(suffix) and "/." not in f"/{name}" and not path.is_dir()
        }
    if not paths:
        raise InputError(f"{source}: holds no *{suffix} files. Give a folder that does.")
    return Dataset(
        [
            Pending(name, functools.partial(read_clip, path, name), (path, *also_needs))
            for name, path in paths.items()
        ]
    )


def stored_rate(path: Path, key: str, value: np.ndarray) -> float:
    rate = float(arrays.numbers(path, f"`{key}`", value.squeeze()))
    if not 0 < rate < np.inf:
        raise InputError(f"{path}: `{key}` is {rate:g}. Give the true rate with --frame_rate.")
    return rate


def motion(
    name: str, joints: np.ndarray, frame_rate: float, format_name: str, notes: Iterable[str] = ()
) -> Recording:
    recording = Recording.of_motion(name, Poses.of_one_person(joints, SMPL_22), frame_rate)
    folder = name.rpartition("/")[0]
    return dataclasses.replace(recording, subject=folder, format=format_name, notes=tuple(notes))
