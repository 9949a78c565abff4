"""Writes cubes as the files that mmWave Studio would leave of them."""

import json
import struct
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from data_pipeline.io.files import atomic_write
from data_pipeline.signal.layout import (
    CHIP_RECEIVERS,
    CHIP_TRANSMITTERS,
    CHIPS,
    INDEX_HEADER,
    Layout,
)
from data_pipeline.signal.radar import SAMPLINGS, RawRadar

_INDEX_ENTRY = struct.Struct("<28xIQQ")  # It ends in the frame's bytes, time and offset.


def write_capture(folder: Path, radar: RawRadar, cubes: Iterable[np.ndarray]) -> None:
    """A new folder that `w2b process` reads. `cubes` are taken one at a time, and clip at int16."""
    is_cascade = radar.board.name == "cascade"
    names = [f"{chip}_0000_data.bin" for chip in CHIPS] if is_cascade else ["adc_data.bin"]
    with atomic_write(folder) as draft, ExitStack() as stack:
        draft.mkdir()
        files = [stack.enter_context((draft / name).open("wb")) for name in names]
        frames = 0
        for cube in cubes:
            for file, words in zip(files, _in_file_order(cube, radar), strict=True):
                file.write(words.tobytes())
            frames += 1
        for chip in CHIPS if is_cascade else ():
            (draft / f"{chip}_0000_idx.bin").write_bytes(_index(radar, frames))
        devices = [_device(radar, chip, frames) for chip in range(len(names))]
        text = json.dumps({"board": radar.board.name, "mmWaveDevices": devices}, indent=1)
        (draft / "capture.mmwave.json").write_text(text)


def _in_file_order(cube: np.ndarray, radar: RawRadar) -> list[np.ndarray]:
    chirps = radar.chirps
    parts = np.stack([cube.real] if chirps.sampling == "real" else [cube.real, cube.imag], axis=-1)
    words = np.rint(parts).clip(-32768, 32767).astype("<i2")
    words = words.reshape(len(chirps.transmitters), -1, *words.shape[1:])
    words = np.moveaxis(words, 2, 0)  # [loop, slot, receiver, sample, part]
    if radar.board.name == "cascade":
        return np.split(words.swapaxes(2, 3), len(CHIPS), axis=3)
    if radar.board.lanes == 2:
        return [words.reshape(*words.shape[:3], chirps.samples // 2, 2, -1).swapaxes(4, 5)]
    unused = 4 - len(chirps.receivers)
    return [np.pad(np.moveaxis(words, 2, 4), [(0, 0)] * 4 + [(0, unused)])]


def _index(radar: RawRadar, frames: int) -> bytes:
    size, period_ns = Layout().frame_bytes(radar.chirps), round(1e9 / radar.chirps.frame_rate)
    entries = (_INDEX_ENTRY.pack(size, i * period_ns, i * size) for i in range(frames))
    return INDEX_HEADER.pack(0, 0, 0, frames, frames * size) + b"".join(entries)


def _device(radar: RawRadar, chip: int, frames: int) -> dict[str, Any]:
    chirps = radar.chirps

    def mask(antennas: Iterable[int], per_chip: int) -> str:
        return hex(sum(1 << (i % per_chip) for i in antennas if i // per_chip == chip))

    profile = {
        "profileId": 0,
        "startFreqConst_GHz": chirps.start_hz / 1e9,
        "idleTimeConst_usec": chirps.idle_s * 1e6,
        "adcStartTimeConst_usec": chirps.adc_start_s * 1e6,
        "rampEndTime_usec": chirps.ramp_s * 1e6,
        "freqSlopeConst_MHz_usec": chirps.slope_hz_per_s / 1e12,
        "numAdcSamples": chirps.samples,
        "digOutSampleRate": chirps.sample_rate_hz / 1e3,
    }
    slots = [
        {"chirpStartIdx": i, "chirpEndIdx": i, "txEnable": mask([antenna], CHIP_TRANSMITTERS)}
        for i, antenna in enumerate(chirps.transmitters)
    ]
    sampling = SAMPLINGS.index(chirps.sampling)
    return {
        "mmWaveDeviceId": chip,
        "rfConfig": {
            "rlChanCfg_t": {"rxChannelEn": mask(chirps.receivers, CHIP_RECEIVERS)},
            "rlAdcOutCfg_t": {"fmt": {"b2AdcBits": 2, "b2AdcOutFmt": sampling}},
            "rlProfiles": [{"rlProfileCfg_t": profile}],
            "rlChirps": [{"rlChirpCfg_t": slot} for slot in slots],
            "rlFrameCfg_t": {
                "chirpStartIdx": 0,
                "chirpEndIdx": len(slots) - 1,
                "numLoops": chirps.loops,
                "numFrames": frames,
                "framePeriodicity_msec": 1000 / chirps.frame_rate,
            },
        },
    }
