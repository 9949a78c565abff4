"""From raw frames to the capped ones that a streaming model takes. This part needs TensorFlow."""

import tensorflow as tf

from data_pipeline.loading.batching import Batch
from w2b_tf.models.grouping import choose, usable_points
from w2b_tf.ops.portable import gather

PACKED_ROUND = 512


def cap_frames(raw: Batch, most: int, seed: tf.Tensor | None = None) -> Batch:
    """Takes `points`, `lengths` and `elapsed_s`, and gives:

    points    [batch, frames, up to `most`, channels], zero where absent
    present   [batch, frames, up to `most`], 1 or 0
    elapsed_s [batch, frames]
    sound     [batch, frames], false for a frame that is not finite, which then counts as empty
    """
    kept, sound = usable_points({**raw, "time_s": raw["elapsed_s"]})
    kept &= sound[..., None]
    _, frames, _, channels = raw["points"].shape
    batch, capacity = tf.shape(kept)[0], tf.shape(kept)[2]
    chosen, _ = choose(tf.reshape(kept, [batch * frames, capacity]), most, seed)
    points = gather(tf.reshape(raw["points"], [batch * frames, capacity, channels]), chosen)
    shape = [batch, frames, tf.shape(chosen)[1]]
    return {
        "points": tf.reshape(points, [*shape, channels]),
        "present": tf.reshape(tf.cast(chosen >= 0, tf.float32), shape),
        "elapsed_s": tf.where(sound & (raw["lengths"] > 0), raw["elapsed_s"], 0.0),
        "sound": sound,
    }


def pack_frames(frames: Batch) -> Batch:
    """The network's inputs, with `packed`: where the points are among all slots of the batch.

    It is filled up to a round size with the slot after the last, so that few sizes occur.
    """
    inputs: Batch = {
        name: frames[name] for name in ("points", "present", "elapsed_s", "hints") if name in frames
    }
    if tf.__internal__.get_enclosing_xla_context():  # XLA needs sizes that the data cannot change.
        return inputs
    slots = tf.reshape(frames["present"], [-1])
    packed = tf.cast(tf.where(slots > 0)[:, 0], tf.int32)
    filling = [[0, PACKED_ROUND - tf.size(packed) % PACKED_ROUND]]
    return inputs | {"packed": tf.pad(packed, filling, constant_values=tf.size(slots))}


def pad_frames(frames: Batch, most: int) -> Batch:
    """The network's inputs, at one size. TensorFlow compiles kernels anew for each other size."""
    points, present = frames["points"], frames["present"]
    padding = [[0, 0], [0, 0], [0, most - tf.shape(present)[2]]]
    shape = [*present.shape[:2], most]
    return {
        "points": tf.ensure_shape(tf.pad(points, [*padding, [0, 0]]), [*shape, points.shape[-1]]),
        "present": tf.ensure_shape(tf.pad(present, padding), shape),
        "elapsed_s": frames["elapsed_s"],
    }
