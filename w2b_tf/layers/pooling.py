"""Pools [batch, items, width] over the items that are present. With none, the result is 0."""

from keras import ops

from w2b_tf.layers.dense import Tensor


def masked_mean(values: Tensor, present: Tensor) -> Tensor:
    count = ops.sum(ops.cast(present, values.dtype), axis=1, keepdims=True)
    return ops.sum(ops.where(present[..., None], values, 0.0), axis=1) / ops.maximum(count, 1.0)


def masked_max(values: Tensor, present: Tensor) -> Tensor:
    largest = ops.max(ops.where(present[..., None], values, -1e30), axis=1)
    return ops.where(ops.any(present, axis=1, keepdims=True), largest, 0.0)


def masked_min(values: Tensor, present: Tensor) -> Tensor:
    return -masked_max(-values, present)
