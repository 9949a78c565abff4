"""Choices that depend on the machine."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager

import keras
import tensorflow as tf

from w2b_tf.training.recipes import Runtime


@functools.cache
def default_strategy() -> tf.distribute.Strategy:
    """Made once: two mirrored strategies in one process clash over their collective keys."""
    if len(tf.config.list_logical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()


def precision(runtime: Runtime) -> str:
    """GPUs have bfloat16 units from compute capability 8 on."""
    if runtime.precision != "auto":
        return runtime.precision
    gpus = map(tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU"))
    capabilities = [details.get("compute_capability", (0, 0)) for details in gpus]
    return "bfloat16" if capabilities and min(capabilities) >= (8, 0) else "float32"


@contextmanager
def precision_scope(name: str) -> Iterator[None]:
    """Layers made inside compute in this precision. Their weights are float32 either way."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy("mixed_bfloat16" if name == "bfloat16" else "float32")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)
