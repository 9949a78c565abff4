"""A run's model and its data, for the engine and for users' own code."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from data_pipeline.loading.batching import Batch, ordered_batches
from data_pipeline.records import Subset
from w2b_tf.models.weights import load_weights
from w2b_tf.training import hardware
from w2b_tf.training.finetune.weights import weight_files
from w2b_tf.training.run import Run


def load_model(run: Run, stages: Iterable[str] | None = None) -> keras.Model:
    """The run's model, with the chosen weights of these finished stages; by default all."""
    plan = run.plan
    model = plan.family.build_model(plan.recipe, plan.facts, plan.seed)
    for path in weight_files(run, list(plan.recipe.stages() if stages is None else stages)):
        load_weights(model, path)
    return model


def load_as_trained(
    run: Run, strategy: tf.distribute.Strategy, stages: Iterable[str] | None = None
) -> keras.Model:
    """In the precision, and on the devices, that training uses."""
    with strategy.scope(), hardware.precision_scope(hardware.precision(run.plan.recipe.runtime)):
        return load_model(run, stages)


class StartingModels:
    """The model that each stage starts from. It is built once, and then set back."""

    def __init__(self, run: Run, strategy: tf.distribute.Strategy) -> None:
        self._run, self._strategy = run, strategy

    @cached_property
    def _first(self) -> tuple[keras.Model, list[np.ndarray]]:
        model = load_as_trained(self._run, self._strategy, ())
        return model, [variable.numpy() for variable in model.variables]

    def after(self, stages: Iterable[str]) -> keras.Model:
        model, first = self._first
        for variable, values in zip(model.variables, first, strict=True):
            variable.assign(values)
        for path in weight_files(self._run, list(stages)):
            load_weights(model, path)
        return model


def load_dataset(run: Run, subset: Subset, size: int, data_folder: Path | None) -> tf.data.Dataset:
    family, model = run.plan.family, load_model(run, ())
    examples = family.examples(model, run.open_data(data_folder, with_extra=False), subset)

    def pair(batch: Batch, _: tf.Tensor) -> Any:
        labels = {name: batch[name] for name in family.task.labels if name in batch}
        is_real = batch["weight"] > 0
        both = family.network_inputs(model, batch), labels
        return tf.nest.map_structure(lambda values: tf.boolean_mask(values, is_real), both)

    return ordered_batches(examples, size, pair)
