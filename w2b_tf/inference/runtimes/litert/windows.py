"""A model of windows, with the native grouping kernel."""

import functools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from data_pipeline.windows import Arrays
from w2b_tf.inference.card import Card
from w2b_tf.inference.runtimes.litert.grouping import group_windows
from w2b_tf.inference.runtimes.litert.interpreter import load_network
from w2b_tf.inference.runtimes.litert.threads import threads_for

# Windows in one call. Weights are then read once for all of them, and the rows fill the tiles of
# XNNPACK's AVX-512 kernel, which are seven high. A window's joints do not depend on the others.
_AT_ONCE = 7


class Windows:
    def __init__(self, version: Path, card: Card) -> None:
        self._card, self._version, self._threads = card, version, threads_for(version)
        self._shared = load_network(version, self._threads)
        _, self._slots = self._shared.get_output_details()["codes"]["shape"]
        takes_any_batch = self._shared.get_input_details()["present"]["shape_signature"][0] < 0
        self._at_once = _AT_ONCE if takes_any_batch else 1

    @functools.cached_property
    def _one_per_core(self) -> list[Any]:
        """In a batch, cores do better with windows of their own than by sharing every layer."""
        return [load_network(self._version, 1) for _ in range(self._threads)]

    def __call__(self, windows: Arrays) -> Arrays:
        count = len(windows["points"])
        joints = np.zeros((count, len(self._card.skeleton.joints), 3), np.float32)
        codes = np.full((count, self._slots), -1, np.int32)
        valid = np.zeros(count, bool)
        is_split = self._threads > 1 and count >= 2 * self._threads
        size = min(self._at_once, count // self._threads) if is_split else self._at_once
        waiting = iter(range(0, count, size))

        def work(network: Any) -> None:
            for first in waiting:
                part = slice(first, first + size)
                grouped, valid[part] = group_windows(
                    self._card, {name: values[part] for name, values in windows.items()}
                )
                if len(rows := first + np.flatnonzero(valid[part])):
                    found = network(**grouped)
                    joints[rows], codes[rows] = found["joints"], found["codes"]

        if is_split:
            with ThreadPoolExecutor(self._threads) as pool:
                list(pool.map(work, self._one_per_core))
        else:
            work(self._shared)
        return {"joints": joints, "codes": codes, "valid": valid}
