"""Converts a traced network for LiteRT."""

import contextlib
import io
import re
from collections.abc import Sequence
from typing import Any

import tensorflow as tf
from absl import logging
from tensorflow.lite.python.convert_phase import ConverterError

from w2b_tf.console import quiet_stderr


def to_litert(functions: Sequence[Any], int8: bool = False) -> bytes | None:
    """In built-in ops alone. None, with a warning, if the network needs others."""
    owner = tf.Module()
    owner.weights = list(functions[0].variables)
    for number, function in enumerate(functions[1:], start=2):
        function.graph.name += str(number)  # It names the signature, and they must differ.
    converter = tf.lite.TFLiteConverter.from_concrete_functions(list(functions), owner)
    if int8:
        # Weights by output channel. Activations are scaled row by row as the network runs, so this
        # needs no data, and a radar unlike the one in training is never clipped.
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    try:
        # The converter prints from Python and from C++, and pages of its graph if it fails.
        with contextlib.redirect_stdout(io.StringIO()), quiet_stderr():
            return converter.convert()
    except ConverterError as error:
        ops = ", ".join(sorted(set(re.findall(r"'tfl?\.(\w+)' op", str(error))))) or "its graph"
        logging.warning("LiteRT cannot take %s, so this export runs only with TensorFlow.", ops)
        return None
