"""Converts a traced network for LiteRT."""

import contextlib
import io
import os
import sys
from collections.abc import Iterator
from typing import Any

import tensorflow as tf
from absl import logging
from tensorflow.lite.python.convert_phase import ConverterError


def to_litert(function: Any) -> bytes | None:
    """In built-in ops alone. None, with a warning, if the network needs others."""
    owner = tf.Module()
    owner.weights = list(function.variables)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], owner)
    try:
        with _silence():
            return converter.convert()
    except ConverterError:
        logging.warning(
            "The model has ops that LiteRT lacks, so this export runs only with TensorFlow."
        )
        return None


@contextlib.contextmanager
def _silence() -> Iterator[None]:
    """The converter prints from Python and from C++, and pages of its graph if it fails."""
    sys.stderr.flush()
    stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(io.StringIO()):
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
