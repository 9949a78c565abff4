"""The public ops. Each checks its input and picks the native kernel or its portable twin.

Clouds are float32 [batch, points, 3], of which the first `lengths` points count. Padding may hold
anything. A missing index is -1.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType
from typing import Literal

import tensorflow as tf

from w2b_tf.ops import native, portable
from w2b_tf.ops.portable import gather

__all__ = ["chamfer_distance", "farthest_point_sample", "gather", "group", "kernels", "knn"]

Backend = Literal["auto", "native", "portable"]
_EXPORTING = ContextVar("exporting", default=False)


def farthest_point_sample(
    points: tf.Tensor, count: int, lengths: tf.Tensor | None = None, *, backend: Backend = "auto"
) -> tf.Tensor:
    """[batch, count] indices, from the point farthest from the centroid on. None repeats."""
    _require_count("count", count)
    chosen = kernels(backend)
    return chosen.farthest_point_sample(*_clouds(chosen, points=(points, lengths)), count)


def knn(
    queries: tf.Tensor,
    points: tf.Tensor,
    k: int,
    lengths: tf.Tensor | None = None,
    query_lengths: tf.Tensor | None = None,
    *,
    backend: Backend = "auto",
) -> tf.Tensor:
    """[batch, queries, k] indices into `points`, sorted by (distance, index)."""
    _require_count("k", k)
    chosen = kernels(backend)
    clouds = _clouds(chosen, queries=(queries, query_lengths), points=(points, lengths))
    return chosen.knn(*clouds, k)


def group(
    points: tf.Tensor,
    count: int,
    k: int,
    lengths: tf.Tensor | None = None,
    *,
    backend: Backend = "auto",
) -> tuple[tf.Tensor, tf.Tensor]:
    """FPS, KNN and the gather in one, for points with any channels after x, y, z. No gradient.

    Gives patches [batch, count, k, channels], with x, y, z relative to the centre, and centres
    [batch, count, 3]. As published, a cloud's first point makes up a patch that is short. Patches
    past a cloud's length are zero.
    """
    _require_count("count", count)
    _require_count("k", k)
    chosen = kernels(backend)
    return chosen.group(*_clouds(chosen, any_width=True, points=(points, lengths)), count, k)


def chamfer_distance(
    a: tf.Tensor,
    b: tf.Tensor,
    a_lengths: tf.Tensor | None = None,
    b_lengths: tf.Tensor | None = None,
    *,
    backend: Backend = "auto",
) -> tf.Tensor:
    """[batch]: half the sum of the two mean unsquared nearest distances; 0 for an empty side."""
    chosen = kernels(backend)
    return chosen.chamfer_distance(*_clouds(chosen, a=(a, a_lengths), b=(b, b_lengths)))


def kernels(backend: Backend) -> ModuleType:
    """`auto` is native where it is built, except inside XLA, which cannot compile custom ops."""
    if backend == "auto":
        is_barred = _inside_xla() or _EXPORTING.get()
        return native if native.library() and not is_barred else portable
    if backend == "native" and not native.library():
        raise RuntimeError(f"The native ops are not available: {native.status()}.")
    if backend not in ("native", "portable"):
        raise ValueError(f"backend must be auto, native or portable, not {backend!r}")
    return native if backend == "native" else portable


@contextmanager
def portable_only() -> Iterator[None]:
    """For what is traced into an export, which must run without our library."""
    before = _EXPORTING.set(True)
    try:
        yield
    finally:
        _EXPORTING.reset(before)


def _inside_xla() -> bool:
    return tf.__internal__.get_enclosing_xla_context() is not None


def _require_count(name: str, count: int) -> None:
    if count < 0:
        raise ValueError(f"{name} must not be negative, but is {count}")


def _clouds(
    chosen: ModuleType, any_width: bool = False, **named: tuple[tf.Tensor, tf.Tensor | None]
) -> list[tf.Tensor]:
    tensors: list[tf.Tensor] = []
    for name, (points, lengths) in named.items():
        points = tf.cast(points, tf.float32)
        shape = points.shape
        if any_width and shape.rank == 3 and (shape[2] or 0) > 3:
            shape = shape[:2].concatenate([3])
        if not shape.is_compatible_with([None, None, 3]):
            raise ValueError(f"{name} must have shape [batch, points, 3], not {points.shape}")
        if lengths is None:
            lengths = tf.fill(*_batch_and_capacity(points))
        lengths = tf.saturate_cast(lengths, tf.int32)  # A plain cast could wrap into range.
        # The native kernels make these checks themselves, and XLA drops assertions.
        if chosen is portable and not _inside_xla():
            batch, capacity = _batch_and_capacity(points)
            expected = tf.shape(tensors[0])[:1] if tensors else batch
            for found in (batch, tf.shape(lengths)):
                tf.debugging.assert_equal(found, expected, f"{name}: the batch sizes differ")
            tf.debugging.assert_equal(
                lengths, tf.clip_by_value(lengths, 0, capacity), f"lengths of {name} out of range"
            )
            tf.debugging.assert_equal(
                tf.reduce_all(tf.math.is_finite(portable.zero_padding(points, lengths))),
                True,
                f"{name} must be finite",
            )
        tensors += [points, lengths]
    return tensors


def _batch_and_capacity(points: tf.Tensor) -> tuple[list[tf.Tensor], tf.Tensor]:
    shape = tf.shape(points)
    return [shape[0]], shape[1]
