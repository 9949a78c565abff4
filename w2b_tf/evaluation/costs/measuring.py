"""Measures a run's costs, on its own data."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf

from data_pipeline.io.processes import cores
from data_pipeline.loading.batching import Batch
from data_pipeline.loading.examples import Examples
from w2b_tf.evaluation.costs import FORMAT_VERSION, Costs, StageCost
from w2b_tf.evaluation.costs.flops import Flops, Traced
from w2b_tf.families.pose.data import PoseData
from w2b_tf.families.pose.scoring import network_inputs
from w2b_tf.models.stream.network import Stream
from w2b_tf.serving.benchmark import median_seconds
from w2b_tf.training import hardware
from w2b_tf.training.families import Model, make_stage
from w2b_tf.training.input_pipeline import InputPipeline
from w2b_tf.training.rehearsal import Rehearsal, data_of
from w2b_tf.training.run import Run
from w2b_tf.training.train import load_model

COUNTED_BATCHES = 8  # To average over, where the batches' shapes differ.


def measure_costs(
    run: Run, data_folder: Path, known: Mapping[str, StageCost], counts_cpu_memory: bool
) -> Costs:
    plan, gpus = run.plan, tf.config.get_visible_devices("GPU")
    data = data_of(run, data_folder)
    allocator = "GPU:0" if gpus else "CPU:0" if counts_cpu_memory else None
    if allocator == "CPU:0":
        # One large block to cut from, as on a GPU. From small ones it hands out up to twice what
        # is asked for. These pages are never touched.
        tf.raw_ops.Empty(shape=[1 << 30], dtype=tf.uint8)
    before = _memory(allocator, "current")
    precision = hardware.precision(plan.recipe.runtime)
    with hardware.precision_scope(precision):
        model = load_model(run)

    batch, seconds = plan.task.timed_batch, None
    while seconds is None:
        raw = raw_batch(model, data, batch)
        try:
            seconds, peak = _time(model, raw, allocator)
        except tf.errors.ResourceExhaustedError:
            if not (batch := batch // 2):
                raise

    # Before any stage freezes some of the weights.
    flops, parameters, inference_parameters = count_inference(model, raw)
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
        sample="frame" if isinstance(model, Stream) else "window",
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


def raw_batch(model: Model, data: PoseData, size: int) -> Batch:
    """From across the test data: windows, or for a stream single frames with a state."""
    examples: Examples
    if isinstance(model, Stream):
        examples = data.sequences(replace(model.spec.input, frames=1), data.source("test"))
        arrays = {k: np.zeros((size, w), np.float32) for k, w in model.spec.state_widths.items()}
    else:
        examples, arrays = data.windows(model.spec.input, "test"), {}
    arrays |= examples.load(np.linspace(0, len(examples) - 1, size).astype(int))
    return {name: tf.identity(values) for name, values in arrays.items()}


def count_inference(model: Model, raw: Batch) -> tuple[Flops, int, int]:
    """The FLOPs of this batch; all parameters; and those that it uses."""
    inputs = network_inputs(model, raw) | _state(raw)
    network = Traced(_network(model), tf.nest.map_structure(tf.TensorSpec.from_tensor, inputs))
    sizes = [(math.prod(w.shape), network.reads(w.value)) for w in model.trainable_weights]
    return network.flops([inputs]), sum(n for n, _ in sizes), sum(n for n, used in sizes if used)


def _state(batch: Batch) -> Batch:
    return {name: values for name, values in batch.items() if name.startswith("state_")}


def _network(model: Model) -> Callable[[Batch], Batch]:
    def answers(inputs: Batch) -> Batch:
        outputs = model(inputs)
        pose = {k: outputs[k] for k in ("joints", "radius") if k in outputs}
        return (pose or outputs) | _state(outputs)

    return answers


def _time(model: Model, raw: Batch, allocator: str | None) -> tuple[float, int]:
    """Seconds a batch, and the allocator's peak in bytes."""

    @tf.function(autograph=False)
    def answers(raw: Batch) -> Batch:
        return _network(model)(network_inputs(model, raw) | _state(raw))

    def call() -> None:
        tf.nest.flatten(answers(raw))[0].numpy()  # Waits for the device.

    call()  # A GPU's first call tries out kernels, in memory that it never needs again.
    if allocator:
        tf.config.experimental.reset_memory_stats(allocator)
    return median_seconds({"": call}, seconds=0.1)[""], _memory(allocator, "peak")


def _memory(allocator: str | None, figure: str) -> int:
    return tf.config.experimental.get_memory_info(allocator)[figure] if allocator else 0


def stage_cost(name: str, run: Run, model: Model, data: PoseData) -> StageCost:
    recipe = run.plan.recipe
    stage = make_stage(name, model, data, recipe)
    rehearsal = Rehearsal(stage, recipe.runtime, tf.distribute.get_strategy())
    feed, size = rehearsal.feed, stage.schedule.batch
    batches = feed.shuffled(size, 0, range(COUNTED_BATCHES))
    step = Traced(rehearsal.step, batches.element_spec).flops(batches)
    once, uncounted = 0.0, step.uncounted
    if feed.encoded:
        live = InputPipeline(
            stage.examples("train"), partial(stage.prepare, training=True), encoded=False
        )
        batches = live.shuffled(size, 0, range(COUNTED_BATCHES))
        frozen = Traced(stage.encode_frozen, batches.element_spec).flops(batches)
        once, uncounted = frozen.total / size * len(feed.examples), uncounted | frozen.uncounted
    steps = run.result(name).steps
    key = run.stage_folder(name).name
    return StageCost(key, size, steps, step.total, once, tuple(sorted(uncounted)))
