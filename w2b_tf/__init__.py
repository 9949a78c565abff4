"""Human pose from millimetre-wave radar."""

from __future__ import annotations

import importlib
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from w2b_tf.inference.estimator import Estimator


def load(path: str | PathLike[str] | None = None, runtime: str = "saved_model") -> Any:
    """Loads an export: its newest version, or the version folder given; by default the shipped.

    It gives an `Estimator`, or for heatmaps a `HeatmapEstimator`. `runtime` is `saved_model` or,
    for point clouds, `litert`.
    """
    from w2b_tf.inference.card import find_version, task_of_export

    version = find_version(None if path is None else Path(path))
    return task_of_export(version).estimator(version, runtime)


def connect(server: str) -> Estimator:
    """Like `load`, but the network runs at the REST address of `w2b serve` or TF Serving."""
    from w2b_tf.inference.served import ServedEstimator

    return ServedEstimator(server)


def __getattr__(name: str) -> ModuleType:
    if name == "ops":
        return importlib.import_module("w2b_tf.ops")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
