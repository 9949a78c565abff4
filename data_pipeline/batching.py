"""Batches in tf.data. A training batch depends on the seed and the step alone, so a run resumes
exactly, and sees the same data however many replicas share it."""

import functools
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from data_pipeline.examples import Examples

Batch = dict[str, tf.Tensor]
# Takes a batch and a seed for TensorFlow's stateless random ops.
Transform = Callable[[Batch, tf.Tensor], Batch]


def shuffled_batches(
    examples: Examples, size: int, seed: int, steps: range, transform: Transform
) -> tf.data.Dataset:
    """Cuts batches from one epoch's permutation after another."""

    @functools.lru_cache(maxsize=2)
    def order(epoch: int) -> np.ndarray:
        return np.random.default_rng([seed, epoch]).permutation(len(examples))

    def choose(step: int) -> tuple[np.ndarray, np.ndarray]:
        epochs, places = np.divmod(step * size + np.arange(size), len(examples))
        indices = [order(int(epoch))[places[epochs == epoch]] for epoch in np.unique(epochs)]
        return np.concatenate(indices), np.ones(size, np.float32)

    return _batches(examples, size, seed, steps, choose, transform)


def ordered_batches(examples: Examples, size: int, transform: Transform) -> tf.data.Dataset:
    """Every example once. The last batch is filled up with copies whose `weight` is 0."""

    def choose(step: int) -> tuple[np.ndarray, np.ndarray]:
        indices = step * size + np.arange(size)
        return np.minimum(indices, len(examples) - 1), (indices < len(examples)).astype(np.float32)

    return _batches(examples, size, 0, range(-(-len(examples) // size)), choose, transform)


def _batches(
    examples: Examples,
    size: int,
    seed: int,
    steps: range,
    choose: Callable[[int], tuple[np.ndarray, np.ndarray]],
    transform: Transform,
) -> tf.data.Dataset:
    sample = examples.load(np.zeros(1, int))
    shapes = {name: [size, *value.shape[1:]] for name, value in sample.items()}
    if "points" in shapes:
        shapes["points"][2] = None  # Each batch is padded to its own widest frame.

    def read(step: np.int64) -> list[np.ndarray]:
        indices, weight = choose(int(step))
        return [weight, *examples.load(indices).values()]

    def load(step: tf.Tensor) -> tuple[Batch, tf.Tensor]:
        types = [tf.float32, *(tf.as_dtype(value.dtype) for value in sample.values())]
        weight, *values = tf.numpy_function(read, [step], types, stateful=False)
        batch = {n: tf.ensure_shape(v, shapes[n]) for n, v in zip(sample, values, strict=True)}
        batch["weight"] = tf.ensure_shape(weight, [size])
        batch["row"] = tf.range(size)  # Tells a replica which part of the whole batch it has.
        return batch, tf.stack([tf.constant(seed, tf.int64), step])

    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
    batches = tf.data.Dataset.range(steps.start, steps.stop).map(load).prefetch(2)
    return batches.map(transform, num_parallel_calls=2).prefetch(2).with_options(options)
