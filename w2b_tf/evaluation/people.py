"""Scores a finished run on heatmaps, on one subset of its split. It holds one batch at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tensorflow as tf
from tqdm import tqdm

from data_pipeline.batching import ordered_batches
from data_pipeline.errors import InputError
from data_pipeline.heatmaps.records import People
from data_pipeline.heatmaps.store import HeatmapStore
from data_pipeline.heatmaps.windows import HeatmapWindows
from data_pipeline.records import Subset
from w2b_tf.evaluation.people_metrics import score_people
from w2b_tf.inference.decoding import decode
from w2b_tf.models.heatmaps.model import HeatmapModel
from w2b_tf.training.run import Run
from w2b_tf.training.train import load_model

BATCH = 16


def evaluate(run: Run, subset: Subset = "test", data_folder: Path | None = None) -> dict[str, Any]:
    run.require_finished("evaluate")
    plan, model = run.plan, load_model(run)
    # Frames come in order, so a cache would only take up memory.
    store = HeatmapStore(run.data_folder(data_folder), cache_bytes=0)
    found = predict(model, store, plan.split, subset)
    return {
        "task": plan.task.name,
        "simulated": plan.simulated,
        "split": plan.split,
        "subset": subset,
        "recipe": plan.recipe_name,
        "seed": plan.seed,
        "caveats": [*plan.warnings, *store.manifest.caveats],
        **score_people(((true, predicted) for _, true, predicted in found), model.tasks),
    }


def predict(
    model: HeatmapModel, store: HeatmapStore, split: str, subset: Subset
) -> Iterator[tuple[int, People, People]]:
    """Each labelled frame's position, its labels, and whom the model finds there."""
    config = model.spec.input
    windows = HeatmapWindows(
        store, split, subset, config.view_names, config.frames, config.downsample, ["boxes"]
    )
    if not len(windows):
        raise InputError(
            f"{store.folder}: split {split!r} has no labelled {subset} frames. Choose another "
            "--subset."
        )
    network = tf.function(lambda maps: model({"maps": maps}), autograph=False)
    batches = ordered_batches(windows, min(BATCH, len(windows)), lambda batch, _: batch)
    found = (people for batch in batches for people in decode(network(batch["maps"])))
    bar = tqdm(windows.positions.tolist(), "Scoring", leave=False, disable=None, unit=" frames")
    for position, predicted in zip(bar, found, strict=False):  # The last batch is filled up.
        true = store.people(position, with_masks=True)
        assert true is not None
        yield position, true, predicted
