"""A stage set up as the loop sets it up, to be counted or timed. Nothing is stored."""

from functools import cached_property
from pathlib import Path

import tensorflow as tf

from data_pipeline.loading.batching import Batch
from w2b_tf.families.pose.data import PoseData
from w2b_tf.training.input_pipeline import InputPipeline, make_pipeline
from w2b_tf.training.recipes import EXTRA_DATA, Runtime
from w2b_tf.training.run import Run
from w2b_tf.training.stage import Measures, Stage
from w2b_tf.training.steps import StepFunctions


def data_of(run: Run, data_folder: Path | None = None) -> PoseData:
    """With all the extra data that the run trains on."""
    plan = run.plan
    extra = ([run.folder / link.path for link in getattr(plan, kind)] for kind in EXTRA_DATA)
    return plan.task.open_data(
        run.data_folder(data_folder), plan.split, plan.recipe.runtime, *extra
    )


class Rehearsal:
    def __init__(self, stage: Stage, runtime: Runtime, strategy: tf.distribute.Strategy) -> None:
        self.stage, self._budget = stage, runtime.cache_mb * 1e6
        self.steps = StepFunctions(stage, strategy, runtime.xla)
        examples = stage.examples("train")
        taken = self.validation.cached_bytes if stage.repeats(examples) else 0
        self.feed = make_pipeline(stage, examples, True, self._budget - taken)
        self._train = self.steps.training(self.feed.encoded)

    @cached_property
    def validation(self) -> InputPipeline:
        return make_pipeline(self.stage, self.stage.examples("validation"), False, self._budget)

    def step(self, batch: Batch) -> tuple[Measures, tf.Tensor]:
        # At a rate of 0 the work is the same, and with no warm-up nothing diverges.
        return self._train(batch, tf.constant(0), tf.zeros(len(self.stage.rates)))
