"""Runs in a process of its own, so it imports no more than the runtime does."""

import importlib
from pathlib import Path

from data_pipeline.windows import Arrays
from tools.benchmarks.common import extra_peak_mb
from w2b_tf.inference.export import Export


def runtime_peak_mb(name: str, version: Path, windows: Arrays) -> float:
    """Loading the model and running it twice, above the imported runtime."""
    module = importlib.import_module(f"w2b_tf.inference.runtimes.{name}")

    def work() -> None:
        runtime = module.load(Export.read(version))
        runtime(windows)
        runtime(windows)

    return extra_peak_mb(work)
