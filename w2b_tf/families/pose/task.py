"""The task of Wave2Body: from point clouds to 3D poses."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from data_pipeline.errors import InputError
from w2b_tf.families.family import Prediction, Task

if TYPE_CHECKING:
    from data_pipeline.mounting import Mounting
    from data_pipeline.records import Dataset
    from w2b_tf.evaluation.comparison import Choices, Comparison
    from w2b_tf.evaluation.report.page import Section
    from w2b_tf.evaluation.scores import Scores
    from w2b_tf.inference.export import Export
    from w2b_tf.training.run import Run
    from w2b_tf.viz.table_formats import Table


class PoseTask(Task):
    name, flag, reads = "pose3d", "points", "point clouds"
    output_formats = ("csv", "npz", "jsonl", "trc")
    data_kinds, labels = ("points", "poses"), ("joints", "joint_valid")
    recipe, demo_recipe, simulated_split = "small", "demo", "cross_subject"
    simulation_minutes, simulation_flags = 60, ("poses", "cfg", "many_radars", "skeleton")
    timed_batch = 192  # As in the paper's Table 3.

    def demo_data(self) -> Dataset:
        from data_pipeline.simulate.dataset import simulate_dataset

        return simulate_dataset()

    def simulate(self, out: Path, minutes: float, seed: int, **flags: Any) -> Dataset:
        from w2b_tf.families.pose.simulation import simulate

        return simulate(minutes, seed, **flags)

    def summarise(self, figures: Mapping[str, float]) -> str:
        parts = [f"{key} {value:.1f}" for key, value in figures.items() if key.endswith("_mm")]
        if use := [value for key, value in figures.items() if key.startswith("codebook_use/")]:
            parts.append(f"{min(use):.0%} or more of each codebook used")
        return ", ".join(parts)

    def estimator(self, export: Export, runtime: str, mounting: Mounting | None) -> Any:
        from w2b_tf.inference.estimator import Estimator

        return Estimator(export, runtime, mounting)

    def targets(self, job: Prediction) -> list[Path]:
        from w2b_tf.inference.outputs.formats import companions

        if job.picture:
            raise InputError(
                "--picture needs a --model for heatmaps. `w2b view` draws point clouds."
            )
        return [job.out, *companions(job.out)]

    def scores_type(self) -> type[Scores]:
        from w2b_tf.evaluation.pose.analysis import PoseScores

        return PoseScores

    def format_report(self, summary: dict[str, Any], detailed: bool = True) -> str:
        from w2b_tf.evaluation.pose.text import format_report

        return format_report(summary, detailed)

    def compare(self, runs: Sequence[Run], choices: Choices) -> Comparison:
        from w2b_tf.evaluation.pose.comparison import PoseComparison

        return PoseComparison(runs, choices)

    def tables(self, comparison: Any) -> list[Table]:
        from w2b_tf.evaluation.pose.tables import all_tables

        return all_tables(comparison)

    def report_sections(self, comparison: Any) -> list[Section]:
        from w2b_tf.evaluation.pose.sections import pose_sections

        return pose_sections(comparison)

    def predict(self, job: Prediction, estimator: Callable[[], Any]) -> list[str]:
        from w2b_tf.families.pose.prediction import predict

        return predict(job, estimator)

    def show_demo(self, estimator: Any, report: dict[str, Any], out: Path) -> list[str]:
        from w2b_tf.families.pose.prediction import show_demo

        return show_demo(estimator, report, out)


POSE = PoseTask()
