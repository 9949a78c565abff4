"""A model of windows, with the native grouping kernel."""

import functools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from data_pipeline.io.processes import cores
from data_pipeline.windows import Arrays
from w2b_tf.inference.card import Card
from w2b_tf.inference.runtimes.litert.grouping import group_window
from w2b_tf.inference.runtimes.litert.interpreter import load_network


class Windows:
    def __init__(self, version: Path, card: Card) -> None:
        self._card, self._version, self._cores = card, version, cores()
        self._shared = load_network(self._version, self._cores)
        self._slots = self._shared.get_output_details()["codes"]["shape"][1]

    @functools.cached_property
    def _one_per_core(self) -> list[Any]:
        """In a batch, cores do better with an example each than by sharing every layer."""
        return [load_network(self._version, 1) for _ in range(self._cores)]

    def __call__(self, windows: Arrays) -> Arrays:
        count = len(windows["points"])
        joints = np.zeros((count, len(self._card.skeleton.joints), 3), np.float32)
        codes = np.full((count, self._slots), -1, np.int32)
        valid = np.zeros(count, bool)
        waiting = iter(range(count))

        def work(network: Any) -> None:
            for i in waiting:
                window = (windows[name][i] for name in ("points", "lengths", "time_s"))
                if grouped := group_window(self._card, *window):
                    outputs = network(**grouped)
                    joints[i], codes[i], valid[i] = outputs["joints"][0], outputs["codes"][0], True

        if count < 2 * self._cores or self._cores == 1:
            work(self._shared)
        else:
            with ThreadPoolExecutor(self._cores) as pool:
                list(pool.map(work, self._one_per_core))
        return {"joints": joints, "codes": codes, "valid": valid}
