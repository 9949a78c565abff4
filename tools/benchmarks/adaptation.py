"""What unlabelled captures are worth, for a model that never saw their radar or their person.

python -m tools.benchmarks.adaptation MODEL WORK [--mars MARS] [--mmpose MMPOSE] [--validation]
"""

import argparse
import contextlib
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import w2b_tf
from data_pipeline.datasets import mars, mmpose_nlp
from data_pipeline.preparation import write_store
from data_pipeline.records import Dataset, Recording
from tests.support.recordings import part
from tools.benchmarks.common import table
from tools.benchmarks.scoreboard.measures import correlation, errors, play
from tools.build_model import w2b
from tools.real_data import on_the_points, pieces_of, recordings_of
from w2b_tf.console import log_plainly

CAPTURED_FRAMES = 250  # Of each of MARS's exercises.
VALIDATION_ACTIONS = ("both_arms", "squat")

Case = tuple[list[Recording], list[Recording]]  # To adapt to, and to score on.


def _mmpose(source: Path, validation: bool) -> Case:
    dataset = mmpose_nlp.read(source)
    scored = pieces_of(dataset, "by_clip", "validation" if validation else "test")
    return pieces_of(dataset, "by_clip", "train"), scored


def _mars(source: Path, validation: bool) -> Case:
    every = recordings_of(mars.read(source))
    own = [on_the_points(r) for r in every if r.subject == mars.HELD_OUT_SUBJECT]
    scored = [r for r in own if (r.action in VALIDATION_ACTIONS) == validation]
    return [part(r, 0, CAPTURED_FRAMES) for r in own], [part(r, CAPTURED_FRAMES) for r in scored]


def _scores(model: Path, recordings: list[Recording], is_placed: bool) -> list[str]:
    estimator = w2b_tf.load(model)
    plays = [play(estimator, recording) for recording in recordings]
    (absolute, held), (aligned, held_aligned) = errors(plays), errors(plays, aligned=True)
    poses = np.concatenate(
        [_movement(np.array([p.joints[p.found], p.truth[p.found]])) for p in plays], axis=1
    ).reshape(2, -1)
    return [
        f"{aligned:.1f}",
        f"{absolute:.1f}" if is_placed else "",
        f"{held if is_placed else held_aligned:.0%}",
        f"{poses[0].std() / poses[1].std():.2f}",
        f"{correlation(*poses):.2f}",
    ]


def _movement(joints: np.ndarray) -> np.ndarray:
    """Of [2, frames, joints, 3]: each pose less the mean one."""
    poses = joints - joints[:, :, :1]
    return np.nan_to_num(poses - np.nanmean(poses, axis=1, keepdims=True))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.benchmarks.adaptation")
    parser.add_argument("model", type=Path, help="an export")
    parser.add_argument("work", type=Path, help="for the data, the runs and the exports")
    parser.add_argument("--mars", type=Path, help="a clone of MARS")
    parser.add_argument("--mmpose", type=Path, help="a clone of mmPose-NLP")
    parser.add_argument("--validation", action="store_true", help="leave the test frames unseen")
    flags = parser.parse_args()
    log_plainly()
    rows = []
    for name, read in (("mmpose", _mmpose), ("mars", _mars)):
        if source := getattr(flags, name):
            (captured, scored), work = read(source, flags.validation), flags.work / name
            if not (work / "data").exists():
                bare = Dataset([replace(r, poses=None) for r in captured])
                write_store(bare, work / "data", "capture")
            with contextlib.redirect_stdout(sys.stderr):
                given = "--from", flags.model, "--unlabelled", work / "data"
                w2b("train", *given, "--run", work / "run")
                w2b("export", work / "run", "--out", work / "export")
            for when, model in (("before", flags.model), ("after", work / "export")):
                rows.append([f"{name}, {when}", *_scores(model, scored, name == "mars")])
    header = ["Root-aligned", "MPJPE", "Radius holds", "Movement over the true", "Its correlation"]
    print(table(["Data", *header], rows))


if __name__ == "__main__":
    main()
