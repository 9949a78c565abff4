"""Weights as named arrays. The names are part of the stored format."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import keras

from data_pipeline.errors import InputError
from data_pipeline.io.files import read_arrays
from data_pipeline.windows import Arrays


def named_arrays(variables: Iterable[keras.Variable]) -> Arrays:
    return {variable.path: variable.numpy() for variable in variables}


def weights_fingerprint(model: keras.Model) -> str:
    weights = b"".join(weight.numpy().tobytes() for weight in model.weights)
    return hashlib.sha256(weights).hexdigest()[:12]


def load_weights(model: keras.Model, path: Path) -> None:
    """Sets the weights that the file has, and leaves the others."""
    remedy = f"Restore it, or delete {path.parent} and train again."
    variables = {variable.path: variable for variable in model.weights}
    for name, values in read_arrays(path, remedy).items():
        if name not in variables or tuple(variables[name].shape) != values.shape:
            raise InputError(f"{path}: {name} {values.shape} is not in the run's model. {remedy}")
        variables[name].assign(values)
