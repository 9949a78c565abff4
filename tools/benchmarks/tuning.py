"""What two minutes of a new person are worth: MARS's subject 4, for a model that never saw them.

python -m tools.benchmarks.tuning MARS MODEL WORK [--only CASE] [--set KEY=VALUE] [--validation]

Each case takes a minute or two, and goes on from where it stopped if WORK is there.
"""

import argparse
import contextlib
import json
import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from data_pipeline.captures import point_csv
from data_pipeline.datasets import mars
from data_pipeline.datasets.common import empty_split
from data_pipeline.mounting import Mounting
from data_pipeline.pairing.labelled import split_in_time
from data_pipeline.preparation import write_store
from data_pipeline.records import Dataset, Piece, Poses, Recording
from data_pipeline.skeletons import MARS_19
from data_pipeline.store.points import Store
from tests.support.recordings import joints_of, part, write_kinect
from tools.benchmarks.common import table
from tools.build_model import w2b
from tools.real_data import recordings_of
from w2b_tf.cli.commands.pair import REPORT
from w2b_tf.console import log_plainly

FRAMES = 1200  # Two minutes, for training and validation together.
TRAINING_SHARE = 0.8
LEAD_IN_S = 7.0  # How much earlier the camera starts, in the case `paired`.
MOUNTING = Mounting(0.95)
CASES = {
    "labels": "The start of each exercise, with MARS's labels",
    "height": "The same, with the radar's height given",
    "paired": "The same as one capture and a Kinect CSV, through `w2b pair`",
    "narrow": "Two exercises only, scored on the other seven",
}


def starts(recordings: list[Recording], used: list[Recording]) -> Dataset:
    """The starts of `used` to tune on. To score, the rest of them, or if any is unused, those."""
    each, split = FRAMES // len(used), empty_split()
    for r in used:
        split["train"].append(Piece(r.name, 0, round(TRAINING_SHARE * each)))
        split["validation"].append(Piece(r.name, round(TRAINING_SHARE * each), each))
    unused = [Piece(r.name, 0, len(r)) for r in recordings if all(r is not u for u in used)]
    split["test"] = unused or [Piece(r.name, each, len(r)) for r in used]
    return Dataset(recordings, {"time": split})


def through_pair(recordings: list[Recording], work: Path) -> Dataset:
    """Runs `w2b pair` into `work`/data. Gives the other frames, labelled in the frame that it
    found, beside the same training frames."""
    each = FRAMES // len(recordings)
    parts = [part(r, 0, each) for r in recordings]
    numbers = np.arange(each * len(parts))
    joints = np.concatenate([joints_of(p) for p in parts])
    capture = replace(
        parts[0],
        name="capture",
        points=np.concatenate([p.points for p in parts]),
        lengths=np.concatenate([p.lengths for p in parts]),
        frame_numbers=numbers,
        time_s=numbers / mars.FRAME_RATE,
        poses=Poses.of_one_person(joints, MARS_19),
    )
    if not (work / "data").exists():
        point_csv.write(work / "radar.csv", capture)
        filmed = np.concatenate([joints[:1].repeat(round(LEAD_IN_S * mars.FRAME_RATE), 0), joints])
        write_kinect(work / "kinect.csv", filmed, np.arange(len(filmed)) / mars.FRAME_RATE)
        files = work / "radar.csv", work / "kinect.csv"
        w2b("pair", *files, "--yaw=0", f"--height={MOUNTING.height_m}", "--out", work / "data")
    found = json.loads((work / "data" / REPORT).read_text())

    def moved(r: Recording) -> Recording:
        joints = joints_of(r) @ np.transpose(found["rotation"]) + found["translation_m"]
        # The guide says to give the same mounting as for `pair`.
        return replace(r, poses=Poses.of_one_person(joints, MARS_19), mounting=MOUNTING)

    split = split_in_time(capture.name, numbers, mars.FRAME_RATE)
    split["test"] = [Piece(r.name, each, len(r)) for r in recordings]
    return Dataset([moved(r) for r in (capture, *recordings)], {"time": split})


def measure(case: str, recordings: list[Recording], flags: argparse.Namespace) -> list[str]:
    from w2b_tf.families.pose.finetuning import before_and_after
    from w2b_tf.families.stream.data import StreamData
    from w2b_tf.families.stream.family import FAMILY
    from w2b_tf.training.request import make_request
    from w2b_tf.training.train import train

    work = flags.work / case
    data = scored = work / "data"
    if case == "paired":
        dataset, scored = through_pair(recordings, work), work / "scored"
    else:
        if case == "height":
            recordings = [replace(r, mounting=MOUNTING) for r in recordings]
        narrow = [r for r in recordings if r.action in ("both_arms", "squat")]
        dataset = starts(recordings, narrow if case == "narrow" else recordings)
    if not scored.exists():
        write_store(dataset, scored, "mars")
    run = train(make_request(work / "run", data, settings=flags.set, start_from=flags.model))
    if flags.validation:
        return [CASES[case], f"{run.result('tuning').validation['mpjpe_mm']:.1f}"]
    report = before_and_after(run, FAMILY.predict, StreamData(Store(scored), "time"))
    before, shifted, after = (report[key] for key in ("before", "shifted", "after"))
    return [
        CASES[case],
        f"{report['frames']:,}",
        *(f"{row['mpjpe_mm']:.1f}" for row in (before, shifted, after)),
        *(f"{1 - after['mpjpe_mm'] / row['mpjpe_mm']:.0%}" for row in (before, shifted)),
        f"{before['root_aligned_mm']:.1f}, {after['root_aligned_mm']:.1f}",
        ", ".join(f"{row['radius']['coverage']:.0%}" for row in (before, after) if "radius" in row),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.benchmarks.tuning")
    parser.add_argument("mars", type=Path, help="a clone of MARS")
    parser.add_argument("model", type=Path, help="trained on split cross_subject")
    parser.add_argument("work", type=Path, help="for the data and the runs")
    parser.add_argument("--only", choices=CASES, action="append")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--validation", action="store_true", help="leave the test frames unseen")
    flags = parser.parse_args()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    log_plainly()
    every = recordings_of(mars.read(flags.mars))
    recordings = [r for r in every if r.subject == mars.HELD_OUT_SUBJECT]
    with contextlib.redirect_stdout(sys.stderr):
        rows = [measure(case, recordings, flags) for case in flags.only or CASES]
    errors = ("before (mm)", "before, shifted", "after", "cut", "cut from shifted")
    header = (
        "frames scored",
        *errors,
        "root-aligned: before, after",
        "radius holds: before, after",
    )
    print(table(("Tuned on", *(["validation (mm)"] if flags.validation else header)), rows))


if __name__ == "__main__":
    main()
