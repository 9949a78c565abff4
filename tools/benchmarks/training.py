"""Where a training step's time goes, for each stage of a run."""

import time

import tensorflow as tf

from tools.benchmarks.common import table
from w2b_tf.training.loading import load_model
from w2b_tf.training.recipes import RunData
from w2b_tf.training.run import Run
from w2b_tf.training.stage_runner import StageRunner

WARM_UP, TIMED = 10, 100


def measure(run: Run) -> str:
    data = run.open_data()
    header = [
        "Stage",
        "Batch",
        "ms a step",
        "Of that, waiting for input",
        "Input alone, ms a batch",
    ]
    return table(header, [_profile(run, data, name) for name in run.plan.recipe.stages()])


def _profile(run: Run, data: RunData, name: str) -> list[str]:
    recipe, strategy = run.plan.recipe, tf.distribute.get_strategy()
    stage = run.plan.family.make_stage(name, load_model(run), data, recipe)
    runner, schedule = StageRunner(stage, recipe.runtime, strategy), stage.schedule
    batches = iter(runner.training_batches(range(WARM_UP + 2 * TIMED)))
    for _ in range(WARM_UP):
        runner.idle_step(next(batches))

    waiting, start = 0.0, time.perf_counter()
    for _ in range(TIMED):
        asked = time.perf_counter()
        batch = next(batches)
        waiting += time.perf_counter() - asked
        float(runner.idle_step(batch)[1])
    stepped = time.perf_counter()
    for _ in batches:
        pass
    spans = (stepped - start, waiting, time.perf_counter() - stepped)
    return [f"`{name}`", str(schedule.batch), *(f"{1000 * span / TIMED:.1f}" for span in spans)]
