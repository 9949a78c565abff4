"""A model for heatmaps as a SavedModel, in stock ops."""

from pathlib import Path

import numpy as np
import tensorflow as tf

from data_pipeline.heatmaps import scaling
from data_pipeline.heatmaps.geometry import COLUMNS, IMAGE_SHAPE, MAP_SHAPE, ROWS
from data_pipeline.heatmaps.records import KEYPOINTS
from data_pipeline.io.files import write_json
from data_pipeline.loading.batching import Batch
from data_pipeline.loading.windows import Arrays, Window
from w2b_tf.families.wave2body.export import card_signature
from w2b_tf.inference.card import CARD, CARD_INPUT, FORMAT_VERSION
from w2b_tf.inference.heatmap_card import HeatmapCard
from w2b_tf.models.heatmaps.model import HeatmapModel
from w2b_tf.models.weights import weights_fingerprint
from w2b_tf.serving.export.writer import write_examples
from w2b_tf.training.run import Run
from w2b_tf.training.train import load_model


def write_export(run: Run, folder: Path) -> None:
    model = load_model(run)
    config, facts = model.spec.input, model.spec.data
    card = HeatmapCard(
        format_version=FORMAT_VERSION,
        task="heatmap",
        gives=model.tasks,
        views=config.view_names,
        window=Window(config.frames, scaling.MAX_GAP_PERIODS),
        downsample=config.downsample,
        frame_rate=facts.frame_rate,
        means=facts.means,
        deviations=facts.deviations,
        image_shape=IMAGE_SHAPE,
        keypoints=KEYPOINTS if "keypoints" in model.tasks else (),
        simulated=run.plan.simulated,
        recipe=run.plan.recipe_name,
        fingerprint=weights_fingerprint(model),
    )
    write_json(folder / CARD, card)
    write_saved_model(model, folder, (folder / CARD).read_text("utf-8"))
    write_examples(example_inputs(card), folder)


def example_inputs(card: HeatmapCard) -> dict[str, Arrays]:
    """By signature. The maps are blank, so that no user's data is shipped."""
    window = (1, len(card.views), card.window.frames)
    small = (ROWS // card.downsample, COLUMNS // card.downsample)
    return {
        "serving_default": {"maps": np.ones((*window, *MAP_SHAPE), np.float32)},
        "log_maps": {"log_maps": np.zeros((*window, *small), np.float32)},
        "card": {CARD_INPUT: np.zeros(1, np.int32)},
    }


def write_saved_model(model: HeatmapModel, folder: Path, card: str) -> None:
    config = model.spec.input

    def signature(name: str, shape: tuple[int, ...]) -> dict:
        return {"input_signature": [tf.TensorSpec([None, *shape], name=name)], "autograph": False}

    @tf.function(**signature("log_maps", config.shape))
    def from_logs(logs: tf.Tensor) -> Batch:
        return model({"maps": logs})

    @tf.function(**signature("maps", (config.views, config.frames, *MAP_SHAPE)))
    def from_maps(maps: tf.Tensor) -> Batch:
        return from_logs(log_maps(maps, config.downsample))

    owner = tf.Module()
    owner.weights = [variable.value for variable in model.variables]
    signatures = {"serving_default": from_maps, "log_maps": from_logs}
    tf.saved_model.save(owner, str(folder), {**signatures, "card": card_signature(card)})


def log_maps(maps: tf.Tensor, downsample: int) -> tf.Tensor:
    """`scaling.log_maps`, for callers that have nothing of ours but the export."""
    usable = (maps > 0) & (maps < np.inf)
    least = tf.reduce_min(tf.where(usable, maps, np.inf), axis=(-2, -1), keepdims=True)
    maps = tf.where(usable, maps, tf.where(least < np.inf, least, scaling.BLANK))
    for _ in range(downsample.bit_length() - 1):
        maps *= 0.25
        maps = maps[..., ::2, :] + maps[..., 1::2, :]
        maps = maps[..., ::2] + maps[..., 1::2]
    return tf.round(tf.math.log(maps) / scaling.LOG_STEP) * scaling.LOG_STEP
