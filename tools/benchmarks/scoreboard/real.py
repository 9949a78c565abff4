"""The scoreboard's rows on real recordings."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import cdist

import data_pipeline
from data_pipeline.channels import Channels
from data_pipeline.datasets import mars, mmpose_nlp
from data_pipeline.records import TI_CHANNELS, XYZ, Poses, Recording, Subset
from data_pipeline.tracking.clouds import Clouds
from data_pipeline.tracking.scene import Scene
from data_pipeline.tracking.steps import SceneSteps
from tests.support.recordings import moved, overlaid, part
from tools.benchmarks.scoreboard.measures import (
    FOUND_M,
    JOINT,
    UPRIGHT_M,
    Played,
    Row,
    ankle_gap,
    correlation,
    errors,
    play,
    stature,
)
from tools.real_data import RADHAR_ACTIVITIES, on_the_points, pieces_of, radhar_files
from w2b_tf.inference.estimator import Estimator

Rows = Iterator[Row | tuple[str, Played]]  # With the recordings to draw, by title.


def on_radhar(estimator: Estimator, source: Path, subset: Subset) -> Rows:
    for activity in RADHAR_ACTIVITIES:
        plays = [
            play(estimator, data_pipeline.read(f)) for f in radhar_files(source, activity, subset)
        ]
        yield f"RadHAR {activity}", plays[0]
        if activity == "squats":
            yield from squat_rows(plays)
            continue
        shares = [np.mean(p.alone & (stature(p.joints) > UPRIGHT_M)) for p in plays]
        measured = f"{np.mean(shares):.0%} (worst file {min(shares):.0%})"
        yield Row(f"RadHAR {activity}: upright", measured, "90%", np.mean(shares) >= 0.9)


def squat_rows(plays: list[Played]) -> Iterator[Row]:
    figures = []
    for p in plays:
        head = p.joints[p.found, JOINT["head"], 2]
        top, travel = (
            np.percentile(stature(p.joints[p.found]), 90),
            np.ptp(np.percentile(head, [10, 90])),
        )
        figures.append((top, travel, correlation(head, _cloud_height(p.recording)[p.found])))
    top, travel, in_step = np.mean(figures, axis=0)
    yield Row("RadHAR squats: height at the top", f"{top:.2f} m", "over 1.4 m", top > 1.4)
    measured = f"{travel:.2f} m; r {in_step:.2f}"
    met = travel >= 0.25 and in_step >= 0.3
    yield Row("RadHAR squats: the head's travel; r with the cloud", measured, "0.25 m; r 0.3", met)


def _cloud_height(recording: Recording) -> np.ndarray:
    """The mean height of the person's points, smoothed over a fifth of a second either way."""
    scene = Scene(recording.channels, None, SceneSteps(drop_fixtures=True))
    given = Clouds.of([frame.points for frame in recording])
    own = scene.view(given, recording.time_s.tolist(), lead_only=True).tracks.clouds
    sums = np.column_stack([own.sums(own.points[:, 2]), own.lengths])
    totals, counts = gaussian_filter1d(sums, 0.2 * recording.frame_rate, axis=0).T
    return totals / np.maximum(counts, 1e-6)


def on_mmpose(estimator: Estimator, source: Path, subset: Subset) -> Rows:
    clips = pieces_of(mmpose_nlp.read(source), "by_clip", subset)
    every = [play(estimator, clip) for clip in clips]
    for action in ("walk", "arms"):
        plays = [p for p in every if p.recording.action == action]
        yield f"mmPose-NLP {action}", plays[0]
        (error, _), worst = errors(plays, True), max(errors([p], True)[0] for p in plays)
        measured = f"{error:.0f} mm (worst clip {worst:.0f})"
        target = "80 mm" + "; untrained on it, 111 mm" * (action == "arms")
        yield Row(f"mmPose-NLP {action}: root-aligned", measured, target, error <= 80)
        found = np.concatenate([p.found[p.after(1)] for p in plays]).mean()
        yield Row(f"mmPose-NLP {action}: found after 1 s", f"{found:.1%}", "97%", found >= 0.97)

    walks = [p for p in every if p.recording.action == "walk"]
    error, _ = errors([_approaching(p) for p in walks], aligned=True)
    target = "untrained on it, 130 mm"
    yield Row("mmPose-NLP walking towards: root-aligned", f"{error:.0f} mm", target, error < 130)
    gaps = [[ankle_gap(j[p.found])[:, 1] for j in (p.joints, p.truth)] for p in walks]
    r = correlation(*np.concatenate(gaps, axis=1))
    yield Row("mmPose-NLP walk: r of the ankles' gap", f"{r:.2f}", "0.65", r >= 0.65)
    yield _radius_row("mmPose-NLP, root-aligned", errors(every, aligned=True)[1])


