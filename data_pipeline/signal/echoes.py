"""From point reflectors to the samples that a radar would take of them."""

import numpy as np

from data_pipeline.signal.radar import LIGHT_MPS, RawRadar


def render(
    radar: RawRadar,
    positions: np.ndarray,
    velocities: np.ndarray,
    amplitudes: np.ndarray,
    noise: float = 0.0,
    rng: np.random.Generator | None = None,
) -> np.ndarray:
    """One cube, [channels, loops, samples].

    `positions` and `velocities` are [reflectors, 3] in the sensor frame: +x right, along the array,
    +y ahead, +z up. `amplitudes` (real or complex) and `noise` (the deviation of I, and of Q) are
    in ADC counts, so the loss with range is the caller's. Waves are plane, and nothing leaves its
    range cell within a frame. What is behind the radar, or beyond its range, gives no echo.
    """
    chirps = radar.chirps
    ranges = np.linalg.norm(positions, axis=1)
    seen = (positions[:, 1] > 0) & (ranges < chirps.range_bins * chirps.range_step_m)
    ranges, directions = ranges[seen], positions[seen] / ranges[seen, None]
    receding = (velocities[seen] * directions).sum(axis=1)
    cycles_per_m = 2 * chirps.centre_hz / LIGHT_MPS

    slot_m = np.outer(chirps.slots * chirps.slot_s, receding)
    steering = radar.spacing * radar.places @ directions[:, [0, 2]].T
    by_channel = _phasor(cycles_per_m * (ranges + slot_m) - steering)
    by_channel *= np.outer(radar.polarity, amplitudes[seen])
    by_loop = _phasor(cycles_per_m * np.outer(np.arange(chirps.loops) * chirps.loop_s, receding))
    sweep = np.arange(chirps.samples) / chirps.samples - 0.5
    by_sample = _phasor(np.outer(ranges / chirps.range_step_m, sweep))

    cube = (by_channel[:, None] * by_loop) @ by_sample
    if noise:
        parts = cube.view(np.float32)
        parts += noise * np.random.default_rng(rng).standard_normal(parts.shape, np.float32)
    return cube


def _phasor(cycles: np.ndarray) -> np.ndarray:
    return np.exp(2j * np.pi * cycles).astype(np.complex64)
