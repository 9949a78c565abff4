"""The compiled TensorFlow ops of cc_ops/, loaded on first use."""

import functools
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.python.framework.kernels import get_registered_kernels_for_op  # No public twin.


@functools.cache
def _load() -> tuple[Any, str]:
    # TensorFlow's C++ interface changes between releases, and a mismatch can crash the process.
    stem = f"_tensorflow_{tf.__version__.replace('.', '_')}"
    path = next(Path(__file__).parent.glob(f"{stem}.*"), None)
    if path is None:
        reason = f"none built for TensorFlow {tf.__version__}; reinstall with a C++ compiler"
        return None, f"portable ops ({reason})"
    try:
        return tf.load_op_library(str(path)), ""
    except tf.errors.NotFoundError as error:
        return None, f"portable ops ({path.name} does not load: {error.message})"


def library() -> Any:
    """The ops' module, or None."""
    return _load()[0]


def status() -> str:
    return _load()[1] or f"native ops for {' and '.join(devices())}"


def devices() -> list[str]:
    """The kinds of device that the library has kernels for."""
    registered = get_registered_kernels_for_op("W2b>Knn").kernel if library() else []
    return sorted(kernel.device_type for kernel in registered)


def farthest_point_sample(points: tf.Tensor, lengths: tf.Tensor, count: int) -> tf.Tensor:
    return library().w2b_farthest_point_sample(points, lengths, count)


def knn(
    queries: tf.Tensor, query_lengths: tf.Tensor, points: tf.Tensor, lengths: tf.Tensor, k: int
) -> tf.Tensor:
    return library().w2b_knn(queries, query_lengths, points, lengths, k)


def group(points: tf.Tensor, lengths: tf.Tensor, count: int, k: int) -> tuple[tf.Tensor, tf.Tensor]:
    return tuple(library().w2b_group(points, lengths, count, k))


def chamfer_distance(
    a: tf.Tensor, a_lengths: tf.Tensor, b: tf.Tensor, b_lengths: tf.Tensor
) -> tf.Tensor:
    return library().w2b_chamfer(a, a_lengths, b, b_lengths).distance


@tf.RegisterGradient("W2b>Chamfer")
def _chamfer_gradient(op: tf.Operation, upstream: tf.Tensor, *_: None) -> list[tf.Tensor | None]:
    for_a, for_b = library().w2b_chamfer_gradient(*op.inputs, *op.outputs[1:], upstream)
    return [for_a, None, for_b, None]


tf.no_gradient("W2b>FarthestPointSample")
tf.no_gradient("W2b>Knn")
tf.no_gradient("W2b>Group")
