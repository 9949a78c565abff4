"""How a radar is mounted, in the terms of TI's `sensorPosition`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

# Streaming models see every room as MARS's radar did: level, and this far above the floor.
LEVEL_HEIGHT_M = 0.95
FLAT_M = 0.005  # A radar with no elevation gives no more height than this.


@dataclass(frozen=True)
class Mounting:
    height_m: float
    tilt_degrees: float = 0.0  # Positive points down.
    azimuth_degrees: float = 0.0  # Positive turns right.

    def to_room(self, xyz: np.ndarray) -> np.ndarray:
        """From the sensor frame to a level one whose origin is on the floor below the sensor."""
        return xyz @ self.rotation.T + (0, 0, self.height_m)

    def to_sensor(self, xyz: np.ndarray) -> np.ndarray:
        return (xyz - (0, 0, self.height_m)) @ self.rotation

    @cached_property
    def rotation(self) -> np.ndarray:
        angles = np.radians([self.tilt_degrees, self.azimuth_degrees])
        (cos_t, cos_a), (sin_t, sin_a) = np.cos(angles), np.sin(angles)
        tilt = np.array([[1, 0, 0], [0, cos_t, sin_t], [0, -sin_t, cos_t]])
        return np.array([[cos_a, sin_a, 0], [-sin_a, cos_a, 0], [0, 0, 1]]) @ tilt


def levelled(rows: np.ndarray, mounting: Mounting | None) -> np.ndarray:
    """Rows that start x, y, z, as a level radar at LEVEL_HEIGHT_M would have them."""
    if mounting is None:
        return rows
    xyz = mounting.to_room(rows[..., :3]) - (0, 0, LEVEL_HEIGHT_M)
    return np.concatenate([xyz, rows[..., 3:]], axis=-1, dtype=np.float32)


def unlevelled(xyz: np.ndarray, mounting: Mounting | None) -> np.ndarray:
    if mounting is None:
        return xyz
    return mounting.to_sensor(np.add(xyz, (0, 0, LEVEL_HEIGHT_M))).astype(np.float32)
