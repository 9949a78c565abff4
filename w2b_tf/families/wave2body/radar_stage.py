"""Stage 1: the radar tokenizer learns to rebuild hidden patches, with no labels (equation 2)."""

import numpy as np
import tensorflow as tf

from data_pipeline.loading.batching import Batch
from data_pipeline.loading.examples import Examples
from data_pipeline.records import Subset
from w2b_tf.families.pose.data import PoseData
from w2b_tf.families.wave2body.recipe import RadarTraining
from w2b_tf.models.grouping import merge_frames, to_patches
from w2b_tf.models.wave2body.network import Wave2Body
from w2b_tf.ops.api import chamfer_distance
from w2b_tf.training.stage import Mean, Measures, Stage
from w2b_tf.viz.pictures import cloud_picture


class RadarStage(Stage):
    selected_on = "loss/total"
    schedule: RadarTraining

    def __init__(self, model: Wave2Body, data: PoseData, schedule: RadarTraining) -> None:
        super().__init__(model, data, schedule)
        self.loss_weights = {"chamfer": 1.0, "attributes": schedule.attribute_weight}
        self.rates = dict.fromkeys([model.radar_tokenizer, model.radar_decoder], schedule.rate)

    def examples(self, subset: Subset) -> Examples:
        return self.data.windows(self.model.spec.input, subset, labelled=False)

    def prepare(self, batch: Batch, seed: tf.Tensor, training: bool) -> Batch:
        thinning_seed, hiding_seed = tf.unstack(tf.random.split(seed))
        merged = merge_frames(self.model.spec, batch, seed=thinning_seed if training else None)
        grouped = to_patches(self.model.spec, merged)
        hidden = choose_hidden(grouped["present"], self.schedule.hidden_share, hiding_seed)
        return {**grouped, "hidden": hidden, "weight": batch["weight"]}

    def measure(self, batch: Batch, training: bool) -> Measures:
        rebuilt, patches = self._rebuild(batch, training), batch["patches"]
        weights = tf.cast(batch["hidden"], tf.float32) * batch["weight"][:, None]
        # The op refuses what is not finite. Such patches must reach the loop as a NaN loss instead.
        finite = tf.reduce_all(tf.math.is_finite(rebuilt), axis=[2, 3])
        lengths = tf.reshape(tf.cast(batch["hidden"] & finite, tf.int32) * patches.shape[2], [-1])
        a, b = (tf.reshape(p[..., :3], [-1, patches.shape[2], 3]) for p in (rebuilt, patches))
        distances = tf.reshape(chamfer_distance(a, b, lengths, lengths), tf.shape(weights))
        distances = tf.where(finite, distances, np.nan)

        losses = {"chamfer": Mean.of(distances, weights)}
        if patches.shape[-1] > 3:
            losses["attributes"] = Mean.of(tf.square(rebuilt - patches)[..., 3:], weights)
        return Measures(losses, {"chamfer_mm": Mean.of(1000 * distances, weights)}, {})

    def _rebuild(self, batch: Batch, training: bool) -> tf.Tensor:
        tokenizer, decoder = self.model.radar_tokenizer, self.model.radar_decoder
        embeddings = decoder.hide(tokenizer.embed(batch["patches"], training), batch["hidden"])
        return decoder(tokenizer.contextualise(embeddings, batch, training))

    def picture(self, batch: Batch) -> np.ndarray:
        centres = batch["centres"][:, :, None] + self.model.spec.data.origin
        real, rebuilt = (
            p[..., :3] + centres for p in (batch["patches"], self._rebuild(batch, False))
        )
        hidden, shown = batch["hidden"], batch["present"] & ~batch["hidden"]
        return cloud_picture(
            *(
                [patches[mask].numpy() for patches, mask in zip(clouds, masks, strict=True)]
                for clouds, masks in ((real, hidden), (real, shown), (rebuilt, hidden))
            )
        )


def choose_hidden(present: tf.Tensor, share: float, seed: tf.Tensor) -> tf.Tensor:
    """Hides round(share * patches present) of them, and at least one."""
    luck = tf.where(present, tf.random.stateless_uniform(tf.shape(present), seed), 2.0)
    ranks = tf.cast(tf.argsort(tf.argsort(luck, stable=True)), tf.float32)
    count = tf.round(share * tf.reduce_sum(tf.cast(present, tf.float32), axis=1, keepdims=True))
    return present & (ranks < tf.maximum(count, 1))
