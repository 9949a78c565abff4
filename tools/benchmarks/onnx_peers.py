"""ONNX Runtime and OpenVINO, running the PyTorch twin in float32."""

import contextlib
import io
import os
import sys
import threading
import timeit
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from data_pipeline.io.processes import cores
from data_pipeline.windows import Arrays

# Both report to their makers as they are imported, unless this comes first.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import onnxruntime  # noqa: E402
import openvino  # noqa: E402

Network = Callable[[Arrays], np.ndarray]


class Layout(NamedTuple):
    """How a batch is spread over the cores."""

    callers: int
    threads: int  # Of each caller.
    windows: int  # In each call.

    def __str__(self) -> str:
        return f"{self.callers} x {self.threads} threads, {self.windows} a call"


def write_onnx(twin: torch.nn.Module, example: dict[str, torch.Tensor], file: Path) -> None:
    """Opset 23 has attention and both norms as single ops."""
    shapes = {name: {0: "batch"} for name in example}
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        torch.onnx.export(
            twin.eval(), (), file, kwargs=example, opset_version=23, dynamic_shapes=shapes
        )


def onnx_runtime(file: Path, layout: Layout) -> Network:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = layout.threads
    options.add_free_dimension_override_by_name("batch", layout.windows)
    session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
    return _in_batches(lambda inputs: session.run(None, inputs)[0], layout)


def open_vino(file: Path, layout: Layout) -> Network:
    core = openvino.Core()
    model = core.read_model(file)
    model.reshape({x: [layout.windows, *x.partial_shape[1:].to_shape()] for x in model.inputs})
    settings = {
        "INFERENCE_PRECISION_HINT": "f32",  # Or it takes bfloat16 where the processor has it.
        "INFERENCE_NUM_THREADS": layout.callers * layout.threads,
        "NUM_STREAMS": layout.callers,
        "ENABLE_CPU_PINNING": False,  # It would pin the thread that the other runtimes run on.
    }
    compiled, own = core.compile_model(model, "CPU", settings), threading.local()

    def run(inputs: Arrays) -> np.ndarray:
        if not hasattr(own, "request"):
            own.request = compiled.create_infer_request()
        return own.request.infer(inputs, share_inputs=True)[0]

    return _in_batches(run, layout)


def _in_batches(network: Network, layout: Layout) -> Network:
    each = ThreadPoolExecutor(layout.callers).map if layout.callers > 1 else map

    def run(inputs: Arrays) -> np.ndarray:
        firsts = range(0, len(inputs["patches"]), layout.windows)
        parts = ({k: v[i : i + layout.windows] for k, v in inputs.items()} for i in firsts)
        return np.concatenate(list(each(network, parts)))

    return run


def at_best(engine: Callable[[Layout], Network], grouped: Arrays) -> tuple[Layout, Network]:
    """Cores either share every layer, or each take windows of their own."""
    sample = {name: values[:48] for name, values in grouped.items()}
    if len(sample["patches"]) == 1:
        layouts, repeats = [Layout(1, cores(), 1), Layout(1, 1, 1)], 30
    else:
        layouts, repeats = [Layout(cores(), 1, n) for n in (2, 4, 8, 24)], 3
        layouts += [Layout(1, cores(), n) for n in (8, 48)]

    def seconds(layout: Layout) -> float:
        return min(timeit.repeat(partial(engine(layout), sample), number=1, repeat=repeats))

    best = min(layouts, key=seconds)
    return best, engine(best)


ENGINES = {"ONNX Runtime": onnx_runtime, "OpenVINO": open_vino}
