"""Point-cloud ops on padded points plus lengths. TensorFlow is imported on first use."""

import importlib
from typing import Any

__all__ = ["chamfer_distance", "farthest_point_sample", "gather", "group", "knn"]


def __getattr__(name: str) -> Any:
    if name == "numpy":
        return importlib.import_module("w2b_tf.ops.numpy")
    if name in __all__:
        return getattr(importlib.import_module("w2b_tf.ops.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
