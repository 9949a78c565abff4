"""One frame in MMVR's layout: `<number>_<kind>.npz`, for the kinds in `KINDS`."""

import os
import re
import zipfile
from collections.abc import Mapping
from dataclasses import astuple
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.heatmaps.geometry import IMAGE_SHAPE, MAP_SHAPE, Camera
from data_pipeline.heatmaps.records import (
    FRAME_RATE,
    SHAPES,
    HeatmapFrame,
    HeatmapRecording,
    People,
)
from data_pipeline.io.arrays import REMEDY, npz_checksum, numbers, read_npz

KINDS = ("meta", "radar", "bbox", "pose", "mask")
MAX_ARRAY_BYTES = 32 << 20  # The masks of a hundred people.

_FILE = re.compile(r"(\d{5}|[1-9]\d{5,8})_([a-z]+)\.npz")
_MAPS = ("hm_hori", "hm_vert")
_RADAR_BOXES = {"horizontal_boxes": "bbox_hori", "vertical_boxes": "bbox_vert"}


class Origin(NamedTuple):
    """What `w2b process` adds to each frame's `meta`. MMVR's own frames have neither."""

    frame_rate: float
    camera: Camera | None = None  # Where a calibration gave it.


def frame_path(folder: Path, number: int, kind: str) -> Path:
    return folder / f"{number:05d}_{kind}.npz"


def frame_numbers(folder: Path, kind: str = "radar") -> np.ndarray:
    """Of the frames that have this kind of file. They need not start at 0, and may skip."""
    with os.scandir(folder) as entries:  # One at a time: a night has a million.
        matches = (_FILE.fullmatch(entry.name) for entry in entries)
        return np.sort(np.fromiter((int(m[1]) for m in matches if m and m[2] == kind), np.int64))


def read_recording(folder: Path, frame_rate: float | None = None) -> HeatmapRecording:
    """The frames of one folder, such as a segment of MMVR. `frame_rate` replaces their own."""
    found = frame_numbers(folder) if folder.is_dir() else np.zeros(0, np.int64)
    if not len(found):
        raise InputError(
            f"{folder}: has no frames such as 00000_radar.npz. Give a segment of MMVR, as in "
            "d1s1/000, or the --out folder of `w2b process`."
        )
    if not frame_rate:
        frame_rate = (read_origin(folder, int(found[0])) or Origin(FRAME_RATE)).frame_rate
    readers = partial(read_maps, folder), partial(read_people, folder)
    return HeatmapRecording(folder.resolve().name, found, *readers, frame_rate, folder)


def read_origin(folder: Path, number: int) -> Origin | None:
    path = frame_path(folder, number, "meta")
    found = read_npz(path, ("frame_rate", "intrinsics"), MAX_ARRAY_BYTES) if path.exists() else {}
    if "frame_rate" not in found:
        return None
    if not 0 < (rate := float(numbers(path, "`frame_rate`", found["frame_rate"]))) < np.inf:
        raise InputError(f"{path}: `frame_rate` is {rate:g}. Give the true one with --frame_rate.")
    if "intrinsics" not in found:
        return Origin(rate)
    return Origin(rate, Camera(*numbers(path, "`intrinsics`", found["intrinsics"], 4).tolist()))


def read_frame(folder: Path, number: int) -> HeatmapFrame:
    return HeatmapFrame(number, read_maps(folder, number), read_people(folder, number))


def read_maps(folder: Path, number: int) -> np.ndarray:
    path = frame_path(folder, number, "radar")
    found = read_npz(path, _MAPS, MAX_ARRAY_BYTES)
    if any(values.shape[1:] == MAP_SHAPE for values in found.values()):
        raise InputError(
            f"{path}: holds several frames, as RETR's regrouped copy (segment_4_3) does. "
            "Give the folders of MMVR's own archives."
        )
    maps = [numbers(path, f"`{key}`", found.get(key), *MAP_SHAPE) for key in _MAPS]
    return np.stack(maps, dtype=np.float32)


def maps_checksum(folder: Path, number: int) -> int:
    """Tells whether a frame's maps have changed, without reading them."""
    return npz_checksum(frame_path(folder, number, "radar"))


def read_people(folder: Path, number: int) -> People | None:
    """None if the frame has no file of boxes.

    Keypoints, masks and radar boxes are left out where they are missing, or are not one a person.
    """
    path = frame_path(folder, number, "bbox")
    if not path.exists():
        return None
    found = read_npz(path, ("bbox_i", *_RADAR_BOXES.values()), MAX_ARRAY_BYTES)
    boxes = _rows(path, "bbox_i", found, (5,))
    known = {
        name: _rows(path, key, found, SHAPES[name])
        for name, key in _RADAR_BOXES.items()
        if key in found
    }
    for name, kind, key in (("keypoints", "pose", "kp"), ("masks", "mask", "mask")):
        if (path := frame_path(folder, number, kind)).exists():
            found = read_npz(path, [key], MAX_ARRAY_BYTES)
            known[name] = _rows(path, key, found, SHAPES[name])
    known = {name: values for name, values in known.items() if len(values) == len(boxes)}
    return People(boxes[:, :4], boxes[:, 4], **known)


def _rows(
    path: Path, key: str, found: Mapping[str, np.ndarray], shape: tuple[int, ...]
) -> np.ndarray:
    values = found.get(key)
    if values is not None and not values.size:  # Nobody, perhaps as a flat array.
        values = np.zeros((0, *shape))
    if values is not None and values.dtype == bool:
        values = values.view(np.uint8)
    values = numbers(path, f"`{key}`", values, None, *shape)
    if shape == IMAGE_SHAPE:
        return values > 0
    if not np.isfinite(values).all():
        raise InputError(f"{path}: `{key}` holds NaN or infinity. {REMEDY}")
    return values.astype(np.float32)


def write_frame(folder: Path, frame: HeatmapFrame, origin: Origin | None = None) -> None:
    """Into a folder that exists. The caller makes the folder appear whole."""
    path = partial(frame_path, folder, frame.number)
    meta = {"global_frame_id": np.array(f"{frame.number:05d}")}
    if origin:
        meta["frame_rate"] = np.array(origin.frame_rate)
        meta |= {"intrinsics": np.array(astuple(origin.camera))} if origin.camera else {}
    _write(path("meta"), meta)
    # Deflating maps saves an eighth of their size, and takes longer than making them.
    _write(path("radar"), dict(zip(_MAPS, np.asarray(frame.maps, "<f4"), strict=True)))
    if (people := frame.people) is None:
        return
    known = people.arrays()
    boxes = {"bbox_i": np.column_stack([people.boxes, people.scores])}
    boxes |= {key: known[name] for name, key in _RADAR_BOXES.items() if name in known}
    _write(path("bbox"), {key: np.asarray(values, "<f4") for key, values in boxes.items()})
    if people.keypoints is not None:
        _write(path("pose"), {"kp": np.asarray(people.keypoints, "<f4")})
    if people.masks is not None:
        _write(path("mask"), {"mask": np.asarray(people.masks, bool)}, zipfile.ZIP_DEFLATED)


def _write(path: Path, arrays: Mapping[str, np.ndarray], method: int = zipfile.ZIP_STORED) -> None:
    """As `np.savez_compressed` would, which has no choice of level and is three times slower."""
    with zipfile.ZipFile(path, "w", method, compresslevel=1) as archive:
        for key, values in arrays.items():
            with archive.open(f"{key}.npy", "w") as file:
                np.lib.format.write_array(file, values, allow_pickle=False)
