"""Each channel's own delay and phase, in the .mat file that TI's cascade scripts use."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import fft, io

from data_pipeline.errors import InputError
from data_pipeline.io.files import atomic_write
from data_pipeline.signal.capture import RawCapture
from data_pipeline.signal.radar import RawRadar
from data_pipeline.signal.spectra import window

INTERPOLATION = 5  # Of the range FFT in which the peaks are found.
SEARCH_M = 0.5  # On each side of the reflector's stated range.
LEAST_PEAK_DB = 20.0
_REMEDY = "Give TI's calibrateResults_high.mat, or a file from `w2b calibrate channels`."
_DAMAGE = (ValueError, TypeError, LookupError, OSError, zlib.error, io.matlab.MatReadError)


@dataclass(frozen=True)
class ChannelCalibration:
    """One reflector straight ahead, as each [transmitter, receiver] of a board saw it."""

    peak_bins: np.ndarray
    peak_values: np.ndarray  # Complex; 0 for a channel that was not measured.
    sample_rate_hz: float
    slope_hz_per_s: float
    fft_size: int | None  # None: that of the capture which it corrects.


def read_corrections(path: Path, radar: RawRadar) -> np.ndarray:
    """[channels, samples] to multiply a cube by. Like TI's, they leave the amplitudes alone."""
    found, chirps, board = _read(path), radar.chirps, radar.board
    shape = (len(board.transmitters), len(board.receivers))
    if not found.peak_bins.shape == found.peak_values.shape == shape:
        raise InputError(
            f"{path}: has {found.peak_bins.shape} transmitters and receivers, and the {board.name} "
            f"{shape}. Give this board's own calibration."
        )
    used = np.ix_(chirps.transmitters, chirps.receivers)
    bins, values = found.peak_bins[used].ravel(), found.peak_values[used].ravel()
    # A delay is a beat frequency in proportion to the slope.
    scale = (found.sample_rate_hz / chirps.sample_rate_hz) * (
        chirps.slope_hz_per_s / found.slope_hz_per_s
    )
    cycles = (bins - bins[0]) * scale / (found.fft_size or INTERPOLATION * chirps.samples)
    if not (np.isfinite(cycles).all() and np.isfinite(values).all() and values.all()):
        raise InputError(
            f"{path}: lacks some of this capture's channels. Calibrate with every antenna on."
        )
    phases = np.angle(values[0] / values)[:, None]
    return np.exp(1j * (phases - 2 * np.pi * np.outer(cycles, np.arange(chirps.samples))))


def _read(path: Path) -> ChannelCalibration:
    try:
        with path.open("rb") as file:
            found = io.loadmat(file, variable_names=("calibResult", "params"), simplify_cells=True)
        result, params = found["calibResult"], found["params"]
        # TI's files keep the FFTs themselves, and ours just their size.
        size = len(result["Rx_fft"]) if "Rx_fft" in result else int(dict(params).get("FFT_size", 0))
        return ChannelCalibration(
            np.asarray(result["RangeMat"], float),
            np.asarray(result["PeakValMat"], complex),
            float(params["Sampling_Rate_sps"]),
            1e12 * float(params["Slope_MHzperus"]) or np.nan,
            size or None,
        )
    except FileNotFoundError:
        raise InputError(f"{path}: no such file. {_REMEDY}") from None
    except NotImplementedError:
        raise InputError(f"{path}: is in MATLAB's format 7.3. Save it again with -v7.") from None
    except KeyError as error:
        raise InputError(f"{path}: has no {error}. {_REMEDY}") from error
    except _DAMAGE as error:
        raise InputError(f"{path}: is not a whole MATLAB file ({error}). {_REMEDY}") from error


def measure(capture: RawCapture, range_m: float) -> tuple[ChannelCalibration, float]:
    """From the capture's middle frame. Also gives the range at which the reflector was found."""
    chirps, board = capture.radar.chirps, capture.radar.board
    size, step_m = INTERPOLATION * chirps.samples, chirps.range_step_m / INTERPOLATION
    farthest_m = chirps.range_bins * chirps.range_step_m - SEARCH_M
    if not 2 * SEARCH_M <= range_m <= farthest_m:
        raise InputError(
            f"--range must be from {2 * SEARCH_M:g} to {farthest_m:.1f} m for this radar."
        )
    still = capture.cube(capture.frames // 2).mean(axis=1)
    spectra = fft.fft(still * window(chirps.samples, True), size)
    low, high = (round((range_m + side) / step_m) for side in (-SEARCH_M, SEARCH_M))
    bins = low + np.abs(spectra[:, low : high + 1]).argmax(axis=1)
    values = spectra[np.arange(len(bins)), bins]
    is_clear = np.abs(values) > 10 ** (LEAST_PEAK_DB / 20) * np.median(np.abs(spectra), axis=1)
    if missed := np.count_nonzero(~is_clear | (bins == low) | (bins == high)):
        raise InputError(
            f"{capture.path}: {missed} of {len(bins)} channels see no clear peak within "
            f"{SEARCH_M:g} m of {range_m:g} m. Put a corner reflector straight ahead, away from "
            "other things, and check --range."
        )
    shape = (len(board.transmitters), len(board.receivers))
    peak_bins, peak_values = np.zeros(shape), np.zeros(shape, complex)
    used, rows = np.ix_(chirps.transmitters, chirps.receivers), len(chirps.transmitters)
    peak_bins[used], peak_values[used] = bins.reshape(rows, -1), values.reshape(rows, -1)
    rates = chirps.sample_rate_hz, chirps.slope_hz_per_s
    return ChannelCalibration(peak_bins, peak_values, *rates, size), float(bins.mean() * step_m)


def write(path: Path, calibration: ChannelCalibration) -> None:
    result = {"RangeMat": calibration.peak_bins + 1, "PeakValMat": calibration.peak_values}
    params = {
        "Sampling_Rate_sps": calibration.sample_rate_hz,
        "Slope_MHzperus": calibration.slope_hz_per_s / 1e12,
        "FFT_size": calibration.fft_size or 0,
    }
    with atomic_write(path) as draft, draft.open("wb") as file:
        io.savemat(file, {"calibResult": result, "params": params})
