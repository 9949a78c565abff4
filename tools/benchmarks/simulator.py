"""Plays MARS's own Kinect skeletons through the simulated radar, and compares the clouds.
It also compares clouds with those of mmPose-NLP and RadHAR.

python -m tools.benchmarks.simulator MARS MMPOSE RADHAR
"""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter
from scipy.stats import pearsonr

import data_pipeline
from data_pipeline.datasets import mars, mmpose_nlp
from data_pipeline.mounting import LEVEL_HEIGHT_M, Mounting
from data_pipeline.records import Recording
from data_pipeline.simulate.body import RATE, Physique, in_skeleton
from data_pipeline.simulate.motion import ACTIVITIES, perform
from data_pipeline.simulate.radar import observe, record
from data_pipeline.simulate.scenes import simulate_activity
from data_pipeline.simulate.sensors import LIKE, draw_radar, like
from data_pipeline.simulate.settings import Radar
from data_pipeline.skeletons import MARS_19
from data_pipeline.tracking.scene import Scene
from data_pipeline.tracking.steps import SceneSteps
from tests.support.recordings import joints_of
from tools.benchmarks.common import table
from tools.real_data import pieces_of, radhar_files

SUBJECTS = ("subject2", "subject3")
MISALIGNMENT_M = 0.15  # MARS's points sit this far to -x of its skeletons.
ON_BODY_M = 0.5
PARTS = {"legs": (0, 1), "trunk and head": (2,), "arms": (3, 4)}


class Take(NamedTuple):
    joints: np.ndarray  # [frames, 19, 3]
    clouds: list[np.ndarray]


def real_takes(source: Path) -> list[Take]:
    """The train pieces of SUBJECTS, with the skeletons smoothed and moved onto the points."""
    takes = []
    for r in pieces_of(mars.read(source), "time", "train"):
        if r.subject in SUBJECTS:
            joints = median_filter(joints_of(r), (3, 1, 1))
            joints = gaussian_filter1d(joints, 1, axis=0) - (MISALIGNMENT_M, 0, 0)
            takes.append(Take(joints, [frame.points for frame in r]))
    return takes


def simulated_takes(takes: Sequence[Take], radar: Radar) -> list[Take]:
    rng = np.random.default_rng(0)
    return [Take(j, observe(j, MARS_19, mars.FRAME_RATE, rng, radar)) for j, _ in takes]


def nearest_bones(take: Take) -> tuple[np.ndarray, np.ndarray]:
    """For each point: its offset from the nearest bone, and the joint at which that bone ends."""
    parents, children = np.transpose(MARS_19.bones)
    joints = np.repeat(take.joints.astype(np.float32), [len(c) for c in take.clouds], axis=0)
    bones = joints[:, children] - joints[:, parents]
    offsets = np.concatenate(take.clouds)[:, None, :3] - joints[:, parents]
    along = np.einsum("pbi,pbi->pb", offsets, bones) / np.einsum("pbi,pbi->pb", bones, bones)
    offsets -= np.clip(along, 0, 1)[..., None] * bones
    nearest = np.einsum("pbi,pbi->pb", offsets, offsets).argmin(axis=1)
    return offsets[np.arange(len(nearest)), nearest], children[nearest]


def statistics(takes: Sequence[Take]) -> dict[str, str]:
    def spread(values: np.ndarray) -> str:
        return " / ".join(str(round(v)) for v in np.percentile(values, (10, 50, 90)))

    def shares(*masks: np.ndarray) -> str:
        return " / ".join(f"{100 * mask.mean():.0f}" for mask in masks)

    counts = np.array([len(cloud) for take in takes for cloud in take.clouds])
    points = np.concatenate([cloud for take in takes for cloud in take.clouds])
    offsets, bones = map(np.concatenate, zip(*map(nearest_bones, takes), strict=True))
    near = np.linalg.norm(offsets, axis=1) < ON_BODY_M
    parts = [[j for p in group for j in MARS_19.parts[p]] for group in PARTS.values()]
    part = np.select([np.isin(bones[near], joints) for joints in parts], range(len(parts)))
    band = np.digitize(points[near, 2] + Radar().mounting.height_m, (0.5, 1.0, 1.5))
    cells = np.round(abs(points[:, 3]) / Radar().doppler_step_mps).clip(max=3)
    return {
        "Points a frame, mean": f"{counts.mean():.1f}",
        "Points a frame, percentiles": spread(counts),
        "Full frames (64 points), %": shares(counts == 64),
        f"Clutter (over {ON_BODY_M} m from every bone), %": shares(~near),
        "Points with y exactly 0, %": shares(points[:, 1] == 0),
        f"Body points on {' / '.join(PARTS)}, %": shares(*(part == p for p in range(3))),
        "Body points under 0.5 / 1 / 1.5 m high / above, %": shares(*(band == b for b in range(4))),
        **{
            f"Body points' {axis} from the nearest bone, mm, percentiles": spread(1000 * values)
            for axis, values in zip("xyz", offsets[near].T, strict=True)
        },
        "Doppler of 0 / 1 / 2 / more cells, %": shares(*(cells == c for c in range(4))),
        "Intensity on the body, percentiles": spread(points[near, 4]),
        "Intensity of clutter, percentiles": spread(points[~near, 4]),
    }


