"""How a frame's samples lie in TI's files: little-endian int16, chirp after chirp, no header."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from data_pipeline.signal.radar import Chirps

CHIPS = ("master", "slave1", "slave2", "slave3")
CHIP_RECEIVERS, CHIP_TRANSMITTERS = 4, 3
INDEX_HEADER = struct.Struct("<4IQ")  # Tag, version, flags, valid frames, bytes of data.


@dataclass(frozen=True)
class Layout:
    """One chirp is, by the number of lanes:

    2     [receiver, samples / 2, I and Q, 2]
    4     [sample, I and Q, lane], with zeros in the unused lanes
    None  [sample, receiver, I and Q], in a file for each chip of the cascade
    """

    lanes: int | None = None
    q_first: bool = False
    bits: int = 16
    used_lanes: tuple[int, ...] = (0, 1, 2, 3)  # Of four, receiver by receiver.

    def columns(self, chirps: Chirps) -> int:
        """How many receivers one file has room for."""
        return len(chirps.receivers) if self.lanes == 2 else CHIP_RECEIVERS

    def frame_bytes(self, chirps: Chirps) -> int:
        """In one file."""
        chirp_bytes = self.columns(chirps) * chirps.samples * chirps.sample_bytes
        return chirps.loops * len(chirps.transmitters) * chirp_bytes

    def decode(self, frame: Sequence[bytes], chirps: Chirps, channels: np.ndarray) -> np.ndarray:
        """These channels of the cube, from one frame's bytes in each file."""
        shape = (chirps.loops, len(chirps.transmitters), -1)
        files = [np.frombuffer(data, "<i2").reshape(shape) for data in frame]
        cube = np.empty((len(channels), chirps.loops, chirps.samples), np.complex64)
        for samples, channel in zip(cube, channels, strict=True):
            slot, receiver = divmod(int(channel), len(chirps.receivers))
            chip, receiver = divmod(receiver, CHIP_RECEIVERS)
            values = self._of_receiver(files[chip][:, slot], receiver, chirps)
            if unused := 16 - self.bits:  # The sign is the ADC's top bit, not the word's.
                values = values << unused >> unused
            if chirps.sampling == "real":
                samples[:] = values[..., 0]
            else:
                parts = samples.view(np.float32).reshape(values.shape)
                parts[:] = values[..., ::-1] if self.q_first else values
        return cube

    def _of_receiver(self, words: np.ndarray, receiver: int, chirps: Chirps) -> np.ndarray:
        """From [loops, a chirp's words] to [loops, samples, one or two parts]."""
        loops, samples = chirps.loops, chirps.samples
        if self.lanes == 2:
            pairs = words.reshape(loops, len(chirps.receivers), samples // 2, -1, 2)[:, receiver]
            return pairs.swapaxes(2, 3).reshape(loops, samples, -1)
        if self.lanes == 4 or chirps.sampling == "real":
            return words.reshape(loops, samples, -1, 4)[..., self.used_lanes[receiver]]
        # Moving I and Q as one 32-bit word is several times as fast as moving each.
        both = words.view("<i4")[:, receiver::CHIP_RECEIVERS].copy()
        return both.view("<i2").reshape(loops, samples, 2)
