"""The weights that fine-tuning starts from: as an export keeps them, and as a run copies them."""

import hashlib
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from data_pipeline.errors import InputError
from data_pipeline.io.files import atomic_write, fingerprint, read_arrays, write_arrays, write_json
from data_pipeline.windows import Arrays
from w2b_tf.models.weights import load_weights, named_arrays
from w2b_tf.training import run as runs
from w2b_tf.training.finetune.starting_model import RECORD, WEIGHTS, ModelRecord, StartingModel
from w2b_tf.training.registry import family_of
from w2b_tf.training.run import Run

_VARIABLES = Path("variables", "variables")  # In a SavedModel.
_REMEDY = "Restore the folder from a copy, or make it again."


def write_for_finetuning(run: Run, model: keras.Model, folder: Path) -> None:
    """`folder` is a version's `assets.extra`. Write the SavedModel first: the weights that it
    holds are then not stored again."""
    # A SavedModel numbers its variables, so they are recognised by their values.
    saved = {_digest(values): key for key, values in _saved_variables(folder.parent).items()}
    weights = _needed(named_arrays(model.weights))
    shared = {name: saved[key] for name, w in weights.items() if (key := _digest(w)) in saved}
    write_arrays(folder / WEIGHTS, {n: w for n, w in weights.items() if n not in shared})
    write_json(folder / RECORD, replace(ModelRecord.of(run.plan), in_saved_model=shared))


def copy_starting_model(start: StartingModel, run: Path) -> str:
    """Copies the model into the run, which then needs nothing outside. Gives its fingerprint."""
    weights, folder = _needed(_weights(start)), run / runs.START
    if not folder.exists():
        with atomic_write(folder) as draft:
            write_arrays(draft / WEIGHTS, weights)
            write_json(draft / RECORD, replace(start.record, in_saved_model={}))
    elif _fingerprint(read_arrays(folder / WEIGHTS, _REMEDY)) != _fingerprint(weights):
        raise InputError(
            f"{run}: this run started from another model. Leave out --from to go on with it, or "
            "train into a new --run."
        )
    return _fingerprint(weights)


def load_starting_model(run: Run) -> keras.Model:
    """The model as it was before the run tuned it."""
    record = ModelRecord.read(run.folder / runs.START)
    model = family_of(record.recipe).build_model(record.recipe, record.facts)
    load_weights(model, run.folder / runs.START / WEIGHTS)
    return model


def weight_files(run: Run, stages: list[str]) -> list[Path]:
    """In the order to load them."""
    start = [run.folder / runs.START / WEIGHTS] if run.plan.start else []
    return [*start, *(run.stage_folder(name) / runs.WEIGHTS for name in stages)]


def _weights(start: StartingModel) -> Arrays:
    if (start.folder / runs.RECORD).is_file():
        run = Run(start.folder)
        paths = weight_files(run, list(run.plan.recipe.stages()))
        return {name: w for path in paths for name, w in read_arrays(path, _REMEDY).items()}
    weights, keys = read_arrays(start.folder / WEIGHTS, _REMEDY), start.record.in_saved_model
    try:
        saved = _saved_variables(start.folder.parent) if keys else {}
        return weights | {name: saved[key] for name, key in keys.items()}
    except (KeyError, ValueError, IndexError, tf.errors.OpError) as error:
        place = start.folder.parent / _VARIABLES.parent
        raise InputError(f"{place}: missing, cut off or changed. {_REMEDY}") from error


def _needed(weights: Arrays) -> Arrays:
    """The radar decoder serves only the first stage of training."""
    return {name: values for name, values in weights.items() if "radar_decoder/" not in name}


def _saved_variables(version: Path) -> Arrays:
    if not (version / _VARIABLES.parent).is_dir():
        return {}
    reader = tf.train.load_checkpoint(str(version / _VARIABLES))
    kinds = reader.get_variable_to_dtype_map()
    return {key: reader.get_tensor(key) for key in sorted(kinds) if kinds[key] == tf.float32}


def _digest(values: np.ndarray) -> str:
    return f"{values.shape}{values.dtype}{hashlib.sha256(values.tobytes()).hexdigest()}"


def _fingerprint(weights: Arrays) -> str:
    return fingerprint({name: _digest(values) for name, values in weights.items()})
