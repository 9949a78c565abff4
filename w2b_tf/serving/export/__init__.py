"""A finished run as the next version of an export."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from data_pipeline.captures.profile import Profile
from data_pipeline.errors import InputError
from data_pipeline.io.files import atomic_write, write_json
from data_pipeline.simulate.sensors import COVERAGE
from w2b_tf.families.baseline.recipe import BaselineRecipe
from w2b_tf.families.stream import export as stream_export
from w2b_tf.families.stream.recipe import StreamRecipe
from w2b_tf.families.wave2body import export as window_export
from w2b_tf.families.wave2body.presets import PointRecipe
from w2b_tf.inference.card import CARD, FORMAT_VERSION, LITERT, Card, Grouping, Streaming
from w2b_tf.models.config import PoseStatistics
from w2b_tf.models.weights import weights_fingerprint
from w2b_tf.serving.export.publishing import next_version
from w2b_tf.serving.export.writer import example_inputs, write_examples
from w2b_tf.training.families import Model
from w2b_tf.training.finetune.weights import write_for_finetuning
from w2b_tf.training.run import Run
from w2b_tf.training.train import load_model


def export(run: Run, folder: Path) -> Path:
    """Adds the next version to `folder`, and returns it."""
    run.require_finished("export")
    with next_version(folder, run.plan.task) as version, atomic_write(version) as draft:
        run.plan.task.write_export(run, draft)
    return version


def write_export(run: Run, folder: Path) -> None:
    if run.plan.recipe.input.protocol == "authors":
        raise InputError(
            f"{run.folder}: follows the authors' protocol, which needs the true pelvis and a "
            "future frame, so it cannot predict. Train with --recipe paper_mmbody to export."
        )
    plan = run.plan
    recipe, facts = plan.point_recipe, plan.point_facts
    card = make_card(recipe, plan.recipe_name, facts, plan.simulated, plan.profile)
    model = load_model(run)
    write_version(model, folder, card)
    write_for_finetuning(run, model, folder / CARD.parent)


def write_version(model: Model, folder: Path, card: Card) -> None:
    card = replace(card, fingerprint=weights_fingerprint(model))
    writers: Any = stream_export if card.stream else window_export
    write_json(folder / CARD, card)
    writers.write_saved_model(model, folder, (folder / CARD).read_text("utf-8"))
    writers.write_litert(model, folder / LITERT)
    write_examples(example_inputs(card), folder)


def make_card(
    recipe: PointRecipe,
    name: str,
    facts: PoseStatistics,
    simulated: bool,
    training: Profile | None = None,
) -> Card:
    if isinstance(recipe, BaselineRecipe) or not recipe.body_tokenizer:
        raise InputError(
            f"Recipe {name} is only for comparison, and has no export. Score it with `w2b "
            "evaluate` or `w2b compare`."
        )
    config = recipe.input
    card = Card(
        format_version=FORMAT_VERSION,
        task="pose3d",
        channels=config.channels,
        intensity=facts.intensity,
        skeleton=facts.skeleton,
        window=config.window,
        frame_rate=facts.frame_rate,
        crop_box=None,
        grouping=None,
        simulated=simulated,
        recipe=name,
        tracked=config.protocol == "tracked",
        optional_channels=recipe.optional_channels,
        training=training,
    )
    if isinstance(recipe, StreamRecipe):
        widths = recipe.spec(facts).state_widths
        stream = Streaming(config.max_points, widths, facts.label_offset_m, *recipe.input.scene)
        is_general = recipe.simulated_radars == "many" and not recipe.input.position
        return replace(card, stream=stream, coverage=COVERAGE if is_general else None)
    grouping = Grouping(
        max_points=config.max_points,
        patches=recipe.input.patches,
        patch_points=recipe.input.patch_points,
        age=recipe.input.age,
        log_intensity=config.log_intensity,
        origin=facts.origin,
        attribute_scales=facts.attribute_scales,
    )
    return replace(card, crop_box=recipe.spec(facts).crop_box, grouping=grouping)
