"""Show a capture, prepared data or a motion file in 3D in a browser, or as a GIF."""

import contextlib
import dataclasses
import math
import threading
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from absl import logging

from data_pipeline.errors import InputError
from data_pipeline.formats import read_and_describe, read_motion
from data_pipeline.io.files import check_targets
from data_pipeline.io.progress import progress
from data_pipeline.mocap.formats import motion_format
from data_pipeline.records import Recording
from data_pipeline.store import manifest
from w2b_tf.cli.flags.estimating import add_model_flags, load_estimator
from w2b_tf.cli.flags.reading import add_overwrite_flag, add_reading_flags, reading_options
from w2b_tf.viz.local_server import DEFAULT_PORT, check_viewer

if TYPE_CHECKING:
    from w2b_tf.viz.moments import Clip

LONGEST_GIF_S = 30


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("path", type=Path, metavar="PATH")
    parser.add_argument(
        "--recording", metavar="NAME", help="which one of prepared data; by default the first"
    )
    parser.add_argument(
        "--start", type=float, default=0.0, metavar="SECONDS", help="after the first frame"
    )
    parser.add_argument(
        "--seconds",
        type=float,
        metavar="SECONDS",
        help=f"how much to show; by default all, and in a GIF at most {LONGEST_GIF_S}",
    )
    parser.add_argument("--out", type=Path, metavar="GIF", help="write this, and start no viewer")
    add_overwrite_flag(parser)
    parser.add_argument(
        "--port",
        type=int,
        default=DEFAULT_PORT,
        metavar="N",
        help=f"on localhost, or the next that is free; by default {DEFAULT_PORT}",
    )
    parser.add_argument("--no_model", action="store_true", help="only points and any labels")
    add_model_flags(parser)
    add_reading_flags(parser, "capture", "amass", "bvh", "trc", "kinect")


def run(flags: Namespace) -> None:
    _check(flags)
    clip = _clip(_read(flags), flags)
    if flags.out:
        from w2b_tf.viz.animation import write_animation

        write_animation(flags.out, clip)
        first, last = clip.moments[0], clip.moments[-1]
        print(f"Wrote {flags.out}: from {first.time_s:.1f} to {last.time_s:.1f} s.")
    else:
        from w2b_tf.viz.viewer import Viewer

        with Viewer.of_clip(clip, flags.port), contextlib.suppress(KeyboardInterrupt):
            logging.info("Ctrl-C stops it.")
            threading.Event().wait()


def _check(flags: Namespace) -> None:
    if not 0 <= flags.start < math.inf:
        raise InputError(f"--start must be 0 or more seconds, not {flags.start:g}.")
    if flags.seconds is not None and not flags.seconds > 0:
        raise InputError(f"--seconds must be positive, not {flags.seconds:g}.")
    if flags.no_model and (flags.model or flags.server):
        raise InputError("--no_model contradicts --model and --server. Leave one out.")
    if not flags.out:
        check_viewer(flags.port)
        return
    if flags.out.suffix.lower() != ".gif":
        raise InputError(f"{flags.out}: --out must end in .gif. `w2b predict` writes poses.")
    if (flags.seconds or 0) > LONGEST_GIF_S:
        raise InputError(
            f"A GIF holds at most {LONGEST_GIF_S} s, not {flags.seconds:g}. Lower --seconds, or "
            "leave out --out to see it all in the viewer."
        )
    check_targets([flags.out], flags.path, flags.overwrite)


def _read(flags: Namespace) -> Recording:
    from data_pipeline.store.points import read_prepared

    path, options = flags.path, reading_options(flags)
    if (path / manifest.FILE_NAME).exists():
        for name, value in dataclasses.asdict(options).items():
            if value is not None:
                raise InputError(f"--{name} does not apply to prepared data. Leave it out.")
        return read_prepared(path, flags.recording)
    if flags.recording is not None:
        raise InputError(f"{path}: is not prepared data, so leave out --recording.")
    kind = motion_format(path)
    if kind is None:
        # A GIF gets passed round, and should not tell the path that it came from.
        return dataclasses.replace(read_and_describe(path, options), name=path.absolute().name)
    motion = read_motion(path, kind, options)
    for sentence in motion.notes:
        logging.info("%s", sentence)
    return motion


def _clip(recording: Recording, flags: Namespace) -> "Clip":
    from w2b_tf.viz.moments import make_clip, stretch

    seconds = flags.seconds or (LONGEST_GIF_S if flags.out else math.inf)
    frames = stretch(recording, flags.start, seconds)
    if flags.seconds is None and frames.stop < len(recording):
        logging.info("A GIF holds at most %d s. Choose which with --start.", LONGEST_GIF_S)
    if flags.no_model or not recording.channels:
        return make_clip(recording, frames)
    estimator = load_estimator(flags)
    try:
        seen = estimator.predict(recording)
    except InputError as error:
        raise InputError(f"{error} To see only the points, add --no_model.") from error
    # From the first frame even with --start, so that ids and poses are those of `predict`.
    skeleton = estimator.card.skeleton
    clip = make_clip(
        recording, frames, skeleton, progress(seen, frames.stop, "frames", "Predicting")
    )
    if not any(moment.people for moment in clip.moments):
        logging.info("The model found nobody in these frames.")
    return clip
