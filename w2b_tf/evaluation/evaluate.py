"""Scores a finished run on one subset of its split."""

from typing import Any

from data_pipeline.io.files import StrPath
from data_pipeline.records import Subset
from w2b_tf.training.run import Run


def evaluate(
    run: Run, subset: Subset = "test", data_folder: StrPath | None = None
) -> dict[str, Any]:
    """Afresh, and with no change to the run. `scores.scored` keeps the result."""
    run.require_finished("evaluate")
    return run.plan.family.score(run, subset, run.data_folder(data_folder)).summary
