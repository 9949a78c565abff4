"""mmBody: whole-room radar clouds paired with SMPL-X joints, with test scenes such as rain."""

import functools
from pathlib import Path

import numpy as np

from data_pipeline.datasets import common
from data_pipeline.datasets.common import labelled_recording, numbered
from data_pipeline.errors import InputError
from data_pipeline.io import arrays
from data_pipeline.options import Options
from data_pipeline.records import TI_CHANNELS, Dataset, Pending, Piece, Recording, Subset
from data_pipeline.skeletons import SMPL_22

FRAME_RATE = 10.0
CHANNELS = (*TI_CHANNELS, "power")
VALIDATION_SEQUENCES = (0, 15, 17)
MAX_FRAME_BYTES = 16 << 20

_SEQUENCE, _RADAR, _MESH = r"sequence_(\d+)", r"frame_(\d{1,9})\.npy", r"frame_(\d{1,9})\.npz"
_FULL_DOWNLOAD = (20, 14)  # Sequences for training, and for testing.


def read(source: Path, options: Options) -> Dataset:
    notes = [f"mmBody has no clock, so its frames are taken to be {FRAME_RATE:g} a second."]
    training = _sequences(source / "train", notes)
    scenes = sorted((source / "test").glob("[!.]*"))
    testing = [sequence for scene in scenes for sequence in _sequences(scene, notes).values()]
    if not training and not testing:
        raise InputError(
            f"{source}: has no train/sequence_<N>/radar or test/<scene>/sequence_<N>/radar "
            "frames. Give the folder that holds mmBody's train and test folders."
        )
    if len(training) < _FULL_DOWNLOAD[0] or len(testing) < _FULL_DOWNLOAD[1]:
        notes.append(
            f"A partial download: {len(training)} of {_FULL_DOWNLOAD[0]} training sequences, and "
            f"{len(testing)} of {_FULL_DOWNLOAD[1]} test sequences."
        )
    held_out = [n for n in VALIDATION_SEQUENCES if n in training]
    if not held_out and len(training) > 1:
        held_out = [max(training)]
        notes.append(f"Sequences 0, 15 and 17 are missing, so sequence {held_out[0]} validates.")

    subsets: dict[Subset, list[tuple[Path, int]]] = {
        "train": [sequence for n, sequence in training.items() if n not in held_out],
        "validation": [training[n] for n in held_out],
        "test": testing,
    }
    recordings, split = [], common.empty_split()
    for subset, sequences in subsets.items():
        for folder, frames in sequences:
            name = folder.relative_to(source).as_posix()
            parts = [part for part in (folder / "radar", folder / "mesh") if part.exists()]
            recordings.append(Pending(name, functools.partial(_read_sequence, folder, name), parts))
            split[subset].append(Piece(name, 0, frames))
    splits = {"official": split}
    return Dataset(recordings, splits, (*notes, *common.empty_subset_notes(splits)))


def _sequences(parent: Path, notes: list[str]) -> dict[int, tuple[Path, int]]:
    """Each sequence's folder and its count of frames, by its number."""
    found = {}
    for number, folder in numbered(parent, _SEQUENCE).items():
        if frames := len(numbered(folder / "radar", _RADAR)):
            found[number] = (folder, frames)
        else:
            notes.append(f"Left out {parent.name}/{folder.name}: it has no radar frames.")
    return found


def _read_sequence(folder: Path, name: str) -> Recording:
    radar, meshes = numbered(folder / "radar", _RADAR), numbered(folder / "mesh", _MESH)
    unknown = np.full((22, 3), np.nan)
    return labelled_recording(
        name,
        np.array(list(radar)),
        [_read_cloud(path) for path in radar.values()],
        np.stack([_read_joints(meshes[n]) if n in meshes else unknown for n in radar]),
        SMPL_22,
        FRAME_RATE,
        losses={"labels_without_radar": len(meshes.keys() - radar.keys())},
        channels=CHANNELS,
        intensity="linear",
        action=folder.parent.name,
        format="mmbody",
    )


def _read_cloud(path: Path) -> np.ndarray:
    stored = arrays.read_npy(path, MAX_FRAME_BYTES)
    if not stored.size:
        return np.zeros((0, len(CHANNELS)), np.float32)
    cloud = arrays.numbers(path, "points", stored, None, 6)[:, [0, 1, 2, 4, 3, 5]].astype(float)
    # Most amplitudes are subnormal in float32, so they are scaled before the cast.
    with np.errstate(over="ignore"):
        cloud[:, 4] *= 1e38
    if np.median(cloud[:, 4]) > 1e6:
        raise InputError(
            f"{path}: column 3 should hold amplitudes of about 1e-38, not {stored[0, 3]:g}. "
            "Use mmBody's files as they were released."
        )
    with np.errstate(over="ignore"):
        return cloud.astype(np.float32)


def _read_joints(path: Path) -> np.ndarray:
    joints = arrays.read_npz(path, ["joints"], MAX_FRAME_BYTES).get("joints")
    body = joints[:22] if joints is not None and joints.ndim == 2 else joints
    return arrays.numbers(path, "body `joints`", body, 22, 3)