def _approaching(p: Played) -> Played:
    speed = np.gradient(gaussian_filter1d(p.truth[:, 0, 1], 4)) * p.recording.frame_rate
    return p._replace(joints=np.where((speed < -0.2)[:, None, None], p.joints, np.nan))


def on_mars(estimator: Estimator, source: Path, subset: Subset) -> Rows:
    own = [on_the_points(r) for r in pieces_of(mars.read(source), "cross_subject", subset)]
    name = "MARS subject 4" if subset == "test" else "MARS validation"
    plays = [play(estimator, r) for r in own]
    yield f"{name}, squat", next(p for p in plays if p.recording.action == "squat")
    (error, held), worst = errors(plays), max(errors([p])[0] for p in plays)
    measured = f"{error:.0f} mm (worst exercise {worst:.0f}; aligned {errors(plays, True)[0]:.0f})"
    yield Row(name, measured, "95 mm", error <= 95)
    higher, _ = errors([play(estimator, moved(r, 0, 0, -0.5)) for r in own])
    yield Row(
        f"{name}, radar 0.5 m higher", f"{higher:.0f} mm", "within 15 mm", higher <= error + 15
    )
    plain = [replace(r, points=r.points[:, :3], channels=XYZ, intensity=None) for r in own]
    yield Row(f"{name}, no Doppler", f"{errors([play(estimator, r) for r in plain])[0]:.0f} mm")
    yield _radius_row(name, held)
    yield _crowd_row(estimator, own)
    yield _speed_row(estimator, max(own, key=lambda r: r.lengths.mean()))


def _crowd_row(estimator: Estimator, recordings: list[Recording]) -> Row:
    parts = [part(recordings[i % len(recordings)], 10 * (i // len(recordings))) for i in range(20)]
    people = [moved(part(r, 0, 50), 2.0 * (i % 5 - 2), 2.0 * (i // 5)) for i, r in enumerate(parts)]
    crowd = reduce(lambda a, b: overlaid(a, b, 0, 0), people)
    assert isinstance(crowd.poses, Poses)
    counts = []
    for (_, seen), truth in zip(estimator.predict(crowd), crowd.poses.joints, strict=True):
        gaps = cdist(np.reshape([p.joints[0, :2] for p in seen], (-1, 2)), truth[:, 0, :2])
        counts.append((np.count_nonzero((gaps < FOUND_M).any(axis=0)), len(seen)))
    found, given = np.median(np.array(counts[20:]), axis=0)
    return Row(
        "Twenty MARS people, 2 m apart", f"{found:g} found, of {given:g} given", "19", found >= 19
    )


def _speed_row(estimator: Estimator, recording: Recording) -> Row:
    estimator.reset(channels=Channels(TI_CHANNELS, "linear"))
    seconds = []
    for _, time_s, points in recording:
        start = time.perf_counter()
        if estimator.step(points, time_s):
            seconds.append(time.perf_counter() - start)
    usual, slow = 1e3 * np.percentile(seconds, [50, 99])
    measured = f"{usual:.2f} ms (99th percentile {slow:.2f})"
    return Row("One frame, tracker included", measured, "under 1 ms", usual < 1)


def _radius_row(name: str, held: float) -> Row:
    return Row(f"{name}: the radius holds", f"{held:.1%}", "85 to 95%", 0.85 <= held <= 0.95)
