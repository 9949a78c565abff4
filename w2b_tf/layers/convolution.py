"""Convolutions with batch normalisation, and ResNet's basic block."""

from typing import Any

import keras
from keras import ops

from w2b_tf.layers.dense import Module, Tensor


def convolution(width: int, kernel: Any, name: str, **kwargs: Any) -> keras.layers.Conv2D:
    return keras.layers.Conv2D(width, kernel, padding="same", name=name, **kwargs)


def output(width: int, name: str, bias: float = 0.0) -> keras.layers.Dense:
    """A last layer. It starts near `bias`, and stays float32 under mixed precision."""
    return keras.layers.Dense(
        width,
        kernel_initializer=keras.initializers.RandomNormal(stddev=0.01),
        bias_initializer=keras.initializers.Constant(bias),
        dtype="float32",
        name=name,
    )


@keras.saving.register_keras_serializable(package="w2b_tf")
class NormedConvolution(Module):
    """In two dimensions or three, by the length of `kernel`. It has no activation."""

    def __init__(self, width: int, kernel: tuple[int, ...], strides: Any = 1, **kwargs: Any):
        super().__init__(**kwargs)
        kind = keras.layers.Conv2D if len(kernel) == 2 else keras.layers.Conv3D
        self.convolution = kind(width, kernel, strides, "same", use_bias=False, name="convolution")
        self.norm = keras.layers.BatchNormalization(momentum=0.9, epsilon=1e-5, name="norm")

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        return self.norm(self.convolution(x), training=training)


@keras.saving.register_keras_serializable(package="w2b_tf")
class Residual(Module):
    def __init__(self, width: int, halves: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.first = NormedConvolution(width, (3, 3), 2 if halves else 1, name="first")
        self.second = NormedConvolution(width, (3, 3), name="second")
        self.shortcut = NormedConvolution(width, (1, 1), 2, name="shortcut") if halves else None

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        change = self.second(ops.relu(self.first(x, training=training)), training=training)
        if self.shortcut:
            x = self.shortcut(x, training=training)
        return ops.relu(x + change)


def doubled(x: Tensor) -> Tensor:
    """Repeats each row and column of [batch, rows, columns, channels]."""
    _, rows, columns, channels = x.shape
    x = ops.reshape(ops.concatenate([x, x], axis=-1), (-1, rows, 2 * columns * channels))
    return ops.reshape(ops.concatenate([x, x], axis=-1), (-1, 2 * rows, 2 * columns, channels))
