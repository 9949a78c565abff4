"""`assets.extra/w2b.json` of a model that reads heatmaps."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from data_pipeline.heatmaps.geometry import View
from data_pipeline.io.files import read_json
from data_pipeline.loading.windows import Window
from w2b_tf.inference.card import CARD, FORMAT_VERSION, task_of_export
from w2b_tf.tasks import HEATMAP


@dataclass(frozen=True)
class HeatmapCard:
    format_version: int
    task: Literal["heatmap"]
    gives: tuple[str, ...]  # Of "boxes", "keypoints" and "masks".
    views: tuple[View, ...]
    window: Window
    downsample: int  # Of the `log_maps` signature's input.
    frame_rate: float
    # Of each view's logarithms in training. The graph standardises with them.
    means: tuple[float, ...]
    deviations: tuple[float, ...]
    image_shape: tuple[int, int]
    keypoints: tuple[str, ...]
    simulated: bool
    recipe: str
    fingerprint: str  # Of the weights.

    @classmethod
    def read(cls, version: Path) -> "HeatmapCard":
        HEATMAP.require(task_of_export(version), version)
        return read_json(version / CARD, cls, FORMAT_VERSION)
