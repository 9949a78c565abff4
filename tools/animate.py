"""Draws the shipped model on three real radars, as in the README. It trained on none of the frames.

python -m tools.animate MARS MMPOSE RADHAR docs/radars.gif
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

import data_pipeline
import w2b_tf
from data_pipeline.datasets import mars, mmpose_nlp
from data_pipeline.mounting import Mounting
from data_pipeline.records import Recording
from data_pipeline.skeletons import MARS_19
from tools.real_data import pieces_of, radhar_files
from w2b_tf.viz.animation import write_animation
from w2b_tf.viz.moments import Clip, Moment, make_clip, stretch

START_S, SECONDS = 1.5, 3.5


def moments_of(recording: Recording) -> list[Moment]:
    """In the room's frame, with the person about 2 m ahead, so that one picture serves all."""
    seen = w2b_tf.load(runtime="litert").predict(recording)
    frames = stretch(recording, START_S, SECONDS)
    clip = make_clip(replace(recording, poses=None), frames, MARS_19, seen)
    moments = [moment.in_room(clip.guessed_mounting) for moment in clip.moments]
    x, y, _ = np.mean([p.joints[0] for moment in moments for p in moment.people], axis=0)
    shift = np.array([-x, 2 - y, 0])
    return [
        m._replace(
            points=m.points + shift, people=[p._replace(joints=p.joints + shift) for p in m.people]
        )
        for m in moments
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("mars", "mmpose", "radhar", "out"):
        parser.add_argument(name, type=Path)
    flags = parser.parse_args()

    exercises = pieces_of(mars.read(flags.mars), "cross_subject", "validation")
    clips = pieces_of(mmpose_nlp.read(flags.mmpose), "by_clip", "test")
    recordings = [
        next(r for r in exercises if r.action == "squat"),
        next(r for r in clips if r.action == "walk"),
        *(data_pipeline.read(radhar_files(flags.radhar, a, "test")[0]) for a in ("walk", "jack")),
    ]
    moments = [moment for recording in recordings for moment in moments_of(recording)]
    title = "Three real radars: MARS (squats), mmPose-NLP (walk), RadHAR (walk, jumping jacks)"
    write_animation(flags.out, Clip(title, moments, MARS_19, mounting=Mounting(0)))


if __name__ == "__main__":
    main()
