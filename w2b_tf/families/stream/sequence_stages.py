"""The streaming model on paired sequences: the translator, then with it the localizer."""

import numpy as np
import tensorflow as tf

from data_pipeline.loading.augmentation import drop_points, vary_body, vary_radar
from data_pipeline.loading.batching import Batch
from data_pipeline.loading.examples import Examples
from data_pipeline.records import Subset
from data_pipeline.windows import Arrays
from w2b_tf.families.pose.losses import code_choices, codebook_use
from w2b_tf.families.stream.data import StreamData
from w2b_tf.families.stream.recipe import SequenceTraining, Variation
from w2b_tf.families.stream.tokenizer_stages import as_tokenized
from w2b_tf.models.bones import bone_vectors, length, twin_vectors
from w2b_tf.models.frames import cap_frames, pack_frames, pad_frames
from w2b_tf.models.stream.frame_tokenizer import LONGEST_STEP_S
from w2b_tf.models.stream.network import Stream
from w2b_tf.training.stage import Mean, Measures, Stage
from w2b_tf.viz.pictures import pose_picture

COVERAGE = 0.9  # The share of true joints that a radius should hold.
TALL_M, CROUCHED_M = 1.45, 1.0  # From the lowest joint to the highest.


def _comparable(predicted: Batch, batch: Batch) -> tf.Tensor:
    """The joints, on the true root where the labels have lost their place."""
    placed = batch["placed"][:, None, None]
    root = placed * predicted["root"] + (1 - placed) * batch["joints"][:, :, 0]
    return predicted["pose"] + root[:, :, None]


