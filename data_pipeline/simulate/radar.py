"""A single-chip TI radar that watches one person in a room."""

import numpy as np
from scipy.interpolate import CubicSpline

from data_pipeline.records import TI_CHANNELS, Poses, Recording
from data_pipeline.simulate import room
from data_pipeline.simulate.detection import ANGLE_CELL, detect, preference
from data_pipeline.simulate.settings import Radar
from data_pipeline.simulate.surface import patches
from data_pipeline.skeletons import Skeleton

_DEFAULT = Radar()
WILD = (0.15, 0.35)  # The spread of a wild point, in the sines across and up.
_CHUNK = 64  # Frames at a time, which keeps the arrays in the processor's cache.


def record(
    name: str,
    joints: np.ndarray,
    skeleton: Skeleton,
    joint_rate: float,
    radar: Radar,
    rng: np.random.Generator,
) -> Recording:
    """What `observe` sees, labelled with the joints at the time of each frame."""
    clouds = observe(joints, skeleton, joint_rate, rng, radar)
    labels, _ = _at_frames(joints, joint_rate, radar)
    numbers = np.arange(len(clouds))
    return Recording(
        name=name,
        points=np.concatenate(clouds),
        lengths=np.array([len(cloud) for cloud in clouds]),
        frame_numbers=numbers,
        time_s=numbers / radar.frame_rate,
        channels=TI_CHANNELS,
        frame_rate=radar.frame_rate,
        intensity="linear",
        poses=Poses.of_one_person(labels, skeleton),
        mounting=radar.mounting,
    )


def observe(
    joints: np.ndarray,
    skeleton: Skeleton,
    joint_rate: float,
    rng: np.random.Generator,
    radar: Radar = _DEFAULT,
) -> list[np.ndarray]:
    """For each of the radar's frames, [points, 5]: x, y, z, Doppler and linear intensity.

    `joints` is [samples, joints, 3] in the sensor frame, with `joint_rate` samples a second.
    """
    joints, velocities = _at_frames(joints, joint_rate, radar)
    loudness = np.ones((len(joints), 1), np.float32)
    if radar.bursts:
        swell = room.smooth_noise(len(joints), radar.frame_rate, rng)
        loudness[:, 0] = np.exp(radar.bursts / 2 * swell)
    chunks = []
    for start in range(0, len(joints), _CHUNK):
        frames = slice(start, start + _CHUNK)
        skin = patches(joints[frames], velocities[frames], skeleton, rng, glint=radar.glint)
        chunk = detect(skin._replace(amplitude=skin.amplitude * loudness[frames]), radar, rng)
        chunk["frame"] += start
        chunks.append(chunk)
    body = _blurred(_thinned(np.concatenate(chunks), len(joints), radar, rng), radar, rng)
    walls = room.draw_room(joints, radar, rng)
    others = [room.ghosts(body, walls, radar, rng), room.clutter(len(joints), walls, radar, rng)]
    if radar.floor_ghosts:
        others.append(room.floor_ghosts(body, radar, rng))
    # A fixture outshines whatever shares its cell.
    points = np.concatenate([room.fixtures(joints[:, 0], walls, radar, rng), body, *others])
    points = points[_sent(points, radar, rng)]
    return np.split(_cloud(points, radar), np.searchsorted(points["frame"], range(1, len(joints))))


def _thinned(body: np.ndarray, frames: int, radar: Radar, rng: np.random.Generator) -> np.ndarray:
    """One threshold serves the whole scene, so frames with a weak echo are left empty."""
    if radar.body_points is None:
        return body
    # Firmware's thresholds fall with range, though less than echoes do.
    order = preference(body["intensity"] * body["range_cell"], rng.random(len(body)), radar)
    return body[np.sort(np.argsort(-order)[: round(radar.body_points * frames)])]


def _blurred(body: np.ndarray, radar: Radar, rng: np.random.Generator) -> np.ndarray:
    body["up"] *= radar.elevation_scale
    if radar.wild_share or any(radar.angle_noise):
        wild = rng.random(len(body)) < radar.wild_share
        for angle, usual, far in zip(("across", "up"), radar.angle_noise, WILD, strict=True):
            body[angle] = np.clip(rng.normal(body[angle], np.where(wild, far, usual)), -1, 1)
    return body


def frame_count(samples: int, joint_rate: float, radar: Radar) -> int:
    """How many of the radar's frames fall within so many samples of motion."""
    return int((samples - 1) / joint_rate * radar.frame_rate + 1e-6) + 1


def _at_frames(joints: np.ndarray, rate: float, radar: Radar) -> tuple[np.ndarray, np.ndarray]:
    """Positions and velocities at the radar's frames."""
    frames_s = np.arange(frame_count(len(joints), rate, radar)) / radar.frame_rate
    path = CubicSpline(np.arange(len(joints)) / rate, joints)
    return path(frames_s), path(frames_s, 1)


def _sent(points: np.ndarray, radar: Radar, rng: np.random.Generator) -> np.ndarray:
    """Indices of one point a cell, frame by frame. A frame with too many keeps some at random."""
    range_cells = int(radar.max_range_m / radar.range_step_m) + 1
    in_range = np.flatnonzero((points["range_cell"] > 0) & (points["range_cell"] < range_cells))
    frame, doppler, distance = (
        points[k][in_range] for k in ("frame", "doppler_cell", "range_cell")
    )
    cell = (frame * radar.doppler_cells + doppler % radar.doppler_cells) * range_cells + distance
    _, first = np.unique(cell, return_index=True)
    frame = frame[first]
    shuffled = np.argsort(frame + rng.random(len(frame)))
    place_in_frame = np.arange(len(frame)) - np.searchsorted(frame, frame)
    return in_range[first[np.sort(shuffled[place_in_frame < radar.max_points])]]


def _cloud(points: np.ndarray, radar: Radar) -> np.ndarray:
    points["across"] = np.round(points["across"] / ANGLE_CELL) * ANGLE_CELL
    if not radar.has_elevation:
        points["up"] = 0
    doppler = points["doppler_cell"] * radar.doppler_sign * radar.doppler_step_mps
    columns = [room.positions(points, radar), doppler, np.ceil(points["intensity"])]
    return np.column_stack(columns).astype(np.float32)
