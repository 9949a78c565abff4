"""Which stages each kind of heatmap model has."""

from collections.abc import Callable

from w2b_tf.models.heatmaps.model import HeatmapModel
from w2b_tf.training.heatmap_data import HeatmapData
from w2b_tf.training.heatmap_recipes import HeatmapTraining
from w2b_tf.training.stage import Stage
from w2b_tf.training.stages.heatmaps.detr import DetrMaskStage, DetrStage
from w2b_tf.training.stages.heatmaps.pose import PoseStage
from w2b_tf.training.stages.heatmaps.rfmask import RFMaskStage

_DETECTORS: dict[str, Callable[..., Stage]] = {"rfmask": RFMaskStage, "detr": DetrStage}


def _detector_stage(model: HeatmapModel, data: HeatmapData, schedule: HeatmapTraining) -> Stage:
    return _DETECTORS[model.spec.architecture.kind](model, data, schedule)


HEATMAP_STAGES: dict[str, Callable[..., Stage]] = {
    "pose": PoseStage,
    "detector": _detector_stage,
    "masks": DetrMaskStage,
}
