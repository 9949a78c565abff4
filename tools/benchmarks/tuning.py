"""What two minutes of a new person are worth: MARS's subject 4, for a model that never saw them.

python -m tools.benchmarks.tuning MARS MODEL WORK [--only CASE] [--set KEY=VALUE] [--validation]

The case `phone` compares a simulated phone's labels with the Kinect's, for the same real radar.
With `--mmpose_nlp MMPOSE` it does so on that data set too, which the model must not have seen.

Each case takes a minute or two, and goes on from where it stopped if WORK is there.
"""

import argparse
import contextlib
import json
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from data_pipeline.captures import point_csv
from data_pipeline.datasets import mars, mmpose_nlp
from data_pipeline.datasets.common import SUBSETS, empty_split
from data_pipeline.mounting import Mounting
from data_pipeline.pairing.labelled import labelled, split_in_time
from data_pipeline.pairing.pair import PairingHints, pair
from data_pipeline.preparation import write_store
from data_pipeline.records import XYZ, Dataset, Piece, Poses, Recording
from data_pipeline.skeletons import MARS_19
from data_pipeline.store.points import Store
from tests.support.recordings import joints_of, part, write_kinect
from tools.benchmarks.common import table
from tools.benchmarks.filming import CLIP_GAP_S, filmed, in_a_level_room, joined
from tools.build_model import w2b
from tools.real_data import pieces_of, recordings_of
from w2b_tf.cli.commands.pair import REPORT
from w2b_tf.console import log_plainly

FRAMES = 1200  # Two minutes, for training and validation together.
TRAINING_SHARE = 0.8
LEAD_IN_S = 7.0  # How much earlier the camera starts, in the case `paired`.
LATE_S = 1.3  # How much later the phone starts.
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
    capture = joined([part(r, 0, each) for r in recordings])
    numbers, joints = capture.frame_numbers, joints_of(capture)
    if not (work / "data").exists():
        point_csv.write(work / "radar.csv", capture)
        posed = np.concatenate([joints[:1].repeat(round(LEAD_IN_S * mars.FRAME_RATE), 0), joints])
        write_kinect(work / "kinect.csv", posed, np.arange(len(posed)) / mars.FRAME_RATE)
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


def tuned(work: Path, data: Path, scored: Path, flags: argparse.Namespace) -> dict[str, Any]:
    """The errors on `scored`, before and after tuning on `data`."""
    from w2b_tf.families.pose.finetuning import before_and_after
    from w2b_tf.families.stream.data import StreamData
    from w2b_tf.families.stream.family import FAMILY
    from w2b_tf.training.request import make_request
    from w2b_tf.training.train import train

    run = train(make_request(work / "run", data, settings=flags.set, start_from=flags.model))
    if flags.validation:
        return run.result("tuning").validation
    return before_and_after(run, FAMILY.predict, StreamData(Store(scored), "time"))


def measure(case: str, recordings: list[Recording], flags: argparse.Namespace) -> list[str]:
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
    report = tuned(work, data, scored, flags)
    if flags.validation:
        return [CASES[case], f"{report['mpjpe_mm']:.1f}"]
    before, shifted, after = (report[key] for key in ("before", "shifted", "after"))
    return [
        CASES[case],
        f"{report['frames']:,}",
        *(f"{row['mpjpe_mm']:.1f}" for row in (before, shifted, after)),
        *(f"{1 - after['mpjpe_mm'] / row['mpjpe_mm']:.0%}" for row in (before, shifted)),
        f"{before['root_aligned_mm']:.1f}, {after['root_aligned_mm']:.1f}",
        ", ".join(f"{row['radius']['coverage']:.0%}" for row in (before, after) if "radius" in row),
    ]


