"""Stands in for the translator and the body tokenizer in the paper's ablation (section 4.4)."""

from typing import Any

from keras import ops

from w2b_tf.layers.dense import Mlp, Module, Tensor
from w2b_tf.layers.pooling import masked_max, masked_mean
from w2b_tf.models.config import TranslatorConfig


class PooledRegressor(Module):
    def __init__(self, config: TranslatorConfig, joints: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.joints = joints
        widths = [config.hidden, config.hidden, 3 * (joints - 1)]
        self.mlp = Mlp(widths, config.dropout, writes_metres=True, name="mlp")

    def call(self, tokens: Tensor, present: Tensor, training: bool = False) -> Tensor:
        """The root-centred pose."""
        pooled = ops.concatenate([pool(tokens, present) for pool in (masked_mean, masked_max)], -1)
        others = ops.reshape(self.mlp(pooled, training=training), (-1, self.joints - 1, 3))
        return ops.pad(others, [(0, 0), (1, 0), (0, 0)])
