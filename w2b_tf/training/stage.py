"""What the training loop needs to know of a stage. Nothing here speaks of joints."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from data_pipeline.loading.batching import Batch
from data_pipeline.loading.examples import Examples
from data_pipeline.records import Subset
from data_pipeline.windows import Arrays
from w2b_tf.training.recipes import Schedule


class Mean(NamedTuple):
    """Kept as a sum and a count, so that it can be added over replicas and batches."""

    total: tf.Tensor
    weight: tf.Tensor

    @classmethod
    def of(cls, values: tf.Tensor, weights: tf.Tensor) -> "Mean":
        """`weights` covers the leading axes of `values`."""
        weights = tf.cast(weights, tf.float32)
        values = tf.reduce_mean(values, axis=list(range(weights.shape.rank, values.shape.rank)))
        return cls(tf.reduce_sum(values * weights), tf.reduce_sum(weights))


class Measures(NamedTuple):
    losses: dict[str, Mean]
    metrics: dict[str, Mean]
    sums: dict[str, tf.Tensor]  # Anything else to add up, for `update` and `summarise`.


class Stage(ABC):
    """A subclass adds its `loss_weights` and `rates`."""

    selected_on: ClassVar[str]  # The validation figure whose lowest value picks the weights.
    caches_validation: ClassVar[bool] = True  # False where prepared batches differ in shape.

    model: keras.Model
    schedule: Schedule
    loss_weights: dict[str, float]
    rates: dict[keras.Layer, float]  # What trains, and its peak rate. The rest is frozen.

    def __init__(self, model: keras.Model, data: Any, schedule: Schedule) -> None:
        self.model, self.data, self.schedule = model, data, schedule

    @abstractmethod
    def examples(self, subset: Subset) -> Examples: ...

    @abstractmethod
    def prepare(self, batch: Batch, seed: tf.Tensor, training: bool) -> Batch:
        """Augments and groups a batch, inside tf.data."""

    def repeats(self, examples: Examples) -> bool:
        """Whether `prepare` gives a training example the same values in every epoch."""
        return False

    def has_steps_of(self, earlier: "Stage") -> bool:
        """Whether that stage's steps, which are already traced, do just what its own would."""
        return False

    def encode_frozen(self, batch: Batch) -> Batch:
        """Runs the frozen parts. The loop keeps the result if the examples repeat."""
        return batch

    @abstractmethod
    def measure(self, batch: Batch, training: bool) -> Measures: ...

    def update(self, sums: dict[str, tf.Tensor], seed: tf.Tensor) -> None:
        """Changes weights that gradients do not, from sums over all replicas."""
        return

    def summarise(self, sums: Arrays) -> dict[str, float]:
        """More figures, from sums over the validation data."""
        return {}

    def kept_weights(self, best: Arrays) -> Arrays:
        """What the finished stage stores, given the weights that validated best."""
        return best

    def picture(self, batch: Batch) -> np.ndarray:
        """An RGB image of what the model makes of a prepared batch."""
        return np.zeros((1, 1, 3), np.uint8)
