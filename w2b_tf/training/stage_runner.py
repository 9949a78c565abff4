"""A stage with its steps and input pipelines, as the loop trains it and as it is timed."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import tensorflow as tf

from data_pipeline.loading.batching import Batch, distributed
from w2b_tf.training.input_pipeline import InputPipeline, make_pipeline
from w2b_tf.training.recipes import Runtime
from w2b_tf.training.stage import Measures, Stage
from w2b_tf.training.steps import StepFunctions


class StageRunner:
    """Each part is made when it is first used, so weights can be restored before that."""

    def __init__(
        self,
        stage: Stage,
        runtime: Runtime,
        strategy: tf.distribute.Strategy,
        seed: int = 0,
        earlier: StepFunctions | None = None,
    ) -> None:
        self.stage, self._strategy, self._seed = stage, strategy, seed
        self._cache_bytes, self._size = runtime.cache_mb * 1e6, stage.schedule.batch
        if earlier and stage.has_steps_of(earlier.stage):
            self.steps = earlier
            for optimizer in earlier.optimizers:
                optimizer.reset()
        else:
            self.steps = StepFunctions(stage, strategy, runtime.xla)

    @cached_property
    def validation(self) -> InputPipeline:
        examples = self.stage.examples("validation")
        return make_pipeline(self.stage, examples, False, self._cache_bytes)

    @cached_property
    def training(self) -> InputPipeline:
        examples = self.stage.examples("train")
        taken = self.validation.cached_bytes if self.stage.repeats(examples) else 0
        return make_pipeline(self.stage, examples, True, self._cache_bytes - taken)

    @cached_property
    def train_step(self) -> Callable[..., tuple[Measures, tf.Tensor]]:
        return partial(self.steps.training(self.training.encoded), seed=tf.constant(self._seed))

    @cached_property
    def validation_step(self) -> Callable[[Batch], Measures]:
        return self.steps.validation(self.validation.encoded)

    @cached_property
    def validation_batches(self) -> tf.distribute.DistributedDataset:
        return distributed(self._strategy, self._size, partial(self.validation.ordered, self._size))

    @cached_property
    def showcase(self) -> Batch:
        """A few prepared examples from across the validation data, to draw."""
        examples, count = self.stage.examples("validation"), 4
        chosen = np.linspace(0, len(examples) - 1, count + 2).astype(int)[1:-1]
        batch = {name: tf.constant(values) for name, values in examples.load(chosen).items()}
        batch |= {"weight": tf.ones(count), "row": tf.range(count)}
        return self.stage.prepare(batch, tf.zeros(2, tf.int64), training=False)

    def training_batches(self, steps: range) -> tf.distribute.DistributedDataset:
        shuffled = partial(self.training.shuffled, self._size, self._seed, steps)
        return distributed(self._strategy, self._size, shuffled)

    def idle_step(self, batch: Batch) -> tuple[Measures, tf.Tensor]:
        """At a rate of 0 the work is the same, and with no warm-up nothing diverges."""
        return self.train_step(batch, tf.constant(0), tf.zeros(len(self.stage.rates)))
