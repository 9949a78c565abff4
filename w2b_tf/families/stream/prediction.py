"""A streaming model's joints for every labelled frame."""

import numpy as np
import tensorflow as tf

from data_pipeline.loading.batching import Batch, ordered_batches
from data_pipeline.mounting import unlevelled
from data_pipeline.records import Subset
from data_pipeline.store.points import LabelLevel
from w2b_tf.evaluation.pose.analysis import Predictions
from w2b_tf.families.stream.data import StreamData
from w2b_tf.models.frames import cap_frames, pad_frames
from w2b_tf.models.stream.network import Stream


def network_inputs(model: Stream, batch: Batch) -> Batch:
    most = model.spec.input.max_points
    given = {name: batch[name] for name in ("hints", *model.spec.state_widths) if name in batch}
    return pad_frames(cap_frames(batch, most), most) | given


def predict(model: Stream, data: StreamData, subset: Subset) -> Predictions:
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
    batches = ordered_batches(sequences, 1, lambda batch, _: network_inputs(model, batch))
    for index, frames in enumerate(batches):
        positions, mountings, fresh = sequences.places(index)
        outputs = network(frames, zeros if fresh else state)
        state = {name: outputs[name] for name in zeros}
        joints, radius = (outputs[k].numpy()[0, -len(positions) :] for k in ("joints", "radius"))
        parts.append((positions, np.array([*map(unlevelled, joints, mountings)]), radius))
    positions, joints, radius = map(np.concatenate, zip(*parts, strict=True))
    labelled = store.known(positions) >= LabelLevel.ROOT
    return Predictions(positions[labelled], joints[labelled], radius[labelled])
