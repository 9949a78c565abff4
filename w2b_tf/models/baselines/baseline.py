"""A network that goes straight from points to joints. A new one is a file, a config and a line
here."""

from typing import Any

import keras
import tensorflow as tf

from data_pipeline.loading.batching import Batch
from w2b_tf.layers.dense import Module, SpecModel, Tensor, built_module
from w2b_tf.models.baselines.cnn import MarsCnn
from w2b_tf.models.baselines.config import BaselineSpec
from w2b_tf.models.baselines.diffusion import ConditionalDiffusion
from w2b_tf.models.baselines.gru import PointNetGru
from w2b_tf.models.baselines.inputs import arrange, select
from w2b_tf.models.baselines.mesh import AnchorLstm
from w2b_tf.models.baselines.point_transformer import PointTransformer

NETWORKS: dict[str, type[Module]] = {
    "mars_cnn": MarsCnn,
    "point_transformer": PointTransformer,
    "mmmesh": AnchorLstm,
    "mmdiff": ConditionalDiffusion,
    "pointnet_gru": PointNetGru,
}


@keras.saving.register_keras_serializable(package="w2b_tf")
class Baseline(SpecModel):
    """Its `network` works relative to the origin, as Wave2Body's does."""

    spec: BaselineSpec
    spec_type = BaselineSpec

    def __init__(self, spec: BaselineSpec, seed: int = 0, **kwargs: Any) -> None:
        super().__init__(spec, **{"name": "baseline", **kwargs})
        config, frames = spec.architecture, spec.input.frames
        empty = {
            "points": tf.zeros([1, frames, 1, len(spec.input.channels)]),
            "lengths": tf.zeros([1, frames], tf.int32),
            "time_s": tf.zeros([1, frames]),
        }
        example = self.inputs_for(empty)
        self.network = built_module(seed, "network", NETWORKS[config.kind], (config, spec), example)
        self.built = True

    def inputs_for(self, window: Batch) -> Batch:
        return arrange(self.spec, select(self.spec, window))

    def call(self, inputs: dict, training: bool = False) -> dict[str, Tensor]:
        return {"joints": self.network(inputs, training=training)["joints"] + self.spec.data.origin}
