"""Exercises in place. A side is 0 for the left and 1 for the right."""

import numpy as np

from data_pipeline.simulate.body import OUTWARDS, Physique, rotation, turned
from data_pipeline.simulate.posture import ARMS, Posture, ease, wander


def raise_arms(p: Posture, person: Physique, rng: np.random.Generator, sides: list[int]) -> None:
    effort, _ = _repetitions(p, person, rng)
    _lift_arms(p, sides, rng.uniform(1.3, 2.5) * effort, rng)


def squat(p: Posture, person: Physique, rng: np.random.Generator) -> None:
    effort, _ = _repetitions(p, person, rng)
    p.pelvis += effort[:, None] * person.leg_m * np.array([0, 0.2, -rng.uniform(0.3, 0.6)])
    p.lean += rng.uniform(0.2, 0.7) * effort
    _hold_arms(p, ["forward", "forward", "clasped"], effort, rng)
    p.level_arms()


def jumping_jack(p: Posture, person: Physique, rng: np.random.Generator) -> None:
    """The gentle kind, in which the feet step out in turn."""
    effort, number = _repetitions(p, person, rng, pace=1.4)
    _lift_arms(p, [0, 1], 2.4 * effort, rng)
    for side in (0, 1):
        _step(p, side, (0.4 * OUTWARDS[side] * person.leg_m, 0), effort * (number % 2 == side), 0.4)


def bob(p: Posture, person: Physique, rng: np.random.Generator) -> None:
    """Quick squats, in which the head comes well forward."""
    effort, _ = _repetitions(p, person, rng, pace=rng.uniform(1.1, 1.9))
    p.pelvis += effort[:, None] * person.leg_m * rng.uniform((0, 0.05, -0.65), (0, 0.25, -0.3))
    p.lean += rng.uniform(0.5, 1.1) * effort
    _hold_arms(p, ["forward", "clasped", "clasped", "guard", "down", "on_hips"], effort, rng)
    p.level_arms()


def jump(p: Posture, person: Physique, rng: np.random.Generator) -> None:
    phase = _hop(p, rng.uniform(1.0, 2.3), rng.uniform(0.05, 0.22), rng)
    p.move_arms(ARMS[rng.choice(["down", "down", "on_lap", "on_hips", "guard"])], rng.uniform())
    swing = rng.uniform(0, 0.9) * np.sin(2 * np.pi * phase)
    for side in (0, 1):
        swing_arm(p, side, swing * rng.uniform(0.4, 0.6))


