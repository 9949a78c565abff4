"""Walking and turning: a path for the pelvis, and footsteps along it."""

import cmath

import numpy as np
from scipy.ndimage import gaussian_filter1d

from data_pipeline.simulate.body import RATE, Physique, rotation, turned
from data_pipeline.simulate.exercises import swing_arm, wave
from data_pipeline.simulate.posture import ARMS, Posture, ease

SWING = 0.42  # The share of a stride for which a foot is in the air.
TURN_RATE = 2.0  # At most, in radians a second.


def walk(p: Posture, person: Physique, rng: np.random.Generator) -> None:
    """From one spot to another within a circle, with a pause at some."""
    radius, pace = rng.uniform(0.9, 1.9), rng.uniform(0.6, 1.6) * person.leg_m
    # On the complex plane, where a heading of 0 is the direction -1j.
    place, goal, heading, pause_s = 0j, -1j * radius, 0.0, 0.0
    steps = []
    for _ in p.pelvis:
        if abs(goal - place) < 0.35:
            goal = -radius * place / abs(place) * cmath.exp(1j * rng.uniform(-1.2, 1.2))
            pause_s = rng.uniform(0.5, 3) if rng.random() < 0.25 else 0
        pause_s -= 1 / RATE
        forwards = -1j * cmath.exp(1j * heading)
        if pause_s < 0:
            off_course = cmath.phase((goal - place) / forwards)
            heading += max(-TURN_RATE, min(4 * off_course, TURN_RATE)) / RATE
            place += forwards * pace * max(0.15, 1 - abs(off_course) / 2) / RATE
        steps.append((place.real, place.imag, 0, heading))
    path = gaussian_filter1d(np.array(steps), 0.25 * RATE, axis=0, mode="nearest")
    _follow(p, person, path[:, :3], path[:, 3], rng)


