"""`w2b predict` with a model for heatmaps: a folder of frames to COCO's JSON, and a picture."""

import dataclasses
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image
from tqdm import tqdm

from data_pipeline.errors import InputError
from data_pipeline.heatmaps.mmvr_files import read_recording
from data_pipeline.heatmaps.records import FRAME_RATE, HeatmapRecording
from data_pipeline.heatmaps.scaling import log_maps
from data_pipeline.io.files import atomic_write
from data_pipeline.store import manifest
from data_pipeline.store.heatmaps import HeatmapStore
from w2b_tf.cli.flags.estimating import load_estimator
from w2b_tf.cli.flags.reading import reading_options
from w2b_tf.cli.flags.writing import check_targets
from w2b_tf.inference.outputs import coco
from w2b_tf.tasks import HEATMAP

if TYPE_CHECKING:
    from w2b_tf.inference.heatmap_estimator import HeatmapEstimator


def predict_people(flags: Namespace) -> None:
    options = reading_options(flags)
    given = {**dataclasses.asdict(options), "frame_rate": None, "angles": flags.angles or None}
    for name, value in given.items():
        if value is not None:
            raise InputError(f"--{name} does not apply to a model for heatmaps. Leave it out.")
    for flag, path, suffix in (("out", flags.out, ".json"), ("picture", flags.picture, ".png")):
        if path and path.suffix.lower() != suffix:
            raise InputError(f"{path}: with a model for heatmaps, --{flag} must end in {suffix}.")
    check_targets(filter(None, [flags.out, flags.picture]), flags.capture, flags.overwrite)
    recording = _read(flags.capture, flags.model, options.frame_rate or FRAME_RATE)

    written = write_people(load_estimator(flags, HEATMAP), recording, flags.out, flags.picture)
    print(f"Wrote {flags.out}: {written.detections:,} detections in {written.images:,} frames.")
    if flags.picture:
        print(f"Wrote {flags.picture}.")


def write_people(
    estimator: "HeatmapEstimator", recording: HeatmapRecording, out: Path, picture: Path | None
) -> coco.ResultCounts:
    """The picture has three frames, with any labels that the recording has."""
    from w2b_tf.viz.planes import PicturedFrame, pictured, planes_picture

    shown, scenes = pictured(recording.frame_numbers) if picture else set(), []

    def images() -> Iterator[coco.ImageResults]:
        seen = estimator.predict(recording)
        bar = tqdm(seen, "Predicting", len(recording), leave=False, disable=None, unit=" frames")
        for (number, maps, _), people in bar:
            if number in shown:
                true = recording.people(number)
                scenes.append(PicturedFrame(log_maps(maps), people, true, f"frame {number}"))
            yield coco.ImageResults(number, people)

    written = coco.write_results(out, images())
    if picture:
        with atomic_write(picture) as draft:
            Image.fromarray(planes_picture(scenes)).save(draft, "png")
    return written


def _read(path: Path, model: Path, frame_rate: float) -> HeatmapRecording:
    if path.is_file():
        raise InputError(
            f"{path}: is a file, and {model} is a model for heatmaps. Give a folder of frames, "
            "such as d1s1/000 of MMVR or the --out of `w2b process`."
        )
    if (path / manifest.FILE_NAME).is_file():
        store = HeatmapStore(path, lazy=True)
        first = store.source / (store.manifest.recordings[0].folder or "")
        raise InputError(f"{path}: is prepared data. Give one of its recordings, such as {first}.")
    return read_recording(path, frame_rate)
