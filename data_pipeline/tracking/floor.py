"""A radar's height and tilt, from the people whom it sees.

Someone upright has the middle of their cloud about STANDING_M above the floor, wherever they are.
So that middle gives the height, and the way in which it changes as they walk gives the tilt.
"""

import math

import numpy as np

from data_pipeline.mounting import Mounting

STANDING_M = 1.15
BLOCK_S = 0.4  # The points of so long make one sighting.
SCATTER_M = 0.12  # Of a sighting's height.
BIAS_M = 0.04  # The beam and the body's glints shift it by about this much between near and far.
PULL = 0.9  # The beam pulls a cloud towards its axis, which flattens the line.
LOW_M = 0.15  # Whoever stays lower than this is sitting or lying, and says nothing of the floor.
STILL_MEMORY, WALKING_MEMORY = 50, 300  # In sightings.
STILL_WORTH = 8  # All sightings on the spot count for this many of a walker: arms raise a cloud.
SURE_SIGHTINGS = 4

_TILTS = np.radians(np.arange(0.0, 36.0))
_PRIOR = np.where(_TILTS > 0, 0.5 / 35, 0.5)  # Most radars are level. None looks up.
_USUAL_HEIGHTS_M = np.interp(_TILTS, np.radians([0, 12]), [1.1, 2.0])


class _Mean:
    """Of about the last `memory` values."""

    def __init__(self, size: int, memory: int) -> None:
        self.value, self.count, self._memory = [0.0] * size, 0, memory

    def add(self, *values: float) -> None:
        self.count = min(self.count + 1, self._memory)
        self.value = [m + (v - m) / self.count for m, v in zip(self.value, values, strict=True)]


class FloorFinder:
    def __init__(self) -> None:
        self.mounting: Mounting | None = None
        self._still, self._walking = _Mean(2, STILL_MEMORY), _Mean(4, WALKING_MEMORY)
        self._lately = _Mean(2, 5)
        self._block: list[np.ndarray] = []
        self._block_s = 0.0

    @property
    def is_sure(self) -> bool:
        """Until someone has walked, the floor rests on the guess that they were standing."""
        return self._walking.count >= SURE_SIGHTINGS

    def guess(self, middle_z: float) -> None:
        """Stands in until the first sighting."""
        if not self._lately.count:
            self.mounting = Mounting(STANDING_M - middle_z)

    def add(self, yz: np.ndarray, walking: bool, elapsed_s: float) -> None:
        """With one frame's points of a person, in the sensor frame."""
        self._block.append(yz)
        self._block_s += elapsed_s
        if self._block_s < BLOCK_S - 1e-3 or len(points := np.concatenate(self._block)) < 4:
            return
        self._block, self._block_s = [], 0.0
        points.sort(axis=0)
        y, z = points[len(points) // 2].tolist()
        self._lately.add(y, z)
        if walking:
            self._walking.add(y, z, y * y, y * z)
        elif self.mounting is None or self._still.count < 5 or not self._is_low(self.mounting):
            self._still.add(y, z)
        tilt = self._tilt()
        still, walked = min(self._still.count, STILL_WORTH), self._walking.count
        means = zip(self._still.value, self._walking.value[:2], strict=True)
        y, z = ((still * a + walked * b) / (still + walked) for a, b in means)
        self.mounting = Mounting(float(_height(y, z, tilt)), math.degrees(tilt))

    def _is_low(self, mounting: Mounting) -> bool:
        y, z = self._lately.value
        return bool(_height(y, z, math.radians(mounting.tilt_degrees)) > mounting.height_m + LOW_M)

    def _tilt(self) -> float:
        """The mean of its posterior, given the slope of the line that walkers move along."""
        y, z, yy, yz = self._walking.value
        spread = yy - y * y
        if not self.is_sure or spread < 0.2**2:
            return 0.0
        variance = (SCATTER_M**2 / self._walking.count + BIAS_M**2) / spread
        misfit = ((yz - y * z) / spread - PULL * np.tan(_TILTS)) ** 2 / variance
        oddness = np.minimum(((_height(y, z, _TILTS) - _USUAL_HEIGHTS_M) / 0.5) ** 2, 6)
        weights = _PRIOR * np.exp((misfit.min() - misfit - oddness) / 2)
        return float(weights @ _TILTS / weights.sum())


def _height(y: float, z: float, tilt: float | np.ndarray) -> np.ndarray:
    return STANDING_M + y * np.sin(tilt) - z * np.cos(tilt)
