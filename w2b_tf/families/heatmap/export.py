"""A heatmap model's graphs for an export."""

import numpy as np
import tensorflow as tf

from data_pipeline.heatmaps import scaling
from data_pipeline.heatmaps.geometry import MAP_SHAPE
from data_pipeline.loading.batching import Batch
from w2b_tf.models.heatmaps.config import RFPoseConfig
from w2b_tf.models.heatmaps.model import HeatmapModel
from w2b_tf.serving.export.writer import Graphs, traced


def export_graphs(model: HeatmapModel) -> Graphs:
    config = model.spec.input

    def network(inputs: Batch) -> Batch:
        return model({"maps": inputs["log_maps"]})

    from_logs = traced(network, {"log_maps": [None, *config.shape]})
    from_maps = traced(
        lambda x: from_logs(log_maps=log_maps(x["maps"], config.downsample)),
        {"maps": [None, config.views, config.frames, *MAP_SHAPE]},
    )
    graphs = Graphs({"serving_default": from_maps, "log_maps": from_logs}, from_logs.variables)
    if isinstance(model.spec.architecture, RFPoseConfig):  # LiteRT lacks its 3D layers.
        return graphs
    return graphs._replace(litert=[traced(network, {"log_maps": [1, *config.shape]})])


def log_maps(maps: tf.Tensor, downsample: int) -> tf.Tensor:
    """`scaling.log_maps`, for callers that have nothing of ours but the export."""
    usable = (maps > 0) & (maps < np.inf)
    least = tf.reduce_min(tf.where(usable, maps, np.inf), axis=(-2, -1), keepdims=True)
    maps = tf.where(usable, maps, tf.where(least < np.inf, least, scaling.BLANK))
    for _ in range(downsample.bit_length() - 1):
        maps *= 0.25
        maps = maps[..., ::2, :] + maps[..., 1::2, :]
        maps = maps[..., ::2] + maps[..., 1::2]
    return tf.round(tf.math.log(maps) / scaling.LOG_STEP) * scaling.LOG_STEP
