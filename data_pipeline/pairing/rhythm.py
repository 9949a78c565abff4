"""Clock offsets worth a closer look, from signals that need no transform between the sensors."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import correlate

from data_pipeline.pairing.sightings import Sightings
from data_pipeline.pairing.track import GAP_S, RADII_M, STEP_S, BodySamples

LEAST_OVERLAP_S = 10.0
_SMOOTH_S = 0.08
_TREND_S = 2.0  # Slower changes say little of the time.


class Signals(NamedTuple):
    """Horizontal vectors are complex, so that one correlation finds the turn between two."""

    known: np.ndarray
    activity: np.ndarray
    height: np.ndarray
    place: np.ndarray
    flow: np.ndarray


def correlation(seen: Sightings, reflectors: BodySamples) -> tuple[np.ndarray, np.ndarray]:
    """Offsets, as the seconds after the capture at which the track starts, and their scores.

    A score is up to 1, and -inf where the two overlap too little.
    """
    radar, body = _of_radar(seen), _of_body(reflectors)

    def sums(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return correlate(a, b, method="fft")

    def pearson(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        a, b = _detrended(a, radar.known), _detrended(b, body.known)
        squares = sums(abs(a) ** 2, body.known) * sums(radar.known, abs(b) ** 2)
        return sums(a, b) / np.sqrt(np.maximum(squares, 1e-9))

    activity, height, place, flow = map(pearson, radar[1:], body[1:])
    overlap = sums(radar.known, body.known)
    enough = overlap >= max(LEAST_OVERLAP_S / STEP_S, overlap.max() / 2)
    scores = np.where(enough, (2 * activity + height + abs(place + flow)) / 5, -np.inf)
    return STEP_S * np.arange(1 - len(body.known), len(radar.known)), scores


def _of_radar(seen: Sightings) -> Signals:
    size = round(seen.frame_time_s[-1] / STEP_S) + 1

    def density(time_s: np.ndarray, values: np.ndarray | float, seconds: float) -> np.ndarray:
        bins = np.zeros(size, np.result_type(values, float))
        np.add.at(bins, np.round(time_s / STEP_S).astype(int), values)
        return _smooth(bins, seconds)

    times = seen.time_s
    frames, points = density(seen.frame_time_s, 1.0, _SMOOTH_S), density(times, 1.0, _SMOOTH_S)

    def mean(values: np.ndarray) -> np.ndarray:
        """A moment with few points takes after its surroundings."""
        usual = density(times, values, 0.5) / (density(times, 1.0, 0.5) + 1e-9)
        prior = 0.1 * points.mean()
        return (density(times, values, _SMOOTH_S) + prior * usual) / (points + prior)

    place = seen.xyz[:, 0] + 1j * seen.xyz[:, 1]
    doppler = np.zeros(len(place)) if seen.doppler is None else seen.doppler
    effort = density(times, abs(doppler) + 0.1, _SMOOTH_S) / (frames + 1e-9)
    known = (frames > 0.1 * STEP_S / GAP_S) & (density(times, 1.0, 0.5) > 0.01 * points.mean())
    flow = mean(doppler * place / abs(place))
    return Signals(
        np.where(known, 1.0, 0.0), np.sqrt(effort), mean(seen.xyz[:, 2]), mean(place), flow
    )


def _of_body(body: BodySamples) -> Signals:
    velocities = _smooth(body.velocities, _SMOOTH_S)
    centre, flow = (np.einsum("tp,tkp->kt", body.shares, v) for v in (body.positions, velocities))
    return Signals(
        known=np.where(body.shares.any(axis=1), 1.0, 0.0),
        activity=np.sqrt(np.linalg.norm(velocities, axis=1) @ RADII_M),
        height=centre[2],
        place=centre[0] + 1j * centre[1],
        flow=flow[0] + 1j * flow[1],
    )


def _detrended(signal: np.ndarray, known: np.ndarray) -> np.ndarray:
    trend = _smooth(signal * known, _TREND_S) / (_smooth(known, _TREND_S) + 1e-9)
    return (signal - trend) * known


def _smooth(signal: np.ndarray, seconds: float) -> np.ndarray:
    return gaussian_filter1d(signal, seconds / STEP_S, axis=0)
