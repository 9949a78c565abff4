"""The tasks. Each names the functions that differ with it; all else is shared.

A function is imported when it is first called, so the table brings in no TensorFlow or model code.
"""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from data_pipeline.errors import InputError

Part = Callable[..., Any]


@dataclass(frozen=True)
class Task:
    name: str  # In an export's card.
    reads: str  # In words, for messages.
    kind: str  # Of its prepared data.
    recipe: str  # The default.
    demo_recipe: str
    simulated_split: str
    timed_batch: int  # At which a report gives throughput and memory.

    simulate: Part  # () to the data set of a run that was given none
    open_data: Part  # (folder, split, runtime, *each kind of extra data) to what stages read
    find_facts: Part  # (data, recipe.input) to what a model takes from it, and its profile
    summarise: Part  # A stage's validation figures to a few words

    score: Part  # (run, subset, data folder) to scores, whose `summary` is `w2b evaluate --json`
    read_scores: Part  # (path)
    format_report: Part  # (summary, detailed) to text
    compare: Part  # (runs, choices) to a comparison
    tables: Part  # (comparison)
    sections: Part  # (comparison) to its part of a page

    write_export: Part  # (run, folder): one version
    read_card: Part  # (version)
    example_inputs: Part  # (card) to a request for each signature
    estimator: Part  # (version, runtime)

    predict: Part  # (flags) of `w2b predict`
    show_demo: Part  # (version, report, folder): predicts and draws, and gives lines to print

    def require(self, found: "Task", model: object) -> None:
        if found is not self:
            raise InputError(
                f"{model}: is a model for {found.reads}, and this takes only one for {self.reads}. "
                "Use it with `w2b predict --model` or `w2b serve`."
            )


def _late(name: str) -> Part:
    return lambda *args, **kwargs: pkgutil.resolve_name(name)(*args, **kwargs)


POINTS = Task(
    name="pose3d",
    reads="point clouds",
    kind="points",
    recipe="small",
    demo_recipe="demo",
    simulated_split="cross_subject",
    timed_batch=192,  # As in the paper's Table 3.
    simulate=_late("data_pipeline.simulate.dataset:simulate_dataset"),
    open_data=_late("w2b_tf.families.pose.data:open_data"),
    find_facts=_late("w2b_tf.families.pose.statistics:facts_and_profile"),
    summarise=_late("w2b_tf.families.pose.losses:summarise"),
    score=_late("w2b_tf.evaluation.evaluate:score"),
    read_scores=_late("w2b_tf.evaluation.scores:read_pose_scores"),
    format_report=_late("w2b_tf.evaluation.pose.text:format_report"),
    compare=_late("w2b_tf.evaluation.comparison:Comparison"),
    tables=_late("w2b_tf.evaluation.pose.tables:all_tables"),
    sections=_late("w2b_tf.evaluation.pose.sections:pose_sections"),
    write_export=_late("w2b_tf.serving.export:write_export"),
    read_card=_late("w2b_tf.inference.card:Card.read"),
    example_inputs=_late("w2b_tf.serving.export.writer:example_inputs"),
    estimator=_late("w2b_tf.inference.estimator:Estimator"),
    predict=_late("w2b_tf.cli.commands.predict:predict_poses"),
    show_demo=_late("w2b_tf.cli.commands.demo:show_poses"),
)
HEATMAP = Task(
    name="heatmap",
    reads="heatmaps",
    kind="heatmaps",
    recipe="two_view_detr",
    demo_recipe="heatmap_demo",
    simulated_split="unseen_rooms",
    timed_batch=8,
    simulate=_late("w2b_tf.families.heatmap.data:simulate"),
    open_data=_late("w2b_tf.families.heatmap.data:open_data"),
    find_facts=_late("w2b_tf.families.heatmap.data:facts_and_profile"),
    summarise=_late("w2b_tf.families.heatmap.data:summarise"),
    score=_late("w2b_tf.families.heatmap.scoring:score"),
    read_scores=_late("w2b_tf.evaluation.scores:read_people_scores"),
    format_report=_late("w2b_tf.evaluation.detection.text:format_people_report"),
    compare=_late("w2b_tf.evaluation.detection.comparison:PeopleComparison"),
    tables=_late("w2b_tf.evaluation.detection.comparison:all_tables"),
    sections=_late("w2b_tf.evaluation.detection.sections:people_sections"),
    write_export=_late("w2b_tf.families.heatmap.export:write_export"),
    read_card=_late("w2b_tf.inference.heatmap_card:HeatmapCard.read"),
    example_inputs=_late("w2b_tf.families.heatmap.export:example_inputs"),
    estimator=_late("w2b_tf.inference.heatmap_estimator:HeatmapEstimator"),
    predict=_late("w2b_tf.families.heatmap.prediction:predict_people"),
    show_demo=_late("w2b_tf.cli.commands.demo:show_people"),
)
TASKS = {task.name: task for task in (POINTS, HEATMAP)}


def task_of_data(kind: str) -> Task:
    """Poses with no radar serve the task that has bodies."""
    return next((task for task in TASKS.values() if task.kind == kind), POINTS)