def phone_against_kinect(
    name: str, dataset: Dataset, work: Path, kinect: Path, flags: argparse.Namespace
) -> list[list[str]]:
    """Films the first recording of `dataset`, whose test frames score both kinds of label.

    `kinect` has the `data` with the Kinect's labels, and takes the run on them.
    """
    take, scored = recordings_of(dataset)[0], work / "scored"
    if not scored.exists():
        write_store(dataset, scored, "paired")
    reference = tuned(kinect, kinect / "data", scored, flags)
    before, best = (reference[key]["root_aligned_mm"] for key in ("before", "after"))
    rows = []
    for seed in range(flags.phones):
        own = work / f"phone{seed}"
        if not (own / "data").exists():
            _, track = filmed(part(take, round(LATE_S * take.frame_rate)), seed)
            found = pair(take, track, PairingHints(facing_radar=True))
            if found.verdict != "paired":
                rows.append([name, str(seed), f"refused: {found.verdict}", "", "", "", ""])
                continue
            write_store(labelled(take, found, MARS_19, MARS_19), own / "data", "paired")
        after = tuned(own, own / "data", scored, flags)["after"]["root_aligned_mm"]
        errors = (f"{error:.1f}" for error in (before, best, after))
        share = f"{(before - after) / (before - best):.0%}"
        rows.append([name, str(seed), f"{reference['frames']:,}", *errors, share])
    return rows


def phone(recordings: list[Recording], flags: argparse.Namespace) -> str:
    work = flags.work / "phone"
    dataset = through_pair(recordings, flags.work / "paired")
    rows = phone_against_kinect("MARS", dataset, work / "mars", flags.work / "paired", flags)
    if flags.mmpose_nlp:
        source, work = mmpose_nlp.read(flags.mmpose_nlp), work / "mmpose_nlp"
        training, _, test = (pieces_of(source, "by_clip", subset) for subset in SUBSETS)
        # Two minutes, spread over its exercises and walks.
        count = round(120 * mmpose_nlp.FRAME_RATE / np.mean([len(clip) for clip in training]))
        chosen = [training[i] for i in np.linspace(0, len(training) - 1, count).astype(int)]
        clips = in_a_level_room([*chosen, *test], steady_s=0.5)
        # It has no Doppler, which the model then reads as 0.
        channels = (*XYZ, "doppler")
        clips = [replace(c, points=np.insert(c.points, 3, 0, 1), channels=channels) for c in clips]
        take, test = joined(clips[:count], CLIP_GAP_S), clips[count:]
        split = split_in_time(take.name, np.arange(len(take)), take.frame_rate)
        split["test"] = [Piece(clip.name, 0, len(clip)) for clip in test]
        dataset = Dataset([take, *test], {"time": split}, root_aligned=True)
        if not (work / "data").exists():
            write_store(dataset, work / "data", "paired")
        rows += phone_against_kinect("mmPose-NLP", dataset, work, work, flags)
    errors = ("root-aligned: before (mm)", "Kinect's labels", "simulated phone's labels")
    return table(("Real radar", "phone", "frames scored", *errors, "share of the gain"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.benchmarks.tuning")
    parser.add_argument("mars", type=Path, help="a clone of MARS")
    parser.add_argument("model", type=Path, help="trained on split cross_subject")
    parser.add_argument("work", type=Path, help="for the data and the runs")
    parser.add_argument("--only", choices=[*CASES, "phone"], action="append")
    parser.add_argument("--mmpose_nlp", type=Path, help="a clone of it, for the case phone")
    parser.add_argument("--phones", type=int, default=1, help="how many places to film from")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--validation", action="store_true", help="leave the test frames unseen")
    flags = parser.parse_args()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    log_plainly()
    every = recordings_of(mars.read(flags.mars))
    recordings = [r for r in every if r.subject == mars.HELD_OUT_SUBJECT]
    cases = flags.only or [*CASES, *["phone"] * (not flags.validation)]
    if flags.validation and "phone" in cases:
        parser.error("the case phone is scored on test frames, so leave out --validation")
    with contextlib.redirect_stdout(sys.stderr):
        rows = [measure(case, recordings, flags) for case in cases if case in CASES]
        phones = phone(recordings, flags) if "phone" in cases else ""
    errors = ("before (mm)", "before, shifted", "after", "cut", "cut from shifted")
    header = (
        "frames scored",
        *errors,
        "root-aligned: before, after",
        "radius holds: before, after",
    )
    tuning = table(("Tuned on", *(["validation (mm)"] if flags.validation else header)), rows)
    print(*filter(None, (tuning if rows else "", phones)), sep="\n\n")


if __name__ == "__main__":
    main()
