"""Random changes to batches of windows. Points and joints always move together."""

import tensorflow as tf

from data_pipeline.batching import Batch


def scale_and_shift(batch: Batch, scale: float, shift_m: float, seed: tf.Tensor) -> Batch:
    """Makes each person up to `scale` larger or smaller, and moves them up to `shift_m` sideways
    and in depth. Their lowest joint stays at its height, so they still stand on the floor."""
    joints = batch["joints"]
    draws = tf.random.stateless_uniform([tf.shape(joints)[0], 1, 3], seed, -1.0, 1.0)
    factor = 1 + scale * draws[..., 2:]
    heights = joints[..., 2:]
    if "joint_valid" in batch:
        heights = tf.where(batch["joint_valid"][..., None], heights, heights[:, :1])
    anchor = tf.concat([joints[:, :1, :2], tf.reduce_min(heights, axis=1, keepdims=True)], -1)
    offset = anchor * (1 - factor) + shift_m * draws * [1.0, 1.0, 0.0]

    moved = {**batch, "joints": joints * factor + offset}
    if "points" in batch:
        xyz = batch["points"][..., :3] * factor[:, None] + offset[:, None]
        moved["points"] = tf.concat([xyz, batch["points"][..., 3:]], axis=-1)
    return moved


def drop_points(batch: Batch, most: float, seed: tf.Tensor) -> Batch:
    """Removes from each window a share of its points, drawn between 0 and `most`."""
    share_seed, point_seed = tf.unstack(tf.random.split(seed))
    shape = tf.shape(batch["points"])
    share = tf.random.stateless_uniform([shape[0], 1, 1], share_seed, 0.0, most)
    kept = tf.sequence_mask(batch["lengths"], shape[2])
    kept &= tf.random.stateless_uniform(shape[:3], point_seed) >= share
    passed = tf.cumsum(tf.cast(kept, tf.int32), axis=-1, exclusive=True)
    places = tf.where(kept)
    slots = tf.cast(tf.gather_nd(passed, places), tf.int64)
    points = tf.scatter_nd(
        tf.concat([places[:, :2], slots[:, None]], axis=1),
        tf.gather_nd(batch["points"], places),
        tf.cast(shape, tf.int64),
    )
    return {
        **batch,
        "points": tf.ensure_shape(points, batch["points"].shape),
        "lengths": tf.reduce_sum(tf.cast(kept, tf.int32), axis=-1),
    }
