"""From echoes to points, as TI's firmware goes: range-Doppler cells, a threshold, then angles."""

import numpy as np

from data_pipeline.simulate.settings import Radar
from data_pipeline.simulate.surface import Patches

# Points before they become a cloud. Cells are whole numbers, and directions are sines.
DETECTION = np.dtype(
    [
        ("frame", "i8"),
        ("range_cell", "i8"),
        ("doppler_cell", "i8"),
        ("across", "f8"),
        ("up", "f8"),
        ("intensity", "f8"),
    ]
)

ANGLE_CELL = 1 / 32  # Azimuth cells are uniform in sine.
THRESHOLD = 3.0  # Times the noise.
MASKING = 0.38  # The share of the mean echo in the next metre or so that adds to the threshold.
RANGE_SPREAD = 1.5  # How far the FFTs' windows smear an echo, in cells.
DOPPLER_SPREAD = 0.9
FALL_OFF = 1.5  # Amplitude goes as range to minus this: a cylinder is between a plate and a point.
TREMOR_MPS = 0.007  # Breath, balance and clothes.
FLUTTER = 0.2  # The spread of speeds on one patch, as a share of its speed.
PHASE_NOISE = 0.25  # On each antenna, in radians.

# The twelve virtual antennas, in half wavelengths, and the turn of each one's transmitter.
_ACROSS = np.array([*range(8), *range(2, 6)], np.float32)
_UP = np.repeat(np.array([0, 1], np.float32), (8, 4))
_TURN = np.repeat(np.array([0, 1, 2], np.float32), 4)
_BEAMS = np.arange(-1, 1, ANGLE_CELL)
_STEERING = np.exp(-1j * np.pi * _ACROSS[:, None] * _BEAMS).astype(np.complex64)


def detect(patches: Patches, radar: Radar, rng: np.random.Generator) -> np.ndarray:
    """At most one DETECTION for each frame and range-Doppler cell."""
    distance = np.linalg.norm(patches.xyz, axis=-1) + 1e-6
    sines = patches.xyz / distance[..., None]
    fading = np.sqrt(rng.standard_exponential(distance.shape, np.float32))
    amplitude = radar.gain * patches.amplitude * fading * _beam(sines, radar) / distance**FALL_OFF
    unrest = np.hypot(TREMOR_MPS, FLUTTER * patches.speed)
    speed = patches.speed + unrest * rng.standard_normal(distance.shape, np.float32)
    doppler = speed / radar.doppler_step_mps

    range_cells, in_range = _range_response(distance / radar.range_step_m)
    doppler_cells, in_doppler = _doppler_response(doppler, radar)
    in_doppler *= amplitude[:, None]
    echo = np.sqrt(in_doppler**2 @ (in_range**2).transpose(0, 2, 1))  # [frames, Doppler, range]
    nearby = echo.sum(axis=-1, keepdims=True) * radar.range_step_m
    echo += radar.noise / 2 * rng.standard_normal(echo.shape, np.float32)
    found = echo > THRESHOLD * radar.noise + MASKING * nearby
    if radar.peak_grouping:
        found &= (echo >= np.roll(echo, 1, axis=1)) & (echo >= np.roll(echo, -1, axis=1))
    found = found.reshape(len(echo), -1)

    # Angles cost the most, so they are found only for as many cells as a frame can hold.
    lots = rng.random(found.shape, np.float32) - found
    count = min(radar.max_points, found.shape[1])
    if radar.selectivity and radar.body_points:
        lots = -preference(echo.reshape(found.shape), lots + found, radar) - 100 * found
        count = min(count, round(2 * radar.body_points) + 8)
    drawn = np.argpartition(lots, count - 1, axis=1)[:, :count]
    frames = np.arange(len(echo))[:, None]
    rows, columns = np.divmod(drawn, echo.shape[-1])
    weights = in_doppler[frames, rows] * in_range[frames, columns]
    kept = found[frames, drawn]
    if radar.one_patch_a_cell:
        powers = np.cumsum(weights**2, axis=-1)
        luck = rng.random((*kept.shape, 1), np.float32)
        chosen = sines[frames, (powers >= luck * powers[..., -1:]).argmax(axis=-1)][kept]
        angles = chosen[:, 0], chosen[:, 2] + radar.elevation_bias
    else:
        signals = _antenna_signals(weights, sines, doppler, radar, rng)
        angles = _angles(signals[kept], doppler_cells[rows[kept]], radar, rng)
    frame, rows, columns = np.nonzero(kept)[0], rows[kept], columns[kept]

    points = np.empty(len(frame), DETECTION)
    points["frame"] = frame
    points["range_cell"] = range_cells[frame, columns]
    points["doppler_cell"] = doppler_cells[rows]
    points["across"], points["up"] = angles
    points["intensity"] = echo[frame, rows, columns]
    return points


