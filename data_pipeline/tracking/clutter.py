"""Tells a frame's points apart: those of fixtures, and those that may be a body's."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from data_pipeline.tracking.background import Background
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
