"""The small simulated data set of the demo, split by person."""

from dataclasses import replace

import numpy as np

from data_pipeline.records import Dataset, Piece, Recording, Split, Subset
from data_pipeline.simulate.body import RATE, Physique, rotation, turned
from data_pipeline.simulate.motion import ACTIONS, perform
from data_pipeline.simulate.posture import wander
from data_pipeline.simulate.radar import record
from data_pipeline.simulate.settings import Radar
from data_pipeline.skeletons import SMPL_22

# It keeps what does not move, so that no frame is empty. Such strong echoes make ghosts easily.
RADAR = Radar(clutter_removal=False, ghost_strength=0.01)


def simulate_recording(person: int, action: str, frames: int, seed: int = 0) -> Recording:
    """The person roughly faces the radar at about 2.4 m, and drifts about."""
    body = Physique.draw(np.random.default_rng([seed, person]))
    rng = np.random.default_rng([seed, person, 1 + ACTIONS.index(action)])
    samples = max(round((frames - 1) * RATE / RADAR.frame_rate) + 1, 2)
    joints = perform(body, action, samples, rng)
    joints = turned(rotation("z", wander(samples, 0.4, 15, rng))[:, None], joints)
    joints[..., 0] += wander(samples, 0.7, 17, rng)[:, None]
    joints[..., 1] += wander(samples, 0.6, 13, rng)[:, None] + 2.4
    seen = RADAR.mounting.to_sensor(joints)
    recording = record(f"person{person}/{action}", seen, SMPL_22, RATE, RADAR, rng)
    return replace(recording, subject=f"person{person}", action=action)


def simulate_dataset(people: int = 24, frames: int = 100, seed: int = 0) -> Dataset:
    """Everyone does every action. An eighth of the people validate, and another eighth test."""
    held_out = max(1, people // 8)
    subsets: list[Subset] = ["train"] * (people - 2 * held_out)
    subsets += ["validation"] * held_out
    subsets += ["test"] * held_out
    recordings = []
    split: Split = {}
    for person, subset in enumerate(subsets):
        for action in ACTIONS:
            recordings.append(simulate_recording(person, action, frames, seed))
            split.setdefault(subset, []).append(Piece(recordings[-1].name, 0, frames))
    return Dataset(recordings, {"cross_subject": split}, simulated=True)
