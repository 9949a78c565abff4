"""Which stages each kind of heatmap model has."""

from collections.abc import Callable

from w2b_tf.families.heatmap.data import HeatmapData
from w2b_tf.families.heatmap.recipe import HeatmapTraining
from w2b_tf.families.heatmap.stages.detr import DetrMaskStage, DetrStage
from w2b_tf.families.heatmap.stages.pose import PoseStage
from w2b_tf.families.heatmap.stages.rfmask import RFMaskStage
from w2b_tf.models.heatmaps.model import HeatmapModel
from w2b_tf.training.stage import Stage

_DETECTORS: dict[str, Callable[..., Stage]] = {"rfmask": RFMaskStage, "detr": DetrStage}


def _detector_stage(model: HeatmapModel, data: HeatmapData, schedule: HeatmapTraining) -> Stage:
    return _DETECTORS[model.spec.architecture.kind](model, data, schedule)


HEATMAP_STAGES: dict[str, Callable[..., Stage]] = {
    "pose": PoseStage,
    "detector": _detector_stage,
    "masks": DetrMaskStage,
}
