"""What the echoes say of which of I and Q comes first. The wrong one mirrors the range."""

from typing import Literal

import numpy as np

from data_pipeline.signal.radar import Chirps

_LEAKAGE_M = 0.4  # A transmitter leaks into the receivers beside it, as if from nearer than this.
_LEAKAGE_RATIO = 10.0
_FAR_RATIO = 4.0
_SIDE_LOBES = 1e-3
_ECHO_RATIO = 10.0  # Over the noise.


def judge(samples: np.ndarray, chirps: Chirps) -> Literal["right", "swapped", "doubtful", "far"]:
    """`samples` are [frames, loops, samples] of one channel.

    "far" is a weaker doubt: the strongest echoes are far away, but nearer ones exist.
    """
    spectra = np.abs(np.fft.fft(samples * np.hanning(chirps.samples + 1)[:-1])) ** 2
    power = np.median(spectra.mean(axis=1), axis=0)[2:-1] + 1  # An offset fills the other three.
    half = len(power) // 2
    bins = int(np.clip(_LEAKAGE_M / chirps.range_step_m, 2, max(2, half // 5)))
    near, far = power[:bins].max(), power[-bins:].max()
    least_echo = _ECHO_RATIO * np.median(power)
    is_far = power[-half:].sum() > _FAR_RATIO * power[:half].sum()  # Echoes fade with range.
    # The skirt of a stronger echo that lies further in is no leakage.
    if near > _LEAKAGE_RATIO * far and near > power[bins]:
        return "right"
    if far > _LEAKAGE_RATIO * near and far > power[-bins - 1]:
        is_alone = near < max(least_echo, far * _SIDE_LOBES)  # If not, it may be a wall.
        return "swapped" if is_far and is_alone else "doubtful"
    is_bare = power[: half * 11 // 10].max() < least_echo
    return "right" if not is_far else "doubtful" if is_bare else "far"
