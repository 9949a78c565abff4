"""RF-Pose's one stage, on joint maps and part affinity fields."""

import numpy as np
import tensorflow as tf

from data_pipeline.heatmaps.geometry import HEIGHT, WIDTH
from data_pipeline.heatmaps.records import LIMBS
from data_pipeline.loading.batching import Batch
from w2b_tf.families.heatmap.data import HeatmapData
from w2b_tf.families.heatmap.recipe import PoseTraining
from w2b_tf.families.heatmap.stages.common import HeatmapStage, known_joints
from w2b_tf.families.heatmap.stages.losses import cross_entropy
from w2b_tf.layers.boxes import sizes, spaced
from w2b_tf.models.heatmaps.backbone import cell_places
from w2b_tf.models.heatmaps.model import HeatmapModel
from w2b_tf.training.stage import Mean, Measures

LEAST_SPREAD = 0.7  # In cells. A narrower Gaussian could not be placed between them.


def _spreads(batch: Batch, spread: float) -> tf.Tensor:
    """[batch, people, 1] pixels."""
    return spread * tf.sqrt(tf.reduce_prod(sizes(batch["boxes"]), axis=-1, keepdims=True))


def _over_people(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """The outer products of two [batch, people, maps, values], added over people."""
    return tf.transpose(a, (0, 2, 3, 1)) @ tf.transpose(b, (0, 2, 1, 3))


def joint_targets(batch: Batch, grid: tuple[int, int], spread: float) -> tf.Tensor:
    """[batch, 17, *grid]: a Gaussian for each joint that is known, added over people."""
    keypoints, profiles = batch["keypoints"], []
    for axis, cells, pixels in ((1, grid[0], HEIGHT), (0, grid[1], WIDTH)):
        deviation = tf.maximum(_spreads(batch, spread), LEAST_SPREAD * pixels / cells)[..., None]
        gaps = (keypoints[..., axis, None] - pixels * spaced(cells)) / deviation
        profiles.append(tf.exp(-tf.minimum(tf.square(gaps) / 2, 30.0)))  # No slow subnormals.
    down = profiles[0] * known_joints(keypoints, batch["present"])[..., None]
    return tf.minimum(_over_people(down, profiles[1]), 1.0)


def field_targets(batch: Batch, grid: tuple[int, int], spread: float) -> tf.Tensor:
    """[batch, 19, 2, *grid]: each limb's direction in a band round it, averaged over people."""
    keypoints, known = batch["keypoints"], known_joints(batch["keypoints"], batch["present"])
    starts, ends = (tf.gather(keypoints[..., :2], end, axis=2) for end in np.array(LIMBS).T)
    drawn = tf.reduce_prod(tf.gather(known, np.array(LIMBS), axis=2), axis=-1, keepdims=True)
    length = tf.norm(ends - starts, axis=-1, keepdims=True)
    along = tf.math.divide_no_nan(ends - starts, length)
    reach = tf.maximum(_spreads(batch, spread), max(HEIGHT / grid[0], WIDTH / grid[1]))[..., None]
    pixels = (cell_places(*grid).reshape(-1, 2) * np.array([WIDTH, HEIGHT], np.float32)).T

    def distances(direction: tf.Tensor, half: tf.Tensor) -> tf.Tensor:
        """From the limb's middle to each cell, in a direction and in units of `half`."""
        middle = tf.reduce_sum(direction * (starts + ends) / 2, axis=-1, keepdims=True)
        line = tf.concat([direction, -middle], axis=-1) / half
        return tf.abs(tf.tensordot(line, np.vstack([pixels, np.ones_like(pixels[:1])]), 1))

    across = along[..., ::-1] * [1.0, -1.0]
    farthest = tf.maximum(distances(along, length / 2 + reach), distances(across, reach))
    inside = tf.cast(farthest <= 1, tf.float32)
    counted = tf.concat([along, tf.cast(length > 0, tf.float32)], axis=-1) * drawn
    sums = _over_people(counted, inside)
    return tf.reshape(sums[:, :, :2] / tf.maximum(sums[:, :, 2:], 1.0), (-1, len(LIMBS), 2, *grid))


class PoseStage(HeatmapStage):
    schedule: PoseTraining
    labels = ("keypoints",)

    def __init__(self, model: HeatmapModel, data: HeatmapData, schedule: PoseTraining) -> None:
        super().__init__(model, data, schedule)
        self.loss_weights = {"joints": 1.0, "fields": schedule.field_weight}
        self.rates = {model.network: schedule.rate}

    def measure(self, batch: Batch, training: bool) -> Measures:
        found, weight = self.model.find(batch["maps"], training), batch["weight"]
        logits, spread = found["joint_logits"], self.schedule.spread
        joints = cross_entropy(logits, joint_targets(batch, logits.shape[2:], spread))
        fields = found["fields"]
        fields = tf.square(fields - field_targets(batch, fields.shape[3:], spread))
        # Each is a sum over a map's cells, and a mean over maps and frames.
        losses = {
            "joints": Mean.of(tf.reduce_sum(joints, axis=(2, 3)), weight),
            "fields": Mean.of(tf.reduce_sum(fields, axis=(3, 4)), weight),
        }
        return Measures(losses, {}, {})
