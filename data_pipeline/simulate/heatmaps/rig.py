"""The two simulated cascade radars. Places are from the camera, as in `heatmaps.geometry`."""

from typing import NamedTuple

import numpy as np

from data_pipeline.heatmaps.geometry import View
from data_pipeline.heatmaps.records import FRAME_RATE
from data_pipeline.signal.radar import LIGHT_MPS, Chirps, RawRadar

# MMVR publishes its resolutions, 11.5 cm and 1.3 degrees, and not its chirps. These give them.
RADAR = RawRadar(
    Chirps(slope_hz_per_s=81.5e12, samples=128, ramp_s=25e-6, loops=32, frame_rate=FRAME_RATE)
)
ELEMENTS = len(RADAR.row_channels())
WAVELENGTH_M = LIGHT_MPS / RADAR.chirps.centre_hz

# These are fitted to a real frame of MMVR, in the units of its maps.
RADAR_AT = np.array([0.05, 0.0, -0.2])
NOISE: dict[View, float] = {"horizontal": 1.15e7, "vertical": 0.98e7}
# The echo of a square metre of skin, square on, at 1 m.
GAIN: dict[View, float] = {"horizontal": 1.5e10, "vertical": 5.2e9}
CHANNEL_ERROR = 0.35  # What calibration leaves. It draws a ring through every strong echo.
# The sine of the angle off the array's plane at which an echo has half its amplitude.
BEAM = 0.65

# Rows: each radar's own right, ahead and up. The vertical one lies on its side.
AXES: dict[View, np.ndarray] = {
    "horizontal": np.eye(3),
    "vertical": np.array([(0.0, 0, 1), (0, 1, 0), (-1, 0, 0)]),
}


class Reflectors(NamedTuple):
    xyz: np.ndarray  # [..., 3], from the radars
    speed: np.ndarray  # [...], away from them
    strength: np.ndarray  # [...], in the root of square metres of skin

    def select(self, which: np.ndarray | int) -> "Reflectors":
        return Reflectors(*(values[which] for values in self))


def joined(parts: list[Reflectors], axis: int = 0) -> Reflectors:
    return Reflectors(*(np.concatenate(values, axis) for values in zip(*parts, strict=True)))


def echoes(reflectors: Reflectors, view: View) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each one's range, the sine of its angle along the array, and its height in the map."""
    ranges = np.linalg.norm(reflectors.xyz, axis=-1)
    along, ahead, off = AXES[view] @ reflectors.xyz.T / ranges
    pattern = np.sqrt(np.maximum(ahead, 0)) * 0.5 ** ((off / BEAM) ** 2)
    return ranges, along, GAIN[view] * reflectors.strength * pattern / ranges**2


def channel_gains(view: View) -> np.ndarray:
    """[elements], from left to right. Their symmetry keeps the beam real, and so quick to draw."""
    rng = np.random.default_rng(list(view.encode()))
    half = 1 + CHANNEL_ERROR * rng.normal(size=(ELEMENTS // 2, 2)) @ [1, 1j] / np.sqrt(2)
    return np.concatenate([half, half[::-1].conj()])
