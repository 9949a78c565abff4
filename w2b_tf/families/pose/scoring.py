"""A model's joints for every labelled frame. A frame with no points gets its guess too."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from data_pipeline.loading.batching import Batch, ordered_batches
from data_pipeline.loading.examples import StoredWindows
from data_pipeline.mounting import unlevelled
from data_pipeline.records import Subset
from data_pipeline.store.points import LabelLevel
from w2b_tf.families.pose.data import PoseData
from w2b_tf.models.baselines.baseline import Baseline
from w2b_tf.models.frames import cap_frames, pad_frames
from w2b_tf.models.grouping import group
from w2b_tf.models.stream.network import Stream
from w2b_tf.models.wave2body.network import Wave2Body
from w2b_tf.training.families import Model

BATCH = 64


class Predictions(NamedTuple):
    positions: np.ndarray  # In the store.
    joints: np.ndarray
    radius: np.ndarray | None


def predict(model: Model, data: PoseData, subset: Subset) -> Predictions:
    if isinstance(model, Stream):
        return _follow(model, data, subset)
    windows = data.windows(model.spec.input, subset)
    return Predictions(windows.positions, predict_windows(model, windows), None)


def network_inputs(model: Model, batch: Batch) -> Batch:
    """From raw windows or sequences. A `Stream` takes its state besides."""
    if "maps" in batch:
        return {"maps": batch["maps"]}
    if isinstance(model, Stream):
        most = model.spec.input.max_points
        return pad_frames(cap_frames(batch, most), most)
    return model.inputs_for(batch) if isinstance(model, Baseline) else group(model.spec, batch)


def predict_windows(model: Wave2Body | Baseline, windows: StoredWindows) -> np.ndarray:
    batches = ordered_batches(windows, BATCH, lambda batch, _: network_inputs(model, batch))
    network = tf.function(lambda grouped: model(grouped)["joints"], autograph=False)
    return np.concatenate([network(batch) for batch in batches])[: len(windows)]


def _follow(model: Stream, data: PoseData, subset: Subset) -> Predictions:
    """Plays each piece from its first frame to its last, carrying the state."""
    spec, store = model.spec, data.store
    data.require_labels(subset)
    sequences = data.sequences(spec.input, data.source(subset), end_to_end=True)

    @tf.function(autograph=False)
    def network(frames: Batch, state: Batch) -> Batch:
        outputs = model(frames | state)
        # Until the first point there is no centre, and the best guess is where people usually are.
        waiting = tf.cumsum(frames["present"][..., 0], axis=1) + state["state_centre"][:, -1:] == 0
        usual = outputs["pose"] + spec.data.origin
        return outputs | {"joints": tf.where(waiting[..., None, None], usual, outputs["joints"])}

    zeros = {name: tf.zeros([1, width]) for name, width in spec.state_widths.items()}
    state, parts = zeros, []
    batches = ordered_batches(
        sequences, 1, lambda batch, _: network_inputs(model, batch) | {"hints": batch["hints"]}
    )
    for index, frames in enumerate(batches):
        positions, mountings, fresh = sequences.places(index)
        outputs = network(frames, zeros if fresh else state)
        state = {name: outputs[name] for name in zeros}
        joints, radius = (outputs[k].numpy()[0, -len(positions) :] for k in ("joints", "radius"))
        parts.append((positions, np.array([*map(unlevelled, joints, mountings)]), radius))
    positions, joints, radius = map(np.concatenate, zip(*parts, strict=True))
    labelled = store.known(positions) >= LabelLevel.ROOT
    return Predictions(positions[labelled], joints[labelled], radius[labelled])
