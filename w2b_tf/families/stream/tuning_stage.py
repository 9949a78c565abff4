"""Fine-tunes a trained model on a short take, without losing what the take does not show."""

import numpy as np
import tensorflow as tf

from data_pipeline.loading.augmentation import hide_one_side
from data_pipeline.loading.batching import Batch
from data_pipeline.windows import Arrays
from w2b_tf.families.stream.calibration_stage import fit_widening
from w2b_tf.families.stream.data import StreamData
from w2b_tf.families.stream.recipe import SequenceTraining, Variation
from w2b_tf.families.stream.sequence_stages import StreamLocalizationStage
from w2b_tf.models.bones import length
from w2b_tf.models.frames import pack_frames
from w2b_tf.models.stream.network import Stream
from w2b_tf.models.weights import named_arrays
from w2b_tf.training.stage import Mean, Measures


def frozen_copy(model: Stream) -> Stream:
    copy = Stream(model.spec)
    copy.set_weights(model.get_weights())
    return copy


class StreamTuningStage(StreamLocalizationStage):
    def __init__(
        self, model: Stream, data: StreamData, schedule: SequenceTraining, variation: Variation
    ) -> None:
        super().__init__(model, data, schedule, variation)
        self._start = frozen_copy(model)
        self.loss_weights |= {"radius": 0.5, "root_alone": 0.5}

    def prepare(self, batch: Batch, seed: tf.Tensor, training: bool) -> Batch:
        if training and (share := self.variation.one_sided):
            seed, own_seed = tf.unstack(tf.random.split(seed))
            shares = share * tf.cast(batch["placed"] & ~batch["simulated"], tf.float32)
            middle = (-self.model.spec.data.label_offset_m, 0, 0.25)  # Of the trunk, from the root.
            batch = hide_one_side(batch, shares, middle, own_seed)
        return super().prepare(batch, seed, training)

    def _compare(self, predicted: Batch, batch: Batch, training: bool) -> Measures:
        if not training:
            return super()._compare(predicted, batch, training)
        weights, gaps = batch["joint_weights"], predicted["root"] - batch["joints"][:, :, 0]
        if not self.data.store.manifest.simulated:
            # The take's labels may all lie to one side. Simulated ones must not pull that back.
            simulated = batch["simulated"][:, None, None]
            own = simulated * weights[..., :1]
            total = tf.reduce_sum(tf.stop_gradient(gaps) * own, [0, 1])
            offset = tf.math.divide_no_nan(total, tf.reduce_sum(own))
            batch = batch | {"joints": batch["joints"] + simulated[..., None] * offset}
        measures = super()._compare(predicted, batch, training)
        is_alone = tf.cast(tf.reduce_max(weights[..., 1:], axis=-1) == 0, tf.float32)
        placed = weights[..., 0] * batch["placed"][:, None]
        measures.losses["root_alone"] = Mean.of(length(gaps), is_alone * placed)
        # The take's errors say nothing of other movements', so the radius keeps to what it was.
        radius = self._start(pack_frames(batch))["own_radius"]
        measures.losses["radius"] = Mean.of(tf.abs(predicted["own_radius"] - radius), weights)
        return measures

    def kept_weights(self, best: Arrays) -> Arrays:
        """The radius is widened if the take needs that, and never narrowed."""
        old = named_arrays(self.model.calibration.weights)
        fitted = fit_widening(self, best, share=1.0)
        return best | {name: np.maximum(values, old[name]) for name, values in fitted.items()}
