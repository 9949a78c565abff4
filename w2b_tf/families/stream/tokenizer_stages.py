"""The streaming model's two tokenizers, each trained without the other."""

import numpy as np
import tensorflow as tf

from data_pipeline.loading.batching import Batch
from data_pipeline.loading.examples import Examples
from data_pipeline.records import Subset
from w2b_tf.families.pose.body_stage import BodyStage
from w2b_tf.families.pose.losses import root_centred
from w2b_tf.families.stream.data import StreamData
from w2b_tf.models.bones import with_lengths
from w2b_tf.models.frames import cap_frames, pack_frames, pad_frames
from w2b_tf.models.stream.frame_tokenizer import centre_frames
from w2b_tf.models.stream.network import Stream
from w2b_tf.ops.api import chamfer_distance
from w2b_tf.training.recipes import Schedule
from w2b_tf.training.stage import Mean, Measures, Stage
from w2b_tf.viz.pictures import cloud_picture


class FrameStage(Stage):
    """From half of a frame's points, guess where the other half lie."""

    selected_on = "chamfer_mm"
    caches_validation = False

    def __init__(self, model: Stream, data: StreamData, schedule: Schedule) -> None:
        super().__init__(model, data, schedule)
        self.loss_weights = {"chamfer": 1.0}
        self.rates = dict.fromkeys([model.radar_tokenizer, model.radar_decoder], schedule.rate)

    def examples(self, subset: Subset) -> Examples:
        return self.data.unlabelled_sequences(self.model.spec.input, subset)

    def prepare(self, batch: Batch, seed: tf.Tensor, training: bool) -> Batch:
        hide = tf.random.stateless_uniform(tf.shape(batch["points"])[:3], seed) < 0.5
        most = self.model.spec.input.max_points
        shown, hidden = (
            pad_frames(cap_frames({**batch, "dropped": dropped}, most), most)
            for dropped in (hide, ~hide)
        )
        counts = tf.cast(tf.reduce_sum(hidden["present"], axis=-1), tf.int32)
        return shown | {
            "hidden": hidden["points"][..., :3],
            "hidden_lengths": counts * tf.cast(shown["present"][..., 0], tf.int32),
            "weight": batch["weight"],
        }

    def measure(self, batch: Batch, training: bool) -> Measures:
        guessed, lengths = self._guess(batch), tf.reshape(batch["hidden_lengths"], [-1])
        a, b = (tf.reshape(p, [tf.size(lengths), -1, 3]) for p in (guessed, batch["hidden"]))
        # The op refuses what is not finite. That must reach the loop as a NaN loss instead.
        finite = tf.math.is_finite(a)
        distances = chamfer_distance(tf.where(finite, a, 0.0), b, b_lengths=lengths)
        distances = tf.where(tf.reduce_all(finite), distances, np.nan)
        weights = tf.cast(batch["hidden_lengths"] > 0, tf.float32) * batch["weight"][:, None]
        mean = Mean.of(distances, tf.reshape(weights, [-1]))
        return Measures({"chamfer": mean}, {"chamfer_mm": Mean(1000 * mean.total, mean.weight)}, {})

    def _guess(self, batch: Batch) -> tf.Tensor:
        model = self.model
        centred = centre_frames(model.spec, pack_frames(batch), model.state_of(batch))
        return model.radar_decoder(model.radar_tokenizer(centred)) + centred["centres"][:, :, None]

    def picture(self, batch: Batch) -> np.ndarray:
        last = {name: values[:, -1].numpy() for name, values in batch.items() if values.ndim > 1}
        hidden = zip(last["hidden"], last["hidden_lengths"], strict=True)
        shown = zip(last["points"], last["present"], strict=True)
        return cloud_picture(
            [cloud[:length] for cloud, length in hidden],
            [cloud[present > 0, :3] for cloud, present in shown],
            self._guess(batch)[:, -1].numpy(),
        )


class StreamBodyStage(BodyStage):
    """Learns every pose both ways round; on one set of bones, if the model keeps lengths apart."""

    def prepare(self, batch: Batch, seed: tf.Tensor, training: bool) -> Batch:
        mirror_seed, rest_seed = tf.unstack(tf.random.split(seed))
        joints = batch["joints"]
        if training:
            mirrored = tf.gather(joints, self.data.skeleton.mirror, axis=1) * [-1.0, 1.0, 1.0]
            luck = tf.random.stateless_uniform([tf.shape(joints)[0], 1, 1], mirror_seed)
            joints = tf.where(luck < 0.5, mirrored, joints)
        pose = as_tokenized(self.model, joints)
        return super().prepare({**batch, "joints": pose}, rest_seed, training)


def as_tokenized(model: Stream, joints: tf.Tensor) -> tf.Tensor:
    """[poses, joints, 3] as the body tokenizer sees them."""
    statistics = model.spec.data
    if not model.spec.architecture.body.lengths_s:
        return root_centred(joints)
    return with_lengths(statistics.skeleton, joints, np.array(statistics.bone_lengths, np.float32))
