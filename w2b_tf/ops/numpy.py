"""The native kernels for NumPy arrays, with no TensorFlow and with the GIL released.

The contract is that of `w2b_tf.ops`. `threads` defaults to every core, and `isa` to the widest of
`instruction_sets()`; neither changes a result. Where the kernels are not compiled, plain NumPy
gives the same results for all but Chamfer distance.
"""

import importlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from data_pipeline.io.processes import cores

try:
    _kernels = importlib.import_module("w2b_tf.ops._numpy_kernels")
except ImportError:
    _kernels = importlib.import_module("w2b_tf.ops.uncompiled")


def instruction_sets() -> list[str]:
    """Those that this processor has, the widest last. Only "numpy" with no compiled kernels."""
    return _kernels.instruction_sets()


def farthest_point_sample(
    points: ArrayLike, count: int, lengths: ArrayLike | None = None, **how: Any
) -> np.ndarray:
    return _runner(**how).farthest_point_sample(*_clouds(points, lengths), count)


def knn(
    queries: ArrayLike,
    points: ArrayLike,
    k: int,
    lengths: ArrayLike | None = None,
    query_lengths: ArrayLike | None = None,
    **how: Any,
) -> np.ndarray:
    return _runner(**how).knn(*_clouds(queries, query_lengths), *_clouds(points, lengths), k)


def group(
    points: ArrayLike, count: int, k: int, lengths: ArrayLike | None = None, **how: Any
) -> tuple[np.ndarray, np.ndarray]:
    return _runner(**how).group(*_clouds(points, lengths), count, k)


def chamfer_distance(
    a: ArrayLike,
    b: ArrayLike,
    a_lengths: ArrayLike | None = None,
    b_lengths: ArrayLike | None = None,
    **how: Any,
) -> np.ndarray:
    return _runner(**how).chamfer(*_clouds(a, a_lengths), *_clouds(b, b_lengths), False)[0]


def chamfer_with_gradients(
    a: ArrayLike,
    b: ArrayLike,
    a_lengths: ArrayLike | None = None,
    b_lengths: ArrayLike | None = None,
    **how: Any,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distances, and their gradients with respect to `a` and to `b`."""
    return _runner(**how).chamfer(*_clouds(a, a_lengths), *_clouds(b, b_lengths), True)


def _runner(threads: int | None = None, isa: str | None = None) -> Any:
    return _kernels.Runner(cores() if threads is None else threads, isa or instruction_sets()[-1])


def _clouds(points: ArrayLike, lengths: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
    points = np.asarray(points, np.float32)
    if points.ndim != 3:
        raise ValueError(f"Clouds must have shape [batch, points, 3], not {points.shape}")
    given = np.full(len(points), points.shape[1]) if lengths is None else np.asarray(lengths)
    whole = given.astype(np.int32)
    if (whole != given).any():
        raise ValueError(f"lengths must be whole numbers in [0, {points.shape[1]}]")
    return points, whole
