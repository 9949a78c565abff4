"""What `prepare` reads. A new data set is one file and one line here.

Captures have their own table, in `captures/formats.py`.
"""

import dataclasses
import importlib
from functools import partial
from pathlib import Path

from absl import logging

from data_pipeline.captures import formats as captures
from data_pipeline.captures.paths import require_exists
from data_pipeline.errors import InputError
from data_pipeline.heatmaps.mmvr_files import frame_numbers
from data_pipeline.options import Options
from data_pipeline.records import Dataset, Pending, Recording
from data_pipeline.store import summary

# Each module has `read(source, options)`, and is imported only when it is used.
DATASETS = {
    "mars": "datasets.mars",
    "m4human": "datasets.m4human",
    "mmbody": "datasets.mmbody",
    "mmfi": "datasets.mmfi",
    "mmpose_nlp": "datasets.mmpose_nlp",
    "mmvr": "datasets.mmvr",
    "amass": "mocap.amass",
    "bvh": "mocap.bvh",
    "c3d": "mocap.c3d",
    "joints22": "mocap.joints22",
    "kinect": "mocap.kinect",
    "trc": "mocap.trc",
}
CAPTURE = "capture"  # Any kind of capture. Each kind's own name means the same.


def read_dataset(source: Path, format_name: str, options: Options) -> Dataset:
    reader = CAPTURE if format_name in captures.FORMATS else format_name
    if reader not in (*DATASETS, CAPTURE):
        raise InputError(
            f"Unknown --format {format_name!r}. Choose from {', '.join(DATASETS)}, {CAPTURE}."
        )
    require_exists(source)
    for field in dataclasses.fields(options):
        if getattr(options, field.name) is not None and reader not in field.metadata["readers"]:
            raise InputError(f"--{field.name} does not apply to {format_name}. Leave it out.")
    if reader == CAPTURE:
        return Dataset([_pending(source, path, options) for path in captures.find_captures(source)])
    return importlib.import_module(f"data_pipeline.{DATASETS[reader]}").read(source, options)


def read_motion(path: Path, format_name: str, options: Options) -> Recording:
    """The one clip of a motion file."""
    [clip] = read_dataset(path, format_name, options).recordings
    motion = clip.read() if isinstance(clip, Pending) else clip
    if not isinstance(motion, Recording):
        raise InputError(f"{path}: holds no motion. Give one of the clips beside it.")
    return motion


def _pending(source: Path, path: Path, options: Options) -> Pending:
    name = path.resolve().name if path == source else path.relative_to(source).as_posix()
    own = sorted(path.iterdir()) if path.is_dir() else [path]
    settings = [options.cfg] if options.cfg else sorted(path.parent.glob("*.cfg"))
    return Pending(name, partial(captures.open_capture, path, options), [*own, *settings])


def read_and_describe(capture: Path, options: Options) -> Recording:
    """Says what the reader assumed and lost. A long capture's points stay on disk."""
    if capture.is_dir() and len(frame_numbers(capture)):
        raise InputError(
            f"{capture}: holds heatmaps, not point clouds. Use `w2b predict` with a --model that "
            "was trained on heatmaps, and --picture to see them."
        )
    recording = captures.open_capture(capture, options)
    for sentence in (*recording.notes, *summary.warnings_on(recording)):
        logging.info("%s", sentence)
    for what, count in recording.losses.items():
        logging.warning("%s: %s: %d.", capture, what, count)
    return recording