def _upright_loss(pose: tf.Tensor, weights: tf.Tensor) -> Mean:
    """Someone who never sits or lies may squat, but stands tall between squats."""
    stature = tf.reduce_max(pose[..., 2], axis=-1) - tf.reduce_min(pose[..., 2], axis=-1)
    third = tf.math.top_k(stature, -(-stature.shape[1] // 3)).values[:, -1:]
    shortfall = tf.nn.relu(tf.where(stature >= third, TALL_M, CROUCHED_M) - stature)
    return Mean.of(shortfall, weights)


class StreamTranslatorStage(Stage):
    selected_on = "root_aligned_mm"
    caches_validation = False
    schedule: SequenceTraining

    def __init__(
        self, model: Stream, data: StreamData, schedule: SequenceTraining, variation: Variation
    ) -> None:
        super().__init__(model, data, schedule)
        self.variation = variation
        self.loss_weights = {
            "pose": 1.0,
            "embedding": schedule.embedding_weight,
            "residual": schedule.residual_weight,
            "bones": schedule.bone_weight,
            "stride": schedule.stride_weight,
            "rhythm": schedule.rhythm_weight,
            "upright": schedule.upright_share,  # As much a frame as a label has.
        }
        self.rates = {model.translator: schedule.rate}
        if schedule.tune_radar:
            self.rates[model.radar_tokenizer] = schedule.rate

    def examples(self, subset: Subset) -> Examples:
        source, config = self.data.source(subset), self.model.spec.input
        if subset == "train":
            return self.data.training_sequences(config, source, self.schedule)
        return self.data.sequences(config, source, end_to_end=True)

    def prepare(self, batch: Batch, seed: tf.Tensor, training: bool) -> Batch:
        cap_seed, drop_seed, vary_seed = tf.unstack(tf.random.split(seed, 3))
        most = self.model.spec.input.max_points
        if training:
            batch = drop_points(batch, self.variation.point_dropout, drop_seed)
            batch = self._vary(batch | cap_frames(batch, most, cap_seed), vary_seed)
        else:
            batch = batch | cap_frames(batch, most)
        # Before a sequence's first point there is nothing to learn from, not even where to look.
        begun = tf.cumsum(batch["present"][..., 0], axis=1) > 0
        weights = tf.cast(begun, tf.float32) * batch["weight"][:, None]
        if training and self.schedule.settling_s:
            # Early frames cannot tell which leg leads, and would teach it to keep them together.
            age_s = tf.cumsum(tf.minimum(batch["elapsed_s"], LONGEST_STEP_S) * weights, axis=1)
            weights *= tf.clip_by_value(age_s / self.schedule.settling_s, 0.2, 1.0)
        known = batch["joint_valid"] & batch["joint_valid"][..., :1]
        return {
            **pad_frames(batch, most),
            **{name: batch[name] for name in ("hints", "joints")},
            "joint_weights": tf.cast(known, tf.float32) * weights[..., None],
            "unlabelled_weights": tf.cast(batch["unlabelled"], tf.float32)[:, None] * weights,
            **{name: tf.cast(batch[name], tf.float32) for name in ("placed", "simulated")},
        }

    def _vary(self, batch: Batch, seed: tf.Tensor) -> Batch:
        how, statistics = self.variation, self.model.spec.data
        choice_seed, body_seed, radar_seed = tf.unstack(tf.random.split(seed, 3))
        # Points and labels must share one frame while they are mirrored. Simulated ones do already.
        offset = tf.constant([statistics.label_offset_m, 0, 0])
        real = tf.cast(~batch["simulated"], tf.float32)[:, None, None, None]
        extra_height_m = (1 - real[:, 0, 0]) * [0, 0, how.simulated_height_m]
        luck = tf.random.stateless_uniform(tf.shape(batch["weight"]), choice_seed)
        batch = vary_body(
            {**batch, "joints": batch["joints"] - real * offset},
            statistics.skeleton,
            tf.cast(luck < how.share, tf.float32),
            body_seed,
            mirror=how.mirror,
            scale=how.scale,
            stretch=how.stretch,
            turn=how.turn,
            shift_m=extra_height_m + np.array([how.shift_m, how.shift_m, how.height_m]),
        )
        return vary_radar(
            {**batch, "joints": batch["joints"] + offset},
            radar_seed,
            noise_m=how.noise_m,
            channel_dropout=how.channel_dropout,
            speed=how.speed,
        )

    def measure(self, batch: Batch, training: bool) -> Measures:
        return self._compare(self.model(pack_frames(batch), training=training), batch, training)

    def predict(self, batch: Batch) -> Batch:
        predicted = self.model(pack_frames(batch))
        return predicted | {"joints": _comparable(predicted, batch)}

    def _compare(self, predicted: Batch, batch: Batch, training: bool) -> Measures:
        body, joints, weights = self.model.body_tokenizer, batch["joints"], batch["joint_weights"]
        whole = tf.reduce_min(weights, axis=-1)  # The encoder needs a whole pose to give a target.
        targets = body.encode(as_tokenized(self.model, tf.reshape(joints, [-1, *joints.shape[2:]])))
        gaps = predicted["embeddings"] - tf.reshape(targets, tf.shape(predicted["embeddings"]))
        errors = length(predicted["pose"] - joints + joints[:, :, :1])
        losses = {"pose": Mean.of(errors, weights), "embedding": Mean.of(tf.square(gaps), whole)}
        if "residuals" in predicted:
            losses["residual"] = Mean.of(tf.square(predicted["residuals"]), weights[..., 0])
        if self.schedule.bone_weight and "frame_lengths" in predicted:
            true = length(bone_vectors(self.data.skeleton, joints))
            losses["bones"] = Mean.of(tf.abs(predicted["frame_lengths"] - true), whole)
        if self.schedule.stride_weight or self.schedule.rhythm_weight:
            losses |= self._leg_losses(predicted["pose"], joints, whole)
        if self.schedule.upright_share:
            losses["upright"] = _upright_loss(predicted["pose"], batch["unlabelled_weights"])

        sums = {}
        if not training:
            ids = body.by_part(tf.reshape(predicted["ids"], [-1, predicted["ids"].shape[-1]]))
            sums = code_choices(ids, body.config.codes, tf.reshape(weights[..., 0], [-1]))
        return Measures(losses, {"root_aligned_mm": Mean.of(1000 * errors, weights)}, sums)

    def _leg_losses(
        self, pose: tf.Tensor, joints: tf.Tensor, weights: tf.Tensor
    ) -> dict[str, Mean]:
        """When in doubt which leg leads, the joints' own loss is least with the feet together."""
        skeleton = self.data.skeleton
        found, true = (twin_vectors(skeleton, p, skeleton.parts[0]) for p in (pose, joints))
        hips = true[:, :, :1]
        ahead = tf.math.l2_normalize(tf.stack([hips[..., 1], -hips[..., 0]], -1), axis=-1)
        lead, due = (tf.reduce_sum(v[:, :, 1:, :2] * ahead, axis=-1) for v in (found, true))
        agreement = tf.reduce_sum(lead * due * weights[..., None], axis=[1, 2], keepdims=True)
        # One choice of legs for the whole sequence, so that they must still take turns.
        rhythm = tf.abs(lead - tf.where(agreement < 0, -due, due))
        return {
            "stride": Mean.of(length(found - true), weights),
            "rhythm": Mean.of(rhythm, weights),
        }

    def summarise(self, sums: Arrays) -> dict[str, float]:
        return codebook_use(sums)

    def picture(self, batch: Batch) -> np.ndarray:
        predicted, true = self.predict(batch), batch["joints"][:, -1]
        root = predicted["root"][:, -1] if self.model.localizer in self.rates else true[:, 0]
        joints = predicted["pose"][:, -1] + root[:, None]
        frames = zip(batch["points"][:, -4:].numpy(), batch["present"][:, -4:].numpy(), strict=True)
        clouds = [points[present > 0, :3] for points, present in frames]
        return pose_picture(self.data.skeleton, joints.numpy(), true.numpy(), clouds)


class StreamLocalizationStage(StreamTranslatorStage):
    selected_on = "mpjpe_mm"

    def __init__(
        self, model: Stream, data: StreamData, schedule: SequenceTraining, variation: Variation
    ) -> None:
        super().__init__(model, data, schedule, variation)
        self.loss_weights |= {
            "pose": schedule.pose_weight,
            "joints": 1.0,
            "radius": 1.0,
            "smoothness": schedule.smoothness_weight,
        }
        self.rates[model.localizer] = schedule.rate

    def _compare(self, predicted: Batch, batch: Batch, training: bool) -> Measures:
        measures, weights = super()._compare(predicted, batch, training), batch["joint_weights"]
        gaps = _comparable(predicted, batch) - batch["joints"]
        errors = length(gaps)
        # The pinball loss is least where the radius is the errors' COVERAGE quantile.
        excess = tf.stop_gradient(errors) - predicted["own_radius"]
        pinball = tf.maximum(COVERAGE * excess, (COVERAGE - 1) * excess)
        measures.losses["joints"] = Mean.of(errors, weights)
        measures.losses["radius"] = Mean.of(pinball, weights)
        if self.schedule.smoothness_weight:
            changes = length(gaps[:, 1:] - gaps[:, :-1])
            measures.losses["smoothness"] = Mean.of(changes, weights[:, 1:] * weights[:, :-1])
        measures.metrics["root_mm"] = Mean.of(1000 * errors[..., 0], weights[..., 0])
        measures.metrics["mpjpe_mm"] = Mean.of(1000 * errors, weights)
        return measures
