"""A model as a SavedModel, and as a LiteRT file."""

import contextlib
import io
from collections.abc import Callable
from pathlib import Path

import tensorflow as tf

from data_pipeline.loading.batching import Batch
from w2b_tf.inference.card import CARD_INPUT
from w2b_tf.models.config import BaseInput
from w2b_tf.models.grouping import group
from w2b_tf.models.wave2body.folded import run_folded
from w2b_tf.models.wave2body.network import Wave2Body

# A batch is run in chunks whose widest activation has about this many values, to stay in cache.
CHUNK_VALUES = 1 << 21


def window_inputs(config: BaseInput) -> list[tf.TensorSpec]:
    return [
        tf.TensorSpec([None, config.frames, None, len(config.channels)], tf.float32, "points"),
        tf.TensorSpec([None, config.frames], tf.int32, "lengths"),
        tf.TensorSpec([None, config.frames], tf.float32, "time_s"),
    ]


def window_signatures(
    network: Callable[..., Batch], config: BaseInput, *default: str
) -> dict[str, Callable[..., Batch]]:
    """`default` names the outputs of `serving_default`."""

    def signature(*names: str) -> Callable[..., Batch]:
        def call(points: tf.Tensor, lengths: tf.Tensor, time_s: tf.Tensor) -> Batch:
            outputs = network(points, lengths, time_s)
            return {name: outputs[name] for name in names}

        return tf.function(call, input_signature=window_inputs(config), autograph=False)

    return {"serving_default": signature(*default), "body_tokens": signature(*default, "codes")}


def card_signature(card: str) -> Callable[..., Batch]:
    """TF Serving hands out no file of an export, so the graph has a copy of the card."""
    return tf.function(
        lambda rows: {"card": tf.fill(tf.shape(rows), card)},
        input_signature=[tf.TensorSpec([None], tf.int32, CARD_INPUT)],
        autograph=False,
    )


def write_saved_model(model: Wave2Body, folder: Path, card: str) -> None:
    """From raw points to joints, in stock ops."""

    @tf.function(input_signature=window_inputs(model.spec.input), autograph=False)
    def network(points: tf.Tensor, lengths: tf.Tensor, time_s: tf.Tensor) -> Batch:
        window = {"points": points, "lengths": lengths, "time_s": time_s}
        outputs = _in_chunks(model, window)
        valid = outputs["valid"]
        return {
            "joints": tf.where(valid[:, None, None], outputs["joints"], 0.0),
            "codes": tf.where(valid[:, None], outputs["codes"], -1),
            "valid": valid,
        }

    signatures = window_signatures(network, model.spec.input, "joints", "valid")
    tf.saved_model.save(_owner(model), str(folder), {**signatures, "card": card_signature(card)})


def _owner(model: Wave2Body) -> tf.Module:
    """Holds the variables of a user's own encoder. All other weights become constants."""
    owner, encoder = tf.Module(), model.radar_tokenizer.encoder
    owner.weights = [] if encoder is None else [variable.value for variable in encoder.variables]
    return owner


def _in_chunks(model: Wave2Body, window: Batch) -> Batch:
    config, sizes = model.spec.input, model.spec.architecture
    size = max(1, CHUNK_VALUES // (config.patches * config.patch_points * sizes.radar.width))
    shapes = {
        "joints": [None, len(model.spec.data.skeleton.joints), 3],
        "codes": [None, sum(sizes.body.slots)],
        "valid": [None],
    }
    count = (tf.shape(window["points"])[0] + size - 1) // size

    def run_chunk(i: tf.Tensor, results: dict) -> tuple:
        part = {name: values[i * size : (i + 1) * size] for name, values in window.items()}
        chunk = group(model.spec, part, backend="portable")
        # Patches that are present come first, so those that no example has can be cut off.
        used = tf.reduce_max(tf.reduce_sum(tf.cast(chunk["present"], tf.int32), axis=1))
        for name in ("patches", "centres", "present"):
            chunk[name] = chunk[name][:, : tf.maximum(used, 1)]
        outputs = {**run_folded(model, chunk), "valid": chunk["valid"]}
        return i + 1, {name: array.write(i, outputs[name]) for name, array in results.items()}

    empty = {
        name: tf.TensorArray(dtype, count, element_shape=shapes[name], infer_shape=False)
        for name, dtype in (("joints", tf.float32), ("codes", tf.int32), ("valid", tf.bool))
    }
    _, results = tf.while_loop(lambda i, _: i < count, run_chunk, (0, empty), parallel_iterations=2)
    return {name: tf.ensure_shape(array.concat(), shapes[name]) for name, array in results.items()}


def write_litert(model: Wave2Body, path: Path) -> None:
    """The network alone, for one example. `inference.litert` does the grouping."""
    config = model.spec.input
    inputs = [
        tf.TensorSpec([1, config.patches, config.patch_points, config.features], name="patches"),
        tf.TensorSpec([1, config.patches, 3], name="centres"),
        tf.TensorSpec([1, config.patches], name="present"),
        tf.TensorSpec([1, 19], name="statistics"),
    ]

    @tf.function(input_signature=inputs, autograph=False)
    def network(
        patches: tf.Tensor, centres: tf.Tensor, present: tf.Tensor, statistics: tf.Tensor
    ) -> Batch:
        grouped = {"patches": patches, "centres": centres, "present": present}
        return run_folded(model, {**grouped, "statistics": statistics})

    convert_to_litert(network.get_concrete_function(), _owner(model), path)


def convert_to_litert(function: Callable[..., Batch], owner: tf.Module, path: Path) -> None:
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], owner)
    with contextlib.redirect_stdout(io.StringIO()):
        path.write_bytes(converter.convert())
