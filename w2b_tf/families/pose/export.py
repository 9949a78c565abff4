"""The signatures that take a window of raw frames."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from data_pipeline.loading.batching import Batch
from w2b_tf.models.config import BaseInput
from w2b_tf.serving.export.writer import Graphs, traced


def blanked(outputs: Batch, valid: tf.Tensor) -> Batch:
    """With `valid`, and with nothing but blanks in the rows that are not."""
    masked = {
        name: tf.where(valid[:, *[None] * (values.shape.rank - 1)], values, blank)
        for name, blank in (("joints", 0.0), ("radius", 0.0), ("codes", -1))
        if (values := outputs.get(name)) is not None
    }
    return outputs | masked | {"valid": valid}


def window_graphs(config: BaseInput, network: Callable[[Batch], Batch]) -> Graphs:
    """`serving_default`, and `body_tokens` for a network that gives `codes`."""
    rows = [None, config.frames]
    shapes = {"points": [*rows, None, len(config.channels)], "lengths": rows, "time_s": rows}
    whole = traced(network, shapes)

    def giving(*names: str) -> Any:
        return traced(lambda x: {k: v for k, v in whole(**x).items() if k in names}, shapes)

    signatures = {"serving_default": giving("joints", "radius", "valid")}
    if "codes" in whole.structured_outputs:
        signatures["body_tokens"] = giving("joints", "radius", "valid", "codes")
    return Graphs(signatures, whole.variables)
