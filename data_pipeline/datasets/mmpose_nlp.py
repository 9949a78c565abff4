"""mmPose-NLP (Sengupta and Cao): two merged AWR1843 boards paired with Kinect joints."""

from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from data_pipeline.datasets.common import empty_split, labelled_recording
from data_pipeline.errors import InputError
from data_pipeline.options import Options
from data_pipeline.records import XYZ, Dataset, Piece, Recording, Subset
from data_pipeline.skeletons import MARS_19

FRAME_RATE = 20.0
TRAIN_FILE, TEST_FILE = "Data_Tr.mat", "Data_Test.mat"
BROKEN_CLIPS = (31, 32)
WALK_M = 0.7  # A cloud that travels this far is a walker's. The others wave their arms.

_IN_CLONE = Path("Dataset and Predictions", "Data_1_Frames")
_TEST_STARTS = (0, 167, 337, 504, 672, 828, 997)  # That file's own list is wrong.
_KINECT_JOINTS = [*range(7), *range(8, 11), *range(12, 21)]
_REMEDY = "Restore it with `git checkout .` in the mmPose-NLP clone."


def read(source: Path, options: Options | None = None) -> Dataset:
    """Of every seven clips of the training file, one validates and one tests."""
    folder = next((f for f in (source / _IN_CLONE, source) if (f / TRAIN_FILE).is_file()), None)
    if folder is None:
        raise InputError(
            f"{source}: has no {_IN_CLONE / TRAIN_FILE}. Give the folder made by "
            "`git clone https://github.com/radar-lab/mmPose-NLP`."
        )
    held_out: dict[int, Subset] = {2: "validation", 5: "test"}
    clips: list[tuple[Recording, Subset]] = [
        (clip, held_out.get(number % 7, "train"))
        for number, clip in enumerate(_read_clips(folder / TRAIN_FILE))
        if number not in BROKEN_CLIPS
    ]
    if (folder / TEST_FILE).is_file():
        clips += [(clip, "test") for clip in _read_clips(folder / TEST_FILE)]
    split = empty_split()
    for clip, subset in clips:
        split[subset].append(Piece(clip.name, 0, len(clip)))
    return Dataset(
        [clip for clip, _ in clips],
        {"by_clip": split},
        (f"Left out clips {BROKEN_CLIPS} of {TRAIN_FILE}, counted from 0: their legs are broken.",),
        caveats=("mmPose-NLP has lost where its skeletons stood: only aligned errors count.",),
        root_aligned=True,
    )


def _read_clips(path: Path) -> list[Recording]:
    try:
        content = loadmat(path)
        clouds, poses = content["Input_ML"][:, 0], content["Output_GT"][:, _KINECT_JOINTS]
        centres = content["Centroid_GT"][:, [1, 0, 2]] * (-1, 1, 1)
        own_starts = content["Frames_bifurcation"][:, 0].astype(int) - 1
    except (MatReadError, OSError, LookupError, ValueError) as error:
        raise InputError(f"{path}: cut off, or not a file of mmPose-NLP. {_REMEDY}") from error
    starts = _TEST_STARTS if path.name == TEST_FILE else own_starts
    clips = []
    for number, rows in enumerate(np.split(np.arange(len(clouds)), starts[1:])):
        # The Kinect ran at 30 Hz, so clouds repeat. A clip's first row is often broken.
        rows = rows[1:][(clouds[rows[1:]] != clouds[rows[:-1]]).any(axis=1)]
        if not len(rows):
            raise InputError(f"{path}: clip {number} has no frames. {_REMEDY}")
        clips.append(
            labelled_recording(
                f"{path.stem}/clip{number}",
                np.arange(len(rows)),
                [_places(clouds[row][clouds[row] > 0]) + centres[row] for row in rows],
                _places(poses[rows]) + centres[rows, None],
                MARS_19,
                FRAME_RATE,
                channels=XYZ,
                action="walk" if np.ptp(centres[rows, 1]) > WALK_M else "arms",
            )
        )
    return clips


def _places(voxels: np.ndarray) -> np.ndarray:
    up, left, ahead = np.unravel_index(voxels.astype(int) - 1, (65, 35, 29))
    return np.stack([0.85 - 0.05 * left, 0.05 * ahead - 0.70, 0.05 * up - 1.10], axis=-1)
