"""RF-Pose for two cores. It is given the projection into the image, where RF-Pose learns it.

At each distance from the camera, the horizontal view says on which bearings a joint lies, and the
vertical view at which slopes. A map is the sum, over distances, of the product of the two.
Distances and slopes are measured along the floor.
"""

from typing import Any

import keras
import numpy as np
from keras import ops

from data_pipeline.heatmaps import geometry
from data_pipeline.heatmaps.geometry import CAMERA, COLUMNS, HEIGHT, ROWS, VIEWS, WIDTH
from w2b_tf.layers.boxes import interpolation, spaced
from w2b_tf.layers.convolution import NormedConvolution, output
from w2b_tf.layers.dense import Module, Tensor
from w2b_tf.models.heatmaps.backbone import Backbone, cell_places
from w2b_tf.models.heatmaps.config import RayPoseConfig
from w2b_tf.models.heatmaps.planes import Fields
from w2b_tf.models.heatmaps.rfpose import FIELDS, JOINTS, RARE, pose_outputs

_SPLIT = 4  # Each column of features becomes this many, before rays are read from them.
_MOST_LOGIT = 15.0


def _distances(rows: int) -> np.ndarray:
    return geometry.row_to_metres(ROWS * spaced(rows))[:, None]


def _bearings(columns: int) -> np.ndarray:
    return np.arctan((WIDTH * spaced(columns) - CAMERA.cx) / CAMERA.fx)


def _slopes(rows: int) -> np.ndarray:
    """Of the image's rows, straight ahead."""
    return (CAMERA.cy - HEIGHT * spaced(rows)) / CAMERA.fy


def by_distance(horizontal: Tensor) -> Tensor:
    """Bends [batch, rows, columns, channels] so that a row is a distance, as in the other map."""
    _, rows, columns, channels = horizontal.shape
    right = geometry.column_to_metres(COLUMNS * spaced(columns), "horizontal")
    ahead = np.sqrt(np.maximum(_distances(rows) ** 2 - right**2, 0))
    lines = ops.reshape(ops.transpose(horizontal, (2, 1, 0, 3)), (columns, rows, -1))
    bent = ops.matmul(interpolation(geometry.metres_to_row(ahead).T / ROWS, rows), lines)
    return ops.transpose(ops.reshape(bent, (columns, rows, -1, channels)), (2, 1, 0, 3))


def along_rays(features: Tensor, view: int, count: int) -> Tensor:
    """[batch, distances, `count` columns or rows of the image, channels]."""
    rays = _slopes(count) if view else np.sin(_bearings(count))
    columns = geometry.metres_to_column(_distances(features.shape[1]) * rays, VIEWS[view])
    weights = interpolation(columns / COLUMNS, features.shape[2])
    return ops.matmul(ops.cast(weights, features.dtype), features)


def in_image(across: Tensor, down: Tensor) -> Tensor:
    """[batch, maps, rows, columns], from both views' `along_rays`."""
    columns, rows, maps = across.shape[2], down.shape[2], down.shape[3]
    sums = ops.matmul(ops.transpose(across, (0, 3, 2, 1)), ops.transpose(down, (0, 3, 1, 2)))
    # Towards the image's sides, a row looks up or down less steeply.
    slopes = np.cos(_bearings(columns))[:, None] * _slopes(rows)
    weights = ops.swapaxes(interpolation((CAMERA.cy - CAMERA.fy * slopes) / HEIGHT, rows), 1, 2)
    flat = ops.matmul(ops.swapaxes(ops.reshape(sums, (-1, columns, rows)), 0, 1), weights)
    return ops.reshape(ops.transpose(flat, (1, 2, 0)), (-1, maps, rows, columns))


@keras.saving.register_keras_serializable(package="w2b_tf")
class RayFactors(Module):
    """One view's factors of the joint maps, and of the fields, which have half as many rays."""

    def __init__(self, config: RayPoseConfig, view: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.view, self.rays, self.width = view, config.grid[1 - view], -(-config.width // 2)
        self.context = keras.layers.Dense(config.width, name="context")
        self.mix = NormedConvolution(config.width, (1, 3), name="mix")
        self.split = keras.layers.Dense(_SPLIT * self.width, name="split")
        self.joints, self.fields = output(JOINTS, "joints", RARE), output(FIELDS, "fields")

    def call(self, x: Tensor, context: Tensor, training: bool = False) -> tuple[Tensor, Tensor]:
        _, rows, columns, _ = x.shape
        x = ops.relu(self.mix(x, training=training) + self.context(context)[:, :, None])
        x = ops.reshape(self.split(x), (-1, rows, _SPLIT * columns, self.width))
        x = ops.leaky_relu(along_rays(x, self.view, self.rays), 0.1)
        pairs = ops.reshape(x, (-1, rows, self.rays // 2, 2 * self.width))
        return ops.exp(ops.minimum(self.joints(x), _MOST_LOGIT)), self.fields(pairs)


@keras.saving.register_keras_serializable(package="w2b_tf")
class RayPose(Module):
    def __init__(self, config: RayPoseConfig, views: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.level = config.level
        self.backbones = [Backbone(config.backbone, [self.level], name=v) for v in VIEWS[:views]]
        self.factors = [RayFactors(config, i, name=f"{v}_rays") for i, v in enumerate(VIEWS)]
        if views == 1:
            self.heights = keras.layers.Dense(config.width, activation="sigmoid", name="heights")

    def call(self, views: list[Tensor], training: bool = False) -> Fields:
        features = [
            backbone(view, training=training)[self.level]
            for backbone, view in zip(
                self.backbones, [by_distance(views[0]), *views[1:]], strict=True
            )
        ]
        # The views now share their rows, so each is told what both have at that distance.
        context = ops.concatenate([ops.max(view, axis=2) for view in features], axis=-1)
        if len(features) == 1:  # Heights must then come from the context alone.
            places = ops.convert_to_tensor(32 * cell_places(*features[0].shape[1:3]) - 16)
            features.append(self.heights(places) + ops.zeros_like(features[0][..., :1]))
        across, down = (
            factors(view, context, training=training)
            for factors, view in zip(self.factors, features, strict=True)
        )
        odds, fields = map(in_image, across, down)
        return pose_outputs(ops.log(odds + 1e-12), fields)
