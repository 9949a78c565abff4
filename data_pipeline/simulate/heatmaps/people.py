"""Who is in a room, what they do, and where."""

from typing import NamedTuple

import numpy as np

from data_pipeline.heatmaps.records import FRAME_RATE
from data_pipeline.simulate.body import JOINT, RATE, Physique, rotation, turned
from data_pipeline.simulate.heatmaps.rooms import Room
from data_pipeline.simulate.motion import BASIC_ACTIVITIES, perform

# Of the pelvis. The maps reach from 1 m left of the camera to 4 m right of it.
NEAREST_M, FARTHEST_M, LEFTMOST_M, RIGHTMOST_M = 1.8, 6.0, -0.7, 3.5
WIDEST = 0.72  # Right over ahead. The image ends at 0.84.
ELBOW_ROOM_M = 0.35  # Round each person.

_STEP = round(RATE / FRAME_RATE)
_WEIGHTS = {"walk": 16.0, "turn": 3.0, "sit": 6.0, "lie_down": 0.0}  # Each exercise has 1.
_LEAD_IN_S = 8.0  # At most, so that a short clip can show any part of an activity.
_APART = 0.12  # In right over ahead: about a body's width at 3.5 m.
_TRIES = 64


class Actor(NamedTuple):
    activity: str
    joints: np.ndarray  # [frames, 22, 3], from the camera
    velocities: np.ndarray
    girth: float  # Of the silhouette; 1 is usual.


def cast(room: Room, count: int, frames: int, rng: np.random.Generator) -> list[Actor]:
    """New people, who keep in view and out of each other's and the furniture's way if they can."""
    weights = np.array([_WEIGHTS.get(activity, 1) for activity in BASIC_ACTIVITIES])
    actors: list[Actor] = []
    for activity in rng.choice(BASIC_ACTIVITIES, count, p=weights / weights.sum()).tolist():
        lead_in = 1 + int(rng.integers(round(_LEAD_IN_S * RATE)))
        motion = perform(Physique.draw(rng), activity, lead_in + _STEP * frames, rng)[lead_in - 1 :]
        facing = {"walk": 0.0, "turn": 0.4}.get(activity, 0.7)
        motion = _place(motion, facing, room, actors, rng)
        velocities = np.gradient(motion, axis=0) * RATE
        actors.append(
            Actor(activity, motion[1::_STEP], velocities[1::_STEP], rng.uniform(0.92, 1.3))
        )
    return actors


def _place(
    motion: np.ndarray, facing: float, room: Room, others: list[Actor], rng: np.random.Generator
) -> np.ndarray:
    """With probability `facing`, the person roughly faces the camera."""
    low = np.array([LEFTMOST_M, NEAREST_M])
    high = np.minimum((RIGHTMOST_M, FARTHEST_M), room.walls[1, :2] - 2 * ELBOW_ROOM_M)
    ahead = rng.triangular(NEAREST_M, 2.8, high[1], _TRIES)
    right = rng.uniform(LEFTMOST_M, np.minimum(WIDEST * ahead, high[0]))
    spots = np.column_stack([right, ahead, np.full(_TRIES, room.walls[0, 2])])
    x, y, _ = (motion[:, JOINT["left_hip"]] - motion[:, JOINT["right_hip"]]).mean(axis=0)
    spread = 0.3 if rng.random() < facing else 2 * np.pi
    turns = rotation("z", rng.normal(-np.arctan2(right, ahead) - np.arctan2(y, x), spread))
    motion = motion - motion[:, 0].mean(axis=0) * (1, 1, 0)

    paths = (turned(turns[:, None], motion[1::_STEP, 0]) + spots[:, None])[..., :2]
    faults = [
        np.maximum(low - paths, paths - high).max(axis=-1),
        paths[..., 0] - WIDEST * paths[..., 1],
        *(
            ELBOW_ROOM_M - np.maximum(piece[0, :2] - paths, paths - piece[1, :2]).max(axis=-1)
            for piece in room.furniture
        ),
        *(
            2 * ELBOW_ROOM_M - np.linalg.norm(paths - other.joints[:, 0, :2], axis=-1)
            for other in others
        ),
    ]
    cost = np.maximum(faults, 0).max(axis=(0, 2))
    for other in others:  # People may pass behind each other, but should not stay there.
        theirs = other.joints[:, 0]
        apart = abs(paths[..., 0] / paths[..., 1] - theirs[:, 0] / theirs[:, 1]).mean(axis=1)
        cost += np.maximum(_APART - apart, 0)
    best = cost.argmin()
    return motion @ turns[best].T + spots[best]
