"""Tells a frame's points apart: those of fixtures, and those that may be a body's."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from data_pipeline.tracking.clouds import Clouds
from data_pipeline.tracking.evidence import Sums

LEAKAGE_M = 0.3
BODY_M = 0.35  # The spread of the points that place a person.
UPRIGHT = np.array([1, 1, 0.5])  # People are taller than they are wide.

CELL_M, OCCUPIED = 0.1, 0.2  # A place is a fixture's if it returns a point in this share of frames.
# Someone who stays in one place fills it too, but unlike a fixture, not with the same points.
FINE_CELL_M, REPEATED = 0.03, 0.3
TRUNK_M = 0.4  # So this near a person's centre, only those count as fixed.
BUSY = 0.6  # Without Doppler, a waving arm occupies places. It is seldom in one this often.
RESTLESS_POINTS = 14  # Without Doppler, so many new points in a body's space are a body.

# The columns of a described point, which are the fields of `Sums`.
FREE, X, Y, Z, Z_SQUARED, MOVING, DOPPLER, FIXED, NEW = range(len(Sums._fields))

MEMORY_S = 5.0
MOST_PAIRS = 1 << 22  # Of points, in a count of their neighbours.

# The grid wraps round after 128 cells (64 in height), so that its size is fixed.
_STRIDES = np.array([64.0 * 128, 64, 1])
_CELLS = 128 * 128 * 64
_CORNERS = list(itertools.product((0, 1), repeat=3)) @ _STRIDES.astype(np.int64)


class Background:
    """The places that keep returning a point, in a grid for each cell size."""

    def __init__(self, *cells_m: float) -> None:
        self._per_metre = 1 / np.array(cells_m)[:, None]
        self._starts = _CELLS * np.arange(len(cells_m))
        self._forget()

    def _forget(self) -> None:
        # Each frame counts for more than the last, which ages the old ones without touching them.
        self._weight = 1.0
        self._frames = 0.0
        self._returns = np.zeros(len(self._starts) * _CELLS, np.float32)

    def learn(self, clouds: Clouds, elapsed_s: Sequence[float | None]) -> np.ndarray:
        """[points, grids]: the share of recent frames in which each one's place returned a point.

        A time of None starts afresh, and in that first frame, everything is a fixture.
        """
        scaled = clouds.points[:, None, :3] * self._per_metre
        own = (_cells(np.rint(scaled)) & (_CELLS - 1)) + self._starts
        # A point marks the eight cells round it, so that jitter stays inside what is marked.
        corners = _cells(np.floor(scaled))[..., None] + _CORNERS
        marked = (corners & (_CELLS - 1)) + self._starts[:, None]
        shares = np.ones(own.shape)
        for (start, stop), passed_s in zip(clouds.spans(), elapsed_s, strict=True):
            self._age(passed_s)
            if start < stop:
                if self._frames:
                    shares[start:stop] = self._returns[own[start:stop]] / self._frames
                self._returns[marked[start:stop]] += self._weight
            self._frames += self._weight
        return shares

    def _age(self, elapsed_s: float | None) -> None:
        if elapsed_s is None:
            if self._frames:
                self._forget()
            return
        # Loggers leave empty frames out, and a gap says nothing new about the furniture.
        self._weight *= math.exp(min(elapsed_s, 1.0) / MEMORY_S)
        if self._weight > 1e12:
            self._returns /= self._weight
            self._returns[self._returns < 1e-6] = 0
            self._frames /= self._weight
            self._weight = 1.0


def _cells(whole: np.ndarray) -> np.ndarray:
    return (whole.reshape(-1, 3) @ _STRIDES).astype(np.int64).reshape(whole.shape[:-1])


class Described(NamedTuple):
    beyond: np.ndarray  # [points]: whether it is further than the antennas' own leakage.
    sums: np.ndarray  # [points, fields]: what each adds to a target's `Sums`.
    repeated: np.ndarray  # [points]: whether it repeats earlier ones, or is leakage.
    occupied: np.ndarray  # [points]: whether its place keeps returning points.
    has_doppler: list[bool]  # [frames]: so far. Some loggers write a column of zeros.

    def fixed(self, distances: np.ndarray) -> np.ndarray:
        """Which points are no part of a person who is so far from each."""
        return self.repeated | (self.occupied & (distances > TRUNK_M))


class Clutter:
    def __init__(self, channels: Sequence[str]) -> None:
        self._has_doppler = False
        self._doppler = list(channels).index("doppler") if "doppler" in channels else None
        self._background = Background(CELL_M, FINE_CELL_M)

    def describe(self, clouds: Clouds, elapsed_s: Sequence[float | None]) -> Described:
        """Of the next frames. A time of None starts afresh."""
        points = clouds.points
        sums = np.zeros((len(Sums._fields), len(points)))
        sums[X : Z + 1] = points.T[:3]
        sums[Z_SQUARED] = sums[Z] ** 2
        if self._doppler is not None:
            sums[DOPPLER] = points[:, self._doppler]
        beyond = np.hypot(points[:, 0], points[:, 1]) > LEAKAGE_M
        # Zero Doppler proves nothing: on a coarse radar, most of a moving person has it.
        moving, has_doppler = sums[DOPPLER] != 0, []
        for moved, passed_s in zip(clouds.sums(moving & beyond).tolist(), elapsed_s, strict=True):
            self._has_doppler = moved > 0 or (self._has_doppler and passed_s is not None)
            has_doppler.append(self._has_doppler)
        shares = np.zeros((len(points), 2))
        shares[~moving] = self._background.learn(clouds.where(~moving), elapsed_s)
        occupied = shares[:, 0] >= np.where(has_doppler, OCCUPIED, BUSY)[clouds.owners]
        repeated = (shares[:, 1] >= REPEATED) | ~beyond

        for (start, stop), known in zip(clouds.spans(), has_doppler, strict=True):
            if not known and stop - start >= RESTLESS_POINTS:
                new = start + np.flatnonzero(~repeated[start:stop])
                if len(new) >= RESTLESS_POINTS:
                    moving[new] = _crowds(points[new, :3]) >= RESTLESS_POINTS
        sums[MOVING], sums[NEW] = moving, ~repeated
        sums[FIXED] = (shares[:, 0] >= OCCUPIED) & ~moving
        sums[FREE] = 1
        sums[:FIXED] *= 1 - sums[FIXED]
        return Described(beyond, sums.T, repeated, occupied, has_doppler)


def neighbours(xyz: np.ndarray, others: np.ndarray) -> np.ndarray:
    """[xyz, others]: whether the two are within a body's space."""
    a, b = xyz * UPRIGHT, others * UPRIGHT
    return np.vecdot(a, a)[:, None] + np.vecdot(b, b) - 2 * a @ b.T < BODY_M**2


def _crowds(xyz: np.ndarray) -> np.ndarray:
    """How many neighbours each has. Among thousands, it is an estimate."""
    every = math.ceil(len(xyz) ** 2 / MOST_PAIRS)
    return every * neighbours(xyz, xyz[::every]).sum(axis=1)
