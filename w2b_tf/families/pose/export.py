"""The signatures that take a window of raw frames."""

from collections.abc import Callable

import keras
import tensorflow as tf

from data_pipeline.loading.batching import Batch
from w2b_tf.models.config import BaseInput
from w2b_tf.models.grouping import merge_frames
from w2b_tf.serving.export.writer import Graphs


def window_inputs(config: BaseInput) -> list[tf.TensorSpec]:
    return [
        tf.TensorSpec([None, config.frames, None, len(config.channels)], tf.float32, "points"),
        tf.TensorSpec([None, config.frames], tf.int32, "lengths"),
        tf.TensorSpec([None, config.frames], tf.float32, "time_s"),
    ]


def window_signatures(
    network: Callable[..., Batch], config: BaseInput, *default: str
) -> dict[str, Callable[..., Batch]]:
    """`default` names the outputs of `serving_default`."""

    def signature(*names: str) -> Callable[..., Batch]:
        def call(points: tf.Tensor, lengths: tf.Tensor, time_s: tf.Tensor) -> Batch:
            outputs = network(points, lengths, time_s)
            return {name: outputs[name] for name in names}

        return tf.function(call, input_signature=window_inputs(config), autograph=False)

    return {"serving_default": signature(*default), "body_tokens": signature(*default, "codes")}


def window_graphs(model: keras.Model, inputs_of: Callable[[Batch], Batch]) -> Graphs:
    """For any model that gives `joints`."""

    @tf.function(input_signature=window_inputs(model.spec.input), autograph=False)
    def network(points: tf.Tensor, lengths: tf.Tensor, time_s: tf.Tensor) -> Batch:
        window = {"points": points, "lengths": lengths, "time_s": time_s}
        valid = merge_frames(model.spec, window)["lengths"] > 0
        joints = model(inputs_of(window))["joints"]
        return {"joints": tf.where(valid[:, None, None], joints, 0.0), "valid": valid}

    return Graphs({"serving_default": network}, network.get_concrete_function().variables)
