"""Sitting and lying down, and getting up again. The seat and the bed themselves give no echo."""

import numpy as np

from data_pipeline.simulate.body import Physique, rotation, turned
from data_pipeline.simulate.gait import arrive
from data_pipeline.simulate.posture import ARMS, Posture, ease

FLESH_M = 0.12  # From the pelvis and the spine to what they rest on.


def sit(p: Posture, person: Physique, rng: np.random.Generator) -> None:
    progress = _there_and_back(p.time_s, rng.uniform(1.3, 2.4), rng)
    _sit_down(p, person, progress, rng.uniform(0.38, 0.5))
    p.recline += rng.uniform(-0.25, 0.25) * ease(progress, 0.6)
    p.move_arms(ARMS[rng.choice(["on_lap", "on_lap", "clasped", "down"])], ease(progress))


def stand_still(p: Posture, person: Physique, rng: np.random.Generator) -> None:
    p.move_arms(ARMS[rng.choice(["down", "down", "down", "folded", "on_hips", "clasped"])])
    _fidget(p, rng)


def sit_still(p: Posture, person: Physique, rng: np.random.Generator) -> None:
    _take_seat(p, person, np.ones(len(p.pelvis)), rng)


def come_and_stand(p: Posture, person: Physique, rng: np.random.Generator) -> None:
    arrive(p, person, rng)
    _fidget(p, rng)


def come_and_sit(p: Posture, person: Physique, rng: np.random.Generator) -> None:
    there_s = arrive(p, person, rng)
    progress = (p.time_s - there_s) / rng.uniform(1.3, 2.4)
    _take_seat(p, person, np.clip(progress, 0, 1), rng)


def sit_on_floor(p: Posture, person: Physique, rng: np.random.Generator) -> None:
    progress = _there_and_back(p.time_s, rng.uniform(2, 3.5), rng, rest_s=8)
    _sit_down(p, person, progress, 0.03)
    p.toes[..., 1] -= rng.uniform(0, 0.45) * person.leg_m * ease(progress, 0.8)[:, None]
    p.move_arms(ARMS[rng.choice(["on_lap", "on_desk"])], ease(progress))


def crouch(p: Posture, person: Physique, rng: np.random.Generator) -> None:
    """Down to the floor with the hands, by the back or by the knees."""
    down, knees = ease(_there_and_back(p.time_s, rng.uniform(0.9, 2), rng)), rng.uniform()
    p.pelvis += down[:, None] * person.leg_m * np.array([0, 0.22, -0.1 - 0.55 * knees])
    p.lean += (1.5 - 0.7 * knees) * down
    p.level_arms()


def lie_on_side(p: Posture, person: Physique, rng: np.random.Generator) -> None:
    """Lies down, rolls on to either side with the knees drawn up, and stays there."""
    time_s = p.time_s + rng.choice([0, 0, 10])
    move_s = rng.uniform(2, 5)
    _lie(p, person, np.clip((time_s - 1.5) / move_s, 0, 1), rng)
    rolled = ease(time_s, move_s + 1.5, move_s + 3.5)
    p.roll += rng.choice([-1, 1]) * rng.uniform(1.1, 1.7) * rolled
    drawn_up = rng.uniform(0.05, 0.35) * rolled[:, None, None]
    p.toes[..., :2] += drawn_up * (p.pelvis[:, None] - p.toes)[..., :2]
    p.move_arms(ARMS[rng.choice(["on_lap", "guard", "on_desk"])], rolled)
    _fidget(p, rng)


def _take_seat(
    p: Posture, person: Physique, progress: np.ndarray, rng: np.random.Generator
) -> None:
    """Upright, sunk into a sofa with the legs out, or bent over a desk."""
    slouch, settled = rng.triangular(-1, 0, 1), ease(progress, 0.6)
    _sit_down(p, person, progress, rng.uniform(0.42, 0.52) - 0.1 * max(slouch, 0))
    p.recline += 0.55 * slouch * settled
    p.toes[..., 1] -= settled[:, None] * rng.normal(0.25 * slouch, 0.05, 2).clip(-0.15, 0.25)
    styles = ["on_desk", "on_lap"] if slouch < 0 else ["on_lap", "on_lap", "folded", "clasped"]
    p.move_arms(ARMS[rng.choice(styles)], ease(progress))
    _fidget(p, rng)


def _fidget(p: Posture, rng: np.random.Generator) -> None:
    """Now and then a hand comes up, and the trunk shifts."""
    time_s = p.time_s
    for at_s in rng.uniform(0, time_s[-1], 1 + rng.poisson(time_s[-1] / 12)):
        effort = ease(1 - abs(time_s - at_s) / rng.uniform(0.8, 2))
        side, aim = rng.integers(2), ARMS[rng.choice(["guard", "on_desk", "clasped"])]
        p.arms[:, side] += rng.uniform(0.3, 1) * effort[:, None, None] * (aim - p.arms[:, side])
        p.lean += rng.normal(0, 0.07) * effort


def lie_down(p: Posture, person: Physique, rng: np.random.Generator) -> None:
    """On the back: on the floor, or on a bed, by sitting on its edge and swinging the legs up."""
    _lie(p, person, _there_and_back(p.time_s, rng.uniform(3.5, 5.5), rng), rng)


def _lie(p: Posture, person: Physique, progress: np.ndarray, rng: np.random.Generator) -> None:
    on_bed = rng.random() < 0.5
    height = rng.uniform(0.35, 0.55) if on_bed else 0.03
    _sit_down(p, person, np.minimum(2 * progress, 1), height)
    p.move_arms(ARMS["on_lap"], ease(progress, 0, 0.4) - rng.uniform(0.6, 1) * ease(progress, 0.6))

    back, swivel = ease(progress, 0.5), ease(progress, 0.55, 0.9)
    p.recline += rng.uniform(1.4, 1.52) * back
    p.toes_up += 1.1 * back
    p.heading += on_bed * rng.choice([-1, 1]) * np.pi / 2 * swivel
    seat = p.pelvis[:, None] * (1, 1, 0)
    toes = p.toes - seat
    stretch = person.leg_m * rng.uniform(0.85, 1, 2) + 0.05
    toes[..., 1] += back[:, None] * (-stretch - toes[..., 1])
    toes[..., 2] += (height * ease(progress, 0.48, 0.8) + 0.17 * back)[:, None]
    p.toes[:] = seat + turned(rotation("z", p.heading)[:, None], toes)


def _sit_down(p: Posture, person: Physique, progress: np.ndarray, seat_m: float) -> None:
    down = ease(progress)
    p.pelvis[:, 1] += 0.52 * person.leg_m * down
    p.pelvis[:, 2] += (seat_m + FLESH_M - person.pelvis_height_m) * down
    p.lean += 0.7 * person.vigour * np.sin(np.pi * down)  # To keep the weight over the feet.


def _there_and_back(
    time_s: np.ndarray, move_s: float, rng: np.random.Generator, rest_s: float = 3.5
) -> np.ndarray:
    """Goes steadily from 0 to 1 and back, again and again, and waits at both ends."""
    rounds = int(time_s[-1] / (2 * move_s)) + 1
    spans = rng.uniform(
        (0.3, move_s, 1, move_s), (1.5, 1.2 * move_s, rest_s, 1.2 * move_s), (rounds, 4)
    )
    return np.interp(time_s, np.cumsum(spans), np.tile([0, 1, 1, 0], rounds))
