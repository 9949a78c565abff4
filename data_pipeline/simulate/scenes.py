"""Training data: one person at a time, anywhere in a room, seen by a simulated radar."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.records import Dataset, Pending, Piece, Recording, Split, Subset
from data_pipeline.simulate.body import RATE, Physique, in_skeleton
from data_pipeline.simulate.clips import replay, usable_joints
from data_pipeline.simulate.motion import ACTIVITIES, perform
from data_pipeline.simulate.placement import place
from data_pipeline.simulate.radar import frame_count, record
from data_pipeline.simulate.sensors import draw_radar
from data_pipeline.simulate.settings import Radar
from data_pipeline.skeletons import Skeleton

__all__ = ["ACTIVITIES", "Radar", "simulate_activity", "simulate_scenes"]

CLIP = "clip"
CLIP_SHARE = 0.4  # Of the time.
SHORTEST_CLIP_S = 1.0
CLIP_SHARE_OF_MANY = 0.12  # With many radars there is more to learn, and dancing can wait.
MOUNTING_GIVEN = 0.4  # The share of their scenes whose recording says how the radar is mounted.
_WEIGHTS = {  # Each of the others has 1.
    **{"walk": 5.0, "pace": 13.0, "walk_backwards": 4.5, "walk_past": 0.0},
    **{"sit": 1.5, "sit_still": 3.0, "come_and_sit": 2.0, "stand_still": 2.5, "lie_down": 1.5},
    **{"squat": 1.5, "bob": 3.5, "wave": 6.0, "box": 1.5, "jump": 1.5, "star_jump": 1.5},
}
_AT_ANY_HEADING = ("walk", "turn", "sit", "lie_down", "lie_on_side", "sit_still", "come_and_sit")
_STILL = ("stand_still", "sit_still", "lie_on_side")
_SHARES: dict[Subset, float] = {"train": 0.8, "validation": 0.1, "test": 0.1}


def simulate_activity(
    activity: str, seconds: float, radar: Radar, skeleton: Skeleton, seed: int
) -> Recording:
    """The seed picks the person, their motion, their place and the room."""
    rng = np.random.default_rng([seed, *activity.encode()])
    joints = perform(Physique.draw(rng), activity, _samples(seconds, radar), rng)
    joints = place(joints, 0.4 if activity in _AT_ANY_HEADING else 0.7, radar, rng)
    return _watch(joints, activity, radar, skeleton, seed, rng)


def simulate_scenes(
    clips: Sequence[Recording], minutes: float, radar: Radar | None, skeleton: Skeleton, seed: int
) -> Dataset:
    """Every recording is of a new person, and no clip is in two subsets.

    With no `radar`, each also has one of its own.
    """
    if not 0 < minutes < np.inf:
        raise InputError(f"The minutes to simulate must be positive, not {minutes}.")
    rng = np.random.default_rng(seed)
    usable = [clip for clip in clips if _usable_s(clip) >= SHORTEST_CLIP_S]
    shuffled = [usable[i] for i in rng.permutation(len(usable))]
    held_out = max(round(len(usable) / 10), int(len(usable) >= 3))
    pools = shuffled[2 * held_out :], shuffled[:held_out], shuffled[held_out : 2 * held_out]

    recordings = []
    split: Split = {}
    for (subset, share), pool in zip(_SHARES.items(), pools, strict=True):
        clip_share = CLIP_SHARE if radar else CLIP_SHARE_OF_MANY
        for source, seconds in _schedule(pool, 60 * minutes * share, clip_share, rng):
            person = int(rng.integers(2**48))
            action = source if isinstance(source, str) else CLIP
            own = radar or radar_for(action, rng)
            arguments = (seconds, own, skeleton, person)
            if isinstance(source, str):
                read = partial(simulate_activity, source, *arguments)
            else:
                read = partial(_simulate_clip, source, *arguments)
            # Nothing tells the floor from someone who is never seen upright.
            given = 0.85 if action in ("sit_still", "lie_on_side") else MOUNTING_GIVEN
            if not radar and rng.random() > given:
                read = partial(_without_mounting, read)
            name, frames = _name(person, action), frame_count(_samples(seconds, own), RATE, own)
            recordings.append(Pending(name, read, ()))
            split.setdefault(subset, []).append(Piece(name, 0, frames))
    left_out = len(clips) - len(usable)
    note = f"Left out {left_out} clips that have under {SHORTEST_CLIP_S:g} s of whole poses."
    return Dataset(recordings, {"cross_subject": split}, (note,) * bool(left_out), simulated=True)


def radar_for(action: str, rng: np.random.Generator) -> Radar:
    radar = draw_radar(rng)
    if action in _STILL and radar.clutter_removal and radar.body_points:
        return replace(radar, body_points=max(radar.body_points * rng.uniform(0.03, 0.4), 0.8))
    return radar


def _without_mounting(read: Callable[[], Recording]) -> Recording:
    return replace(read(), mounting=None)


def _schedule(
    clips: Sequence[Recording], total_s: float, clip_share: float, rng: np.random.Generator
) -> list[tuple[Recording | str, float]]:
    """Clips and activities, with the seconds that each is to last."""
    weights = np.array([_WEIGHTS.get(activity, 1) for activity in ACTIVITIES])
    lengths_s = np.array([_usable_s(clip) for clip in clips])
    schedule: list[tuple[Recording | str, float]] = []
    so_far_s = clips_s = 0.0
    while so_far_s < total_s:
        seconds = rng.uniform(10, 20)
        if clips and clips_s < clip_share * so_far_s:
            index = rng.choice(len(clips), p=lengths_s**0.5 / np.sum(lengths_s**0.5))
            seconds = float(np.clip(lengths_s[index], 5, seconds))
            schedule.append((clips[index], seconds))
            clips_s += seconds
        else:
            schedule.append((str(rng.choice(ACTIVITIES, p=weights / weights.sum())), seconds))
        so_far_s += seconds
    return schedule


def _simulate_clip(
    clip: Recording, seconds: float, radar: Radar, skeleton: Skeleton, seed: int
) -> Recording:
    rng = np.random.default_rng(seed)
    samples = _samples(seconds, radar)
    joints = replay(usable_joints(clip), clip.frame_rate, Physique.draw(rng), samples, rng)
    return _watch(place(joints, 0.5, radar, rng), CLIP, radar, skeleton, seed, rng)


def _watch(
    joints: np.ndarray,
    action: str,
    radar: Radar,
    skeleton: Skeleton,
    seed: int,
    rng: np.random.Generator,
) -> Recording:
    seen = radar.mounting.to_sensor(in_skeleton(joints, skeleton))
    # People reflect more or less, and rooms are more or less cluttered.
    gain, clutter = rng.lognormal(0, (0.25, 0.6)).tolist()
    radar = replace(radar, gain=radar.gain * gain, clutter_points=radar.clutter_points * clutter)
    recording = record(_name(seed, action), seen, skeleton, RATE, radar, rng)
    return replace(recording, subject=f"person{seed}", action=action)


def _name(person: int, action: str) -> str:
    return f"person{person}/{action}"


def _usable_s(clip: Recording) -> float:
    return (len(usable_joints(clip)) - 1) / clip.frame_rate


def _samples(seconds: float, radar: Radar) -> int:
    """Just enough motion to reach the last frame that starts within `seconds`."""
    if not 0 < seconds < np.inf:
        raise InputError(f"The seconds to simulate must be positive, not {seconds}.")
    last_s = (round(seconds * radar.frame_rate) - 1) / radar.frame_rate
    return max(int(np.ceil(last_s * RATE - 1e-6)) + 1, 2)
