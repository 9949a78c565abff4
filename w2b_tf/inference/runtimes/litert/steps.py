"""A streaming model, a frame at a time."""

from pathlib import Path

import numpy as np

from data_pipeline.windows import Arrays
from w2b_tf.inference.card import Streaming
from w2b_tf.inference.runtimes.litert.grouping import cap_frame
from w2b_tf.inference.runtimes.litert.interpreter import load_network


class StatefulSteps:
    def __init__(self, version: Path, streaming: Streaming) -> None:
        self._streaming, self._network = streaming, load_network(version, threads=1)

    def __call__(self, inputs: Arrays) -> Arrays:
        rows = [self._step(inputs, i) for i in range(len(inputs["lengths"]))]
        return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}

    def _step(self, inputs: Arrays, i: int) -> Arrays:
        raw = inputs["points"][i], int(inputs["lengths"][i]), float(inputs["elapsed_s"][i])
        frame, sound = cap_frame(*raw, self._streaming.max_points)
        state = {name: inputs[name][i : i + 1] for name in self._streaming.state_widths}
        outputs = self._network(**frame, **state)
        valid = (
            sound and outputs["state_centre"][0, -1] > 0 and np.isfinite(outputs["joints"]).all()
        )
        if not valid:
            outputs["joints"][:], outputs["radius"][:], outputs["codes"][:] = 0, 0, -1
        return {**outputs, "valid": np.array([valid])}
