"""After mmMesh (Xue et al., 2021): one LSTM follows the whole cloud and finds the person, and a
second follows a grid of anchors round them. It gives joints, not a mesh."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from w2b_tf.layers.dense import Mlp, Module, Tensor, dense, layer_norm
from w2b_tf.layers.points import BODY_M, PointMlp, in_bodies, take_rows, weighted_by_softmax
from w2b_tf.models.baselines.config import BaselineSpec, MeshConfig


class AttentionPool(Module):
    def __init__(self, widths: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.points = PointMlp(widths, name="points")
        self.score = dense(1, "score", use_bias=False)

    def call(self, points: Tensor, present: Tensor) -> Tensor:
        each = self.points(points)
        return weighted_by_softmax(each, self.score(each), present)


class Memory(Module):
    def __init__(self, config: MeshConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.norm = layer_norm("norm")
        self.steps = [
            keras.layers.LSTM(config.width, return_sequences=True, unroll=True, name=f"lstm_{i}")
            for i in range(config.layers)
        ]
        self.dropout = keras.layers.Dropout(config.dropout, name="dropout")

    def call(self, frames: Tensor, training: bool = False) -> Tensor:
        x = self.norm(frames)
        for step in self.steps[:-1]:
            x = self.dropout(step(x), training=training)
        return self.steps[-1](x)


class AnchorLstm(Module):
    def __init__(self, config: MeshConfig, spec: BaselineSpec, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config, self.joints = config, len(spec.data.skeleton.joints)
        self.points = PointMlp(config.point_widths, name="points")
        self.cloud_pool = AttentionPool(config.pooling_widths, name="cloud_pool")
        self.cloud_memory = Memory(config, name="cloud_memory")
        self.locate = Mlp([16, 2], writes_metres=True, name="locate")
        self.anchor_pool = AttentionPool(config.pooling_widths, name="anchor_pool")
        # The first kernel spans a whole layer of anchors, so all three slide in height alone.
        kernels = (3, config.anchors[2] - 4, 3)
        self.voxels = [
            keras.layers.Conv1D(width, kernel, activation="relu", name=f"voxels_{i}")
            for i, (width, kernel) in enumerate(zip(config.voxel_widths, kernels, strict=True))
        ]
        self.anchor_memory = Memory(config, name="anchor_memory")
        self.head = Mlp([2 * config.width, 3 * self.joints], writes_metres=True, name="head")

    def call(self, inputs: dict, training: bool = False) -> dict[str, Tensor]:
        """`joints`, and the `place` [batch, 2] of the newest frame's anchors."""
        points, present = in_bodies(inputs["points"]), inputs["present"]
        features = ops.concatenate([points, ops.cast(self.points(points), "float32")], axis=-1)
        cloud = self.cloud_memory(self.cloud_pool(features, present), training=training)
        places = self.locate(cloud)
        body = self.anchor_memory(self._anchored(features, present, places), training=training)
        joints = self.head(ops.concatenate([cloud[:, -1], body[:, -1]], axis=-1))
        return {"joints": ops.reshape(joints, (-1, self.joints, 3)), "place": places[:, -1]}

    def _anchored(self, features: Tensor, present: Tensor, places: Tensor) -> Tensor:
        """[batch, frames, width], from the points nearest to each anchor."""
        config, (frames, count, width) = self.config, features.shape[1:]
        features = ops.reshape(features, (-1, count, width))
        present = ops.cast(ops.reshape(present, (-1, count, 1)), "float32")
        places = ops.pad(ops.reshape(places, (-1, 1, 2)), [(0, 0), (0, 0), (0, 1)])
        anchors = (places + self.grid()) / BODY_M

        xyz = ops.swapaxes(features[..., :3], 1, 2)
        closeness = 2 * ops.matmul(anchors, xyz) - ops.sum(xyz * xyz, axis=1, keepdims=True)
        closeness += (ops.swapaxes(present, 1, 2) - 1) * 1e9
        nearest = ops.top_k(ops.stop_gradient(closeness), min(config.anchor_points, count))[1]
        members = take_rows(features, nearest)
        offsets = members[..., :3] - anchors[:, :, None]
        own = ops.zeros_like(offsets) + anchors[:, :, None]
        members = ops.concatenate([own, offsets, members[..., 3:]], axis=-1)
        x = self.anchor_pool(members, take_rows(present, nearest)[..., 0])

        across, deep, high = config.anchors
        x = ops.reshape(x, (-1, high, across * deep * x.shape[-1]))
        for layer in self.voxels:
            x = layer(x)
        return ops.reshape(x, (-1, frames, x.shape[-1]))

    def grid(self) -> np.ndarray:
        """[anchors, 3] round the root, layer by layer from the lowest."""
        indices = np.indices(self.config.anchors[::-1]).reshape(3, -1).T[:, ::-1]
        return ((indices - indices.mean(axis=0)) * self.config.anchor_spacing_m).astype(np.float32)
