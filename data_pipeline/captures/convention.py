"""Turns points from a source's own axes and units into w2b's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.options import SENSOR_AXES, SPEEDS, Options, axes_matrix

_UNSIGNED_BINS = 2**16  # A logger that reads TI's bins as unsigned writes 65535 for -1.


@dataclass(frozen=True)
class Convention:
    axes: str = SENSOR_AXES  # Where the source's x, y and z point.
    read_axes: str = SENSOR_AXES  # Where its reader took them to point.
    metres: float = 1.0
    doppler_mps: float = 1.0
    doppler_sign: int = 1
    without: tuple[str, ...] = ()

    @classmethod
    def stated(
        cls, options: Options, doppler_step_mps: float | None, read_axes: str = SENSOR_AXES
    ) -> "Convention":
        """By the flags, but for --unit, which a reader weighs against what its file states."""
        unit = options.doppler_unit or "m/s"
        doppler_mps = doppler_step_mps if unit == "bins" else SPEEDS.get(unit) or float(unit)
        if doppler_mps is None:
            raise InputError(
                "--doppler_unit bins needs the size of a bin. Give the radar's whole --cfg too, "
                "or the size in m/s, as in --doppler_unit 0.13."
            )
        sign = -1 if options.doppler_sign == "towards" else 1
        return cls(options.axes or read_axes, read_axes, 1.0, doppler_mps, sign, options.left_out)

    def kept(self, channels: Sequence[str]) -> tuple[str, ...]:
        return tuple(name for name in channels if name not in self.without)

    def apply(self, points: np.ndarray, channels: Sequence[str]) -> np.ndarray:
        """Gives the columns that are `kept`."""
        if self == Convention(self.read_axes, self.read_axes):
            return points
        points = points.copy()
        turn = axes_matrix(self.axes) @ axes_matrix(self.read_axes).T
        points[:, :3] = points[:, :3] @ turn.T * self.metres
        if "doppler" in channels:
            doppler = points[:, channels.index("doppler")]
            doppler[(doppler >= _UNSIGNED_BINS / 2) & (doppler < _UNSIGNED_BINS)] -= _UNSIGNED_BINS
            doppler[:] = doppler.astype(float) * self.doppler_mps * self.doppler_sign + 0
        return points[:, [channels.index(name) for name in self.kept(channels)]]
