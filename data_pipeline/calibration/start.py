"""The frame in which a corner reflector is held up to the radar, to mark a recording's start."""

from typing import NamedTuple

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.signal.capture import RawCapture
from data_pipeline.signal.spectra import RangeDoppler, Tapers

LEAST_RISE_DB = 10.0
NEAREST_M = 0.1
_PRESENT = 0.25  # Of the greatest excess power: half its amplitude.
_CHANNELS = 16


class Showing(NamedTuple):
    first: int | None  # None if the reflector is there from the capture's first frame,
    last: int | None  # or until the last that was searched.
    range_m: float
    rise_db: float


def find_showing(capture: RawCapture, within_m: float = 0.5, seconds: float = 30.0) -> Showing:
    """The first time that the echo from nearby stands far above its own quiet level.

    The transmitters' leak is as near and may be as strong, but it never changes.
    """
    chirps = capture.radar.chirps
    searched = min(capture.frames, max(2, round(seconds * chirps.frame_rate)))
    channels = np.arange(min(_CHANNELS, chirps.channels))
    nearest = int(NEAREST_M / chirps.range_step_m)
    bins = max(nearest, round(within_m / chirps.range_step_m)) + 1
    spectra = RangeDoppler(capture.radar, channels, Tapers(doppler=False), range_bins=bins)
    power = np.array(
        [
            (np.abs(spectra(capture.cube(number, channels))) ** 2).sum(axis=(0, 1))[nearest:]
            for number in range(searched)
        ]
    )
    numbers = np.flatnonzero(power.all(axis=1))  # Frames that were lost are filled with zeros.
    power = power[numbers] if len(numbers) else np.ones_like(power)
    quiet = np.quantile(power, 0.05, axis=0, method="lower")
    frame, cell = np.unravel_index((power - quiet).argmax(), power.shape)
    rise_db = float(10 * np.log10(power[frame, cell] / quiet[cell]))
    if rise_db < LEAST_RISE_DB:
        raise InputError(
            f"{capture.path}: no reflector comes or goes within {within_m:g} m in the first "
            f"{searched} frames: the echo there rises by {rise_db:.1f} dB, and {LEAST_RISE_DB:g} "
            "are needed. Raise --within or --seconds, or use `w2b calibrate clock`."
        )
    excess = (power - quiet).max(axis=1)
    present = excess >= _PRESENT * excess.max()
    first = int(present.argmax())
    gone = first + np.flatnonzero(~present[first:])
    return Showing(
        int(numbers[first]) if first else None,
        int(numbers[gone[0] - 1]) if len(gone) else None,
        float((nearest + cell) * chirps.range_step_m),
        rise_db,
    )
