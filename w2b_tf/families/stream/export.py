"""A streaming model's graphs for an export."""

from functools import partial

import tensorflow as tf

from data_pipeline.loading.batching import Batch
from w2b_tf.families.pose.export import window_inputs, window_signatures
from w2b_tf.models.frames import cap_frames, pad_frames
from w2b_tf.models.stream.network import Stream
from w2b_tf.serving.export.writer import Graphs, traced


def export_graphs(model: Stream) -> Graphs:
    """From raw points to joints, in stock ops: for a window of frames, or for one and a state."""
    spec = model.spec

    def network(raw: Batch, state: Batch) -> Batch:
        frames = cap_frames(raw, spec.input.max_points)
        outputs = _newest(model, pad_frames(frames, spec.input.max_points) | state)
        valid = tf.reduce_all(frames["sound"], axis=1) & (outputs["state_centre"][:, -1] > 0)
        valid &= tf.reduce_all(tf.math.is_finite(outputs["joints"]), axis=[1, 2])
        return outputs | {
            "joints": tf.where(valid[:, None, None], outputs["joints"], 0.0),
            "radius": tf.where(valid[:, None], outputs["radius"], 0.0),
            "codes": tf.where(valid[:, None], outputs["codes"], -1),
            "valid": valid,
        }

    @tf.function(input_signature=window_inputs(spec.input), autograph=False)
    def window(points: tf.Tensor, lengths: tf.Tensor, time_s: tf.Tensor) -> Batch:
        time_s = tf.where((lengths > 0) | tf.math.is_finite(time_s), time_s, 0.0)
        elapsed_s = time_s - tf.concat([time_s[:, :1], time_s[:, :-1]], axis=1)
        return network({"points": points, "lengths": lengths, "elapsed_s": elapsed_s}, {})

    @tf.function(autograph=False)
    def step(
        points: tf.Tensor, lengths: tf.Tensor, elapsed_s: tf.Tensor, **state: tf.Tensor
    ) -> Batch:
        frame = {"points": points, "lengths": lengths, "elapsed_s": elapsed_s}
        return network({name: value[:, None] for name, value in frame.items()}, state)

    one_step = step.get_concrete_function(
        tf.TensorSpec([None, None, len(spec.input.channels)], tf.float32, "points"),
        tf.TensorSpec([None], tf.int32, "lengths"),
        tf.TensorSpec([None], tf.float32, "elapsed_s"),
        **{name: tf.TensorSpec([None, w], name=name) for name, w in spec.state_widths.items()},
    )
    # LiteRT gets one frame of one person, which `inference.runtimes` has capped and padded.
    frame = {
        "points": [1, 1, spec.input.max_points, len(spec.input.channels)],
        "present": [1, 1, spec.input.max_points],
        "elapsed_s": [1, 1],
        **{name: [1, width] for name, width in spec.state_widths.items()},
    }
    return Graphs(
        window_signatures(window, spec.input, "joints", "radius", "valid") | {"step": one_step},
        one_step.variables,  # Leaves out what only training needs.
        traced(partial(_newest, model), frame),
    )


def _newest(model: Stream, frames: Batch) -> Batch:
    outputs = model.call(frames)
    return {
        "joints": outputs["joints"][:, -1],
        "radius": outputs["radius"][:, -1],
        "codes": outputs["ids"][:, -1],
        **{name: outputs[name] for name in model.spec.state_widths},
    }
