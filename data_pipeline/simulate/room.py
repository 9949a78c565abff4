"""What a room adds to a cloud: ghosts by way of its walls, furniture, and false alarms."""

import numpy as np

from data_pipeline.simulate.detection import DETECTION, THRESHOLD, wrap
from data_pipeline.simulate.settings import Radar

FURNITURE = 4
GHOST_ELEVATION_NOISE = 0.5  # In sine. Several paths come back from a wall, and interfere.


def draw_room(joints: np.ndarray, radar: Radar, rng: np.random.Generator) -> np.ndarray:
    """The low and high corners [2, 3] of a room that holds the radar and all of `joints`."""
    inside = radar.mounting.to_room(np.concatenate([joints.reshape(-1, 3), np.zeros((1, 3))]))
    low = inside.min(axis=0) - (rng.uniform(0.7, 2.5), 0, 0)
    high = inside.max(axis=0) + rng.uniform((0.7, 0.6, 0.5), (2.5, 2.0, 1.2))
    return np.array([(low[0], low[1], 0), high])


def positions(points: np.ndarray, radar: Radar) -> np.ndarray:
    """[points, 3]. As in the firmware, y is 0 where the two angles contradict each other."""
    ahead = np.sqrt(np.maximum(1 - points["across"] ** 2 - points["up"] ** 2, 0))
    directions = np.column_stack([points["across"], ahead, points["up"]])
    return directions * (points["range_cell"] * radar.range_step_m)[:, None]


def ghosts(
    points: np.ndarray, room: np.ndarray, radar: Radar, rng: np.random.Generator
) -> np.ndarray:
    """Echoes that go one way straight and the other by a side wall, the far wall or the floor."""
    found, faintest = [], THRESHOLD * radar.noise
    if radar.selectivity and len(points):  # What has thinned the body thins its ghosts.
        faintest = max(faintest, 0.3 * np.quantile(points["intensity"], 0.1))
    for corner, axis in ((0, 0), (1, 0), (1, 1), (0, 2)):
        strength = radar.ghost_strength * rng.lognormal(0, 0.5)
        # A path opens and closes for a whole frame at a time.
        fading = rng.lognormal(0, 0.7, points["frame"].max(initial=0) + 1)
        intensity = points["intensity"] * strength * fading[points["frame"]]
        heard = intensity > faintest
        ghost = points[heard]
        mirrored = radar.mounting.to_room(positions(ghost, radar))
        mirrored[:, axis] = 2 * room[corner, axis] - mirrored[:, axis]
        image = _detections(radar.mounting.to_sensor(mirrored), radar)
        ghost["range_cell"] += np.maximum((image["range_cell"] - ghost["range_cell"]) // 2, 1)
        ghost["intensity"] = intensity[heard]
        image["up"] = (rng.normal(image["up"], GHOST_ELEVATION_NOISE) + 1) % 2 - 1
        returns_by_wall = rng.random(len(ghost)) < 0.7
        for angle in ("across", "up"):
            ghost[angle] = np.where(returns_by_wall, image[angle], ghost[angle])
        found.append(ghost)
    return np.concatenate(found)


def clutter(frames: int, room: np.ndarray, radar: Radar, rng: np.random.Generator) -> np.ndarray:
    """Furniture that flickers in a few places, and false alarms anywhere."""
    low, high = room
    count = rng.poisson(radar.clutter_points * frames)
    furniture = rng.uniform(low, high, (FURNITURE, 3))[rng.integers(FURNITURE, size=count)]
    is_furniture = rng.random((count, 1)) < 0.7
    xyz = np.where(is_furniture, rng.normal(furniture, 0.05), rng.uniform(low, high, (count, 3)))
    xyz = radar.mounting.to_sensor(xyz)
    points = _detections(xyz, radar)
    points["frame"] = rng.integers(frames, size=count)
    points["doppler_cell"] = wrap(np.round(rng.normal(0, 0.7, count)), radar)
    points["intensity"] = radar.noise * (THRESHOLD + rng.exponential(2, count))
    return points[xyz[:, 1] > 0]


def floor_ghosts(points: np.ndarray, radar: Radar, rng: np.random.Generator) -> np.ndarray:
    """Echoes that go both ways by the floor."""
    ghost = points[rng.random(len(points)) < radar.floor_ghosts]
    mirrored = radar.mounting.to_room(positions(ghost, radar)) * (1, 1, -1)
    image = _detections(radar.mounting.to_sensor(mirrored), radar)
    ghost["range_cell"], ghost["up"] = image["range_cell"], rng.normal(image["up"], 0.15)
    return ghost


def fixtures(
    pelvis: np.ndarray, room: np.ndarray, radar: Radar, rng: np.random.Generator
) -> np.ndarray:
    """Reflectors that fill one to three range cells, come and go, and waver in angle.

    `pelvis` is [frames, 3]. A third of them are within the person's reach at some time.
    """
    frames, found = len(pelvis), [np.zeros(0, DETECTION)]
    for _ in range(radar.fixtures):
        place = rng.uniform(*room)
        if rng.random() < 1 / 3:
            place[:2] = rng.normal(radar.mounting.to_room(rng.choice(pelvis))[:2], 0.55)
        if (xyz := radar.mounting.to_sensor(place[None]))[0, 1] <= 0:
            continue
        cells, slow = rng.integers(1, 4), smooth_noise(frames, 1.5 * radar.frame_rate, rng)
        seen = (slow + rng.normal(rng.uniform(0, 3), 0.7, frames) > 0).repeat(cells)
        points = _detections(xyz, radar).repeat(frames * cells)
        points["frame"], offsets = np.divmod(np.arange(len(points)), cells)
        points["range_cell"] += offsets
        for angle in ("across", "up"):
            waver = rng.lognormal(-6, 0.7) * (slow + rng.normal(size=frames))
            points[angle] += waver.repeat(cells)
        points["intensity"] = radar.noise * rng.uniform(5, 100)
        found.append(points[seen])
    return np.concatenate(found)


def smooth_noise(count: int, span: float, rng: np.random.Generator) -> np.ndarray:
    """With a deviation of about 1, and a new value every `span` samples."""
    places = np.arange(count) / span + rng.random()
    return 1.2 * np.interp(
        places, np.arange(places[-1] + 1), rng.normal(size=int(np.ceil(places[-1] + 1)))
    )


def _detections(xyz: np.ndarray, radar: Radar) -> np.ndarray:
    distance = np.linalg.norm(xyz, axis=1) + 1e-6
    points = np.zeros(len(xyz), DETECTION)
    points["range_cell"] = np.round(distance / radar.range_step_m)
    points["across"], points["up"] = xyz[:, 0] / distance, xyz[:, 2] / distance
    return points
