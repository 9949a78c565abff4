"""From reflectors straight to heatmaps, as the signal chain would draw them from ADC samples.

Each reflector is spread by the range window's and the array's responses. Echoes in one Doppler cell
add as waves, which makes speckle, and the cells add as magnitudes.
"""

import functools

import numpy as np
from scipy import fft, sparse
from scipy.signal.windows import hann

from data_pipeline.heatmaps.geometry import MAP_SHAPE, View, cell_centres
from data_pipeline.simulate.heatmaps import rig
from data_pipeline.simulate.heatmaps.rig import AXES, ELEMENTS, NOISE, RADAR, RADAR_AT, Reflectors

# The polar grid: two rows to a range cell, and columns that are even in sine.
STEP_M = RADAR.chirps.range_step_m / 2
RANGES, SINES = 160, 256
FARTHEST_M = (RANGES - 5) * STEP_M
# The first column that is NaN in the last rows of MMVR's vertical view.
NAN_CORNER = {253: 122, 254: 107, 255: 92}

_TAPS = np.arange(-3, 5)  # The rows that the main lobe of a Hann window covers.
_OFFSETS = (_TAPS - (np.arange(64)[:, None] + 0.5) / 64) / 2  # For 64 places within a row.
_LOBES = np.sinc(_OFFSETS) + (np.sinc(_OFFSETS - 1) + np.sinc(_OFFSETS + 1)) / 2
_FINE = 8  # The array's response is kept for this many directions to a column.
_HANN_CELLS = 2  # Under a Hann window, the magnitudes of one echo add up to this many peaks.
_DOPPLER_CELLS = RADAR.chirps.loops // _HANN_CELLS
_NOISE_SPREAD = 0.523 / np.sqrt(_DOPPLER_CELLS)  # Of a mean of so many Rayleigh magnitudes.
_NOISE_ROWS = 1024


class MapRenderer:
    """One view of one room. What stands still is worked out once."""

    def __init__(self, view: View, still: Reflectors) -> None:
        self._view = view
        self._still = _spectrum(still, view)[0][:RANGES]

    def render(self, moving: Reflectors, rng: np.random.Generator) -> np.ndarray:
        """[256, 128] float32."""
        lines, rows = _spectrum(moving, self._view)
        lines[:RANGES] += self._still
        noise = np.float32(NOISE[self._view] / _DOPPLER_CELLS)
        lines *= lines
        # What each echo adds to the noise of its Doppler cell.
        rises = np.sqrt(lines[:, 0] + lines[:, 1] + noise**2) - noise
        adding = (np.ones(len(rows), np.float32), rows, np.arange(len(rows) + 1))
        polar = sparse.csc_array(adding, (RANGES, len(rows))) @ rises
        polar += NOISE[self._view] * _noise(rng)
        cells = (_interpolation(self._view) @ polar.ravel()).reshape(MAP_SHAPE)
        if self._view == "vertical":
            for row, column in NAN_CORNER.items():
                cells[row, column:] = np.nan
        return cells


def _spectrum(reflectors: Reflectors, view: View) -> tuple[np.ndarray, np.ndarray]:
    """[lines, real and imaginary, SINES], and each line's row.

    A line is one row of one Doppler cell. The first RANGES lines are the cell of what is still;
    of the other cells, only the lines that hold an echo are made.
    """
    reflectors = reflectors.select(np.linalg.norm(reflectors.xyz, axis=-1) < FARTHEST_M)
    ranges, sines, heights = rig.echoes(reflectors, view)
    rows = (ranges / STEP_M).astype(int)[:, None] + _TAPS
    lobe = _LOBES[(ranges / STEP_M % 1 * len(_LOBES)).astype(int)]
    waves = (heights * np.exp(4j * np.pi * ranges / rig.WAVELENGTH_M))[:, None] * lobe * (rows >= 0)

    cells = np.rint(reflectors.speed / (_HANN_CELLS * RADAR.chirps.doppler_step_mps)).astype(int)
    places = cells[:, None] % _DOPPLER_CELLS * RANGES + np.maximum(rows, 0)
    used = np.arange(_DOPPLER_CELLS * RANGES) < RANGES
    used[places] = True
    parts = 2 * (np.cumsum(used) - 1)[places][..., None] + (0, 1)
    weights = waves.astype(np.complex64).view(np.float32).ravel()
    starts = np.arange(len(ranges) + 1) * 2 * len(_TAPS)
    spread = sparse.csc_array((weights, parts.ravel(), starts), (2 * used.sum(), len(ranges)))
    beams = _beams(view)[np.rint((sines + 1) * SINES * _FINE / 2).astype(int)]
    return (spread @ beams).reshape(-1, 2, SINES), np.flatnonzero(used) % RANGES


@functools.cache
def _beams(view: View) -> np.ndarray:
    """[directions, SINES]: the array's response, with no window, to a wave from each direction."""
    directions = SINES * _FINE
    apart = np.arange(-directions, directions + 1) * 2 / directions
    places = RADAR.spacing * (np.arange(ELEMENTS) - (ELEMENTS - 1) / 2)
    response = (np.exp(2j * np.pi * np.outer(apart, places)) * rig.channel_gains(view)).mean(axis=1)
    which = directions + _FINE * np.arange(SINES) - np.arange(directions + 1)[:, None]
    return response.real.astype(np.float32)[which]


@functools.cache
def _interpolation(view: View) -> sparse.csr_array:
    across, ahead = (values.ravel() for values in cell_centres(view))
    across, ahead = across - (AXES[view] @ RADAR_AT)[0], ahead - RADAR_AT[1]
    ranges = np.hypot(across, ahead)
    row, down = np.divmod(ranges / STEP_M, 1)
    column, right = np.divmod(np.minimum((across / ranges + 1) * SINES / 2, SINES - 1.001), 1)
    corners = (row * SINES + column).astype(np.int32)[:, None] + (0, 1, SINES, SINES + 1)
    weights = [(1 - down) * (1 - right), (1 - down) * right, down * (1 - right), down * right]
    values = np.column_stack(weights).astype(np.float32).ravel()
    starts = np.arange(0, len(values) + 1, 4)
    return sparse.csr_array((values, corners.ravel(), starts), (len(row), RANGES * SINES))


def _noise(rng: np.random.Generator) -> np.ndarray:
    """[RANGES, SINES]: noise over its mean. A piece of one large field."""
    row, column = rng.integers([_NOISE_ROWS - RANGES, SINES])
    return _noise_field()[row : row + RANGES, column : column + SINES]


@functools.cache
def _noise_field() -> np.ndarray:
    rng = np.random.default_rng(0)
    # Neighbours are as alike as the squared response says.
    down, across = (
        np.sqrt(abs(fft.fft(abs(fft.fft(window, size)) ** 2)))
        for window, size in (
            (hann(_NOISE_ROWS // 2), _NOISE_ROWS),
            (np.ones(2 * ELEMENTS), 2 * SINES),
        )
    )
    white = fft.rfft2(rng.standard_normal((_NOISE_ROWS, 2 * SINES), np.float32))
    field = fft.irfft2(white * np.outer(down, across[: SINES + 1]))
    return np.exp(field / field.std() * _NOISE_SPREAD).astype(np.float32)
