"""Runs an export with TensorFlow."""

from collections.abc import Callable

import tensorflow as tf
from google.protobuf.message import DecodeError

from data_pipeline.errors import InputError
from data_pipeline.windows import Arrays
from w2b_tf.inference.export import Export
from w2b_tf.inference.graph_check import checked_graph


def load(export: Export) -> Callable[[Arrays], Arrays]:
    checked_graph(export.version)
    try:
        saved = tf.saved_model.load(str(export.version))
        saved.signatures[export.card.signature]
    except (OSError, ValueError, LookupError, DecodeError, tf.errors.OpError) as error:
        raise InputError(
            f"{export.version}: a file is missing or cut off. Export it again."
        ) from error

    def run(inputs: Arrays) -> Arrays:
        # By way of `saved`, which owns the variables.
        outputs = saved.signatures[export.card.signature](**inputs)
        return {name: value.numpy() for name, value in outputs.items()}

    return run
