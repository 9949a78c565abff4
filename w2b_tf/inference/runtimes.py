"""The ways to run an export. Each is a module whose `Runtime` takes the version's folder."""

import importlib
from collections.abc import Callable
from pathlib import Path

from data_pipeline.errors import InputError
from data_pipeline.windows import Arrays

# From `points`, `lengths` and `time_s` to `joints`, `codes` and `valid`.
Runtime = Callable[[Arrays], Arrays]

RUNTIMES = {
    "saved_model": "Install w2b-tf with its dependencies.",
    "litert": "Run `pip install ai-edge-litert`; w2b-tf must have been built with a C++ compiler.",
}


def load_runtime(name: str, version: Path) -> Runtime:
    if name not in RUNTIMES:
        raise InputError(f"Unknown runtime {name!r}. Choose from {', '.join(RUNTIMES)}.")
    try:
        module = importlib.import_module(f"w2b_tf.inference.{name}")
    except ImportError as error:
        raise InputError(f"Runtime {name} is not available ({error}). {RUNTIMES[name]}") from error
    return module.Runtime(version)
