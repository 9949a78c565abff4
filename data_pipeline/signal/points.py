"""From a cube to a point cloud: CFAR on the range-Doppler map, then a direction for each cell."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from data_pipeline.errors import InputError
from data_pipeline.signal import cfar
from data_pipeline.signal.radar import RawRadar
from data_pipeline.signal.spectra import (
    RangeDoppler,
    Tapers,
    angle_bins,
    angle_fft,
    signed_bins,
    window,
)

MAX_POINTS = 2000  # In a frame. The strongest are kept.
NEAREST_M = 0.2  # What is nearer is the transmitters' own leak.
SIDELOBE_RATIO = 2e-3  # A Hann window's highest is 31.5 dB down, and this is 27.
_SIDELOBE_REACH = 17  # Range cells.
_FEWEST_ANGLES = 256


@dataclass(frozen=True)
class Detection:
    false_alarm_rate: float = 1e-5  # For each range-Doppler cell.
    peaks_only: bool = False  # One point for a reflector, in place of a body's many.

    def __post_init__(self) -> None:
        if not cfar.RATES[0] <= self.false_alarm_rate <= cfar.RATES[1]:
            raise InputError(
                f"--false_alarm_rate must be from {cfar.RATES[0]:g} to {cfar.RATES[1]:g}, "
                f"not {self.false_alarm_rate:g}."
            )


class Detector:
    """From the cube of `channels` to [points, 5]: x, y, z, Doppler and SNR in dB."""

    def __init__(
        self,
        radar: RawRadar,
        detection: Detection | None = None,
        tapers: Tapers | None = None,
        corrections: np.ndarray | None = None,
        remove_static: bool = True,
    ) -> None:
        chirps = radar.chirps
        if chirps.range_bins < cfar.FEWEST_RANGE_BINS:
            raise InputError(
                f"CFAR needs {cfar.FEWEST_RANGE_BINS} range cells, and this radar has "
                f"{chirps.range_bins}. Record with more samples in a chirp."
            )
        self._radar, self._detection = radar, detection or Detection()
        self._tapers = tapers or Tapers()
        self.channels = radar.distinct_channels()
        self._range_doppler = RangeDoppler(
            radar, self.channels, self._tapers, corrections, remove_static
        )

    def __call__(self, cube: np.ndarray) -> np.ndarray:
        chirps, spectra = self._radar.chirps, self._range_doppler(cube)
        power = (np.abs(spectra) ** 2).sum(axis=0)
        hits, noise = cfar.detect(power, len(self.channels), self._detection.false_alarm_rate)
        speeds, ranges = np.nonzero(hits & self._is_wanted(power))
        snr = power[speeds, ranges] / noise[speeds, ranges]
        best = np.argsort(-snr, kind="stable")[:MAX_POINTS]
        speeds, ranges, snr = speeds[best], ranges[best], snr[best]

        right, up = self._sines(spectra[:, speeds, ranges])
        ahead_squared = 1 - right**2 - up**2
        directions = np.column_stack([right, np.sqrt(np.abs(ahead_squared)), up])
        xyz = directions * (ranges * chirps.range_step_m)[:, None]
        doppler = signed_bins(chirps.loops)[speeds] * chirps.doppler_step_mps
        points = np.column_stack([xyz, doppler, 10 * np.log10(snr)]).astype(np.float32)
        return points[ahead_squared > 0]

    def _is_wanted(self, power: np.ndarray) -> np.ndarray:
        nearby = ndimage.maximum_filter1d(power, _SIDELOBE_REACH, mode="wrap")
        wanted = power > SIDELOBE_RATIO * np.maximum(nearby, power.max(axis=0))
        if self._detection.peaks_only:
            wanted &= power == ndimage.maximum_filter(power, 3, mode="wrap")
        wanted[:, : int(np.ceil(NEAREST_M / self._radar.chirps.range_step_m))] = False
        wanted[:, -1] = False  # The leak wraps round to it.
        return wanted

    def _sines(self, snapshots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of [channels, points]: to the right from every row's beam, then up from their phases."""
        columns, rows = self._radar.places[self.channels].T
        aperture = np.zeros((columns.max() + 1, rows.max() + 1, snapshots.shape[1]), np.complex64)
        taper = window(columns.max() + 1, self._tapers.angle)[columns]
        aperture[columns, rows] = snapshots * taper[:, None]
        size = max(_FEWEST_ANGLES, angle_bins(columns))
        beams = angle_fft(aperture, size)
        across = (np.abs(beams) ** 2).sum(axis=1).argmax(axis=0)
        # Rows count alike, or the cascade's long one would drown the three that tell the height.
        by_row = beams[across, :, np.arange(len(across))] / np.bincount(rows).clip(1)
        upward = np.abs(angle_fft(by_row.T, size)).argmax(axis=0)
        sines = signed_bins(size) / size / self._radar.spacing
        return sines[across] * columns.any(), sines[upward] * rows.any()
