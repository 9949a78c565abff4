"""Where fixed reflectors are: the places that keep returning a point."""

import itertools
import math

import numpy as np

MEMORY_S = 5.0

# The grid wraps round after 128 cells (64 in height), so that its size is fixed.
_STRIDES = np.array([64 * 128, 64, 1])
_CELLS = 128 * 128 * 64
_CORNERS = np.array(list(itertools.product((0, 1), repeat=3))) @ _STRIDES


class Background:
    """One grid for each size of cell."""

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
