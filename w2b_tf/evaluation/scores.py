"""A run's scores, made once and kept in its `scores/`. Reading them needs no TensorFlow."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from absl import logging

from data_pipeline.errors import InputError
from data_pipeline.io.files import fingerprint, read_json, sha256, write_json
from data_pipeline.records import Subset
from data_pipeline.store.manifest import Manifest
from w2b_tf.training.run import RESULT, Run

FORMAT_VERSION = 1  # Raise it when a figure is added or changes its meaning: runs are scored again.


@dataclass(frozen=True)
class Scores:
    """Each task adds what its comparisons and its pages need."""

    format_version: int
    summary: dict[str, Any]  # What `w2b evaluate --json` prints.


def summary_heading(run: Run, subset: Subset, manifest: Manifest) -> dict[str, Any]:
    plan = run.plan
    return {
        "simulated": plan.simulated,
        "split": plan.split,
        "subset": subset,
        "recipe": plan.recipe_name,
        "seed": plan.seed,
        "caveats": [*plan.warnings, *manifest.caveats],
    }


def scores_path(run: Run, subset: Subset = "test") -> Path:
    """A stage that was deleted and trained again keeps its name, so its result counts too."""
    run.require_finished("be scored")
    folders = map(run.stage_folder, run.plan.recipe.stages())
    stages = [(folder.name, sha256(folder / RESULT)) for folder in folders]
    key = fingerprint([FORMAT_VERSION, run.plan.recipe_name, stages])
    return run.folder / "scores" / f"{subset}-{key}.json"


def scored(run: Run, subset: Subset = "test", data_folder: Path | None = None) -> Any:
    """The `Scores` of the run's task."""
    path, task = scores_path(run, subset), run.plan.family.task
    with suppress(FileNotFoundError, InputError):  # What is missing or damaged is made again.
        return read_json(path, task.scores_type(), FORMAT_VERSION)
    logging.info("Scoring %s.", run.folder)
    scores = run.plan.family.score(run, subset, data_folder)
    try:
        write_json(path, scores)
    except OSError as error:  # As in a colleague's run, which one may read but not change.
        logging.warning("%s: cannot keep the scores there (%s).", run.folder, error.strerror)
    return scores
