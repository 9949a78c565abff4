"""Scores a finished run on heatmaps, on one subset of its split. It holds one batch at a time."""

import base64
import io
from collections.abc import Iterator
from pathlib import Path

import tensorflow as tf
from PIL import Image
from tqdm import tqdm

from data_pipeline.heatmaps.records import People
from data_pipeline.heatmaps.scaling import log_maps
from data_pipeline.loading.batching import ordered_batches
from data_pipeline.records import Subset
from data_pipeline.store.heatmaps import HeatmapStore
from w2b_tf.evaluation.detection.comparison import DetectionScores
from w2b_tf.evaluation.detection.metrics import score_detections
from w2b_tf.evaluation.scores import FORMAT_VERSION, summary_heading
from w2b_tf.families.heatmap.data import HeatmapData
from w2b_tf.inference.decoding import decode
from w2b_tf.models.heatmaps.model import HeatmapModel
from w2b_tf.training.loading import load_model
from w2b_tf.training.run import Run
from w2b_tf.viz.planes import PicturedFrame, pictured, planes_picture

BATCH = 16


def score(run: Run, subset: Subset, data_folder: Path | None) -> DetectionScores:
    plan, model = run.plan, load_model(run)
    # Frames come in order, so a cache would only take up memory.
    store = HeatmapStore(run.data_folder(data_folder), cache_bytes=0)
    positions = store.all_positions(store.manifest.pieces(plan.split, subset))
    shown, scenes = pictured(positions[store.index["people"][positions] > 0]), []

    def frames() -> Iterator[tuple[People, People]]:
        for position, true, predicted in predict(model, store, plan.split, subset):
            if position in shown:
                title = f"{store.entry_at(position).name}, frame {store.index['number'][position]}"
                scenes.append(PicturedFrame(log_maps(store.maps(position)), predicted, true, title))
            yield true, predicted

    summary = {
        "task": plan.family.task.name,
        **summary_heading(run, subset, store.manifest),
        **score_detections(frames(), model.tasks),
    }
    jpeg = io.BytesIO()
    if scenes:
        Image.fromarray(planes_picture(scenes)).save(jpeg, "jpeg", quality=90)
    return DetectionScores(FORMAT_VERSION, summary, base64.b64encode(jpeg.getvalue()).decode())


def predict(
    model: HeatmapModel, store: HeatmapStore, split: str, subset: Subset
) -> Iterator[tuple[int, People, People]]:
    """Each labelled frame's position, its labels, and whom the model finds there."""
    windows = HeatmapData(store, split).windows(model.spec.input, subset)
    network = tf.function(lambda maps: model({"maps": maps}), autograph=False)
    batches = ordered_batches(windows, min(BATCH, len(windows)), lambda batch, _: batch)
    found = (people for batch in batches for people in decode(network(batch["maps"])))
    bar = tqdm(windows.positions.tolist(), "Scoring", leave=False, disable=None, unit=" frames")
    for position, predicted in zip(bar, found, strict=False):  # The last batch is filled up.
        true = store.people(position)
        assert true is not None
        yield position, true, predicted
