"""The ways to run an export. Each is a module whose `load` takes an export."""

import importlib
from collections.abc import Callable, Sequence

import numpy as np

from data_pipeline.errors import InputError, install_advice
from data_pipeline.windows import Arrays
from w2b_tf.inference.export import Export

# The signature that the export's card names.
LoadedNetwork = Callable[[Arrays], Arrays]

RUNTIMES = ("saved_model", "litert")


def fastest_runtime(export: Export) -> str:
    return "litert" if "litert" in export.card.runtimes else "saved_model"


def load_runtime(name: str, export: Export) -> LoadedNetwork:
    if name not in RUNTIMES:
        raise InputError(f"Unknown runtime {name!r}. Choose from {', '.join(RUNTIMES)}.")
    if name not in export.card.runtimes:
        raise InputError(f"{export.version}: has only the {export.card.runtimes[0]} runtime.")
    try:
        module = importlib.import_module(f"{__name__}.{name}")
    except ModuleNotFoundError as error:
        raise InputError(f"{export.version}, on runtime {name}: {install_advice(error)}") from error
    return module.load(export)


def in_sequence(network: LoadedNetwork, frames: Arrays, state: Arrays) -> tuple[Arrays, Arrays]:
    """Runs a `step` on one person's frames, a row each. Gives their outputs, and the last state."""
    if hasattr(network, "sequence"):  # A quicker way of its own.
        return network.sequence(frames, state)
    return in_turn(network, frames, state, [1])


def in_turn(
    network: LoadedNetwork, frames: Arrays, state: Arrays, sizes: Sequence[int]
) -> tuple[Arrays, Arrays]:
    """`sizes` are how many frames the network can take at once, from 1 up."""
    results, first, count = [], 0, len(frames["elapsed_s"])
    for size in reversed(sizes):
        while first + size <= count:
            outputs = network(state | {k: v[first : first + size] for k, v in frames.items()})
            state, first = {name: outputs.pop(name)[-1:] for name in state}, first + size
            results.append(outputs)
    return joined(results), state


def joined(parts: Sequence[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
