"""The ways to run an export. Each is a module whose `load` takes an export."""

import importlib
from collections.abc import Callable

from data_pipeline.errors import InputError
from data_pipeline.windows import Arrays
from w2b_tf.inference.export import Export

# The signature that the export's card names.
LoadedNetwork = Callable[[Arrays], Arrays]

RUNTIMES = {
    "saved_model": "Install w2b-tf with its dependencies.",
    "litert": "Run `pip install ai-edge-litert`; w2b-tf must have been built with a C++ compiler.",
}


def load_runtime(name: str, export: Export) -> LoadedNetwork:
    if name not in RUNTIMES:
        raise InputError(f"Unknown runtime {name!r}. Choose from {', '.join(RUNTIMES)}.")
    if name not in export.card.runtimes:
        raise InputError(f"{export.version}: has only the {export.card.runtimes[0]} runtime.")
    try:
        module = importlib.import_module(f"{__name__}.{name}")
    except ImportError as error:
        raise InputError(f"Runtime {name} is not available ({error}). {RUNTIMES[name]}") from error
    return module.load(export)
