"""What a run's model costs to train and to use. Reading what was measured needs no TensorFlow."""

import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from absl import logging

from data_pipeline.errors import InputError
from data_pipeline.io.files import read_json, write_json
from w2b_tf.training.apart import run_in_subprocess
from w2b_tf.training.run import Run

FORMAT_VERSION = 1
FILE_NAME = "costs.json"
CONVENTION = (
    "FLOPs are counted in TensorFlow's graph: 2 for a multiply-add and 1 for other arithmetic, "
    "without loading, grouping and validation. Throughput and memory are from raw points to "
    "joints, so with grouping but without loading; for heatmaps, of the network alone."
)


@dataclass(frozen=True)
class StageCost:
    key: str  # The name of the stage's folder.
    batch: int
    steps: int
    step_flops: float  # Forward, loss, backward and optimizer, with any frozen part that reruns.
    once_flops: float  # Frozen parts whose outputs are kept, over all training examples.
    uncounted: tuple[str, ...]

    @property
    def flops(self) -> float:
        return self.steps * self.step_flops + self.once_flops


@dataclass(frozen=True)
class Costs:
    format_version: int
    recipe_name: str
    split: str
    parameters: int  # All that gradients train, so no codebook.
    inference_parameters: int
    sample: str  # "window", or for a streaming model "frame".
    inference_flops: float  # A sample.
    inference_product_flops: float  # The part of those in matrix products and convolutions.
    stages: dict[str, StageCost]
    uncounted: tuple[str, ...]  # Ops, of inference or of a stage, that the FLOPs leave out.
    device: str
    precision: str
    batch: int  # Of the next two: the task's, unless the device has no room for so many.
    samples_per_second: float
    peak_mib: float | None  # None where it could not be told from other work's memory.

    @property
    def training_flops(self) -> float:
        return sum(stage.flops for stage in self.stages.values())


def kept_costs(run: Run) -> Costs | None:
    """What was measured before, if the run's stages are still the same."""
    try:
        kept = read_json(run.folder / FILE_NAME, Costs, FORMAT_VERSION)
    except (FileNotFoundError, InputError):  # What is missing or damaged is measured again.
        return None
    keys = [run.stage_folder(name).name for name in run.plan.recipe.stages()]
    return kept if [stage.key for stage in kept.stages.values()] == keys else None


def costs(run: Run, known: Iterable[Costs] = (), data_folder: Path | None = None) -> Costs:
    """Measured once, and kept in the run. Stages that it shares with `known` are not recounted."""
    if kept := kept_costs(run):
        return kept
    run.require_finished("be measured")
    stages = {stage.key: stage for other in known for stage in other.stages.values()}
    job = run, run.data_folder(data_folder), stages
    logging.info("Measuring the costs of %s.", run.folder)
    measured = (
        _measure(*job, False) if _bound_here(run) else run_in_subprocess(_measure, *job, True)
    )
    try:
        write_json(run.folder / FILE_NAME, measured)
    except OSError as error:
        logging.warning("%s: cannot keep the costs there (%s).", run.folder, error.strerror)
    return measured


def _bound_here(run: Run) -> bool:
    """Whether only this process can run the model: it has the GPU, or the user's own encoder."""
    tensorflow = sys.modules.get("tensorflow")
    has_gpu = tensorflow and tensorflow.config.get_visible_devices("GPU")
    return bool(has_gpu or run.plan.recipe.flat().get("model.radar.encoder"))


def _measure(run: Run, data: Path, known: Mapping[str, StageCost], new_process: bool) -> Costs:
    if new_process:  # The GPU's kind of allocator, which counts its bytes. It must precede any op.
        os.environ["TF_CPU_ALLOCATOR_USE_BFC"] = "true"
    from w2b_tf.evaluation.costs.measuring import measure_costs

    return measure_costs(run, data, known, counts_cpu_memory=new_process)
