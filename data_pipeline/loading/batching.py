"""Batches in tf.data. A training batch depends on the seed and the step alone, so a run resumes
exactly, and sees the same data however many replicas share it."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from data_pipeline.loading.examples import Examples

Batch = dict[str, tf.Tensor]
# Takes a batch and a seed for TensorFlow's stateless random ops.
Transform = Callable[[Batch, tf.Tensor], Batch]


class Shard(NamedTuple):
    """One worker's share of every batch. It reads nothing of the others' shares."""

    worker: int = 0
    workers: int = 1

    def rows(self, size: int) -> np.ndarray:
        return np.array_split(np.arange(size, dtype=np.int32), self.workers)[self.worker]


WHOLE = Shard()


def shuffled_batches(
    examples: Examples,
    size: int,
    seed: int,
    steps: range,
    transform: Transform,
    shard: Shard = WHOLE,
) -> tf.data.Dataset:
    """Cuts batches from one epoch's permutation after another."""

    @functools.lru_cache(maxsize=2)
    def order(epoch: int) -> np.ndarray:
        return np.random.default_rng([seed, epoch]).permutation(len(examples))

    def choose(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        epochs, places = np.divmod(counts, len(examples))
        indices = [order(int(epoch))[places[epochs == epoch]] for epoch in np.unique(epochs)]
        return np.concatenate(indices), np.ones(len(counts), np.float32)

    return _batches(examples, size, seed, steps, choose, transform, shard)


def ordered_batches(
    examples: Examples, size: int, transform: Transform, shard: Shard = WHOLE
) -> tf.data.Dataset:
    """Every example once. The last batch is filled up with copies whose `weight` is 0."""

    def choose(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.minimum(counts, len(examples) - 1), (counts < len(examples)).astype(np.float32)

    steps = range(-(-len(examples) // size))
    return _batches(examples, size, 0, steps, choose, transform, shard)


def distributed(
    strategy: tf.distribute.Strategy, size: int, batches: Callable[[Shard], tf.data.Dataset]
) -> tf.distribute.DistributedDataset:
    """Each worker loads its own shard of each batch of `size`, and deals it to its replicas."""

    def for_worker(context: tf.distribute.InputContext) -> tf.data.Dataset:
        shard = Shard(context.input_pipeline_id, context.num_input_pipelines)
        own, replicas = batches(shard), context.num_replicas_in_sync // context.num_input_pipelines
        if replicas == 1:
            return own
        return own.rebatch([len(rows) for rows in np.array_split(shard.rows(size), replicas)])

    return strategy.distribute_datasets_from_function(for_worker)


def _batches(
    examples: Examples,
    size: int,
    seed: int,
    steps: range,
    choose: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    transform: Transform,
    shard: Shard,
) -> tf.data.Dataset:
    rows = shard.rows(size)
    sample = examples.load(np.zeros(1, int))
    shapes = {name: [len(rows), *value.shape[1:]] for name, value in sample.items()}
    if "points" in shapes:
        shapes["points"][2] = None  # Each batch is padded to its own widest frame.

    def read(step: np.int64) -> list[np.ndarray]:
        indices, weight = choose(int(step) * size + rows.astype(np.int64))
        return [weight, *examples.load(indices).values()]

    def load(step: tf.Tensor) -> tuple[Batch, tf.Tensor]:
        types = [tf.float32, *(tf.as_dtype(value.dtype) for value in sample.values())]
        weight, *values = tf.numpy_function(read, [step], types, stateful=False)
        batch = {n: tf.ensure_shape(v, shapes[n]) for n, v in zip(sample, values, strict=True)}
        batch["weight"] = tf.ensure_shape(weight, [len(rows)])
        batch["row"] = tf.constant(rows)  # Tells a replica which part of the whole batch it has.
        return batch, tf.stack([tf.constant(seed + (shard.worker << 32), tf.int64), step])

    as_written = tf.autograph.experimental.do_not_convert  # Converting them takes seconds.
    batches = tf.data.Dataset.range(steps.start, steps.stop).map(as_written(load)).prefetch(2)
    batches = batches.map(as_written(lambda *both: transform(*both)), num_parallel_calls=2)
    # There is nothing to tune, and a finished iterator waits up to a minute for the tuner to wake.
    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.apply_default_optimizations = False  # Nor to fuse.
    return batches.prefetch(2).with_options(options)
