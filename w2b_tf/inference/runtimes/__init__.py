"""The ways to run an export. Each is a module with `Windows` and `Steps`, which take a version."""

import importlib
from collections.abc import Callable
from pathlib import Path

from data_pipeline.errors import InputError
from data_pipeline.loading.windows import Arrays
from w2b_tf.inference.card import Card

# The export's `body_tokens` signature, or for a streaming model its `step`.
Runtime = Callable[[Arrays], Arrays]

RUNTIMES = {
    "saved_model": "Install w2b-tf with its dependencies.",
    "litert": "Run `pip install ai-edge-litert`; w2b-tf must have been built with a C++ compiler.",
}


def load_runtime(name: str, version: Path) -> Runtime:
    if name not in RUNTIMES:
        raise InputError(f"Unknown runtime {name!r}. Choose from {', '.join(RUNTIMES)}.")
    try:
        module = importlib.import_module(f"{__name__}.{name}")
    except ImportError as error:
        raise InputError(f"Runtime {name} is not available ({error}). {RUNTIMES[name]}") from error
    return (module.Steps if Card.read(version).stream else module.Windows)(version)
