"""Tells a frame's points apart: those of fixtures, and those that may be a body's."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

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
XY, XYZ = slice(X, Y + 1), slice(X, Z + 1)

MEMORY_S = 5.0

# The grid wraps round after 128 cells (64 in height), so that its size is fixed.
_STRIDES = np.array([64 * 128, 64, 1])
_CELLS = 128 * 128 * 64
_CORNERS = np.array(list(itertools.product((0, 1), repeat=3))) @ _STRIDES


class Background:
    """The places that keep returning a point, in a grid for each cell size."""

    def __init__(self, *cells_m: float) -> None:
        self._per_metre = 1 / np.array(cells_m)[:, None, None]
        self._starts = _CELLS * np.arange(len(cells_m))[:, None]
        # Each frame counts for more than the last, which ages the old ones without touching them.
        self._weight = 1.0
        self._frames = 0.0
        self._returns = np.zeros(len(cells_m) * _CELLS, np.float32)

    def step(self, xyz: np.ndarray, elapsed_s: float) -> np.ndarray:
        """Learns one frame's points. Gives [grids, points]: the share of recent frames in which
        each one's place returned a point. In the first frame, everything is a fixture."""
        # Loggers leave empty frames out, and a gap says nothing new about the furniture.
        self._weight *= math.exp(min(elapsed_s, 1.0) / MEMORY_S)
        if self._weight > 1e12:
            self._returns /= self._weight
            self._returns[self._returns < 1e-6] = 0
            self._frames /= self._weight
            self._weight = 1.0
        scaled = xyz * self._per_metre
        own = np.rint(scaled).astype(np.int64) @ _STRIDES % _CELLS + self._starts
        shares = self._returns[own] / self._frames if self._frames else np.ones(own.shape)
        # A point marks the eight cells round it, so that jitter stays inside what is marked.
        lowest = np.floor(scaled).astype(np.int64) @ _STRIDES
        marked = (lowest[..., None] + _CORNERS) % _CELLS + self._starts[..., None]
        self._returns[marked] += self._weight
        self._frames += self._weight
        return shares


class Clutter:
    def __init__(self, channels: Sequence[str]) -> None:
        self.has_doppler = False  # So far: some loggers write a column of zeros.
        self._doppler = list(channels).index("doppler") if "doppler" in channels else None
        self._background = Background(CELL_M, FINE_CELL_M)
        self._repeated = self._occupied = np.zeros(0, bool)

    def describe(self, points: np.ndarray, elapsed_s: float) -> np.ndarray:
        """What each point of the next frame adds to a target's `Sums`, less the antennas' own."""
        rows = np.zeros((len(points), len(Sums._fields)))
        rows[:, XYZ] = points[:, :3]
        rows[:, Z_SQUARED] = rows[:, Z] ** 2
        if self._doppler is not None:
            rows[:, DOPPLER] = points[:, self._doppler]
        beyond = np.hypot(points[:, 0], points[:, 1]) > LEAKAGE_M
        # Zero Doppler proves nothing: on a coarse radar, most of a moving person has it.
        moving = rows[:, DOPPLER] != 0
        self.has_doppler = self.has_doppler or bool((moving & beyond).any())
        shares = np.zeros((2, len(points)))
        shares[:, ~moving] = self._background.step(rows[~moving, XYZ], elapsed_s)
        self._occupied = shares[0] >= (OCCUPIED if self.has_doppler else BUSY)
        self._repeated = (shares[1] >= REPEATED) | ~beyond

        new = ~self._repeated
        if not self.has_doppler and np.count_nonzero(new) >= RESTLESS_POINTS:
            scaled = rows[new, XYZ] * UPRIGHT
            crowds = KDTree(scaled).query_ball_point(scaled, BODY_M, return_length=True)
            moving[new] = crowds >= RESTLESS_POINTS
        rows[:, MOVING], rows[:, NEW] = moving, new
        rows[:, FIXED] = (shares[0] >= OCCUPIED) & ~moving
        rows[:, FREE] = 1 - rows[:, FIXED]
        return rows[beyond]

    def fixed(self, distances: np.ndarray) -> np.ndarray:
        """Which of that frame's points are no part of a person who is so far from each."""
        return self._repeated | (self._occupied & (distances > TRUNK_M))
