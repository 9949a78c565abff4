"""M4Human: radar clouds paired with SMPL-X joints, from the processed radar download."""

import functools
from pathlib import Path

import numpy as np

from data_pipeline.datasets import m4human_files as files
from data_pipeline.datasets.common import SUBSETS, empty_split, labelled_recording
from data_pipeline.errors import InputError
from data_pipeline.options import Options
from data_pipeline.records import XYZ, Dataset, Pending, Piece, Recording, Split, frame_starts
from data_pipeline.skeletons import SMPL_22

FRAME_RATE = 12.0
HEIGHT_SHIFT_M = 1.5
SCALE = "p1"  # All of the data. p2 and p3 are a half and a quarter.

_CLOUDS, _PARAMETERS, _CALIBRATION = _DATABASES = ("radar_pc.lmdb", "params.lmdb", "calib.lmdb")
_INDEX = "indeces.pkl.gz"
# fmt: off
_BAD_FRAMES = np.array([
    (1, 12, 58), (1, 13, 491), (1, 31, 324), (1, 36, 284), (1, 37, 43), (5, 43, 551), (5, 43, 552),
    (5, 47, 136), (5, 47, 140),
])
# fmt: on
# Each split's name in the index, and its published frames: train, validation and test.
_SPLITS = {
    "cross_subject": ("s2", (493_925, 33_987, 133_211)),
    "cross_action": ("s3", (488_947, 39_959, 132_217)),
    "random": ("s1", (495_506, 33_811, 131_806)),
}
# For a download with no index: the key's column, and its values for validation and for testing.
_RULES = {
    "s2": (0, [17], [5, 8, 10, 19]),
    "s3": (1, [10, 24, 32], [2, 11, 23, 28, 29, 33, 38, 43, 47, 50]),
}
_GROUPS = {"in_place": range(1, 31), "sit_in_place": range(31, 36), "non_in_place": range(36, 51)}


def read(source: Path, options: Options) -> Dataset:
    root = _root(source)
    databases = [root / name for name in _DATABASES]
    for path in databases:
        with files.opened(path):  # A file that is cut off should stop the work before it starts.
            pass
    keys = files.read_keys(root / _CLOUDS)
    bad = np.isin(_codes(keys), _codes(_BAD_FRAMES))
    keys = keys[~bad]
    if not len(keys):
        raise InputError(f"{root / _CLOUDS}: holds no frames. {files.REMEDY}")
    notes = [f"Left out {bad.sum()} frames that the authors list as bad."] if bad.any() else []

    index = {}
    if (root / _INDEX).exists():
        index = files.read_index(root / _INDEX, SCALE)
    else:
        notes.append(
            f"{_INDEX} is missing. The cross_subject and cross_action splits follow the published "
            "rules, and there is no random split."
        )
    starts = frame_starts(_codes(keys) >> 32)
    splits = {}
    for name, (code, published) in _SPLITS.items():
        if lists := index.get(code) or _by_rule(keys, code):
            splits[name] = _split(keys, starts, lists)
            notes.append(_comparison(name, splits[name], published))

    recordings = []
    for rows in np.split(keys, starts[1:]):
        subject, action, _ = rows[0].tolist()
        later = functools.partial(_read_recording, root, subject, action, rows[:, 2].copy())
        recordings.append(Pending(_name(subject, action), later, databases))
    groups = {name: tuple(map(_action, actions)) for name, actions in _GROUPS.items()}
    caveat = (
        "M4Human's errors are against its stored joints, as in the Wave2Body paper. M4Human's own "
        "benchmark regresses joints from the SMPL-X mesh, so its figures are not the same measure."
    )
    return Dataset(recordings, splits, tuple(notes), action_groups=groups, caveats=(caveat,))


def _root(source: Path) -> Path:
    for above in ("mmDataset/MR-Mesh", "MR-Mesh", "."):
        if (folder := source / above / "rf3dpose_all").is_dir():
            return folder
    if any((source / name).exists() for name in _DATABASES):
        return source
    raise InputError(
        f"{source}: has no rf3dpose_all/{_CLOUDS}. Give the folder of M4Human's processed radar "
        "download; the raw download is not read."
    )


