"""What a run's model costs to train and to use. Reading what was measured needs no TensorFlow."""

import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from absl import logging

from data_pipeline.errors import InputError
from data_pipeline.io.files import read_json, write_json
from w2b_tf.evaluation.costs.records import FORMAT_VERSION, Costs, StageCost
from w2b_tf.training.isolation import isolated
from w2b_tf.training.run import Run

FILE_NAME = "costs.json"
CONVENTION = (
    "FLOPs are counted in TensorFlow's graph: 2 for a multiply-add and 1 for other arithmetic, "
    "without loading, grouping and validation. Throughput and memory are from raw points to "
    "joints, so with grouping but without loading; for heatmaps, of the network alone."
)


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
    job = run, run.data_folder(data_folder), stages, os.getpid()
    tensorflow = sys.modules.get("tensorflow")
    has_gpu = tensorflow and tensorflow.config.get_visible_devices("GPU")  # And will not share it.
    logging.info("Measuring the costs of %s.", run.folder)
    measured = _measure(*job) if has_gpu else isolated([run.plan.recipe], _measure, *job)
    try:
        write_json(run.folder / FILE_NAME, measured)
    except OSError as error:
        logging.warning("%s: cannot keep the costs there (%s).", run.folder, error.strerror)
    return measured


def _measure(run: Run, data: Path, known: Mapping[str, StageCost], caller: int) -> Costs:
    if is_new := os.getpid() != caller:
        # The GPU's kind of allocator, which counts its bytes. It must precede any op.
        os.environ["TF_CPU_ALLOCATOR_USE_BFC"] = "true"
    from w2b_tf.evaluation.costs.measuring import measure_costs

    return measure_costs(run, data, known, counts_cpu_memory=is_new)