def star_jump(p: Posture, person: Physique, rng: np.random.Generator) -> None:
    """Jumping jacks with both feet off the floor."""
    hops = _hop(p, rng.uniform(1.3, 2.1), rng.uniform(0.04, 0.1), rng)
    apart = abs((hops // 1 + ease(hops % 1, 0, 0.5) + 1) % 2 - 1)
    p.toes[..., 0] += rng.uniform(0.15, 0.35) * apart[:, None] * OUTWARDS
    _lift_arms(p, [0, 1], rng.uniform(1.9, 2.7) * (1 - np.cos(np.pi * (hops + 0.25))) / 2, rng)


def box(p: Posture, person: Physique, rng: np.random.Generator) -> None:
    effort, number = _repetitions(p, person, rng, pace=rng.uniform(2, 5))
    p.move_arms(ARMS[rng.choice(["guard", "guard", "clasped"])])
    p.toes[..., 1] += rng.normal(0, 0.12) * OUTWARDS
    p.pelvis[:, 2] -= rng.uniform(0, 0.06)
    for side in (0, 1):
        punch = np.minimum(effort, 1) * (number % 2 == side)
        aim = ARMS["forward"] + rng.normal((-0.2, 0, 0.05), 0.1)
        p.arms[:, side] += punch[:, None, None] * (aim - p.arms[:, side])
        p.heading -= OUTWARDS[side] * rng.uniform(0.1, 0.45) * punch
    p.lean += rng.uniform(0, 0.2) * effort


def wave(p: Posture, person: Physique, rng: np.random.Generator) -> None:
    """One arm or both: between two heights in any plane, or held up high."""
    sides = [[0], [1], [0, 1]][rng.integers(3)]
    effort, _ = _repetitions(p, person, rng, pace=rng.uniform(0.8, 2.2))
    if rng.random() < 0.5:
        angle = rng.uniform(0, 0.9) * rng.integers(2) + rng.uniform(0.7, 2) * effort
        bent, forwards = angle + rng.uniform(0, 1.2) ** 2 * effort, rng.triangular(-0.1, 0, 1.7)
    else:
        angle = rng.uniform(1.1, 2) + rng.uniform(0.1, 0.6) * effort
        bent = np.minimum(angle + rng.uniform(0, 1.1) + rng.uniform(0.3, 0.9) * effort, 3.4)
        forwards = rng.uniform(0.1, 0.9)
    plane = rotation("z", np.array(-forwards))
    for bone, lift in enumerate((angle, bent)):
        p.arms[:, sides, bone] = turned(plane @ rotation("y", -lift), ARMS["down"][bone])[:, None]


def _hop(p: Posture, per_s: float, height_m: float, rng: np.random.Generator) -> np.ndarray:
    """In the air for the first half of each hop. Gives the hops so far."""
    hops = p.time_s * per_s + wander(len(p.pelvis), 0.15, 7, rng) + 1
    rise = np.sin(2 * np.pi * hops)
    p.pelvis[:, 2] += np.where(rise > 0, height_m, 0.04 + 0.1 / per_s) * rise
    p.toes[..., 2] += height_m * np.maximum(rise, 0)[:, None]
    p.lean += 0.2 / per_s * np.maximum(-rise, 0)
    return hops


def march(p: Posture, person: Physique, rng: np.random.Generator) -> None:
    effort, number = _repetitions(p, person, rng, pace=3)
    p.move_arms(ARMS["on_lap"], rng.uniform(0.3, 1))
    knee = person.leg_m * np.array([0, -0.2, rng.uniform(0.2, 0.45)])
    for side in (0, 1):
        lift = effort * (number % 2 == side)
        p.toes[:, side] += lift[:, None] * knee
        swing_arm(p, side, -0.5 * lift)
        swing_arm(p, 1 - side, 0.7 * lift)


def front_lunge(p: Posture, person: Physique, rng: np.random.Generator, side: int) -> None:
    effort, _ = _repetitions(p, person, rng, pace=0.8, varied=False)
    stride = rng.uniform((-0.05, -0.95), (0.25, -0.6)) * (OUTWARDS[side], 1) * person.leg_m
    _lunge(p, side, tuple(stride), effort, 0.55, rng)
    p.pelvis[:, 2] -= rng.uniform(0.2, 0.45) * person.leg_m * ease(effort, 0.3)
    p.lean += rng.uniform(0, 0.35) * effort
    _hold_arms(p, ["down", "on_hips", "clasped", "clasped", "forward"], effort, rng)


def side_lunge(p: Posture, person: Physique, rng: np.random.Generator, side: int) -> None:
    effort, _ = _repetitions(p, person, rng, pace=0.8, varied=False)
    stride = (OUTWARDS[side] * rng.uniform(0.4, 0.8) * person.leg_m, 0)
    _lunge(p, side, stride, effort, 0.75, rng)
    p.pelvis += ease(effort, 0.3)[:, None] * (0, 0.1, -rng.uniform(0.1, 0.3) * person.leg_m)
    p.lean += rng.uniform(0, 0.5) * effort
    _hold_arms(p, ["spread", "spread", "on_hips", "clasped", "forward"], effort, rng)


def limb_extension(p: Posture, person: Physique, rng: np.random.Generator, side: int) -> None:
    """An arm and the leg below it rise sideways, and the trunk leans away."""
    effort, _ = _repetitions(p, person, rng)
    angle = rng.uniform(0.45, 1.1) * effort
    p.toes[:, side, 0] += OUTWARDS[side] * (person.leg_m * np.sin(angle) - 0.1 * effort)
    p.toes[:, side, 2] += person.leg_m * (1 - np.cos(angle))
    p.pelvis[:, 0] -= OUTWARDS[side] * 0.1 * effort
    p.side_lean -= OUTWARDS[side] * rng.uniform(0.05, 0.35) * effort
    p.arms[:, 1 - side] = ARMS[rng.choice(["down", "on_hips"])]
    _lift_arms(p, [side], rng.uniform(1.2, 2.2) * effort, rng)


def swing_arm(p: Posture, side: int, forwards: np.ndarray) -> None:
    p.arms[:, side] = turned(rotation("x", -forwards)[:, None], p.arms[:, side])


def _repetitions(
    p: Posture, person: Physique, rng: np.random.Generator, pace: float = 1, varied: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """An effort that rises from 0 to about 1 and falls back, and the number of each repetition."""
    cycles = p.time_s * pace / person.cycle_s + rng.uniform(1, 3)
    number, phase = np.divmod(cycles + wander(len(cycles), 0.1, 9, rng), 1)
    effort = ease(1 - abs(2 * phase - 1), rng.uniform(0, 0.2), rng.uniform(0.85, 1))
    if varied:
        effort *= person.vigour * rng.uniform(0.9, 1.05, int(number.max()) + 1)[number.astype(int)]
    return effort, number


def _lift_arms(p: Posture, sides: list[int], angle: np.ndarray, rng: np.random.Generator) -> None:
    forwards = rotation("z", np.array(-rng.uniform(0, 0.4)))
    lift = (forwards @ rotation("y", -angle))[:, None, None]
    p.arms[:, sides] = turned(lift, p.arms[:, sides])


def _hold_arms(p: Posture, styles: list[str], effort: np.ndarray, rng: np.random.Generator) -> None:
    p.move_arms(ARMS[rng.choice(styles)], effort if rng.random() < 0.3 else 1)


def _lunge(
    p: Posture,
    side: int,
    stride: tuple,
    effort: np.ndarray,
    followed: float,
    rng: np.random.Generator,
) -> None:
    """Some people step out each time, and some stay in their stride."""
    if rng.random() < 0.5:
        _step(p, side, stride, effort, followed)
    else:
        p.toes[:, side, :2] += stride
        p.pelvis[:, :2] += (0.45 + (followed - 0.45) * effort)[:, None] * stride


def _step(p: Posture, side: int, stride: tuple, effort: np.ndarray, followed: float) -> None:
    """A foot steps out and lands before the effort peaks. The pelvis follows part of the way."""
    travel = ease(effort, 0, 0.6)
    p.toes[:, side, :2] += travel[:, None] * stride
    p.toes[:, side, 2] += 0.07 * np.sin(np.pi * travel)
    p.pelvis[:, :2] += followed * effort[:, None] * stride
