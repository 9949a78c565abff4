"""RF-Pose: a map for each joint, and a part affinity field for each limb, over the image.

Both networks give `joint_logits` [batch, 17, *grid] and `fields` [batch, 19, 2, rows, columns].
"""

from typing import Any

import keras
import numpy as np
from keras import ops

from data_pipeline.heatmaps.geometry import COLUMNS, HEIGHT, ROWS, VIEWS, WIDTH, row_to_metres
from data_pipeline.heatmaps.records import KEYPOINTS, LIMBS
from w2b_tf.layers.boxes import interpolation, spaced
from w2b_tf.layers.convolution import NormedConvolution, output
from w2b_tf.layers.dense import Module, Tensor
from w2b_tf.models.heatmaps.backbone import Backbone, cell_places
from w2b_tf.models.heatmaps.config import RayPoseConfig, RFPoseConfig
from w2b_tf.models.heatmaps.planes import Fields, to_columns

JOINTS, FIELDS = len(KEYPOINTS), 2 * len(LIMBS)
_RARE = -5.0  # The logit that a cell starts with.


def _outputs(joint_logits: Tensor, fields: Tensor) -> Fields:
    fields = ops.reshape(fields, (-1, len(LIMBS), 2, *fields.shape[2:]))
    return {"joint_logits": joint_logits, "fields": fields}


@keras.saving.register_keras_serializable(package="w2b_tf")
class EncoderDecoder(Module):
    def __init__(self, config: RFPoseConfig, views: int, maps: int, bias: float, **kwargs: Any):
        super().__init__(**kwargs)
        self.grid = config.grid
        self.encoders = [
            [
                NormedConvolution(config.width, (9, 5, 5), strides, name=f"{view}_{i}")
                for i, strides in enumerate([(1, 2, 2), 1] * 5)
            ]
            for view in VIEWS[:views]
        ]
        grow = keras.layers.Conv3DTranspose
        self.decoder = []
        for i, width in enumerate(config.decoder_widths):
            self.decoder.append(grow(width, (3, 6, 6), (1, 2, 2), "same", name=f"decoder_{i}"))
            slope = keras.initializers.Constant(0.25)
            self.decoder.append(keras.layers.PReLU(slope, shared_axes=(1, 2, 3), name=f"prelu_{i}"))
        start = keras.initializers.Constant(bias)
        self.last = grow(maps, (3, 6, 6), (1, 4, 4), "same", bias_initializer=start, name="last")

    def call(self, views: list[Tensor], training: bool = False) -> Tensor:
        encodings = []
        for view, encoder in zip(views, self.encoders, strict=True):
            x = ops.transpose(view, (0, 3, 1, 2))[..., None]
            for step in encoder:
                x = ops.relu(step(x, training=training))
            encodings.append(x)
        x = ops.concatenate(encodings, axis=-1)
        for step in self.decoder:
            x = step(x)
        newest = ops.cast(self.last(x)[:, -1], "float32")
        return ops.transpose(ops.image.resize(newest, self.grid), (0, 3, 1, 2))


@keras.saving.register_keras_serializable(package="w2b_tf")
class RFPose(Module):
    def __init__(self, config: RFPoseConfig, views: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.joints = EncoderDecoder(config, views, JOINTS, _RARE, name="joints")
        self.fields = EncoderDecoder(config, views, FIELDS, 0.0, name="fields")

    def call(self, views: list[Tensor], training: bool = False) -> Fields:
        return _outputs(*(part(views, training=training) for part in (self.joints, self.fields)))


@keras.saving.register_keras_serializable(package="w2b_tf")
class RayFactors(Module):
    """From one view's features to [batch, depths, image columns or rows, maps]."""

    SPLIT = 4  # Each column of features becomes this many.

    def __init__(self, config: RayPoseConfig, view: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.view, self.grid, self.width = view, config.grid, config.width // 2
        self.context = keras.layers.Dense(config.width, name="context")
        self.mix = NormedConvolution(config.width, (1, 3), name="mix")
        self.split = keras.layers.Dense(self.SPLIT * self.width, name="split")
        self.joints, self.fields = output(JOINTS, "joints", _RARE), output(FIELDS, "fields")

    def call(self, x: Tensor, context: Tensor, training: bool = False) -> tuple[Tensor, Tensor]:
        _, depths, columns, _ = x.shape
        x = ops.relu(self.mix(x, training=training) + self.context(context)[:, :, None])
        x = ops.reshape(self.split(x), (-1, depths, self.SPLIT * columns, self.width))
        ahead = row_to_metres(ROWS * spaced(depths))[:, None]
        rays = to_columns(WIDTH * spaced(self.grid[1]), HEIGHT * spaced(self.grid[0]), ahead)
        weights = interpolation(rays[self.view].astype(np.float32) / COLUMNS, x.shape[2])
        x = ops.leaky_relu(ops.matmul(ops.cast(weights, x.dtype), x), 0.1)
        return self.joints(x), self.fields(
            ops.reshape(x, (-1, depths, x.shape[2] // 2, 2 * self.width))
        )


@keras.saving.register_keras_serializable(package="w2b_tf")
class RayPose(Module):
    """At each depth, the horizontal view says in which of the image's columns a joint is, and the
    vertical view in which rows. A map is the sum, over depths, of the two's product.

    Its fields have half the grid's rows and columns.
    """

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
            for backbone, view in zip(self.backbones, views, strict=True)
        ]
        # The views share their rows, so each is told what both have at that depth.
        context = ops.concatenate([ops.max(view, axis=2) for view in features], axis=-1)
        if len(features) == 1:  # Heights must then come from the context alone.
            places = ops.convert_to_tensor(32 * cell_places(*features[0].shape[1:3]) - 16)
            features.append(self.heights(places) + ops.zeros_like(features[0][..., :1]))
        (across, across_fields), (down, down_fields) = (
            factors(view, context, training=training)
            for factors, view in zip(self.factors, features, strict=True)
        )
        odds = _over_depths(ops.exp(ops.minimum(down, 15.0)), ops.exp(ops.minimum(across, 15.0)))
        return _outputs(ops.log(odds + 1e-12), _over_depths(down_fields, across_fields))


def _over_depths(down: Tensor, across: Tensor) -> Tensor:
    return ops.matmul(ops.transpose(down, (0, 3, 2, 1)), ops.transpose(across, (0, 3, 1, 2)))
