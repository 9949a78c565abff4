"""The scoreboard's rows in simulation, with people and radars that no training has drawn."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from data_pipeline.mounting import Mounting
from data_pipeline.records import Recording, Subset
from data_pipeline.simulate.body import RATE, Physique, in_skeleton
from data_pipeline.simulate.motion import perform
from data_pipeline.simulate.radar import record
from data_pipeline.simulate.scenes import simulate_activity
from data_pipeline.simulate.sensors import draw_radar, like
from data_pipeline.simulate.settings import Radar
from data_pipeline.skeletons import MARS_19
from tools.benchmarks.scoreboard.measures import Played, Row, ankle_gap, errors, facing, play
from tools.benchmarks.scoreboard.real import Rows
from w2b_tf.inference.estimator import Estimator

_FIRST_SEED = {"validation": 2000, "test": 1000}


def seeds(subset: Subset, count: int) -> range:
    return range(_FIRST_SEED[subset], _FIRST_SEED[subset] + count)


def unmounted(recording: Recording) -> Recording:
    return replace(recording, mounting=None)


def some_radar(seed: int, **changes: float) -> Radar:
    return replace(draw_radar(np.random.default_rng([seed, 7])), **changes)  # type: ignore[arg-type]


def walks(estimator: Estimator, subset: Subset) -> Rows:
    plays, mountings = [], []
    for seed in seeds(subset, 40):
        radar = some_radar(seed, body_points=20)
        plays.append(
            play(estimator, unmounted(simulate_activity("pace", 20, radar, MARS_19, seed)))
        )
        mountings.append(radar.mounting)
    yield "Simulated walk", plays[0]
    yield from gait_rows(plays, mountings)
    alone = np.concatenate([p.alone[p.after(1)] for p in plays]).mean()
    ids = np.mean([p.ids for p in plays])
    yield Row(
        "Simulated walks: error; one person; ids",
        f"{errors(plays)[0]:.0f} mm; {alone:.0%}; {ids:.1f}",
    )

    wall = Radar(mounting=Mounting(2, 15))
    scenes = [simulate_activity("walk", 20, wall, MARS_19, seed) for seed in seeds(subset, 20)]
    plays = [play(estimator, unmounted(scene)) for scene in scenes]
    yield "Simulated wall mounting, not given", plays[0]
    error, given = errors(plays)[0], errors([play(estimator, scene) for scene in scenes])[0]
    measured = f"{error:.0f} mm (given: {given:.0f})"
    yield Row("Simulated wall, 2 m and 15°, not given", measured, "130 mm", error <= 130)
    found = np.array([(p.mounting.height_m, p.mounting.tilt_degrees) for p in plays])
    (height, tilt), (height_sd, tilt_sd) = found.mean(axis=0), found.std(axis=0)
    yield Row("Its estimate", f"{height:.2f} ± {height_sd:.2f} m; {tilt:.0f} ± {tilt_sd:.0f}°")


def gait_rows(plays: list[Played], mountings: list[Mounting]) -> Iterator[Row]:
    """Over the frames in which the person walks at 1 to 1.4 m/s."""
    parts = []
    for p, mounting in zip(plays, mountings, strict=True):
        found, true = mounting.to_room(p.joints), mounting.to_room(p.truth)
        velocity = np.gradient(true[:, 0, :2], p.recording.time_s, axis=0)
        speed = np.linalg.norm(velocity, axis=1)
        brisk = p.found & (speed >= 1) & (speed <= 1.4)
        parts.append((found[brisk], true[brisk], velocity[brisk] / speed[brisk, None]))
    found, true, way = map(np.concatenate, zip(*parts, strict=True))
    stride, due = (np.percentile(abs(np.vecdot(ankle_gap(j), way)), 90) for j in (found, true))
    measured = f"{stride:.2f} m for a true {due:.2f}"
    yield Row(
        "Simulated walks: ankles apart", measured, "within 25%", abs(stride / due - 1) <= 0.25
    )
    faces = np.mean(np.vecdot(facing(found), way) > np.cos(np.pi / 4))
    yield Row("Simulated walks: facing within 45°", f"{faces:.1%}", "95%", faces >= 0.95)
    aside = found[:, 0, 0] - true[:, 0, 0]
    measured = f"{100 * aside.mean():+.1f} cm (either way: {100 * abs(aside).mean():.1f})"
    yield Row("Simulated walks: pelvis sideways", measured, "5 cm", abs(aside.mean()) <= 0.05)


def tracking_firmware() -> Radar:
    """On the wall, before someone who keeps still."""
    radar = like("tracking_firmware", Mounting(2, 15))
    return replace(radar, body_points=1.5, selectivity=1.0, angle_noise=(0.03, 0.04))


def still(estimator: Estimator, subset: Subset) -> Rows:
    yield from _still(estimator, subset, tracking_firmware(), "radar reading 3° high")
    true = replace(tracking_firmware(), elevation_bias=0)
    yield from _still(estimator, subset, true, "radar true")


def _still(estimator: Estimator, subset: Subset, radar: Radar, kind: str) -> Rows:
    for activity, posture in (("sit_still", "sitting"), ("stand_still", "standing")):
        scenes = (simulate_activity(activity, 300, radar, MARS_19, s) for s in seeds(subset, 4))
        plays = [play(estimator, scene) for scene in scenes]
        yield f"Simulated, {posture}, {kind}", plays[0]
        empty = np.mean([p.recording.lengths == 0 for p in plays])
        present, ids = np.mean([p.found for p in plays]), max(p.ids for p in plays)
        right = np.mean(
            [[q.posture for q in seen] == [posture] for p in plays for seen in p.people]
        )
        yield Row(
            f"Simulated, {posture} 5 min, {kind}, {empty:.0%} empty: present; ids; posture",
            f"{present:.1%}; {ids}; {right:.1%}",
            "97%; 1; 90%",
            bool(present >= 0.97 and ids == 1 and right >= 0.9),
        )


def walking_out(seed: int) -> Recording:
    """Someone walks straight out of the radar's sight or range, and 8 s more go by."""
    rng, radar = np.random.default_rng(seed), some_radar(seed, max_range_m=6.5, body_points=20)
    joints = perform(Physique.draw(rng), "walk_past", round(30 * RATE), rng)
    joints += (rng.uniform(-0.5, 0.5), rng.uniform(2, 3.5), 0)
    away_m = np.linalg.norm(joints[:, 0, :2], axis=1)
    inside = (away_m < 7) & (abs(np.arctan2(*joints[:, 0, :2].T)) < np.radians(65))
    joints = in_skeleton(joints[: inside.argmin() + round(8 * RATE)], MARS_19)
    scene = record("out", radar.mounting.to_sensor(joints), MARS_19, RATE, radar, rng)
    return unmounted(scene)


def absence(estimator: Estimator, subset: Subset) -> Rows:
    plays = [play(estimator, walking_out(seed)) for seed in seeds(subset, 40)]
    stayed_s = [
        p.recording.time_s[p.found].max() - p.recording.time_s[-1] + 8 for p in plays if p.ids
    ]
    gone = sum(seconds <= 3 for seconds in stayed_s)
    measured = f"{gone} of {len(stayed_s)} gone within 3 s"
    yield Row("Simulated, someone walks out", measured, "all", gone == len(stayed_s))

    rooms = []
    for seed in seeds(subset, 40):
        radar = some_radar(seed, gain=0, fixtures=10)
        rooms.append(unmounted(simulate_activity("walk", 30, radar, MARS_19, seed)))
    haunted = sum(bool(play(estimator, room).ids) for room in rooms)
    measured = f"a person in {haunted} of {len(rooms)}"
    yield Row("Simulated, an empty room with fixtures", measured, "none", not haunted)
