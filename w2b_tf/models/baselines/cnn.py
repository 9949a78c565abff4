"""The MARS CNN (An and Ogras, 2021): a frame's points, sorted into a square, as an image."""

from typing import Any

import keras
from keras import ops

from w2b_tf.layers.dense import Module, Tensor
from w2b_tf.models.baselines.config import BaselineSpec, CnnConfig


class MarsCnn(Module):
    def __init__(self, config: CnnConfig, spec: BaselineSpec, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.joints, layers = len(spec.data.skeleton.joints), keras.layers
        norm = {"momentum": 0.95, "synchronized": True}
        self.steps = []
        for i, filters in enumerate(config.filters):
            exact = None if i else "float32"
            self.steps += [
                layers.Conv2D(
                    filters, 3, padding="same", activation="relu", dtype=exact, name=f"conv_{i}"
                ),
                layers.Dropout(config.filter_dropout, name=f"conv_dropout_{i}"),
            ]
        self.steps += [
            layers.BatchNormalization(**norm, name="conv_norm"),
            layers.Flatten(name="flatten"),
            layers.Dense(config.hidden, activation="relu", name="hidden"),
            layers.BatchNormalization(**norm, name="hidden_norm"),
            layers.Dropout(config.dropout, name="dropout"),
            layers.Dense(3 * self.joints, kernel_initializer="zeros", dtype="float32", name="out"),
        ]

    def call(self, inputs: dict, training: bool = False) -> dict[str, Tensor]:
        x = inputs["grid"]
        for step in self.steps:
            x = step(x, training=training)
        return {"joints": ops.reshape(x, (-1, self.joints, 3))}
