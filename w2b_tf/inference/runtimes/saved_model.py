"""Runs an export with TensorFlow."""

from pathlib import Path

import tensorflow as tf
from google.protobuf.message import DecodeError

from data_pipeline.errors import InputError
from data_pipeline.loading.windows import Arrays


class Windows:
    signature = "body_tokens"

    def __init__(self, version: Path) -> None:
        try:
            self._saved = tf.saved_model.load(str(version))
            self._signature = self._saved.signatures[self.signature]
        except (OSError, ValueError, LookupError, DecodeError, tf.errors.OpError) as error:
            raise InputError(
                f"{version}: a file is missing or cut off. Export it again."
            ) from error

    def __call__(self, inputs: Arrays) -> Arrays:
        return {name: value.numpy() for name, value in self._signature(**inputs).items()}


class Steps(Windows):
    signature = "step"


class LogMaps(Windows):
    signature = "log_maps"
