"""Runs an export with LiteRT and the native grouping kernel, and no TensorFlow."""

import functools
import struct
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.schema_py_generated import Model

from data_pipeline.errors import InputError
from data_pipeline.io.processes import cores
from data_pipeline.windows import Arrays
from w2b_tf.inference.card import Card, Streaming
from w2b_tf.inference.export import LITERT, Export, unsafe_export
from w2b_tf.inference.runtimes.grouping import cap_frame, group_window


def _load(version: Path, threads: int) -> Any:
    try:
        content = (version / LITERT).read_bytes()
        if not (custom := _custom_ops(content)):
            return Interpreter(model_content=content, num_threads=threads).get_signature_runner()
    except (OSError, ValueError, TypeError, struct.error) as error:
        raise InputError(f"{version / LITERT}: missing or cut off. Export it again.") from error
    raise unsafe_export(version / LITERT, custom)


def _custom_ops(content: bytes) -> list[str]:
    """The built-in ops only compute. A custom one may be any of TensorFlow's."""
    model = Model.GetRootAs(content)
    names = (model.OperatorCodes(i).CustomCode() for i in range(model.OperatorCodesLength()))
    return [name.decode() for name in names if name]


def load(export: Export) -> Callable[[Arrays], Arrays]:
    card = export.card_as(Card)
    return (
        _StatefulSteps(export.version, card.stream)
        if card.stream
        else _Windows(export.version, card)
    )


class _Windows:
    def __init__(self, version: Path, card: Card) -> None:
        self._card, self._version, self._cores = card, version, cores()
        self._shared = _load(self._version, self._cores)
        self._slots = self._shared.get_output_details()["codes"]["shape"][1]

    @functools.cached_property
    def _one_per_core(self) -> list[Any]:
        """In a batch, cores do better with an example each than by sharing every layer."""
        return [_load(self._version, 1) for _ in range(self._cores)]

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


class _StatefulSteps:
    def __init__(self, version: Path, streaming: Streaming) -> None:
        self._streaming, self._network = streaming, _load(version, threads=1)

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
