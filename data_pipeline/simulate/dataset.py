"""A simulated data set, split by person."""

import numpy as np

from data_pipeline.records import TI_CHANNELS, Dataset, Piece, Poses, Recording, Split, Subset
from data_pipeline.simulate.motion import ACTIONS, Person, perform
from data_pipeline.simulate.radar import observe
from data_pipeline.skeletons import SMPL_22

FRAME_RATE = 10.0


def simulate_recording(person: int, action: str, frames: int, seed: int = 0) -> Recording:
    body = Person.draw(np.random.default_rng([seed, person]))
    rng = np.random.default_rng([seed, person, 1 + list(ACTIONS).index(action)])
    time_s = np.arange(frames) / FRAME_RATE
    joints = perform(body, action, time_s, rng)
    clouds = observe(joints, SMPL_22, FRAME_RATE, rng)
    return Recording(
        name=f"person{person}/{action}",
        points=np.concatenate(clouds),
        lengths=np.array([len(cloud) for cloud in clouds]),
        frame_numbers=np.arange(frames),
        time_s=time_s,
        channels=TI_CHANNELS,
        frame_rate=FRAME_RATE,
        intensity="linear",
        poses=Poses.of_one_person(joints, SMPL_22),
        subject=f"person{person}",
        action=action,
    )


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
