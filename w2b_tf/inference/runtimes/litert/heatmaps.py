"""A model of heatmaps, a window at a time."""

from pathlib import Path

import numpy as np

from data_pipeline.io.processes import cores
from data_pipeline.windows import Arrays
from w2b_tf.inference.export import LITERT
from w2b_tf.inference.runtimes.litert.interpreter import load_network

# A smaller network takes about a millisecond, and its threads would mostly wait for each other.
_LARGE_BYTES = 16 << 20


class Heatmaps:
    def __init__(self, version: Path) -> None:
        file = version / LITERT
        is_large = file.is_file() and file.stat().st_size > _LARGE_BYTES
        self._network = load_network(version, cores() if is_large else 1)

    def __call__(self, inputs: Arrays) -> Arrays:
        rows = [self._network(log_maps=window[None]) for window in inputs["log_maps"]]
        return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}
