"""A streaming model's graphs for an export."""

from functools import partial

import tensorflow as tf

from data_pipeline.loading.batching import Batch
from w2b_tf.families.pose.export import blanked, window_graphs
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
        return blanked(outputs, valid)

    def window(raw: Batch) -> Batch:
        time_s = raw["time_s"]
        time_s = tf.where((raw["lengths"] > 0) | tf.math.is_finite(time_s), time_s, 0.0)
        elapsed_s = time_s - tf.concat([time_s[:, :1], time_s[:, :-1]], axis=1)
        return network(raw | {"elapsed_s": elapsed_s}, {})

    def step(inputs: Batch) -> Batch:
        state = {name: inputs[name] for name in states}
        return network({name: inputs[name][:, None] for name in frame}, state)

    states = {name: [None, width] for name, width in spec.state_widths.items()}
    frame: dict = {
        "points": [None, None, len(spec.input.channels)],
        "lengths": [None],
        "elapsed_s": [None],
    }
    # LiteRT gets one frame of one person, which `inference.runtimes` has capped and padded.
    padded = {
        "points": [1, 1, spec.input.max_points, len(spec.input.channels)],
        "present": [1, 1, spec.input.max_points],
        "elapsed_s": [1, 1],
        **{name: [1, width] for name, width in spec.state_widths.items()},
    }
    signatures, variables, _ = window_graphs(spec.input, window)
    signatures["step"] = traced(step, frame | states)
    return Graphs(signatures, variables, traced(partial(_newest, model), padded))


def _newest(model: Stream, frames: Batch) -> Batch:
    outputs = model.call(frames)
    return {
        "joints": outputs["joints"][:, -1],
        "radius": outputs["radius"][:, -1],
        "codes": outputs["ids"][:, -1],
        **{name: outputs[name] for name in model.spec.state_widths},
    }
