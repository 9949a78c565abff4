"""The range, Doppler and angle FFTs. Nothing is normalised, as in TI's own scripts."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from data_pipeline.signal.radar import RawRadar


@dataclass(frozen=True)
class Tapers:
    """Whether each FFT has a Hann window."""

    range: bool = True
    doppler: bool = True
    angle: bool = False


def window(size: int, is_hann: bool) -> np.ndarray:
    """This Hann window wastes no sample, and leaves noise three bins apart independent."""
    hann = np.sin(np.pi * (np.arange(size) + 0.5) / size) ** 2
    return (hann if is_hann else np.ones(size)).astype(np.float32)


def signed_bins(size: int) -> np.ndarray:
    """In the FFT's own order: 0, 1, ..., -2, -1."""
    return np.rint(fft.fftfreq(size) * size)


class RangeDoppler:
    """From the cube of some channels to their spectra, [channels, Doppler, range].

    Doppler is in the order of `signed_bins`, and positive away from the radar. `corrections`,
    [all channels, samples], is a channel calibration.
    """

    def __init__(
        self,
        radar: RawRadar,
        channels: np.ndarray,
        tapers: Tapers,
        corrections: np.ndarray | None = None,
        remove_static: bool = False,
        range_bins: int | None = None,
    ) -> None:
        chirps = radar.chirps
        self.channels, self._remove_static = channels, remove_static
        self.range_bins = min(range_bins or chirps.range_bins, chirps.range_bins)
        # A measured calibration includes the receivers' polarity.
        gains = radar.polarity[:, None] if corrections is None else corrections
        by_sample = gains[channels] * window(chirps.samples, tapers.range)
        self._by_sample = by_sample[:, None].astype(np.complex64)
        # What moves turns in phase between one transmitter's slot and the next. Left in, that
        # would pass for an angle. With one window over all the frame's chirps, taking it out is
        # right for speeds between the bins too.
        slots, count = chirps.slots[channels], len(chirps.transmitters)
        by_chirp = window(chirps.loops * count, tapers.doppler).reshape(chirps.loops, count)
        self._by_loop = by_chirp.T[slots, :, None]
        cycles = np.outer(slots / count, signed_bins(chirps.loops) / chirps.loops)
        self._to_first_slot = np.exp(-2j * np.pi * cycles)[..., None].astype(np.complex64)

    def __call__(self, cube: np.ndarray) -> np.ndarray:
        """Overwrites `cube`."""
        cube *= self._by_sample
        spectra = fft.fft(cube, overwrite_x=True)[..., : self.range_bins] * self._by_loop
        if self._remove_static:
            weights = self._by_loop / self._by_loop.sum(axis=1, keepdims=True)
            spectra -= weights * spectra.sum(axis=1, keepdims=True)
        spectra = fft.fft(spectra, axis=1, overwrite_x=True)
        spectra *= self._to_first_slot
        if self._remove_static:
            spectra[:, 0] = 0  # Only rounding errors are left there.
        return spectra


def angle_bins(places: np.ndarray) -> int:
    """At least two bins to a beam's width, and at least 64."""
    return max(64, 1 << int(2 * places.max() + 1).bit_length())


def angle_fft(aperture: np.ndarray, size: int | None = None) -> np.ndarray:
    """Along the first axis. Bin k is the sine `signed_bins(size)[k] / size / radar.spacing`."""
    # An echo reaches the antennas on its own side first, so its phase falls along the array.
    return fft.ifft(aperture, size, axis=0, norm="forward")


def range_angle(spectra: np.ndarray, places: np.ndarray, is_hann: bool) -> np.ndarray:
    """[angle, range]: magnitudes, summed over Doppler. `places` are the channels', in one row."""
    places = places - places.min()
    taper = window(places.max() + 1, is_hann)[places, None]
    aperture = np.zeros((angle_bins(places), spectra.shape[2]), np.complex64)
    total = np.zeros(aperture.shape, np.float32)
    for speed in range(spectra.shape[1]):  # One at a time stays in the processor's cache.
        aperture[places] = spectra[:, speed] * taper
        total += np.abs(angle_fft(aperture))
    return total