def preference(intensity: np.ndarray, luck: np.ndarray, radar: Radar) -> np.ndarray:
    """Points are kept in this order, highest first. `luck` is uniform from 0 to 1."""
    strength = np.log(np.maximum(intensity, 1e-3))
    return radar.selectivity * strength + 4 * (1 - radar.selectivity) * luck


def wrap(doppler_cells: np.ndarray, radar: Radar) -> np.ndarray:
    count = radar.doppler_cells
    return doppler_cells - count * np.floor(doppler_cells / count + 0.5)


def _beam(sines: np.ndarray, radar: Radar) -> np.ndarray:
    """The antennas' gain there and back, which is none outside the field of view."""
    azimuth = np.degrees(np.arctan2(sines[..., 0], sines[..., 1]))
    elevation = np.degrees(np.arcsin(np.clip(sines[..., 2], -1, 1)))
    gain = np.cos(np.radians(azimuth)) / (1 + (elevation / radar.elevation_beam_degrees) ** 2)
    return gain * (np.maximum(abs(azimuth), abs(elevation)) < radar.field_of_view_degrees)


def _window(cells_off: np.ndarray, spread: float) -> np.ndarray:
    # The floor keeps products clear of denormal numbers, which are slow.
    return np.exp(np.maximum(cells_off**2 * (-0.5 / spread**2), -14))


def _range_response(position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cells [frames, cells] about the body, and each patch's share [frames, cells, patches]."""
    first = np.floor(position.min(axis=1, keepdims=True)) - 4
    cells = first + np.arange(int((position - first).max()) + 6, dtype=np.float32)
    return cells, _window(cells[..., None] - position[:, None], RANGE_SPREAD)


def _doppler_response(doppler: np.ndarray, radar: Radar) -> tuple[np.ndarray, np.ndarray]:
    """The cells in use, and each patch's share [frames, cells, patches]."""
    used = np.arange(int(min(doppler.min(), 0)) - 3, int(max(doppler.max(), 0)) + 4)
    cells = wrap(np.unique(used % radar.doppler_cells), radar).astype(np.float32)
    response = _window(wrap(cells[:, None] - doppler[:, None], radar), DOPPLER_SPREAD)
    if radar.clutter_removal:
        # Subtracting the mean over the chirps leaves a slow target in the cells either side of 0.
        mean = np.sinc(wrap(doppler, radar))
        response -= mean[:, None] * _window(cells, DOPPLER_SPREAD)[:, None]
    return cells, response


def _antenna_signals(
    weights: np.ndarray,
    sines: np.ndarray,
    doppler: np.ndarray,
    radar: Radar,
    rng: np.random.Generator,
) -> np.ndarray:
    """[frames, cells, antennas]. Patches that share a cell interfere, and its angle wanders."""
    phase = np.pi * (sines[..., :1] * _ACROSS - (sines[..., 2:] + radar.elevation_bias) * _UP)
    phase += _lag(doppler, radar) + 2 * np.pi * rng.random((*doppler.shape, 1), np.float32)
    return weights @ np.cos(phase) + 1j * (weights @ np.sin(phase))


def _lag(doppler: np.ndarray, radar: Radar) -> np.ndarray:
    """The phase that a target gains while the three transmitters take turns."""
    return doppler[..., None] * _TURN * (2 * np.pi / (3 * radar.doppler_cells))


def _angles(
    signals: np.ndarray, doppler_cells: np.ndarray, radar: Radar, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Azimuth is the lower row's strongest beam, and elevation the phase between the two rows."""
    jitter = PHASE_NOISE * rng.standard_normal(signals.shape, np.float32)
    phase = jitter - _lag(doppler_cells, radar)
    noise = rng.standard_normal((len(signals), 2 * len(_ACROSS)), np.float32).view(np.complex64)
    signals = signals * (np.cos(phase) + 1j * np.sin(phase)) + radar.noise * noise
    # In blocks that BLAS keeps on one thread. More would only spin, and round differently.
    blocks = np.pad(signals[:, :8], [(0, -len(signals) % 32), (0, 0)]).reshape(-1, 32, 8)
    lower = (blocks @ _STEERING[:8]).reshape(-1, len(_BEAMS))[: len(signals)]
    beam = np.abs(lower).argmax(axis=1)
    upper = np.einsum("pa,ap->p", signals[:, 8:], _STEERING[8:, beam])
    return _BEAMS[beam], np.angle(lower[np.arange(len(beam)), beam] * upper.conj()) / np.pi
