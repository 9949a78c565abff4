"""Rebuilds the shipped model from simulation, MARS, mmPose-NLP, RadHAR and CMU motion capture.

python -m tools.build_model MARS MMPOSE RADHAR CMU WORK

It goes on from where it stopped if WORK is there, and replaces the export in w2b_tf/shipped. On
the way it leaves WORK/held_out: the same recipe without mmPose-NLP, RadHAR and MARS's subject 4.
"""

import argparse
import shutil
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import data_pipeline
from data_pipeline.datasets import mars, mmpose_nlp
from data_pipeline.preparation import write_store
from data_pipeline.records import Dataset, Pending
from data_pipeline.simulate.scenes import radar_for, simulate_activity
from data_pipeline.skeletons import MARS_19
from tools.real_data import RADHAR_ACTIVITIES, on_the_points, radhar_files, recordings_of
from w2b_tf.cli import main as cli
from w2b_tf.console import log_plainly
from w2b_tf.families.stream.presets import ANYWHERE
from w2b_tf.inference.export import SHIPPED, find_version

# Of the last stages' sequences. Subjects 2 and 3 have the rest: a tenth, in both models.
SHARES = {
    "held_out": {"simulated": 0.9, "labelled": 0, "upright": 0},
    "export": {"simulated": 0.42, "labelled": 0.46, "upright": 0.02},
}


def w2b(*arguments: object) -> None:
    if code := cli.run(list(map(str, arguments))):
        sys.exit(code)


def _mars(source: Path, held_out: bool) -> Dataset:
    dataset = mars.read(source)
    recordings = [on_the_points(r) for r in recordings_of(dataset)]
    if held_out:
        return Dataset([r for r in recordings if r.subject == mars.HELD_OUT_SUBJECT])
    splits = {"cross_subject": dataset.splits["cross_subject"]}
    return replace(dataset, recordings=recordings, splits=splits)


def _radhar(source: Path) -> Dataset:
    files = [f for name in RADHAR_ACTIVITIES for f in radhar_files(source, name, "train")]
    return Dataset([Pending(f.stem, partial(data_pipeline.read, f), [f]) for f in files])


def _still_people() -> Dataset:
    """Few points tell sitting from standing, so the last stages get more of both."""
    rng, scenes = np.random.default_rng(1), []
    for number, activity in enumerate(["sit_still", "stand_still", "sit_still", "sit"] * 220):
        radar, seed = radar_for(activity, rng), int(rng.integers(2**48))
        read = partial(simulate_activity, activity, 20, radar, MARS_19, seed)
        scenes.append(Pending(f"{number}/{activity}", read, ()))
    return Dataset(scenes, simulated=True)


def prepare(flags: argparse.Namespace) -> None:
    sets: dict[str, Callable[[], Dataset]] = {
        "mars": partial(_mars, flags.mars, held_out=False),
        "subject4": partial(_mars, flags.mars, held_out=True),
        "mmpose_nlp": partial(mmpose_nlp.read, flags.mmpose),
        "radhar": partial(_radhar, flags.radhar),
        "still": _still_people,
    }
    for name, read in sets.items():
        if not (flags.work / name).exists():
            write_store(read(), flags.work / name, name)
    clips, scenes = flags.work / "cmu", flags.work / "scenes"
    if not clips.exists():
        w2b("prepare", flags.cmu, "--format=joints22", "--out", clips)
    if not scenes.exists():
        minutes = ANYWHERE.simulated_minutes
        w2b("simulate", "--many_radars", "--poses", clips, "--minutes", minutes, "--out", scenes)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.build_model")
    parser.add_argument("mars", type=Path, help="a clone of MARS")
    parser.add_argument("mmpose", type=Path, help="a clone of mmPose-NLP")
    parser.add_argument("radhar", type=Path, help="a clone of RadHAR")
    parser.add_argument("cmu", type=Path, help="a folder of *_joints22.npz clips")
    parser.add_argument("work", type=Path, help="for the data, the run and the exports")
    flags = parser.parse_args()
    log_plainly()
    prepare(flags)

    work, run = flags.work, flags.work / "run"
    data = "--data", work / "mars", "--simulation", work / "scenes"
    # Each has an equal share, so mmPose-NLP is named twice.
    more = [f"--labelled={work / n}" for n in ("subject4", "mmpose_nlp", "mmpose_nlp", "still")]
    # In one run, so that the second model shares the long stages of the first.
    for name, extra in (("held_out", ()), ("export", (*more, "--upright", work / "radhar"))):
        if not (work / name).exists():
            shares = [
                f"--set={stage}.{kind}_share={share}"
                for stage in ("localization", "calibration")
                for kind, share in SHARES[name].items()
            ]
            w2b("train", "--recipe=anywhere", "--run", run, *data, *extra, *shares)
            w2b("export", run, "--out", work / name)
    shutil.rmtree(SHIPPED / "1", ignore_errors=True)
    shutil.copytree(find_version(work / "export"), SHIPPED / "1")
    print(f"Replaced {SHIPPED / '1'}. Measure it again for its MODEL_CARD.md.")


if __name__ == "__main__":
    main()
