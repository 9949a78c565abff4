"""From a window of raw frames to centred patches: the part of the model that needs TensorFlow."""

import tensorflow as tf

from data_pipeline.batching import Batch
from data_pipeline.windows import LARGEST_VALUE
from w2b_tf.layers.pooling import masked_max, masked_mean, masked_min
from w2b_tf.models.config import InputConfig, ModelSpec
from w2b_tf.ops.api import Backend, gather, kernels


def group(
    spec: ModelSpec, window: Batch, backend: Backend = "auto", seed: tf.Tensor | None = None
) -> Batch:
    """Takes `points`, `lengths` and `time_s`, and gives, relative to the model's origin:

    patches    [batch, patches, patch points, features], x, y, z relative to the centre
    centres    [batch, patches, 3]
    present    [batch, patches], false where the cloud has too few points
    statistics [batch, 19]
    valid      [batch], false for a cloud that is empty, not finite, or has impossible lengths

    A cloud over the point cap is thinned evenly, or at random if there is a `seed`.
    """
    cloud, kept = _merge_frames(spec, window)
    if seed is not None:
        kept = _random_subset(kept, spec.input.max_points, seed)
    cloud, lengths = _pack(cloud, kept, spec.input.max_points)
    count = spec.input.patches
    patches, centres = kernels(backend).group(cloud, lengths, count, spec.input.patch_points)
    return {
        "patches": patches,
        "centres": centres,
        "present": tf.sequence_mask(lengths, count),
        "statistics": _statistics(spec.input, cloud, lengths),
        "valid": lengths > 0,
    }


def attributes(config: InputConfig, intensity: str | None, points: tf.Tensor) -> tf.Tensor:
    """The channels after x, y, z, before scaling."""
    values = points[..., 3:]
    if not config.log_intensity or intensity != "linear":
        return values
    is_intensity = [name == "intensity" for name in config.channels[3:]]
    return tf.where(is_intensity, tf.math.log1p(tf.maximum(values, 0.0)), values)


def _merge_frames(spec: ModelSpec, window: Batch) -> tuple[tf.Tensor, tf.Tensor]:
    """[batch, frames * points, features], oldest first, and which of those points to use."""
    points, lengths, time_s = window["points"], window["lengths"], window["time_s"]
    batch, capacity = tf.shape(points)[0], tf.shape(points)[2]
    kept = tf.sequence_mask(lengths, capacity)
    sound_points = tf.reduce_all(tf.abs(points) < LARGEST_VALUE, axis=-1) | ~kept
    sound_frames = tf.reduce_all(sound_points, axis=-1) & (lengths >= 0) & (lengths <= capacity)
    sound_frames &= (tf.abs(time_s) < LARGEST_VALUE) | (lengths == 0)
    kept &= tf.reduce_all(sound_frames, axis=-1)[:, None, None]

    xyz = points[..., :3]
    kept &= tf.reduce_any(tf.abs(xyz) > 1e-8, axis=-1)  # Loggers pad frames with rows of zeros.
    if box := spec.crop_box:
        kept &= tf.reduce_all((xyz >= box[0]) & (xyz <= box[1]), axis=-1)

    features = [
        xyz - spec.data.origin,
        attributes(spec.input, spec.data.intensity, points) / spec.data.attribute_scales,
    ]
    if spec.input.age:
        age = -time_s * (spec.data.frame_rate / spec.input.frames)
        features.append(tf.broadcast_to(age[..., None, None], tf.shape(points[..., :1])))
    merged = [batch, spec.input.frames * capacity]
    cloud = tf.reshape(tf.concat(features, axis=-1), [*merged, spec.input.features])
    return cloud, tf.reshape(kept, merged)


def _random_subset(kept: tf.Tensor, most: int, seed: tf.Tensor) -> tf.Tensor:
    luck = tf.where(kept, tf.random.stateless_uniform(tf.shape(kept), seed), -1.0)
    least_lucky = tf.math.top_k(tf.pad(luck, [[0, 0], [0, most]], constant_values=-1.0), most)[0]
    return kept & (luck >= least_lucky[:, -1:])


def _pack(cloud: tf.Tensor, kept: tf.Tensor, most: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Moves the kept points to the front, in order, and fills up with zeros."""
    passed = tf.cumsum(tf.cast(tf.pad(kept, [[0, 0], [0, 1]]), tf.int64), axis=1)
    counts = passed[:, -1:]
    slots = tf.range(tf.minimum(most, tf.shape(passed)[1]), dtype=tf.int64)
    ranks = slots * tf.maximum(counts, most) // most
    sources = tf.where(slots < counts, tf.searchsorted(passed, ranks + 1), -1)
    return gather(cloud, sources), tf.cast(tf.minimum(counts[:, 0], most), tf.int32)


def _statistics(config: InputConfig, cloud: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """Mean, deviation, minimum and maximum of x, y, z, then of intensity; then the mean of x, y, z
    weighted by intensity, which is the prior for the root."""
    present = tf.sequence_mask(lengths, tf.shape(cloud)[1])
    xyz = cloud[..., :3]
    if "intensity" in config.channels:
        intensity = cloud[..., config.channels.index("intensity"), None]
    else:
        intensity = tf.cast(present[..., None], tf.float32)
    summary = []
    for values in (xyz, intensity):
        mean = masked_mean(values, present)
        deviation = tf.sqrt(masked_mean(tf.square(values - mean[:, None]), present) + 1e-8)
        summary += [mean, deviation, masked_min(values, present), masked_max(values, present)]
    weights = tf.abs(intensity)
    prior = tf.reduce_sum(weights * xyz, axis=1) / tf.maximum(tf.reduce_sum(weights, axis=1), 1e-6)
    return tf.concat([*summary, prior], axis=-1)
