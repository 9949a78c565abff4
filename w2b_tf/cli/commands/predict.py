"""Turn captures into poses: CSV, NPZ, JSON Lines or TRC; or heatmaps into COCO JSON."""

import functools
import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from data_pipeline.errors import InputError
from data_pipeline.io.files import check_targets
from w2b_tf.cli.flags.estimating import add_model_flags, add_output_flags, load_estimator
from w2b_tf.cli.flags.reading import add_overwrite_flag, add_reading_flags, reading_options
from w2b_tf.families.family import Prediction
from w2b_tf.families.tasks import TASKS
from w2b_tf.inference.card import Card
from w2b_tf.inference.export import Export

FORMATS = [name for task in TASKS.values() for name in task.output_formats]


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "captures", type=Path, nargs="+", metavar="CAPTURE", help="or a folder of heatmaps"
    )
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="FILE",
        help="ending in .csv, .npz, .jsonl or .trc (any other gives CSV); for heatmaps, .json. "
        "With several captures or --format, a folder",
    )
    parser.add_argument(
        "--format", choices=FORMATS, help="of the files in a folder; by default csv"
    )
    add_output_flags(parser)
    parser.add_argument(
        "--picture", type=Path, metavar="PNG", help="draw three frames of heatmaps, with people"
    )
    add_overwrite_flag(parser)
    add_model_flags(parser)
    add_reading_flags(parser, "capture")


def run(flags: Namespace) -> None:
    export = None if flags.server is not None else Export.read(flags.model)
    task = TASKS[export.card.task if export else Card.task]
    if flags.format not in (None, *task.output_formats):
        raise InputError(f"With this model, --format is one of {', '.join(task.output_formats)}.")
    options, outs = reading_options(flags), _outputs(flags, flags.format or task.output_formats[0])
    asked = options, flags.angles, flags.picture, flags.room
    jobs = [Prediction(capture, out, *asked) for capture, out in outs.items()]
    for job in jobs:
        check_targets(task.targets(job), job.capture, flags.overwrite)
    estimator, failed = functools.cache(lambda: load_estimator(flags, export)), []
    if len(jobs) > 1:
        estimator()  # A fault of the model's is not each capture's.
    for job in jobs:
        try:
            print(*task.predict(job, estimator), sep="\n")
        except InputError as error:
            if len(jobs) == 1:
                raise
            failed.append(str(error))
    if failed:
        raise InputError("\n".join([f"{len(failed)} of {len(jobs)} captures failed.", *failed]))


def _outputs(flags: Namespace, suffix: str) -> dict[Path, Path]:
    """By capture. In a folder, each file keeps its capture's name and place among the others."""
    if len(flags.captures) == 1 and not flags.format:
        return {flags.captures[0]: flags.out}
    if flags.out.is_file() or flags.out.suffix.lower()[1:] in FORMATS:
        raise InputError(f"--out {flags.out}: give a folder, and choose its files with --format.")
    if flags.picture and len(flags.captures) > 1:
        raise InputError("--picture draws one capture. Leave it out, or give only one.")
    places = {Path(os.path.abspath(capture)): capture for capture in flags.captures}
    top, owners = os.path.commonpath([place.parent for place in places]), dict[Path, Path]()
    for place, capture in places.items():
        name = place.name if place.is_dir() else place.stem
        out = flags.out / place.parent.relative_to(top) / f"{name}.{suffix}"
        if owners.setdefault(out, capture) != capture or Path(os.path.abspath(out)) in places:
            raise InputError(
                f"{out}: would be written twice, or is one of the captures. Choose another --out, "
                f"or predict {capture} apart."
            )
    return {capture: out for out, capture in owners.items()}
