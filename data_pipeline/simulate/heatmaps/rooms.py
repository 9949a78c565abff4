"""Rooms: walls, furniture and what they reflect. Places are from the camera."""

from dataclasses import dataclass

import numpy as np

from data_pipeline.simulate.heatmaps.rig import RADAR_AT, Reflectors

MOST_FURNITURE = 6
# The least and the greatest width, depth and height, and how common each is.
_FURNITURE = (
    ((0.9, 0.6, 0.68), (1.8, 0.9, 0.78), 0.35),  # A desk.
    ((0.4, 0.4, 0.45), (0.6, 0.6, 0.95), 0.4),  # A chair, or a box.
    ((0.5, 0.35, 1.1), (1.2, 0.6, 2.0), 0.25),  # A cabinet.
)
_TALL_M = 1.0  # What is taller stands by the far wall.


@dataclass(frozen=True)
class Room:
    walls: np.ndarray  # [2, 3]: the lowest corner and the highest
    furniture: np.ndarray  # [pieces, 2, 3]
    mirrors: np.ndarray  # The share of an echo that each of `SURFACES` passes on.
    still: Reflectors

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Room":
        walls = rng.uniform([(-3.5, 0, -1.2), (2.2, 4.8, 1.4)], [(-1.2, 0, -1.0), (5, 8.2, 2.0)])
        pieces = [_piece(walls, rng) for _ in range(rng.integers(MOST_FURNITURE + 1))]
        furniture = np.reshape(pieces, (-1, 2, 3))
        mirrors = rng.uniform(0.03, 0.3, len(SURFACES))
        return cls(walls, furniture, mirrors, _clutter(walls, furniture, rng))


# A corner of `walls` and an axis: the left, right and far walls, and the floor.
SURFACES = ((0, 0), (1, 0), (1, 1), (0, 2))


def _piece(walls: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    least, most, _ = _FURNITURE[rng.choice(len(_FURNITURE), p=[kind[2] for kind in _FURNITURE])]
    size = rng.uniform(least, most)
    if size[2] < _TALL_M and rng.random() < 0.5:
        size = size[[1, 0, 2]]
    low = rng.uniform((walls[0, 0], 1.8, 0), (*(walls[1, :2] - size[:2]), 0))
    low[2] = walls[0, 2]
    if size[2] > _TALL_M:
        low[1] = walls[1, 1] - size[1]
    return np.array([low, low + size])


def _clutter(walls: np.ndarray, furniture: np.ndarray, rng: np.random.Generator) -> Reflectors:
    places, strengths = [], []

    def scatter(box: np.ndarray, count: int, strength: float, spread: float) -> None:
        places.append(rng.uniform(box[0], box[1], (count, 3)))
        strengths.append(strength * rng.lognormal(0, spread, count))

    def face(box: np.ndarray, corner: int, axis: int, thickness: float = 0.05) -> np.ndarray:
        flat = box.copy()
        flat[:, axis] = box[corner, axis] + np.array([-thickness, thickness])
        return flat

    rough = rng.lognormal(0, 0.4)
    inside = walls + np.array([(0, 1.2, 0), (0, 0, 0)])
    far = walls + np.array([(0, 2.5, 0), (0, 0, 0)])
    scatter(face(walls, 1, 1, 0.25), 200, 0.06 * rough, 0.8)
    for corner, axis in ((0, 0), (1, 0), (0, 2), (1, 2)):
        scatter(face(inside, corner, axis), 80, 0.008 * rough, 0.9)
    # The far wall's own flash, the room beyond it, and fittings of metal.
    scatter(np.array([(-0.2, walls[1, 1], -0.4), (0.3, walls[1, 1], 0)]), 2, 0.3, 0.6)
    scatter(np.array([(-4, walls[1, 1], walls[0, 2]), (5, 9, walls[1, 2])]), 250, 0.05 * rough, 0.8)
    # Echoes that have bounced several times seem to come from anywhere in the far half.
    scatter(np.array([(-4, 3.5, -1.5), (5, 9, 1.5)]), 400, 0.012 * rough, 0.5)
    for corner, axis in SURFACES[:3]:
        scatter(face(far, corner, axis), rng.poisson(1.5), 0.6, 0.7)
    for piece in furniture:
        shine = rng.lognormal(0, 0.5)
        scatter(face(piece, 0, 1, 0.02), 14, 0.03 * shine, 0.8)
        scatter(face(piece, 1, 2, 0.02), 8, 0.012 * shine, 0.8)
    # What leaks from the transmitters to the receivers looks like an echo from very near.
    scatter(RADAR_AT + np.array([(-0.2, 0.03, -0.2), (0.2, 0.15, 0.2)]), 40, 1.5e-4, 0.4)
    xyz = np.concatenate(places) - RADAR_AT
    return Reflectors(xyz, np.zeros(len(xyz)), np.concatenate(strengths))
