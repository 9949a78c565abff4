"""The model that fine-tuning starts from, and the recipe that it gets. Needs no TensorFlow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from data_pipeline.errors import InputError
from data_pipeline.io.files import read_json
from data_pipeline.store.manifest import Manifest
from w2b_tf.families.baseline.recipe import BaselineRecipe
from w2b_tf.families.stream.recipe import StreamRecipe
from w2b_tf.families.wave2body.presets import (
    STREAM_TUNING,
    TUNING_MINUTES,
    TUNING_VARIATION,
    WINDOW_TUNING,
    PointRecipe,
)
from w2b_tf.inference.card import CARD, find_version, task_of_export
from w2b_tf.models.config import PoseStatistics
from w2b_tf.tasks import POINTS, Task
from w2b_tf.training import run as runs

FORMAT_VERSION = 1
RECORD = "origin.json"
WEIGHTS = "origin.npz"
SHIPPED = Path("shipped")  # As --from, unless the user has a folder of that name.
_LEG_SETTINGS = ("stride_weight", "rhythm_weight", "settling_s")
_CHANGEABLE = ("tuning.", "variation.", "runtime.", "simulated_minutes")


@dataclass(frozen=True)
class ModelRecord:
    """A trained model, but for its weights."""

    format_version: int
    recipe_name: str
    recipe: PointRecipe
    facts: PoseStatistics
    simulated: bool
    in_saved_model: dict[str, str]  # Each weight that WEIGHTS lacks, and its key there.

    @classmethod
    def of(cls, plan: runs.Plan) -> "ModelRecord":
        recipe, facts = plan.point_recipe, plan.point_facts
        return cls(FORMAT_VERSION, plan.recipe_name, recipe, facts, plan.simulated, {})

    @classmethod
    def read(cls, folder: Path) -> "ModelRecord":
        return read_json(folder / RECORD, cls, FORMAT_VERSION)


@dataclass(frozen=True)
class StartingModel:
    folder: Path  # A finished run, or a folder with RECORD and WEIGHTS.
    origin: ModelRecord

    @classmethod
    def find(cls, path: Path) -> "StartingModel":
        if (path / runs.RECORD).is_file():
            run = runs.Run(path)
            _require_tunable(path, run.plan.task)
            run.require_finished("be fine-tuned")
            return cls(path, ModelRecord.of(run.plan))
        try:
            version = find_version(None if path == SHIPPED and not path.exists() else path)
        except InputError as error:
            raise InputError(
                f"{path}: {'not a model' if path.exists() else 'no such folder'}. --from takes a "
                f"run, an export or `{SHIPPED}`."
            ) from error
        _require_tunable(path, task_of_export(version))
        folder = version / CARD.parent
        if not (folder / RECORD).is_file():
            raise InputError(
                f"{version}: lacks {RECORD}, which fine-tuning needs. Give its run as --from, or "
                "export that again."
            )
        return cls(folder, ModelRecord.read(folder))

    def tuning_recipe(self) -> tuple[str, PointRecipe]:
        name, recipe = self.origin.recipe_name.removesuffix("+tuning"), self.origin.recipe
        if isinstance(recipe, BaselineRecipe):
            raise InputError(f"{self.folder}: {name} is a baseline, which cannot be fine-tuned.")
        if isinstance(recipe, StreamRecipe):
            # Whether it can do without Doppler is part of the model's card.
            variation = replace(TUNING_VARIATION, channel_dropout=recipe.variation.channel_dropout)
            # Without the losses that taught it to step, it would forget how.
            legs = {name: getattr(recipe.localization, name) for name in _LEG_SETTINGS}
            recipe = replace(
                recipe,
                tuning=replace(STREAM_TUNING, **legs),
                variation=variation,
                simulated_minutes=min(recipe.simulated_minutes, TUNING_MINUTES),
            )
        else:
            own = recipe.localization
            tuning = replace(own, rate=own.rate / 2, head_rate=own.head_rate / 2, **WINDOW_TUNING)
            recipe = replace(recipe, tuning=tuning)
        return f"{name}+tuning", replace(recipe, runtime=type(recipe.runtime)())

    def require_fitting(self, data: Path) -> None:
        manifest, facts = Manifest.read(data), self.origin.facts
        if manifest.skeleton is None or not manifest.channels:
            raise InputError(f"{data}: fine-tuning needs points with labels. See `w2b pair`.")
        if manifest.skeleton != facts.skeleton:
            raise InputError(
                f"{data}: has the {manifest.skeleton.name} skeleton, and the model "
                f"{facts.skeleton.name}. Use a model with the same, or `w2b pair --skeleton "
                f"{facts.skeleton.name}`."
            )
        if missing := [c for c in self.origin.recipe.input.channels if c not in manifest.channels]:
            raise InputError(
                f"{data}: has no {' or '.join(missing)} channel, which the model reads. Record "
                "with it, or train a model without it (no --from, and --set input.channels=...)."
            )
        if facts.intensity not in (None, manifest.intensity):
            raise InputError(
                f"{data}: its intensity is {manifest.intensity}, and the model's "
                f"{facts.intensity}. Start from a model that reads none, such as `{SHIPPED}`."
            )


def _require_tunable(model: Path, task: Task) -> None:
    if task is not POINTS:
        raise InputError(
            f"{model}: is a model for {task.reads}, which cannot be fine-tuned. Leave out --from."
        )


def require_changeable(settings: Sequence[str]) -> None:
    for setting in settings:
        if not setting.strip().startswith(_CHANGEABLE):
            raise InputError(
                f"--set {setting}: fine-tuning keeps the model as it is. It takes tuning.*, "
                "variation.*, runtime.* and simulated_minutes."
            )
