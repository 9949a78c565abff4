"""A request for each signature: to show users, and to warm a version up before it serves."""

import json
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from data_pipeline.loading.windows import Arrays
from w2b_tf.inference.card import CARD_INPUT, MODEL_NAME, REQUEST, WARM_UP, Card
from w2b_tf.serving.server.tensors import to_proto


def example_inputs(card: Card) -> dict[str, Arrays]:
    """By signature. The person is a made-up column of points, so that no user's data is shipped."""
    column = np.ones((8, len(card.channels)), np.float32)
    column[:, :3] = card.grouping.origin if card.grouping else (0, 2, 0)
    column[:, 2] += np.linspace(-0.4, 0.5, len(column))
    if card.grouping:
        column[:, 3:] = card.grouping.attribute_scales
    frames = card.window.frames
    window = card.window.stack([[column] * frames], [np.arange(frames) / card.frame_rate])
    examples = {
        "serving_default": window,
        "body_tokens": window,
        "card": {CARD_INPUT: np.zeros(1, np.int32)},
    }
    if card.stream:
        examples["step"] = {
            "points": column[None],
            "lengths": np.array([len(column)], np.int32),
            "elapsed_s": np.array([1 / card.frame_rate], np.float32),
            **card.stream.new_state(),
        }
    return examples


def write_examples(examples: dict[str, Arrays], version: Path) -> None:
    inputs = {name: _brief(values) for name, values in examples["serving_default"].items()}
    request = {"signature_name": "serving_default", "inputs": inputs}
    (version / REQUEST).write_text(json.dumps(request) + "\n")

    with tf.io.TFRecordWriter(str(version / WARM_UP)) as writer:
        for signature, example in examples.items():
            log = PredictionLog()
            log.predict_log.request.model_spec.name = MODEL_NAME
            log.predict_log.request.model_spec.signature_name = signature
            for name, values in example.items():
                to_proto(values, log.predict_log.request.inputs[name])
            writer.write(log.SerializeToString(deterministic=True))


def _brief(values: np.ndarray) -> list:
    is_whole = (values == values.round()).all()
    return (values.astype(int) if is_whole else values.astype(float).round(4)).tolist()
