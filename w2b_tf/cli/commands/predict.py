"""Turn a capture into poses: CSV, NPZ, JSON Lines or TRC; or heatmaps into COCO JSON."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from absl import logging

from data_pipeline.captures.formats import read_capture
from data_pipeline.errors import InputError
from data_pipeline.heatmaps.mmvr_files import frame_numbers
from data_pipeline.mounting import LEVEL_HEIGHT_M
from data_pipeline.records import Recording
from data_pipeline.store import summary
from w2b_tf.cli.flags.estimating import add_model_flags, load_estimator
from w2b_tf.cli.flags.reading import add_reading_flags, reading_options
from w2b_tf.cli.flags.writing import add_overwrite_flag, check_targets
from w2b_tf.inference.card import find_version, task_of_export
from w2b_tf.tasks import POINTS


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("capture", type=Path, metavar="CAPTURE", help="or a folder of heatmaps")
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="FILE",
        help="ending in .csv, .npz, .jsonl or .trc (any other gives CSV); for heatmaps, .json",
    )
    parser.add_argument("--angles", action="store_true", help="add joint angles, in degrees")
    parser.add_argument(
        "--picture", type=Path, metavar="PNG", help="draw three frames of heatmaps, with people"
    )
    add_overwrite_flag(parser)
    add_model_flags(parser)
    add_reading_flags(parser, "capture")


def run(flags: Namespace) -> None:
    task = POINTS if flags.server is not None else task_of_export(find_version(flags.model))
    task.predict(flags)


def predict_poses(flags: Namespace) -> None:
    from w2b_tf.inference.outputs.context import Context
    from w2b_tf.inference.outputs.formats import WRITERS, companions, write_poses

    if flags.picture:
        raise InputError("--picture needs a --model for heatmaps. `w2b view` draws point clouds.")
    out, suffix = flags.out, flags.out.suffix.lower()
    check_targets([out, *companions(out)], flags.capture, flags.overwrite)
    recording = read_and_describe(flags.capture, flags)
    estimator = load_estimator(flags)
    card = estimator.card
    if suffix not in WRITERS:
        logging.info("%s ends in none of %s, so it will be CSV.", out, ", ".join(WRITERS))

    context = Context(card, recording.frame_rate, recording.mounting, flags.angles)
    files, seen, people = write_poses(out, context, estimator.predict(recording))
    ids = f", under {people} id(s)" if card.tracked else ""
    print(f"Wrote {out}: a pose for {seen:,} of {len(recording):,} frames{ids}.")
    if recording.mounting is None and seen and (found := estimator.mounting):
        print(
            f"From the people seen, the radar is about {found.height_m:.1f} m high and "
            f"{found.tilt_degrees:.0f}° down. If you know better, give --height and --tilt."
        )
    elif suffix == ".trc" and recording.mounting is None:
        logging.info(
            "The floor is taken to be %g m below a level radar. If not, give --height and --tilt.",
            LEVEL_HEIGHT_M,
        )
    if files[1:]:
        whose = "It has whoever was seen most. " if people > 1 else ""
        print(f"{whose}Beside it: {', '.join(path.name for path in files[1:])}.")
    if not seen and card.tracked:
        print("Nobody was found. A person has to move at least once to be told from furniture.")
    elif seen < len(recording) and card.crop_box:
        spans = (
            f"{a} {low:.1f} to {high:.1f}"
            for a, low, high in zip("xyz", *card.crop_box, strict=True)
        )
        print(f"The others have no points where this model looks: {', '.join(spans)} m.")


def read_and_describe(capture: Path, flags: Namespace) -> Recording:
    """Says what the reader assumed and lost."""
    if capture.is_dir() and len(frame_numbers(capture)):
        raise InputError(
            f"{capture}: holds heatmaps, not point clouds. Use `w2b predict` with a --model that "
            "was trained on heatmaps, and --picture to see them."
        )
    recording = read_capture(capture, reading_options(flags))
    description = summary.of_recording(recording)
    for sentence in (*description["notes"], *description["warnings"]):
        logging.info("%s", sentence)
    for what, count in recording.losses.items():
        logging.warning("%s: %s: %d.", capture, what, count)
    return recording
