"""Gives each person one id from picture to picture. A detector lists people in any order."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from data_pipeline.camera.landmarker import Landmarks

KEPT_S = 2.0  # Someone who is lost for longer gets a new id.
_SAME = 0.7  # Two detections whose masks overlap this much are of one person.
# Distances are shares of a body's length in the picture.
_REACH, _REACH_PER_S = 0.25, 0.6
_COASTING_S = 0.5  # How long someone who is hidden is taken to keep moving.


@dataclass
class _Track:
    pixels: np.ndarray
    time_s: float
    velocity: np.ndarray  # Pixels a second.


class Identities:
    def __init__(self) -> None:
        self._tracks: dict[int, _Track] = {}
        self._count = 0

    def step(self, detections: list[Landmarks], time_s: float) -> dict[int, Landmarks]:
        """By id, from 1. Of a person who was detected twice, the likelier detection stays."""
        tracks = {i: t for i, t in self._tracks.items() if time_s - t.time_s <= KEPT_S}
        self._tracks = tracks
        costs = np.zeros((len(tracks), len(detections)))
        for row, track in zip(costs, tracks.values(), strict=True):
            elapsed_s = time_s - track.time_s
            expected = track.pixels + track.velocity * min(elapsed_s, _COASTING_S)
            gaps = np.array([_gap(expected, found.pixels) for found in detections])
            row[:] = np.where(gaps < _REACH + _REACH_PER_S * elapsed_s, gaps, 1e6)

        kept: list[int] = []
        weakness = [-found.scores.mean() for found in detections]
        for i in np.lexsort((weakness, costs.min(axis=0, initial=1e6))).tolist():
            if all(_overlap(detections[i].mask, detections[k].mask) < _SAME for k in kept):
                kept.append(i)
        people, costs = [detections[i] for i in kept], costs[:, kept]
        known = list(tracks)
        rows, columns = linear_sum_assignment(costs)
        ids = {c: known[r] for r, c in zip(rows, columns, strict=True) if costs[r, c] < 1e6}

        for column, person in enumerate(people):
            velocity = np.zeros(2)
            if column in ids:
                track = tracks[ids[column]]
                elapsed_s = time_s - track.time_s
                step = np.median(person.pixels - track.pixels, axis=0)
                velocity = (0.2 * track.velocity + step) / (0.2 + elapsed_s)  # Over about 0.2 s.
            else:
                self._count = ids[column] = self._count + 1
            tracks[ids[column]] = _Track(person.pixels, time_s, velocity)
        return {ids[column]: people[column] for column in sorted(ids, key=ids.__getitem__)}


def _gap(a: np.ndarray, b: np.ndarray) -> float:
    length = max(np.linalg.norm(np.ptp(pixels, axis=0)) for pixels in (a, b))
    return float(np.linalg.norm(a - b, axis=1).mean() / (length + 1e-9))


def _overlap(a: np.ndarray, b: np.ndarray) -> float:
    """As a share of the smaller mask."""
    both, *sizes = (int(np.count_nonzero(mask)) for mask in (a & b, a, b))
    return both / max(min(sizes), 1)
