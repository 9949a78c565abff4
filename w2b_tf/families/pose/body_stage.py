"""Stage 2: the body tokenizer learns to rebuild poses, with no radar (equations 3 to 5)."""

import keras
import numpy as np
import tensorflow as tf

from data_pipeline.loading.augmentation import scale_and_shift
from data_pipeline.loading.batching import Batch
from data_pipeline.loading.examples import Examples
from data_pipeline.records import Subset
from data_pipeline.skeletons import PARTS
from data_pipeline.windows import Arrays
from w2b_tf.families.pose.data import PoseData
from w2b_tf.families.pose.losses import (
    code_choices,
    codebook_use,
    joint_loss,
    millimetres,
    root_centred,
)
from w2b_tf.families.pose.schedules import BodyTraining
from w2b_tf.training.stage import Mean, Measures, Stage
from w2b_tf.viz.pictures import pose_picture

REVIVAL_NOISE = 0.01


class BodyStage(Stage):
    selected_on = "reconstruction_mm"
    schedule: BodyTraining

    def __init__(self, model: keras.Model, data: PoseData, schedule: BodyTraining) -> None:
        super().__init__(model, data, schedule)
        self.tokenizer = model.body_tokenizer
        self.loss_weights = {"reconstruction": 1.0, "commitment": schedule.commitment_weight}
        self.rates = {self.tokenizer: schedule.rate}

    def examples(self, subset: Subset) -> Examples:
        return self.data.poses(subset, self.schedule.prior)

    def prepare(self, batch: Batch, seed: tf.Tensor, training: bool) -> Batch:
        scale_seed, dropout_seed = tf.unstack(tf.random.split(seed))
        if training:
            batch = scale_and_shift(batch, self.schedule.scale, 0.0, scale_seed)
        pose = root_centred(batch["joints"])
        luck = tf.random.stateless_uniform(tf.shape(pose[..., :1]), dropout_seed)
        shown = tf.where(luck < self.schedule.joint_dropout, 0.0, pose) if training else pose
        return {"pose": pose, "shown": shown, "weight": batch["weight"], "row": batch["row"]}

    def measure(self, batch: Batch, training: bool) -> Measures:
        tokenizer, weight = self.tokenizer, batch["weight"]
        embeddings = tokenizer.encode(batch["shown"], training)
        codes, ids = tokenizer.quantize(embeddings)
        errors = tokenizer.decode(codes, training) - batch["pose"]

        gaps = tokenizer.by_part(tf.square(embeddings - tf.stop_gradient(codes)))
        commitment = tf.stack([tf.reduce_mean(gap, axis=[1, 2]) for gap in gaps], axis=1)
        losses = {
            "reconstruction": joint_loss(self.schedule.joint_loss, errors, weight),
            "commitment": Mean.of(commitment, weight),
        }
        if training:
            sums = self._code_statistics(tf.stop_gradient(embeddings), ids, batch["row"])
        else:
            sums = code_choices(tokenizer.by_part(ids), tokenizer.config.codes, weight)
        return Measures(losses, {"reconstruction_mm": millimetres(errors, weight)}, sums)

    def _code_statistics(self, embeddings: tf.Tensor, ids: tf.Tensor, rows: tf.Tensor) -> Batch:
        by_part = self.tokenizer.by_part
        parts = zip(PARTS, self.tokenizer.codebooks, by_part(embeddings), by_part(ids), strict=True)
        return {
            f"{part}/{name}": value
            for part, codebook, *chosen in parts
            for name, value in codebook.statistics(*chosen, rows, self.schedule.batch).items()
        }

    def update(self, sums: Batch, seed: tf.Tensor) -> None:
        shape = [len(PARTS), *self.tokenizer.codebooks[0].codes.shape]
        noises = tf.unstack(tf.random.stateless_normal(shape, seed, stddev=REVIVAL_NOISE))
        for part, codebook, noise in zip(PARTS, self.tokenizer.codebooks, noises, strict=True):
            statistics = {name: sums[f"{part}/{name}"] for name in ("counts", "sums", "spares")}
            codebook.update(statistics, self.schedule.code_decay, noise)

    def summarise(self, sums: Arrays) -> dict[str, float]:
        return codebook_use(sums)

    def picture(self, batch: Batch) -> np.ndarray:
        rebuilt = self.tokenizer(batch["pose"])
        return pose_picture(self.data.skeleton, np.asarray(rebuilt), np.asarray(batch["pose"]))


class BodyTuningStage(BodyStage):
    """Goes on with the data set's own poses alone, as the authors do on mmBody."""

    def examples(self, subset: Subset) -> Examples:
        return self.data.poses(subset)
