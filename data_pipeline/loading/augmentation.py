"""Random changes to batches in training. Points and joints always move together."""

import numpy as np
import tensorflow as tf

from data_pipeline.loading.batching import Batch
from data_pipeline.skeletons import Skeleton


def vary_body(
    batch: Batch,
    skeleton: Skeleton,
    chosen: tf.Tensor,
    seed: tf.Tensor,
    *,
    mirror: bool,
    scale: float,
    stretch: float,
    turn: float,
    shift_m: tf.Tensor,
) -> Batch:
    """Moves the points and joints of the `chosen` sequences together, about the feet.

    A mirror image is taken about the radar's axis, where it is exactly what the radar would see.
    Each limit holds either way. `stretch` scales each axis by itself, and `turn` is in radians.
    """
    joints, valid = batch["joints"], batch["joint_valid"]
    draws = tf.random.stateless_uniform([tf.shape(joints)[0], 9], seed, -1.0, 1.0)
    size, angle, side, axes, shift = tf.split(draws * chosen[:, None], [1, 1, 1, 3, 3], axis=1)
    mirrored = (side > 0) & mirror
    flip = tf.where(mirrored, [-1.0, 1, 1], 1.0)
    factors = (1 + scale * size) * (1 + stretch * axes) * flip
    cos, sin, zero = tf.cos(turn * angle), tf.sin(turn * angle), 0 * angle
    rotation = tf.concat([cos, sin, zero, -sin, cos, zero, zero, zero, zero + 1], axis=1)
    matrix = factors[..., None] * tf.reshape(rotation, [-1, 3, 3])

    weights = tf.cast(valid[:, :, :1], tf.float32)
    root = tf.math.divide_no_nan(
        tf.reduce_sum(joints[:, :, 0] * weights, 1), tf.reduce_sum(weights, 1)
    )
    floor = tf.reduce_min(tf.where(valid, joints[..., 2], root[:, None, 2:]), axis=[1, 2])
    anchor = tf.concat([root[:, :2], floor[:, None]], axis=1)[:, None]
    offset = anchor * flip[:, None] - anchor @ matrix + (shift * shift_m)[:, None]

    def moved(xyz: tf.Tensor) -> tf.Tensor:
        """Any channels after x, y, z pass through the product, which is quicker than slicing."""
        others = xyz.shape[-1] - 3
        passing = np.diag([0] * 3 + [1] * others).astype(np.float32)
        whole = tf.pad(matrix, [[0, 0], [0, others], [0, others]]) + passing
        rows = tf.reshape(xyz, [tf.shape(xyz)[0], -1, 3 + others]) @ whole
        rows += tf.pad(offset, [[0, 0], [0, 0], [0, others]])
        return tf.ensure_shape(tf.reshape(rows, tf.shape(xyz)), xyz.shape)

    twins = tf.where(mirrored, skeleton.mirror, np.arange(len(skeleton.joints), dtype=np.int32))
    return {
        **batch,
        "points": moved(batch["points"]),
        "joints": tf.gather(moved(joints), twins, axis=2, batch_dims=1),
        "joint_valid": tf.gather(valid, twins, axis=2, batch_dims=1),
    }


def vary_radar(
    batch: Batch, seed: tf.Tensor, *, noise_m: float, channel_dropout: float, speed: float
) -> Batch:
    """Blurs the points, zeroes whole channels after x, y, z, and plays faster or slower."""
    noise_seed, blur_seed, channel_seed, speed_seed = tf.unstack(tf.random.split(seed, 4))
    points, count = batch["points"], tf.shape(batch["points"])[0]
    is_xyz = np.arange(points.shape[-1]) < 3
    if noise_m:
        blur = noise_m * tf.random.stateless_uniform([count, 1, 1, 1], blur_seed) ** 2
        # The sequences share their noise, which takes longer to draw than all else here.
        points += blur * (tf.random.stateless_normal(tf.shape(points)[1:], noise_seed) * is_xyz)
    if channel_dropout:
        luck = tf.random.stateless_uniform([count, 1, 1, len(is_xyz)], channel_seed)
        points *= tf.cast((luck >= channel_dropout) | is_xyz, tf.float32)
    slower = tf.exp(speed * tf.random.stateless_uniform([count, 1], speed_seed, -1.0, 1.0))
    return {**batch, "points": points, "elapsed_s": batch["elapsed_s"] * slower}


def scale_and_shift(batch: Batch, scale: float, shift_m: float, seed: tf.Tensor) -> Batch:
    """Makes each person up to `scale` larger or smaller, and moves them up to `shift_m` sideways
    and in depth. Their lowest joint stays at its height, so they still stand on the floor.
    Any `points` are one cloud a person: [batch, points, channels]."""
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
        others = [[0, 0], [0, 0], [0, batch["points"].shape[-1] - 3]]
        factors = tf.pad(tf.tile(factor, [1, 1, 3]), others, constant_values=1.0)
        moved["points"] = batch["points"] * factors + tf.pad(offset, others)
    return moved


def drop_points(batch: Batch, most: float, seed: tf.Tensor) -> Batch:
    """Marks as `dropped` a share of each window's points, drawn between 0 and `most`."""
    share_seed, point_seed = tf.unstack(tf.random.split(seed))
    shape = tf.shape(batch["points"])
    share = tf.random.stateless_uniform([shape[0], 1, 1], share_seed, 0.0, most)
    return {**batch, "dropped": tf.random.stateless_uniform(shape[:3], point_seed) < share}


def hide_one_side(
    batch: Batch, shares: tf.Tensor, middle: tuple[float, float, float], seed: tf.Tensor
) -> Batch:
    """With each sequence's chance in `shares`, removes most points beyond a plane near `middle`
    from its root, and every label but the root's.

    A radar sees what moves, so one arm draws the cloud to its side. A model that has met only
    even movements would follow the cloud there.
    """
    points, count = batch["points"], tf.shape(batch["points"])[0]
    seeds = tf.unstack(tf.random.split(seed, 3))
    luck, depth = tf.unstack(tf.random.stateless_uniform([2, count, 1, 1], seeds[0]))
    normal = tf.random.stateless_normal([count, 1, 1, 3], seeds[1]) * [1, 0.4, 0.6]
    relative = points[..., :3] - batch["joints"][:, :, :1] - middle
    beyond = tf.reduce_sum(relative * tf.math.l2_normalize(normal, -1), -1) > 0.3 * depth - 0.05
    chosen = (luck < shares[:, None, None]) & batch["joint_valid"][..., :1]
    hidden = chosen & beyond & (tf.random.stateless_uniform(tf.shape(beyond), seeds[2]) < 0.85)
    is_root = np.arange(batch["joints"].shape[2]) == 0
    return {
        **batch,
        "points": tf.where(hidden[..., None], 0.0, points),  # As padding is.
        "joint_valid": batch["joint_valid"] & (is_root | ~chosen),
    }
