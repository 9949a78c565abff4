"""The task of MMVR: from heatmaps to boxes, keypoints and masks in a camera's image."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from data_pipeline.errors import InputError
from data_pipeline.heatmaps.records import FRAME_RATE
from data_pipeline.io.files import require_room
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

# For a run that is given no data. Short clips, as a short training gains most from many rooms.
SIMULATED_FRAMES, CLIP_FRAMES = 1600, 8


class DetectionTask(Task):
    name, flag, reads, output_formats = "heatmap", "heatmap", "heatmaps", ("json",)
    data_kinds, labels = ("heatmaps",), ("present", "boxes", "keypoints", "masks")
    recipe, demo_recipe, simulated_split = "two_view_detr", "heatmap_demo", "unseen_rooms"
    simulation_minutes, simulation_flags, timed_batch = 10, ("adc",), 8

    def demo_data(self) -> Dataset:
        from data_pipeline.simulate.heatmaps.scenes import simulate_rooms

        return simulate_rooms(SIMULATED_FRAMES, clip_frames=CLIP_FRAMES)

    def simulate(self, out: Path, minutes: float, seed: int, **flags: Any) -> Dataset:
        from data_pipeline.simulate.heatmaps.scenes import FRAME_BYTES, simulate_rooms

        frames = round(60 * minutes * FRAME_RATE)
        require_room(out, frames * FRAME_BYTES, "--minutes")
        return simulate_rooms(frames, seed)

    def summarise(self, figures: Mapping[str, float]) -> str:
        shown = {"loss": figures["loss/total"]} | {k: v for k, v in figures.items() if "/" not in k}
        return ", ".join(f"{name} {value:.3f}" for name, value in shown.items())

    def estimator(self, export: Export, runtime: str, mounting: Mounting | None) -> Any:
        from w2b_tf.inference.heatmap_estimator import HeatmapEstimator

        if mounting:
            raise InputError("A model for heatmaps takes no height or tilt. Leave them out.")
        return HeatmapEstimator(export, runtime)

    def targets(self, job: Prediction) -> list[Path]:
        given = {**vars(job.options), "frame_rate": None}
        given |= {"angles": job.angles or None, "room": job.room or None}
        for name, value in given.items():
            if value is not None:
                raise InputError(f"--{name} does not apply to a model for heatmaps. Leave it out.")
        for flag, path, suffix in (("out", job.out, ".json"), ("picture", job.picture, ".png")):
            if path and path.suffix.lower() != suffix:
                raise InputError(
                    f"{path}: with a model for heatmaps, --{flag} must end in {suffix}."
                )
        return [path for path in (job.out, job.picture) if path]

    def scores_type(self) -> type[Scores]:
        from w2b_tf.evaluation.detection.comparison import DetectionScores

        return DetectionScores

    def format_report(self, summary: dict[str, Any], detailed: bool = True) -> str:
        from w2b_tf.evaluation.detection.text import format_report

        return format_report(summary, detailed)

    def compare(self, runs: Sequence[Run], choices: Choices) -> Comparison:
        from w2b_tf.evaluation.detection.comparison import DetectionComparison

        return DetectionComparison(runs, choices)

    def tables(self, comparison: Any) -> list[Table]:
        from w2b_tf.evaluation.detection.comparison import all_tables

        return all_tables(comparison)

    def report_sections(self, comparison: Any) -> list[Section]:
        from w2b_tf.evaluation.detection.sections import detection_sections

        return detection_sections(comparison)

    def predict(self, job: Prediction, estimator: Callable[[], Any]) -> list[str]:
        from w2b_tf.families.heatmap.prediction import predict

        return predict(job, estimator)

    def show_demo(self, estimator: Any, report: dict[str, Any], out: Path) -> list[str]:
        from w2b_tf.families.heatmap.prediction import show_demo

        return show_demo(estimator, out)


DETECTION = DetectionTask()
