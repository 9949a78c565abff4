"""Turns the five scales that loggers use into SNR in dB, or a linear peak value."""

import numpy as np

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


def convert(values: np.ndarray, scale: str) -> tuple[np.ndarray, Intensity]:
    if scale == "log_peak":
        return np.round(10 ** (np.minimum(values, 300) / 10) - 1), "linear"
    if scale == "ratio":
        return ratio_to_db(values), "db"
    if scale == "tenth_db":
        return values / 10, "db"
    return values, "db" if scale == "db" else "linear"


def are_wild(values: np.ndarray) -> np.ndarray:
    """The few values that are too large for dB, and far larger than all the others."""
    sizes, spared = np.abs(values), _exceptions(values)
    if not spared or sizes.max() <= _MAX_DB:
        return np.zeros(len(values), bool)
    return sizes > max(_MAX_DB, 2 * np.partition(sizes, -spared - 1)[-spared - 1])


def infer_scale(values: np.ndarray) -> str:
    """Each firmware leaves its own step in the values."""
    values = values[np.isfinite(values)]
    values = values[~are_wild(values)].astype(np.float64)
    if values.max(initial=0) > _MAX_DB:
        return "tenth_db" if _are_multiples(values, 1) else "ratio"
    if _are_multiples(values, 0.05):
        return "db"
    peaks = 10 ** (values / 10)
    if _nearly_all((peaks < 2**16 + 1) & np.isclose(peaks, np.round(peaks), rtol=5e-6, atol=0)):
        return "log_peak"
    return "ratio" if len(np.unique(values)) >= 10 and _are_multiples(values, 0.04) else "db"


def note_on(scale: str) -> str:
    return f"Intensity is taken to be {_MEANINGS[scale]}. If it is not, give --intensity."


def _are_multiples(values: np.ndarray, step: float) -> bool:
    return _nearly_all(np.abs(values / step - np.round(values / step)) <= 1e-3)


def _nearly_all(fits: np.ndarray) -> bool:
    return bool(np.count_nonzero(~fits) <= _exceptions(fits))


def _exceptions(values: np.ndarray) -> int:
    """How many of them may be damaged."""
    return int(np.sqrt(len(values) / 10))
