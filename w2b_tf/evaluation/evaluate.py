"""Scores a finished run on one subset of its split, beside the mean training pose."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from data_pipeline.loading.batching import Batch, ordered_batches
from data_pipeline.loading.examples import StoredWindows
from data_pipeline.records import Subset
from data_pipeline.store.points import LabelLevel, Store
from w2b_tf.evaluation.pose.analysis import Analysis
from w2b_tf.evaluation.pose.tokens import Tokens, nearest_codes, token_recall
from w2b_tf.evaluation.scores import FORMAT_VERSION, PoseScores
from w2b_tf.families.pose.data import PoseData
from w2b_tf.families.pose.losses import root_centred
from w2b_tf.families.pose.scoring import BATCH, network_inputs, predict
from w2b_tf.models.wave2body.network import Wave2Body
from w2b_tf.models.weights import load_weights
from w2b_tf.training.finetune.weights import weight_files
from w2b_tf.training.run import Run
from w2b_tf.training.train import load_model


def evaluate(run: Run, subset: Subset = "test", data_folder: Path | None = None) -> dict[str, Any]:
    """Of a run of any task."""
    return run.plan.task.score(run, subset, data_folder).summary


def score(run: Run, subset: Subset = "test", data_folder: Path | None = None) -> PoseScores:
    """Afresh, and with no change to the run. `scores.scored` keeps the result."""
    run.require_finished("evaluate")
    plan, model = run.plan, load_model(run)
    data = PoseData(Store(run.data_folder(data_folder)), plan.split)
    manifest = data.store.manifest
    positions, predicted, radius = predict(model, data, subset)
    analysis = Analysis(data.source(subset), positions, predicted, data.mean_pose())
    summary = {
        "simulated": plan.simulated,
        "split": plan.split,
        "subset": subset,
        "recipe": plan.recipe_name,
        "seed": plan.seed,
        "protocol": plan.recipe.input.protocol,
        "caveats": [*plan.warnings, *manifest.caveats],
        **analysis.summary(),
    }
    if radius is not None:
        summary["radius"] = analysis.errors.against(1000 * radius)

    whole = data.store.known(positions) == LabelLevel.EVERY_JOINT  # Only a whole pose has tokens.
    stages = plan.recipe.stages()
    has_tokens = "translator" in stages and "body_tokenizer" in stages and whole.any()
    if has_tokens and isinstance(model, Wave2Body):
        # Back to the checkpoint before localization. Only the localizer stays, and it is not used.
        for path in weight_files(run, [*stages["translator"].parents, "translator"]):
            load_weights(model, path)
        body = model.body_tokenizer
        found = translated_tokens(model, data.windows(model.spec.input, subset))
        tokens = Tokens(*(values[whole] for values in found))
        names = analysis.subjects[whole], analysis.actions[whole]
        recall = token_recall(tokens, body.config.slots, *names)
        summary["tokens"] = {"codes": body.config.codes, **recall}

    return PoseScores(
        format_version=FORMAT_VERSION,
        summary=summary,
        actions=list(dict.fromkeys(entry.action for entry in manifest.recordings)),
        action_groups=manifest.action_groups,
        recordings=analysis.recordings(),
        examples=analysis.examples(),
        clip=analysis.clip(),
    )


def translated_tokens(model: Wave2Body, windows: StoredWindows) -> Tokens:
    body = model.body_tokenizer

    def prepared(batch: Batch, _: tf.Tensor) -> Batch:
        return {"inputs": network_inputs(model, batch), "joints": batch["joints"]}

    @tf.function(autograph=False)
    def network(batch: Batch) -> tuple[tf.Tensor, ...]:
        inputs, pose = batch["inputs"], root_centred(batch["joints"])
        outputs = model.translate(model.radar_tokenizer(inputs), inputs["present"], training=False)
        errors = 1000 * tf.reduce_mean(tf.norm(outputs["pose"] - pose, axis=-1), axis=-1)
        return outputs["embeddings"], body.quantize(body.encode(pose))[1], errors

    books, found = [book.codes.numpy() for book in body.codebooks], []
    for batch in ordered_batches(windows, BATCH, prepared):
        embeddings, true, errors = (values.numpy() for values in network(batch))
        nearest = np.concatenate(list(map(nearest_codes, body.by_part(embeddings), books)), axis=1)
        found.append((nearest, true, errors))
    return Tokens(*(np.concatenate(part)[: len(windows)] for part in zip(*found, strict=True)))
