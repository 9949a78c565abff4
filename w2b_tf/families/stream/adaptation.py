"""Adapts a model to captures that have no labels.

A radar would see a mirrored person as the mirror image of their cloud, so the model should give
the two the mirrored poses. Where it does not, it has been misled by something in this radar's
clouds. Simulated people, who have labels, keep it from agreeing by standing still.
"""

from typing import cast

import numpy as np
import tensorflow as tf

from data_pipeline.errors import InputError
from data_pipeline.loading.batching import Batch
from data_pipeline.loading.examples import spread_over
from w2b_tf.families.stream.data import StreamData
from w2b_tf.families.stream.recipe import SequenceTraining, StreamRecipe, Variation
from w2b_tf.families.stream.sequence_stages import StreamLocalizationStage
from w2b_tf.families.stream.tuning_stage import frozen_copy
from w2b_tf.models.bones import length
from w2b_tf.models.frames import cap_frames, pack_frames
from w2b_tf.models.stream.network import Stream
from w2b_tf.training.finetune.weights import load_starting_model
from w2b_tf.training.loading import load_model
from w2b_tf.training.run import Run
from w2b_tf.training.stage import Mean, Measures
from w2b_tf.viz.table_formats import aligned

FEWEST_FRAMES = 200  # With points on a person.
AGREEING_M = 0.04
_REPORTED_SEQUENCES = 64


def mirrored_pose(model: Stream, frames: Batch) -> tf.Tensor:
    """The pose that it gives the mirror image, mirrored back."""
    flip = np.ones(frames["points"].shape[-1], np.float32)
    flip[0] = -1
    pose = model(pack_frames(frames | {"points": frames["points"] * flip}))["pose"]
    return tf.gather(pose, model.spec.data.skeleton.mirror, axis=2) * flip[:3]


class AdaptationStage(StreamLocalizationStage):
    def __init__(
        self, model: Stream, data: StreamData, schedule: SequenceTraining, variation: Variation
    ) -> None:
        super().__init__(model, data, schedule, variation)
        if (frames := len(data.captured_sequences(model.spec.input))) < FEWEST_FRAMES:
            raise InputError(
                f"--unlabelled has only {frames} frames with points on a person. Record a few "
                "minutes of someone moving about, and look at them with `w2b view`."
            )
        self._start = frozen_copy(model)
        self.loss_weights |= {"mirror": 0.5, "place": 0.3, "kept": 0.5}

    def _compare(self, predicted: Batch, batch: Batch, training: bool) -> Measures:
        measures = super()._compare(predicted, batch, training)
        weights = batch["unlabelled_weights"]
        if training:
            other = tf.stop_gradient(mirrored_pose(self.model, batch))
            measures.losses["mirror"] = Mean.of(length(predicted["pose"] - other), weights)
            start = self._start(pack_frames(batch))
            # Both views would agree on a person who floats, so the root keeps to where it was.
            measures.losses["place"] = Mean.of(length(predicted["root"] - start["root"]), weights)
            # Where they agreed from the start, the model knew better than the simulator can teach.
            gaps = length(start["pose"] - mirrored_pose(self._start, batch))
            trust = tf.exp(-tf.square(tf.reduce_mean(gaps, [1, 2], keepdims=True) / AGREEING_M))
            changes = length(predicted["pose"] - start["pose"])
            measures.losses["kept"] = Mean.of(trust * changes, weights)
        return measures


def describe_change(run: Run) -> str:
    data, config = cast(StreamData, run.open_data()), cast(StreamRecipe, run.plan.recipe).input
    sequences = data.captured_sequences(config)
    raw = spread_over(sequences, _REPORTED_SEQUENCES)
    frames = cap_frames({k: tf.constant(v) for k, v in raw.items()}, config.max_points)
    frames["hints"], settled = raw["hints"], np.s_[:, config.frames // 2 :]
    rows, joints = [["", "mirror images differ", "joints move"]], []
    for name, model in (("before", load_starting_model(run)), ("after", load_model(run))):
        outputs = model(pack_frames(frames))
        pose = outputs["pose"][settled]
        gaps = pose - mirrored_pose(model, frames)[settled], pose - np.mean(pose, 1, keepdims=True)
        rows.append([name, *(f"{1000 * np.mean(length(gap)):.0f}" for gap in gaps)])
        joints.append(outputs["joints"][settled])
    return "\n".join(
        [
            f"Adapted to {len(sequences):,} unlabelled frames. On them, in mm:",
            *aligned(rows),
            f"It changed the joints by {1000 * np.mean(length(joints[1] - joints[0])):.0f} mm on "
            "average. With no labels, the error is not known: compare both models in `w2b view`.",
        ]
    )
