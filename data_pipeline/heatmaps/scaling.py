"""From stored maps to what a model is given. Training, evaluation and prediction share this."""

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.windows import Window

DOWNSAMPLES = (1, 2, 4, 8)
MAX_GAP_PERIODS = 2.5  # A window may skip one lost frame at a time.
LOG_STEP = 1 / 256  # Logarithms are rounded to this, so that a cache holds them exactly in 16 bits.
BLANK = 1e7  # MMVR's noise floor, for a map with no usable cell at all.


def log_maps(maps: np.ndarray, downsample: int = 1) -> np.ndarray:
    """[..., 256, 128] linear maps to float32 logarithms, `downsample` times smaller each way.

    A cell that is not a positive number, as in the NaN corner, takes its map's least value. Cells
    are averaged before the logarithm is taken.
    """
    return log_steps(maps, downsample) * np.float32(LOG_STEP)


def log_steps(maps: np.ndarray, downsample: int) -> np.ndarray:
    """`log_maps` as int16 multiples of `LOG_STEP`."""
    if downsample not in DOWNSAMPLES:
        raise InputError(f"downsample must be one of {DOWNSAMPLES}, not {downsample}.")
    maps = np.array(maps, np.float32)
    for one in maps.reshape(-1, *maps.shape[-2:]):
        unusable = ~((one > 0) & (one < np.inf))
        one[unusable] = np.inf
        one[unusable] = BLANK if unusable.all() else one.min()
    for _ in range(downsample.bit_length() - 1):
        maps *= 0.25
        maps = maps[..., ::2, :] + maps[..., 1::2, :]
        maps = maps[..., ::2] + maps[..., 1::2]
    return np.rint(np.log(maps) / np.float32(LOG_STEP)).astype(np.int16)


def window_places(time_s: np.ndarray, frame_rate: float, frames: int) -> np.ndarray:
    """[len(time_s), frames]: which frames make the window that ends at each, oldest first.

    A window with too little history, at a start or after a gap, repeats its oldest frame.
    """
    depths = Window(frames, MAX_GAP_PERIODS).depths(time_s, frame_rate)
    ages = np.minimum(np.arange(frames)[::-1], depths[:, None] - 1)
    return np.arange(len(time_s))[:, None] - ages
