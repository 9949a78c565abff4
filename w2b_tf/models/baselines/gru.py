"""A PointNet on each frame, and a GRU over the frames."""

from typing import Any

import keras
from keras import ops

from w2b_tf.layers.dense import Mlp, Module, Tensor, dense, layer_norm
from w2b_tf.layers.points import PointMlp, in_bodies
from w2b_tf.models.baselines.config import BaselineSpec, GruConfig


class PointNetGru(Module):
    def __init__(self, config: GruConfig, spec: BaselineSpec, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.joints = len(spec.data.skeleton.joints)
        self.points = PointMlp(config.point_widths, bias=False, name="points")
        self.mix = dense(config.width, "mix")
        self.norm = layer_norm("norm")
        self.memory = keras.layers.GRU(config.width, unroll=True, name="memory")
        self.head = Mlp([config.width, 3 * self.joints], writes_metres=True, name="head")

    def call(self, inputs: dict, training: bool = False) -> dict[str, Tensor]:
        present = ops.cast(inputs["present"], "float32")
        # An absent point is 0, and so are its features, as the layers have no bias but this 1.
        points = ops.pad(in_bodies(inputs["points"]), [(0, 0)] * 3 + [(0, 1)], constant_values=1)
        each = self.points(points * present[..., None])
        largest = ops.max_pool(each, (1, each.shape[2]))[:, :, 0]  # Quicker than ops.max to train.
        count = ops.mean(present, axis=2, keepdims=True)
        pooled = ops.concatenate([ops.cast(largest, "float32"), count], axis=-1)
        summary = self.memory(ops.relu(self.norm(self.mix(pooled))))
        return {"joints": ops.reshape(self.head(summary), (-1, self.joints, 3))}
