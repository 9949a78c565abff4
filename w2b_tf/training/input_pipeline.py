"""Gets a stage its batches, and keeps the frozen parts' outputs where they would only repeat."""

import functools
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from absl import logging

from data_pipeline.loading.batching import (
    WHOLE,
    Batch,
    Shard,
    Transform,
    ordered_batches,
    shuffled_batches,
)
from data_pipeline.loading.examples import Examples, InMemory
from data_pipeline.windows import Arrays
from w2b_tf.training.stage import Stage


class InputPipeline(NamedTuple):
    examples: Examples
    transform: Transform
    encoded: bool  # Whether the frozen parts have already run.
    cached_bytes: int = 0

    def shuffled(self, size: int, seed: int, steps: range, shard: Shard = WHOLE) -> tf.data.Dataset:
        return shuffled_batches(self.examples, size, seed, steps, self.transform, shard)

    def ordered(self, size: int, shard: Shard = WHOLE) -> tf.data.Dataset:
        return ordered_batches(self.examples, size, self.transform, shard)


def make_pipeline(
    stage: Stage, examples: Examples, training: bool, cache_bytes: float
) -> InputPipeline:
    live = InputPipeline(
        examples, functools.partial(stage.prepare, training=training), encoded=False
    )
    if not stage.repeats(examples) if training else not stage.caches_validation:
        return live

    encode = tf.function(stage.encode_frozen, autograph=False)
    size = min(stage.schedule.batch, len(examples))
    arrays: Arrays = {}
    needed = 0
    for step, batch in enumerate(live.ordered(size)):
        encoded = {k: v.numpy() for k, v in encode(batch).items() if k not in ("weight", "row")}
        if not arrays:
            needed = len(examples) * sum(values[0].nbytes for values in encoded.values())
            if needed > cache_bytes:
                logging.info(
                    "Computing inputs afresh each epoch: %d MB is more than runtime.cache_mb.",
                    needed / 1e6,
                )
                return live
            arrays = {
                k: np.empty((len(examples), *v.shape[1:]), v.dtype) for k, v in encoded.items()
            }
        for name, values in encoded.items():
            arrays[name][step * size : (step + 1) * size] = values[: len(examples) - step * size]
    return InputPipeline(InMemory(arrays), _unchanged, encoded=True, cached_bytes=needed)


def _unchanged(batch: Batch, seed: tf.Tensor) -> Batch:
    return batch
