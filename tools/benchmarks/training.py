"""Where a training step's time goes, for each stage of a run."""

import time

import tensorflow as tf

from data_pipeline.store.points import Store
from tools.benchmarks.common import table
from w2b_tf.families.pose.data import PoseData
from w2b_tf.training.families import make_stage
from w2b_tf.training.input_pipeline import make_pipeline
from w2b_tf.training.run import Run
from w2b_tf.training.steps import StepFunctions
from w2b_tf.training.train import load_model

WARM_UP, TIMED = 10, 100


def measure(run: Run) -> str:
    data = PoseData(Store(run.data_folder()), run.plan.split)
    header = [
        "Stage",
        "Batch",
        "ms a step",
        "Of that, waiting for input",
        "Input alone, ms a batch",
    ]
    return table(header, [_profile(run, data, name) for name in run.plan.recipe.stages()])


def _profile(run: Run, data: PoseData, name: str) -> list[str]:
    schedule = getattr(run.plan.recipe, name)
    stage = make_stage(name, load_model(run), data, run.plan.recipe)
    feed = make_pipeline(
        stage, stage.examples("train"), True, run.plan.recipe.runtime.cache_mb * 1e6
    )
    step = StepFunctions(stage, tf.distribute.get_strategy(), xla=False).training(feed.encoded)
    batches = iter(feed.shuffled(schedule.batch, 0, range(WARM_UP + 2 * TIMED)))
    arguments = tf.constant(1), tf.fill([len(stage.rates)], 1e-5)
    for _ in range(WARM_UP):
        step(next(batches), *arguments)

    waiting, start = 0.0, time.perf_counter()
    for _ in range(TIMED):
        asked = time.perf_counter()
        batch = next(batches)
        waiting += time.perf_counter() - asked
        float(step(batch, *arguments)[1])
    stepped = time.perf_counter()
    for _ in batches:
        pass
    spans = (stepped - start, waiting, time.perf_counter() - stepped)
    return [f"`{name}`", str(schedule.batch), *(f"{1000 * span / TIMED:.1f}" for span in spans)]
