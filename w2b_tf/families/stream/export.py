"""A streaming model's graphs for an export."""

from typing import Any

import numpy as np
import tensorflow as tf

from data_pipeline.loading.batching import Batch
from w2b_tf.families.pose.export import blanked, window_graphs
from w2b_tf.models.frames import cap_frames, pad_frames
from w2b_tf.models.stream.network import Stream
from w2b_tf.serving.export.writer import Graphs, traced

RUN_FRAMES = 16  # That LiteRT takes at once. More no longer fit a core's cache.


def export_graphs(model: Stream) -> Graphs:
    """From raw points to joints, in stock ops: for a window of frames, or for one and a state."""
    spec = model.spec

    def network(raw: Batch, state: Batch) -> Batch:
        frames = cap_frames(raw, spec.input.max_points)
        every = model.call(pad_frames(frames, spec.input.max_points) | state)
        outputs = _kept(model, every, np.s_[:, -1])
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
    signatures, variables, _ = window_graphs(spec.input, window)
    signatures["step"] = traced(step, frame | states)
    return Graphs(signatures, variables, [_for_litert(model, n) for n in (1, RUN_FRAMES)])


def _for_litert(model: Stream, count: int) -> Any:
    """So many frames of one person, which `inference.runtimes` has capped and padded. The outputs
    have a row for each frame, as has `state_scene`."""
    config, widths = model.spec.input, model.spec.state_widths

    def network(frames: Batch) -> Batch:
        if "state_scene" in frames:
            hints = frames["state_scene"]
            frames = frames | {"hints": hints[None], "state_scene": hints[-1:]}
        return _kept(model, model.call(frames, stepwise=True), np.s_[0])

    shapes = {
        "points": [1, count, config.max_points, len(config.channels)],
        "present": [1, count, config.max_points],
        "elapsed_s": [1, count],
        **{name: [count if name == "state_scene" else 1, width] for name, width in widths.items()},
    }
    return traced(network, shapes)


def _kept(model: Stream, outputs: Batch, which: Any) -> Batch:
    return {
        "joints": outputs["joints"][which],
        "radius": outputs["radius"][which],
        "codes": outputs["ids"][which],
        **{name: outputs[name] for name in model.spec.state_widths},
    }