def pace(p: Posture, person: Physique, rng: np.random.Generator) -> None:
    """To and fro along a line, from a stroll to a brisk walk, turning at each end."""
    speed, half_m = rng.triangular(0.5, 1.25, 1.7), rng.uniform(1.2, 2.5)
    turn_s, lap = rng.uniform(0.9, 1.6), []
    for way in rng.choice([-1, 1], len(p.pelvis) // 30 + 4):
        lap += [(2 * half_m * rng.uniform(0.9, 1) / speed, 0), (turn_s, way * np.pi)]
    ends_s, headings = np.cumsum([(0, 0), *lap], axis=0).T
    time_s = p.time_s + rng.uniform(0, ends_s[1])
    heading = gaussian_filter1d(np.interp(time_s, ends_s, headings), 3, mode="nearest")
    turning = np.searchsorted(ends_s, time_s) % 2 == 0
    speeds = speed * gaussian_filter1d(np.where(turning, 0.12, 1), 0.25 * RATE, mode="nearest")
    steps = speeds[:, None] * -rotation("z", heading)[..., 1] / RATE
    _follow(p, person, np.cumsum(steps, axis=0), heading, rng, rng.uniform(0.82, 1.05))


def walk_past(p: Posture, person: Physique, rng: np.random.Generator) -> None:
    """Straight on from the origin, in any direction."""
    heading = np.full(len(p.pelvis), rng.uniform(-np.pi, np.pi))
    along = p.time_s * rng.uniform(0.5, 1.5)
    _follow(p, person, along[:, None] * -rotation("z", heading)[..., 1], heading, rng, 1.0)


def walk_backwards(p: Posture, person: Physique, rng: np.random.Generator) -> None:
    """Forwards and then backwards, never turning. Nobody does that fast."""
    speed, half_m = rng.uniform(0.4, 0.95), rng.uniform(0.6, 1.3)
    laps = p.time_s * speed / (2 * half_m) + rng.uniform(0, 2)
    along = gaussian_filter1d(2 * half_m * abs(laps % 2 - 1), 0.3 * RATE, mode="nearest")
    _follow(p, person, along[:, None] * (0, 1, 0), 0 * along, rng, rng.uniform(0.85, 1.15))
    if rng.random() < 0.25:
        wave(p, person, rng)


def arrive(p: Posture, person: Physique, rng: np.random.Generator) -> float:
    """Walks up to the origin and stops there, facing -y. Gives the time of that."""
    speed, walk_s = rng.uniform(0.6, 1.3), rng.uniform(2, 3.5)
    time_s = p.time_s
    bearing = rng.uniform(-np.pi, np.pi)
    to_go = gaussian_filter1d(np.maximum(walk_s - time_s, 0) * speed, 0.3 * RATE, mode="nearest")
    heading = bearing * (1 - ease(time_s, walk_s - 0.3, walk_s + 0.2 + abs(bearing) / 3))
    path = to_go[:, None] * rotation("z", np.array(bearing))[:, 1]
    _follow(p, person, path, heading, rng, rng.uniform(0.85, 1.05))
    return walk_s + 1.5


def turn(p: Posture, person: Physique, rng: np.random.Generator) -> None:
    """On the spot, by up to a half turn either way, with pauses."""
    time_s = p.time_s
    heading, start_s = np.zeros(len(time_s)), rng.uniform(-0.5, 0.5)
    while start_s < time_s[-1]:
        angle = rng.choice([-1, 1]) * rng.uniform(0.8, np.pi)
        stop_s = start_s + 0.6 + abs(angle) * rng.uniform(0.5, 0.9)
        heading += angle * ease(time_s, start_s, stop_s)
        start_s = stop_s + rng.uniform(0.2, 1.5)
    _follow(p, person, np.zeros_like(p.pelvis), heading, rng)


def _follow(
    p: Posture,
    person: Physique,
    path: np.ndarray,
    heading: np.ndarray,
    rng: np.random.Generator,
    cadence: float | None = None,
) -> None:
    """With a `cadence`, as a share of the usual, the trunk moves with each step too."""
    facing = rotation("z", heading)
    speed = np.linalg.norm(np.gradient(path, axis=0), axis=1) * RATE
    strides = np.cumsum(0.65 + 0.25 * speed / person.leg_m) * (cadence or 1) / RATE + rng.uniform()
    p.pelvis += path
    if cadence:
        # The trunk is fastest as a foot lands, and leans over the foot that bears it.
        stride = 2 * np.pi * (strides - SWING)
        surge = rng.uniform(0.006, 0.02) * np.sin(2 * stride) * -facing[..., 1].T
        sway = rng.uniform(0.015, 0.04) * np.sin(stride - 0.5) * facing[..., 0].T
        p.pelvis += (np.minimum(speed, 1) * (surge + sway)).T
    p.heading += heading
    p.lean += 0.06 * speed
    p.move_arms(ARMS[rng.choice(["on_lap", "clasped"])], rng.uniform() ** 4)
    arm_swing = rng.uniform(0.5, 1.3)
    for side in (0, 1):
        # A foot lands where it will be under the body in the middle of its time on the floor.
        under = path + turned(facing, p.toes[:, side] * (0.75, 0.7, 1))
        cycle = strides + side / 2
        number, phase = np.divmod(cycle, 1)
        last, following = (
            np.column_stack([np.interp(n + (1 + SWING) / 2, cycle, axis) for axis in under.T])
            for n in (number - 1, number)
        )
        p.toes[:, side] = last + ease(phase, 0, SWING)[:, None] * (following - last)
        lift = np.minimum(0.25 * np.linalg.norm(following - last, axis=1), 0.07)
        p.toes[:, side, 2] = lift * np.sin(np.pi * ease(phase, 0, SWING))
        behind = np.einsum("ti,ti->t", p.toes[:, side] - under, facing[..., 1])
        swing_arm(p, side, arm_swing * gaussian_filter1d(behind, 2))