def count_correlation(real: Sequence[Take], simulated: Sequence[Take]) -> float:
    counts = [[len(c) for take in takes for c in take.clouds] for takes in (real, simulated)]
    return float(pearsonr(*counts).statistic)


def cloud_shapes(recordings: Sequence[Recording]) -> list[str]:
    """Of the person's points as a model gets them, which needs no labels."""
    clouds = []
    for recording in recordings:
        scene = Scene(recording.channels, None, SceneSteps(True, True))
        clouds += [t.points for f in recording for t in scene.step(f.points, f.time_s)[:1]]
    full = [np.pad(c[:, :4], [(0, 0), (0, max(4 - c.shape[1], 0))]) for c in clouds if len(c) > 2]
    spreads = np.median([cloud.std(axis=0) for cloud in full], axis=0)
    heights = np.percentile(np.concatenate(full)[:, 2] + LEVEL_HEIGHT_M, (10, 50, 90))
    return [
        " / ".join(f"{n:.0f}" for n in np.percentile([len(c) for c in clouds], (10, 50, 90))),
        " / ".join(f"{s:.2f}" for s in spreads[:3]),
        " / ".join(f"{z:.2f}" for z in heights),
        f"{spreads[3]:.2f}",
        f"{np.mean(np.concatenate(full)[:, 3] == 0):.0%}",
    ]


def other_radars(mmpose: Path, radhar: Path) -> str:
    """The simulator's own people before radars like these. Only training files are read."""

    def simulated(name: str, activity: str, height_m: float, away_m: float) -> list[Recording]:
        radar, scenes = like(name, Mounting(height_m)), []
        for rng in map(np.random.default_rng, range(8)):
            joints = perform(Physique.draw(rng), activity, 300, rng)
            joints[..., 1] += away_m - joints[:, 0, 1].mean()
            seen = radar.mounting.to_sensor(in_skeleton(joints, MARS_19))
            scenes.append(record(name, seen, MARS_19, RATE, radar, rng))
        return scenes

    clips = pieces_of(mmpose_nlp.read(mmpose), "by_clip", "train")
    sets = {}
    for real, own in (("arms", "wave"), ("walk", "walk_backwards")):
        sets[f"mmPose-NLP, {real}"] = [r for r in clips if r.action == real][::2]
        sets[f"Simulated `{own}`"] = simulated("mmpose_nlp", own, 1.0, 2.6)
    for real, own in (("jack", "star_jump"), ("boxing", "box"), ("squats", "bob")):
        files = radhar_files(radhar, real, "train")[::3]
        sets[f"RadHAR, {real}"] = [data_pipeline.read(path) for path in files]
        sets[f"Simulated `{own}`"] = simulated("radhar", own, 1.3, 1.8)
    drawn = [draw_radar(np.random.default_rng(seed)) for seed in range(120)]
    sets["Simulated `pace`, radars like the walkers'"] = [
        simulate_activity("pace", 20, radar, MARS_19, seed)
        for seed, radar in enumerate(drawn)
        if radar.max_speed_mps == LIKE["walkers"]["max_speed_mps"]
    ]
    header = [
        "",
        "Points a frame",
        "Spread in x / y / z, m",
        "Heights, m",
        "Spread in Doppler, m/s",
    ]
    return table([*header, "Doppler 0"], [[k, *cloud_shapes(v)] for k, v in sets.items()])


def frames_a_second() -> float:
    start = time.process_time()
    frames = sum(len(simulate_activity(a, 15, Radar(), MARS_19, seed=0)) for a in ACTIVITIES)
    return frames / (time.process_time() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mars", type=Path)
    parser.add_argument("mmpose", type=Path)
    parser.add_argument("radhar", type=Path)
    flags = parser.parse_args()
    print(other_radars(flags.mmpose, flags.radhar), end="\n\n")
    real = real_takes(flags.mars)
    simulated = simulated_takes(real, Radar())
    columns = statistics(real), statistics(simulated)
    rows = [(name, *(column[name] for column in columns)) for name in columns[0]]
    print(table((f"{sum(len(t.clouds) for t in real):,} frames", "Real", "Simulated"), rows))
    print(f"\nCorrelation of points a frame: {count_correlation(real, simulated):.2f}")
    print(f"Motion and radar: {frames_a_second():,.0f} frames a second of processor time")


if __name__ == "__main__":
    main()
