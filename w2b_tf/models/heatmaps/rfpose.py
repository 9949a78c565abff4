"""RF-Pose: a map for each joint, and a part affinity field for each limb, over the image.

Its networks give `joint_logits` [batch, 17, *grid] and `fields` [batch, 19, 2, rows, columns].
"""

from typing import Any

import keras
from keras import ops

from data_pipeline.heatmaps.geometry import VIEWS
from data_pipeline.heatmaps.records import KEYPOINTS, LIMBS
from w2b_tf.layers.convolution import NormedConvolution
from w2b_tf.layers.dense import Module, Tensor
from w2b_tf.models.heatmaps.config import RFPoseConfig
from w2b_tf.models.heatmaps.planes import Fields

JOINTS, FIELDS = len(KEYPOINTS), 2 * len(LIMBS)
RARE = -5.0  # The logit that a cell starts with.


def pose_outputs(joint_logits: Tensor, fields: Tensor) -> Fields:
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
        self.joints = EncoderDecoder(config, views, JOINTS, RARE, name="joints")
        self.fields = EncoderDecoder(config, views, FIELDS, 0.0, name="fields")

    def call(self, views: list[Tensor], training: bool = False) -> Fields:
        return pose_outputs(
            *(part(views, training=training) for part in (self.joints, self.fields))
        )
