"""A strip of frames for each test: figures alone can hide a skeleton that never moves."""

from pathlib import Path

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from data_pipeline.skeletons import MARS_19
from tools.benchmarks.scoreboard.measures import Played
from w2b_tf.viz.moments import LABELS, PEOPLE, POINTS, segments

FRAMES, STEP_S, START_S, APART_M = 10, 0.2, 2.5, 1.3


def write_strips(path: Path, plays: dict[str, Played]) -> None:
    figure = Figure(figsize=(20, 1.9 * len(plays)), layout="constrained")
    for row, (title, p) in zip(
        figure.subplots(len(plays), 2, squeeze=False), plays.items(), strict=True
    ):
        times_s, clouds = p.recording.time_s - p.recording.time_s[0], [*p.recording]
        frames = np.searchsorted(
            times_s, START_S + times_s[p.found.argmax()] + STEP_S * np.arange(FRAMES)
        ).clip(max=len(clouds) - 1)
        room = p.mounting.to_room
        for axes, across, view in zip(
            row, (0, 1), ("from the radar", "from the side"), strict=True
        ):
            for slot, i in enumerate(frames[p.found[frames]]):
                joints = room(p.joints[i])
                shift = np.array([slot * APART_M - joints[0, across], 0])
                points = room(clouds[i].points[:, :3])
                near = np.linalg.norm(points[:, :2] - joints[0, :2], axis=1) < APART_M / 2
                axes.plot(*(points[near][:, [across, 2]] + shift).T, ".", ms=3, c=POINTS)
                bodies = [(room(p.truth[i]), LABELS)] if p.recording.poses else []
                for body, colour in (*bodies, (joints, PEOPLE[0])):
                    bones = segments(MARS_19, body[None])[..., [across, 2]] + shift
                    axes.add_collection(LineCollection(list(bones), color=colour, linewidth=1.3))
            axes.axhline(0, color="black", linewidth=0.5)
            axes.set(
                xlim=(-0.8, FRAMES * APART_M - 0.5), ylim=(-0.3, 2.1), xticks=[], aspect="equal"
            )
            axes.set_title(f"{title}, {view}, every {STEP_S:g} s", fontsize=9)
    figure.savefig(path, dpi=80)
