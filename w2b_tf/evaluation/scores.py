"""A run's scores, made once and kept in its `scores/`. Reading them needs no TensorFlow."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from absl import logging

from data_pipeline.errors import InputError
from data_pipeline.io.files import fingerprint, read_json, sha256, write_json
from data_pipeline.records import Subset
from w2b_tf.evaluation.pose.analysis import RecordingTotals, ShownFrame
from w2b_tf.training.run import RESULT, Run

FORMAT_VERSION = 1  # Raise it when a figure is added or changes its meaning: runs are scored again.


@dataclass(frozen=True)
class PoseScores:
    format_version: int
    summary: dict[str, Any]  # What `w2b evaluate --json` prints.
    actions: list[str]  # All of the data's, tested or not.
    action_groups: dict[str, tuple[str, ...]]
    recordings: list[RecordingTotals]
    examples: list[ShownFrame]  # Those of the summary, to draw.
    clip: list[ShownFrame]


@dataclass(frozen=True)
class DetectionScores:
    """Of a run on heatmaps."""

    format_version: int
    summary: dict[str, Any]
    picture: str  # A few frames as a JPEG, in base 64. Empty if no frame has people.


def read_pose_scores(path: Path) -> PoseScores:
    return read_json(path, PoseScores, FORMAT_VERSION)


def read_people_scores(path: Path) -> DetectionScores:
    return read_json(path, DetectionScores, FORMAT_VERSION)


def scores_path(run: Run, subset: Subset = "test") -> Path:
    """A stage that was deleted and trained again keeps its name, so its result counts too."""
    run.require_finished("be scored")
    folders = map(run.stage_folder, run.plan.recipe.stages())
    stages = [(folder.name, sha256(folder / RESULT)) for folder in folders]
    key = fingerprint([FORMAT_VERSION, run.plan.recipe_name, stages])
    return run.folder / "scores" / f"{subset}-{key}.json"


def scored(run: Run, subset: Subset = "test", data_folder: Path | None = None) -> Any:
    """`Scores`, or of a run on heatmaps `PeopleScores`."""
    path = scores_path(run, subset)
    with suppress(FileNotFoundError, InputError):  # What is missing or damaged is made again.
        return run.plan.task.read_scores(path)
    logging.info("Scoring %s.", run.folder)
    scores = run.plan.task.score(run, subset, data_folder)
    try:
        write_json(path, scores)
    except OSError as error:  # As in a colleague's run, which one may read but not change.
        logging.warning("%s: cannot keep the scores there (%s).", run.folder, error.strerror)
    return scores
