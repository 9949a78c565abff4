"""A model of heatmaps, a window at a time."""

from pathlib import Path

from data_pipeline.windows import Arrays
from w2b_tf.inference.runtimes import joined
from w2b_tf.inference.runtimes.litert.interpreter import load_network
from w2b_tf.inference.runtimes.litert.threads import threads_for


class Heatmaps:
    def __init__(self, version: Path) -> None:
        self._network = load_network(version, threads_for(version))

    def __call__(self, inputs: Arrays) -> Arrays:
        return joined([self._network(log_maps=window[None]) for window in inputs["log_maps"]])
