"""MM-Fi: TI radar clouds, with 17 joints that were measured by cameras."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data_pipeline.datasets import common
from data_pipeline.datasets.common import labelled_recording, numbered
from data_pipeline.errors import InputError
from data_pipeline.io import arrays
from data_pipeline.options import Options
from data_pipeline.records import TI_CHANNELS, Dataset, Pending, Piece, Recording, Split
from data_pipeline.skeletons import H36M_17

FRAME_RATE = 10.0
SUBJECTS = 40
VALIDATION_SUBJECTS = (7, 17, 27, 37)  # One from each room.
MAX_FILE_BYTES = 4 << 20
PROTOCOLS = {
    1: (2, 3, 4, 5, 13, 14, 17, 18, 19, 20, 21, 22, 23, 27),
    2: (1, 6, 7, 8, 9, 10, 11, 12, 15, 16, 24, 25, 26),
    3: tuple(range(1, 28)),
}
CAVEATS = (
    "MM-Fi's labels are in a camera's frame, and its calibration to the radar is not published. "
    "They are turned to the radar's axes but not moved, so a model must learn the offset: absolute "
    "and root errors hold only for this rig. Compare root-aligned and Procrustes errors.",
    "Sources disagree on the sign of MM-Fi's lateral radar axis. Column 1 is taken as +x, to the "
    "right. If that is wrong, the clouds are mirror images of the labels.",
)

_FRAME = r"frame(\d{1,9})\.bin"
_POINT_BYTES = 5 * 8
_FILTERED = "filtered_mmwave"


class _Take(NamedTuple):
    name: str
    subject: int
    action: int
    frames: int
    radar: Path
    labels: Path


def read(source: Path, options: Options) -> Dataset:
    protocol = 3 if options.protocol is None else options.protocol
    if protocol not in PROTOCOLS:
        raise InputError(f"Unknown --protocol {protocol}. Choose from 1, 2 and 3.")
    actions = PROTOCOLS[protocol]
    takes = _takes(source.resolve(), actions)
    if not takes:
        raise InputError(
            f"{source}: has no E<NN>/S<NN>/A<NN>/mmwave frames of protocol {protocol}. Give the "
            "folder that holds MM-Fi's E01 to E04, or another --protocol."
        )
    notes = [f"Protocol {protocol}. With no clock, frames are taken to be {FRAME_RATE:g} a second."]
    if takes[0].radar.name != "mmwave":
        notes.append(f"The clouds are those of the {_FILTERED} download.")
    if len(takes) < SUBJECTS * len(actions):
        notes.append(f"A partial download: {len(takes)} of {SUBJECTS * len(actions)} recordings.")

    # The toolbox draws anew for each action, seeded by its place in the protocol.
    drawn = {
        action: np.random.RandomState(seed).permutation(SUBJECTS)[32:] + 1
        for seed, action in enumerate(actions)
    }
    rules: dict[str, Callable[[_Take], bool]] = {
        "cross_subject": lambda take: take.subject % 5 == 0,
        "cross_scene": lambda take: take.subject > 30,
        "random": lambda take: take.subject in drawn[take.action],
    }
    splits = {name: _split(name, takes, is_test, notes) for name, is_test in rules.items()}
    recordings = [
        Pending(take.name, functools.partial(_read_take, take), (take.radar, take.labels))
        for take in takes
    ]
    notes += common.empty_subset_notes(splits)
    return Dataset(recordings, splits, tuple(notes), caveats=CAVEATS)


def _takes(source: Path, actions: tuple[int, ...]) -> list[_Take]:
    # The filtered download has clouds alone, and lies in or beside the main one.
    filtered = source.name == _FILTERED
    main = source.parent if filtered else source
    if (main / "MMFi_Dataset").is_dir():
        main /= "MMFi_Dataset"
    takes = []
    for scene in numbered(source if filtered else main, r"E(\d+)").values() or [source]:
        for subject, person in numbered(scene, r"S(\d+)").items():
            for action, folder in numbered(person, r"A(\d+)").items():
                name = f"{scene.name}/{person.name}/{folder.name}"
                radar = folder if filtered else folder / "mmwave"
                labels = (main / name if filtered else folder) / "ground_truth.npy"
                if action in actions and (frames := len(numbered(radar, _FRAME))):
                    if not labels.is_file():
                        raise InputError(f"{labels}: missing. Unpack it from MM-Fi's download.")
                    takes.append(_Take(name, subject, action, frames, radar, labels))
    return takes


def _split(
    name: str, takes: list[_Take], is_test: Callable[[_Take], bool], notes: list[str]
) -> Split:
    """What the toolbox calls validation is the test set, so some of its training data validates."""
    trainers = {take.subject for take in takes if not is_test(take)}
    held_out = trainers & set(VALIDATION_SUBJECTS)
    if not held_out and len(trainers) > 1:
        held_out = {max(trainers)}
        notes.append(f"Split {name} lacks its validation subjects, and uses S{max(trainers):02d}.")
    split = common.empty_split()
    for take in takes:
        piece = Piece(take.name, 0, take.frames)
        if is_test(take):
            split["test"].append(piece)
        else:
            split["validation" if take.subject in held_out else "train"].append(piece)
    return split


def _read_take(take: _Take) -> Recording:
    paths = numbered(take.radar, _FRAME)
    numbers = np.array(list(paths))
    stored = arrays.read_npy(take.labels, MAX_FILE_BYTES)
    labels = arrays.numbers(take.labels, "joints", stored, None, 17, 3)
    if numbers[0] < 1 or numbers[-1] > len(labels):
        raise InputError(
            f"{take.labels}: labels frames 1 to {len(labels)}, but {take.radar} has frames "
            f"{numbers[0]} to {numbers[-1]}. Unpack the recording again."
        )
    right, down, ahead = np.moveaxis(labels[numbers - 1], -1, 0)
    return labelled_recording(
        take.name,
        numbers,
        [_read_cloud(path) for path in paths.values()],
        np.stack([right, ahead, -down], axis=-1),
        H36M_17,
        FRAME_RATE,
        channels=TI_CHANNELS,
        intensity="db",
        subject=f"S{take.subject:02d}",
        action=f"A{take.action:02d}",
        format="mmfi",
    )


def _read_cloud(path: Path) -> np.ndarray:
    size = path.stat().st_size
    if size > MAX_FILE_BYTES:
        raise InputError(f"{path}: over the limit of {MAX_FILE_BYTES >> 20} MiB. {arrays.REMEDY}")
    if size % _POINT_BYTES:
        raise InputError(
            f"{path}: cut off or damaged ({size} bytes, where a point has {_POINT_BYTES}). "
            f"{arrays.REMEDY}"
        )
    ahead, right, down, intensity, doppler = np.fromfile(path, "<f8").reshape(-1, 5).T
    return np.column_stack([right, ahead, -down, doppler, intensity])
