"""A scene as the two radars' ADC samples: the slow way to the same maps, through `w2b process`."""

from pathlib import Path

import numpy as np

from data_pipeline.camera.rig import SENSOR_AXES, Pose, Rig
from data_pipeline.heatmaps.geometry import VIEWS, View
from data_pipeline.io.files import write_json
from data_pipeline.signal.echoes import render
from data_pipeline.signal.writing import write_capture
from data_pipeline.simulate.heatmaps import rig
from data_pipeline.simulate.heatmaps.rig import ELEMENTS, RADAR, Reflectors
from data_pipeline.simulate.heatmaps.scenes import RoomScene

PROCESS_GAIN = 16  # Takes the chain's maps to MMVR's scale. With 1, the samples would clip.
FRAME_BYTES = len(VIEWS) * 4 * RADAR.chirps.channels * RADAR.chirps.loops * RADAR.chirps.samples
RIG_FILE = "rig.json"
POSE = Pose(((1, 0, 0), (0, 1, 0), (0, 0, 1)), rig.RADAR_AT.tolist(), SENSOR_AXES, SENSOR_AXES)

_SAMPLES, _LOOPS = RADAR.chirps.samples, RADAR.chirps.loops
# What the chain makes of one count, under Hann windows in range and Doppler: of an echo, and of
# noise, whose magnitudes are Rayleigh's.
_ECHO = PROCESS_GAIN * _SAMPLES / 2 * _LOOPS * ELEMENTS
_NOISE = PROCESS_GAIN * _LOOPS * np.sqrt(np.pi / 2 * (3 / 8) ** 2 * _SAMPLES * _LOOPS * ELEMENTS)


def cube(reflectors: Reflectors, view: View, rng: np.random.Generator) -> np.ndarray:
    """[channels, loops, samples], in ADC counts."""
    ranges, sines, heights = rig.echoes(reflectors, view)
    places = reflectors.xyz @ rig.AXES[view].T
    velocities = places * (reflectors.speed / ranges)[:, None]
    # Places are from the middle of the array at the middle of the frame, not from their starts.
    moved_m = reflectors.speed * RADAR.chirps.loop_s * (_LOOPS - 1) / 2
    cycles = RADAR.spacing * (ELEMENTS - 1) / 2 * sines - 2 * moved_m / rig.WAVELENGTH_M
    amplitudes = heights / _ECHO * np.exp(2j * np.pi * cycles)
    gains = rig.channel_gains(view)
    noise = rig.NOISE[view] / _NOISE / np.sqrt(np.mean(abs(gains) ** 2))
    samples = render(RADAR, places, velocities, amplitudes, noise, rng)
    return samples * gains[RADAR.places[:, 0], None, None].astype(np.complex64)


def write_captures(scene: RoomScene, folder: Path, seed: int) -> None:
    """A capture for each view, in a folder of that name, and the radars' calibration."""
    rng = np.random.default_rng(seed)
    for view in VIEWS:
        every = (
            rig.joined([scene.room.still, scene.moving.select(i)]) for i in range(scene.frames)
        )
        write_capture(folder / view, RADAR, (cube(reflectors, view, rng) for reflectors in every))
    write_json(folder / RIG_FILE, Rig(poses=dict.fromkeys(VIEWS, POSE)))
