"""A finished run as a SavedModel of stock ops, from raw points to joints."""

import contextlib
import io
import json
from pathlib import Path

import numpy as np
import tensorflow as tf
from absl import logging

from data_pipeline.batching import Batch
from data_pipeline.errors import InputError
from data_pipeline.files import whole, write_json
from w2b_tf.inference.card import CARD, FORMAT_VERSION, Card, versions
from w2b_tf.models.config import ModelSpec
from w2b_tf.models.grouping import group
from w2b_tf.models.wave2body import Wave2Body
from w2b_tf.training.run import Run
from w2b_tf.training.train import load_model

REQUEST = "request.json"


def export(run: Run, folder: Path) -> Path:
    """Adds the next version to `folder`, and returns it."""
    run.require_finished("export")
    if folder.exists() and (not folder.is_dir() or (folder / CARD).exists()):
        raise InputError(f"{folder}: --out must be a folder to hold versions, or a new name.")
    model = load_model(run)
    spec, earlier = model.spec, versions(folder)
    card = Card(
        format_version=FORMAT_VERSION,
        task="pose3d",
        channels=spec.input.channels,
        intensity=spec.data.intensity,
        skeleton=spec.data.skeleton,
        window=spec.input.window,
        frame_rate=spec.data.frame_rate,
        crop_box=spec.crop_box,
        simulated=run.plan.simulated,
        recipe=run.plan.recipe_name,
    )
    request = json.dumps({"signature_name": "serving_default", "inputs": _example(spec)}) + "\n"

    version = folder / str(max(earlier, default=0) + 1)
    with whole(version) as draft:
        save_model(model, draft)
        write_json(draft / CARD, card)
        (draft / CARD.parent / REQUEST).write_text(request)

    # Each version keeps a copy, which shows whether the user has since edited the top one.
    copies = (path / CARD.parent / REQUEST for path in earlier.values())
    ours = {copy.read_bytes() for copy in copies if copy.is_file()}
    if (folder / REQUEST).exists() and (folder / REQUEST).read_bytes() not in ours:
        logging.info("Kept your %s. A new one is in %s.", folder / REQUEST, version / CARD.parent)
    else:
        with whole(folder / REQUEST) as draft:
            draft.write_text(request)
    return version


def save_model(model: Wave2Body, folder: Path) -> None:
    frames, channels = model.spec.input.frames, len(model.spec.input.channels)
    inputs = [
        tf.TensorSpec([None, frames, None, channels], tf.float32, "points"),
        tf.TensorSpec([None, frames], tf.int32, "lengths"),
        tf.TensorSpec([None, frames], tf.float32, "time_s"),
    ]

    @tf.function(input_signature=inputs, autograph=False)
    def network(points: tf.Tensor, lengths: tf.Tensor, time_s: tf.Tensor) -> Batch:
        window = {"points": points, "lengths": lengths, "time_s": time_s}
        grouped = group(model.spec, window, backend="portable")
        outputs, valid = model(grouped), grouped["valid"]
        return {
            "joints": tf.where(valid[:, None, None], outputs["joints"], 0.0),
            "codes": tf.where(valid[:, None], tf.cast(outputs["ids"], tf.int32), -1),
            "valid": valid,
        }

    def signature(*names: str) -> tf.types.experimental.PolymorphicFunction:
        def call(points: tf.Tensor, lengths: tf.Tensor, time_s: tf.Tensor) -> Batch:
            outputs = network(points, lengths, time_s)
            return {name: outputs[name] for name in names}

        return tf.function(call, input_signature=inputs, autograph=False)

    # Only what the graph reads is saved, which leaves out the body encoders and the radar decoder.
    root = tf.Module()
    root.weights = {v.name: v for v in network.get_concrete_function().variables}
    signatures = {
        "serving_default": signature("joints", "valid"),
        "body_tokens": signature("codes", "valid"),
    }
    with contextlib.redirect_stdout(io.StringIO()):
        tf.saved_model.save(root, str(folder), signatures)


def _example(spec: ModelSpec) -> dict[str, list]:
    """A made-up column of points where training people stood, so that no user's data is shipped."""
    column = np.zeros((8, len(spec.input.channels)))
    column[:, :3] = spec.data.origin
    column[:, 2] += np.linspace(-0.4, 0.5, len(column))
    column[:, 3:] = spec.data.attribute_scales
    frames = spec.input.frames
    return {
        "points": [[column.round(3).tolist()] * frames],
        "lengths": [[len(column)] * frames],
        "time_s": [(np.arange(1 - frames, 1) / spec.data.frame_rate).round(4).tolist()],
    }
