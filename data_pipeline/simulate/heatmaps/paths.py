"""The echoes of moving people: straight, shadowed by what is in the way, and by way of a wall."""

from collections.abc import Sequence

import numpy as np

from data_pipeline.simulate.body import JOINT
from data_pipeline.simulate.heatmaps.people import Actor
from data_pipeline.simulate.heatmaps.rig import RADAR_AT, Reflectors, joined
from data_pipeline.simulate.heatmaps.rooms import SURFACES, Room
from data_pipeline.simulate.surface import patches
from data_pipeline.skeletons import SMPL_22

# The amplitude that is left of an echo from behind each.
BEHIND_FURNITURE, BEHIND_PERSON = 0.4, 0.25
_TRUNK_M = np.array([0.18, 0.12, 0.1])  # What a person's shadow adds to their head and pelvis.
_GHOST_STRIDE = 8  # One patch in this many stands for the rest in a ghost.


def moving_reflectors(
    room: Room, actors: Sequence[Actor], frames: int, rng: np.random.Generator
) -> Reflectors:
    """[frames, reflectors]."""
    found = [Reflectors(np.zeros((frames, 0, 3)), np.zeros((frames, 0)), np.zeros((frames, 0)))]
    for actor in actors:
        skin = patches(actor.joints - RADAR_AT, actor.velocities, SMPL_22, rng, evenly=True)
        xyz = skin.xyz.astype(float)
        strength = skin.amplitude * rng.lognormal(0, 0.25)  # People reflect more or less.
        for piece in room.furniture:
            strength[_is_behind(xyz, piece - RADAR_AT)] *= BEHIND_FURNITURE
        for other in actors:
            if other is not actor:
                strength[_is_behind(xyz, _shadow(other, room)[:, :, None])] *= BEHIND_PERSON
        body = Reflectors(xyz, skin.speed, strength)
        found += [body, *_ghosts(body, room, rng)]
    return joined(found, axis=1)


def _shadow(actor: Actor, room: Room) -> np.ndarray:
    """[2, frames, 3]: a box from the floor to the head, from the radars."""
    spine = actor.joints[:, [JOINT["pelvis"], JOINT["head"]]]
    low, high = spine.min(axis=1) - _TRUNK_M, spine.max(axis=1) + _TRUNK_M
    low[:, 2] = room.walls[0, 2]
    return np.array([low, high]) - RADAR_AT


def _is_behind(xyz: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Whether the line from the radars to each place passes through a box."""
    reach = np.where(xyz == 0, 1e-9, xyz)
    first, second = box[0] / reach, box[1] / reach
    enters, leaves = np.minimum(first, second).max(-1), np.maximum(first, second).min(-1)
    return (enters < leaves) & (enters > 0) & (enters < 1)


def _ghosts(body: Reflectors, room: Room, rng: np.random.Generator) -> list[Reflectors]:
    """For each surface: out by it, back by it, and both. They keep the Doppler of the body."""
    found = []
    for (corner, axis), share in zip(SURFACES, room.mirrors, strict=True):
        some = slice(rng.integers(_GHOST_STRIDE), None, _GHOST_STRIDE)
        xyz, speed, strength = (values[:, some] for values in body)
        strength = strength * np.sqrt(_GHOST_STRIDE)
        image = xyz.copy()
        image[..., axis] = 2 * (room.walls[corner] - RADAR_AT)[axis] - xyz[..., axis]
        near, far = (np.linalg.norm(place, axis=-1, keepdims=True) for place in (xyz, image))
        # The receivers find the direction from which an echo arrives.
        for arrival in (xyz / near, image / far):
            found.append(Reflectors(arrival * (near + far) / 2, speed, share * strength))
        found.append(Reflectors(image, speed, share**2 * strength))
    return found
