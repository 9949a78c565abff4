"""Writes one version of an export, whatever its family."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from data_pipeline.errors import InputError
from data_pipeline.io.files import write_json
from data_pipeline.loading.batching import Batch
from data_pipeline.windows import Arrays
from w2b_tf.inference.card import BaseCard
from w2b_tf.inference.export import (
    CARD,
    CARD_INPUT,
    GRAPH,
    LITERT,
    MODEL_NAME,
    REQUEST,
    WARM_UP,
    warm_up_inputs,
)
from w2b_tf.inference.graph_check import forbidden_parts
from w2b_tf.models.weights import weights_fingerprint
from w2b_tf.ops.api import portable_only
from w2b_tf.serving.export.litert import to_litert
from w2b_tf.serving.server.tensors import to_proto
from w2b_tf.training.recipes import BaseRecipe
from w2b_tf.training.registry import family_of


class Graphs(NamedTuple):
    """What a family makes of its model for an export."""

    signatures: dict[str, Any]  # Each a concrete function, as `traced` gives.
    variables: Sequence[tf.Variable]  # Those that they read.
    litert: Sequence[Any] = ()  # Concrete functions too.


def traced(function: Callable[[Batch], Batch], shapes: Mapping[str, Sequence[int | None]]) -> Any:
    """A concrete function of inputs with these names and shapes. All but `lengths` are floats."""
    inputs = {
        k: tf.TensorSpec(v, "int32" if k == "lengths" else "float32", k) for k, v in shapes.items()
    }
    return tf.function(lambda **x: function(x), autograph=False).get_concrete_function(**inputs)


def write_version(recipe: BaseRecipe, model: keras.Model, card: BaseCard, version: Path) -> None:
    with portable_only():
        graphs = family_of(recipe).export_graphs(model)
    network = to_litert(graphs.litert, card.int8) if graphs.litert else None
    if card.int8 and not network:
        raise InputError("Only LiteRT runs int8, and it does not run this model. Leave out --int8.")
    card = replace(card, fingerprint=weights_fingerprint(model), litert=bool(network))
    write_json(version / CARD, card)
    if network:
        (version / LITERT).write_bytes(network)
    _write_saved_model(graphs, version)
    _write_examples(warm_up_inputs(card), version)


def _write_saved_model(graphs: Graphs, version: Path) -> None:
    text, owner = (version / CARD).read_text("utf-8"), tf.Module()
    # TF Serving hands out no file of an export, so the graph has a copy of the card.
    read_card = tf.function(
        lambda rows: {"card": tf.fill(tf.shape(rows), text)},
        input_signature=[tf.TensorSpec([None], tf.int32, CARD_INPUT)],
        autograph=False,
    )
    owner.weights = list(graphs.variables)
    tf.saved_model.save(owner, str(version), graphs.signatures | {"card": read_card})
    if forbidden := forbidden_parts((version / GRAPH).read_bytes()):
        raise InputError(
            f"Not exported: the model has {', '.join(forbidden)}, and w2b loads only graphs whose "
            "ops just compute. Build it from Keras layers and `keras.ops`, with no printing, files "
            "or Python callbacks."
        )


def write_untrained(recipe: BaseRecipe, version: Path, int8: bool = False) -> keras.Model:
    """To time."""
    family = family_of(recipe)
    statistics = family.made_up_statistics(recipe)
    card = family.make_card(recipe, statistics, None)
    card = replace(card, recipe="untrained", simulated=True, int8=int8)
    model = family.build_model(recipe, statistics)
    write_version(recipe, model, card, version)
    return model


def _write_examples(examples: dict[str, Arrays], version: Path) -> None:
    """A request to show users, and one for each signature to warm a version up."""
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