def _action(number: int) -> str:
    return f"action{number:02d}"


def _name(subject: int, action: int) -> str:
    return f"subject{subject:02d}/{_action(action)}"


def _codes(keys: np.ndarray) -> np.ndarray:
    """One number for each (subject, action, frame)."""
    return keys @ np.array([1 << 48, 1 << 32, 1])


def _by_rule(keys: np.ndarray, code: str) -> dict[str, np.ndarray]:
    if code not in _RULES:
        return {}
    column, *held_out = _RULES[code]
    validation, test = (np.isin(keys[:, column], values) for values in held_out)
    return {"train": keys[~validation & ~test], "val": keys[validation], "test": keys[test]}


def _split(keys: np.ndarray, starts: np.ndarray, lists: dict[str, np.ndarray]) -> Split:
    split = empty_split()
    for subset, listed in zip(SUBSETS, ("train", "val", "test"), strict=True):
        chosen = np.isin(_codes(keys), _codes(lists[listed]))
        for first, flags in zip(starts, np.split(chosen, starts[1:]), strict=True):
            edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
            name = _name(*keys[first, :2])
            split[subset] += [Piece(name, *run) for run in edges.reshape(-1, 2).tolist()]
    return split


def _comparison(name: str, split: Split, published: tuple[int, ...]) -> str:
    counts = tuple(sum(piece.stop - piece.start for piece in split[s]) for s in SUBSETS)
    ours, theirs = (" / ".join(f"{n:,}" for n in three) for three in (counts, published))
    found = f"Split {name} has {ours} train / validation / test frames"
    if counts == published:
        return f"{found}, as published."
    return f"{found}, not the published {theirs}: this is a partial or different download."


def _read_recording(root: Path, subject: int, action: int, numbers: np.ndarray) -> Recording:
    keys = [str([subject, action, frame]) for frame in numbers.tolist()]
    stored, clouds = files.read_values(root / _CLOUDS, keys, files.decode_cloud), []
    for key, cloud in zip(keys, stored, strict=True):
        if cloud is None:
            raise InputError(f"{root / _CLOUDS}: frame {key} is listed, but lost. {files.REMEDY}")
        clouds.append(cloud - np.array([0, 0, HEIGHT_SHIFT_M, 0], np.float32))
    in_vicon = files.read_values(root / _PARAMETERS, keys, _body_joints)
    # Every frame has its own calibration, and most repeat the one before.
    calibrations = files.read_values(root / _CALIBRATION, keys, functools.cache(_vicon_to_radar))
    joints = np.full((len(keys), 22, 3), np.nan)
    for i, (pose, calibration) in enumerate(zip(in_vicon, calibrations, strict=True)):
        if pose is not None and calibration is not None:
            rotation, shift = calibration
            joints[i] = pose @ rotation.T + shift
    joints[..., 2] -= HEIGHT_SHIFT_M
    return labelled_recording(
        _name(subject, action),
        numbers,
        clouds,
        joints,
        SMPL_22,
        FRAME_RATE,
        channels=(*XYZ, "intensity"),
        intensity="linear",
        subject=f"subject{subject:02d}",
        action=_action(action),
        format="m4human",
    )


def _body_joints(value: bytes) -> np.ndarray:
    (joints,) = files.decode_arrays(value, joints=(-1, 3))
    return joints[:22].reshape(22, 3)


def _vicon_to_radar(value: bytes) -> tuple[np.ndarray, np.ndarray]:
    vicon, vicon_mm, radar, radar_m = files.decode_arrays(
        value,
        vicon_to_cam_rotmatrix=(3, 3),
        vicon_to_cam_tvec=(3,),
        radar_to_cam_rotmatrix=(3, 3),
        radar_to_cam_tvec=(3,),
    )
    from_camera = np.linalg.inv(radar)
    return from_camera @ vicon, from_camera @ (vicon_mm / 1000 - radar_m)
