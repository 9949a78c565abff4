"""Turns the five scales that loggers use into SNR in dB, or a linear peak value."""

from collections.abc import Callable

import numpy as np

from data_pipeline.io.spool import Array, blocks, count, mapped, sampled, selected
from data_pipeline.records import Intensity

_MAX_DB = 80  # Above any SNR that these radars report.
_MEANINGS = {
    "db": "SNR in dB",
    "tenth_db": "SNR in tenths of a dB, and converted to dB",
    "ratio": "SNR as a ratio, and converted to dB",
    "log_peak": "10 log10(peak value + 1), and converted to the peak value",
}


def ratio_to_db(ratio: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.maximum(ratio, 1e-3))


def convert(values: Array, scale: str) -> tuple[Array, Intensity]:
    if scale == "log_peak":
        return mapped(lambda own: np.round(10 ** (np.minimum(own, 300) / 10) - 1), values), "linear"
    if scale == "ratio":
        return mapped(ratio_to_db, values), "db"
    if scale == "tenth_db":
        return mapped(lambda own: own / 10, values), "db"
    return values, "db" if scale == "db" else "linear"


def most_that_is_sound(values: Array) -> float:
    """Beyond it lie the few values that are too large for dB, and far larger than all others."""
    spared = _exceptions(values)
    if not (spared and count(lambda own: np.abs(own) > _MAX_DB, values)):
        return np.inf
    largest = values[:0]
    for block in blocks(values):
        largest = np.sort(np.r_[largest, np.abs(block)])[-spared - 1 :]
    return max(_MAX_DB, 2 * float(largest[0]))


def infer_scale(values: Array) -> str:
    """Each firmware leaves its own step in the values."""
    values = selected(values, mapped(np.isfinite, values))
    values = mapped(lambda own: own.astype(np.float64), values)
    most = most_that_is_sound(values)
    values = selected(values, mapped(lambda own: np.abs(own) <= most, values))
    if count(lambda own: own > _MAX_DB, values):
        return "tenth_db" if _are_multiples(values, 1) else "ratio"
    if _are_multiples(values, 0.05):
        return "db"
    if _nearly_all(_are_peaks, values):
        return "log_peak"
    return (
        "ratio" if _are_multiples(values, 0.04) and len(np.unique(sampled(values))) >= 10 else "db"
    )


def note_on(scale: str) -> str:
    return f"Intensity is taken to be {_MEANINGS[scale]}. If it is not, give --intensity."


def _are_peaks(values: np.ndarray) -> np.ndarray:
    peaks = 10 ** (values / 10)
    return (peaks < 2**16 + 1) & np.isclose(peaks, np.round(peaks), rtol=5e-6, atol=0)


def _are_multiples(values: Array, step: float) -> bool:
    return _nearly_all(lambda own: np.abs(own / step - np.round(own / step)) <= 1e-3, values)


def _nearly_all(fits: Callable[[np.ndarray], np.ndarray], values: Array) -> bool:
    return len(values) - count(fits, values) <= _exceptions(values)


def _exceptions(values: Array) -> int:
    """How many of them may be damaged."""
    return int(np.sqrt(len(values) / 10))
