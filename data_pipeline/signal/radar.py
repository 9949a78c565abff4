"""What a radar sends, and where its antennas are.

A frame of samples is a *cube*: [channels, loops, samples], complex64, in ADC counts. A loop fires
each transmitter in a slot of its own, and channel = slot * receivers + receiver.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

LIGHT_MPS = 299_792_458.0

Sampling = Literal["real", "complex", "complex_2x"]
SAMPLINGS: tuple[Sampling, ...] = ("real", "complex", "complex_2x")  # In the order of TI's codes.
Places = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Chirps:
    """The defaults are those of TI's MIMO script for the cascade."""

    start_hz: float = 77e9
    slope_hz_per_s: float = 79e12
    samples: int = 256
    sample_rate_hz: float = 8e6
    idle_s: float = 5e-6
    adc_start_s: float = 6e-6
    ramp_s: float = 40e-6
    loops: int = 64
    frame_rate: float = 10.0
    transmitters: tuple[int, ...] = tuple(range(11, -1, -1))  # Slot by slot, counted from 0.
    receivers: tuple[int, ...] = tuple(range(16))
    sampling: Sampling = "complex"

    @property
    def channels(self) -> int:
        return len(self.transmitters) * len(self.receivers)

    @property
    def slots(self) -> np.ndarray:
        """Of each channel."""
        return np.arange(self.channels) // len(self.receivers)

    @property
    def sample_bytes(self) -> int:
        return 2 if self.sampling == "real" else 4

    @property
    def slot_s(self) -> float:
        return self.idle_s + self.ramp_s

    @property
    def loop_s(self) -> float:
        return self.slot_s * len(self.transmitters)

    @property
    def centre_hz(self) -> float:
        """Of the part of the ramp that is sampled."""
        middle_s = self.adc_start_s + self.samples / self.sample_rate_hz / 2
        return self.start_hz + self.slope_hz_per_s * middle_s

    @property
    def range_step_m(self) -> float:
        return LIGHT_MPS * self.sample_rate_hz / (2 * self.slope_hz_per_s * self.samples)

    @property
    def range_bins(self) -> int:
        """Only plain complex sampling gives the upper half of the spectrum a range of its own."""
        return self.samples if self.sampling == "complex" else self.samples // 2

    @property
    def doppler_step_mps(self) -> float:
        return LIGHT_MPS / (2 * self.centre_hz * self.loop_s * self.loops)


@dataclass(frozen=True)
class AntennaArray:
    """Antennas as (x, z) in half wavelengths: +x right and +z up, as the radar looks out."""

    name: str
    transmitters: Places
    receivers: Places
    lanes: int = 2  # Of its link to a DCA1000.
    inverted: tuple[int, ...] = ()  # Receivers that are fed in opposite phase.
    design_hz: float | None = None  # Where the spacing is half a wavelength; None for anywhere.

    def flipped(self, axes: str) -> "AntennaArray":
        """With "x", "z" or both reversed. Both is the board upside down."""
        right, up = (-1 if axis in axes else 1 for axis in "xz")
        transmitters, receivers = (
            tuple((right * x, up * z) for x, z in places)
            for places in (self.transmitters, self.receivers)
        )
        return replace(self, transmitters=transmitters, receivers=receivers)


_ROW = ((0, 0), (-1, 0), (-2, 0), (-3, 0))
_MIDDLE_RAISED = ((0, 0), (-2, 1), (-4, 0))
BOARDS = {
    board.name: board
    for board in (
        AntennaArray("iwr1443", _MIDDLE_RAISED, _ROW, lanes=4),
        AntennaArray("iwr1642", ((0, 0), (-4, 0)), _ROW),
        AntennaArray("iwr1843", _MIDDLE_RAISED, _ROW),
        AntennaArray("iwr6843isk", _MIDDLE_RAISED, _ROW),
        AntennaArray(
            "iwr6843aop",
            ((0, 0), (-2, -2), (0, -2)),
            ((-1, -1), (-1, 0), (0, -1), (0, 0)),
            inverted=(1, 3),
        ),
        AntennaArray(
            "iwr6843ods",
            ((0, 0), (-2, 0), (-2, -2)),
            ((0, 0), (0, -1), (-1, -1), (-1, 0)),
            inverted=(1, 2),
        ),
        AntennaArray(
            "cascade",
            ((11, 6), (10, 4), (9, 1), *((x, 0) for x in range(32, -1, -4))),
            tuple((first + i, 0) for first in (11, 50, 46, 0) for i in range(4)),
            design_hz=76.8e9,
        ),
    )
}


@dataclass(frozen=True)
class RawRadar:
    """`RawRadar()` is the four-chip cascade at TI's defaults."""

    chirps: Chirps = Chirps()
    board: AntennaArray = BOARDS["cascade"]

    @property
    def places(self) -> np.ndarray:
        """[channels, 2]: each channel's (x, z) in the virtual array, counted from 0."""
        transmitters = np.array(self.board.transmitters)[list(self.chirps.transmitters)]
        receivers = np.array(self.board.receivers)[list(self.chirps.receivers)]
        places = (transmitters[:, None] + receivers).reshape(-1, 2)
        return places - places.min(axis=0)

    @property
    def spacing(self) -> float:
        """Between neighbouring places, in wavelengths."""
        return 0.5 * self.chirps.centre_hz / (self.board.design_hz or self.chirps.centre_hz)

    @property
    def polarity(self) -> np.ndarray:
        """1 or -1 for each channel."""
        signs = np.where(np.isin(self.chirps.receivers, self.board.inverted), -1, 1)
        return np.tile(signs, len(self.chirps.transmitters))

    def distinct_channels(self) -> np.ndarray:
        """For each place, the first channel that has it, from left to right."""
        return np.unique(self.places, axis=0, return_index=True)[1]

    def row_channels(self) -> np.ndarray:
        """The distinct channels of the fullest row: the cascade's 86."""
        channels = self.distinct_channels()
        heights = self.places[channels, 1]
        return channels[heights == np.bincount(heights).argmax()]
