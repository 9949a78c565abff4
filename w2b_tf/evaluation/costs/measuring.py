"""Measures a run's costs, on its own data."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import keras
import tensorflow as tf

from data_pipeline.io.processes import cores
from data_pipeline.loading.batching import Batch
from w2b_tf.evaluation.costs.flops import Flops, Traced
from w2b_tf.evaluation.costs.records import FORMAT_VERSION, Costs, StageCost
from w2b_tf.timing import median_seconds
from w2b_tf.training import hardware
from w2b_tf.training.input_pipeline import InputPipeline
from w2b_tf.training.loading import load_as_trained
from w2b_tf.training.recipes import RunData
from w2b_tf.training.run import Run
from w2b_tf.training.stage_runner import StageRunner
from w2b_tf.training.tracing import quick_tracing

COUNTED_BATCHES = 8  # To average over, where the batches' shapes differ.


@quick_tracing()
def measure_costs(
    run: Run, data_folder: Path, known: Mapping[str, StageCost], counts_cpu_memory: bool
) -> Costs:
    plan, gpus = run.plan, tf.config.get_visible_devices("GPU")
    data = run.open_data(data_folder)
    allocator = "GPU:0" if gpus else "CPU:0" if counts_cpu_memory else None
    if allocator == "CPU:0":
        # One large block to cut from, as on a GPU. From small ones it hands out up to twice what
        # is asked for. These pages are never touched.
        tf.raw_ops.Empty(shape=[1 << 30], dtype=tf.uint8)
    before = _memory(allocator, "current")
    precision = hardware.precision(plan.recipe.runtime)
    family, model = plan.family, load_as_trained(run, tf.distribute.get_strategy())
    inputs_of = partial(family.network_inputs, model)

    batch, seconds = family.task.timed_batch, None
    while seconds is None:
        raw = tf.nest.map_structure(tf.identity, family.samples(model, data, batch))
        try:
            seconds, peak = _time(lambda raw: _network(model)(inputs_of(raw)), raw, allocator)
        except tf.errors.ResourceExhaustedError:
            if not (batch := batch // 2):
                raise

    # Before any stage freezes some of the weights.
    flops, parameters, inference_parameters = count_inference(model, inputs_of(raw))
    stages = {
        name: known.get(run.stage_folder(name).name) or stage_cost(name, run, model, data)
        for name in plan.recipe.stages()
    }
    details = tf.config.experimental.get_device_details(gpus[0]) if gpus else {}
    return Costs(
        format_version=FORMAT_VERSION,
        recipe_name=plan.recipe_name,
        split=plan.split,
        parameters=parameters,
        inference_parameters=inference_parameters,
        sample=family.sample,
        inference_flops=flops.total / batch,
        inference_product_flops=flops.products / batch,
        stages=stages,
        uncounted=tuple(sorted(flops.uncounted.union(*(s.uncounted for s in stages.values())))),
        device=details.get("device_name", "GPU") if gpus else f"CPU, {cores()} core(s)",
        precision=precision,
        batch=batch,
        samples_per_second=batch / seconds,
        peak_mib=(peak - before) / 2**20 if allocator else None,
    )


def count_inference(model: keras.Model, inputs: Batch) -> tuple[Flops, int, int]:
    """The FLOPs of this batch; all parameters; and those that it uses."""
    network = Traced(_network(model), tf.nest.map_structure(tf.TensorSpec.from_tensor, inputs))
    sizes = [(math.prod(w.shape), network.reads(w.value)) for w in model.trainable_weights]
    return network.flops([inputs]), sum(n for n, _ in sizes), sum(n for n, used in sizes if used)


def _network(model: keras.Model) -> Callable[[Batch], Batch]:
    def answers(inputs: Batch) -> Batch:
        outputs = model(inputs)
        pose = {k: outputs[k] for k in ("joints", "radius") if k in outputs}
        return (pose or outputs) | {k: v for k, v in outputs.items() if k.startswith("state_")}

    return answers


def _time(
    network: Callable[[Batch], Batch], raw: Batch, allocator: str | None
) -> tuple[float, int]:
    """Seconds a batch, and the allocator's peak in bytes."""
    answers = tf.function(network, autograph=False)

    def call() -> None:
        tf.nest.flatten(answers(raw))[0].numpy()  # Waits for the device.

    call()  # A GPU's first call tries out kernels, in memory that it never needs again.
    if allocator:
        tf.config.experimental.reset_memory_stats(allocator)
    return median_seconds({"": call}, seconds=0.1)[""], _memory(allocator, "peak")


def _memory(allocator: str | None, figure: str) -> int:
    return tf.config.experimental.get_memory_info(allocator)[figure] if allocator else 0


def stage_cost(name: str, run: Run, model: keras.Model, data: RunData) -> StageCost:
    recipe = run.plan.recipe
    stage = run.plan.family.make_stage(name, model, data, recipe)
    runner = StageRunner(stage, recipe.runtime, tf.distribute.get_strategy())
    pipeline, size = runner.training, stage.schedule.batch
    _ = runner.train_step  # Made outside the graph that is counted.
    batches = pipeline.shuffled(size, 0, range(COUNTED_BATCHES))
    step = Traced(runner.idle_step, batches.element_spec).flops(batches)
    once, uncounted = 0.0, step.uncounted
    if pipeline.encoded:
        live = InputPipeline(
            stage.examples("train"), partial(stage.prepare, training=True), encoded=False
        )
        batches = live.shuffled(size, 0, range(COUNTED_BATCHES))
        frozen = Traced(stage.encode_frozen, batches.element_spec).flops(batches)
        once, uncounted = frozen.total / size * len(pipeline.examples), uncounted | frozen.uncounted
    steps = run.result(name).steps
    key = run.stage_folder(name).name
    return StageCost(key, size, steps, step.total, once, tuple(sorted(uncounted)))
