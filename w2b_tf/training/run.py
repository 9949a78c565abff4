"""A run's folder: `run.json`, and one folder a stage, named after all that shaped it."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from data_pipeline.captures.profile import Profile
from data_pipeline.errors import InputError
from data_pipeline.io import files
from data_pipeline.io.files import fingerprint, read_json
from data_pipeline.store.manifest import Manifest
from w2b_tf.families.heatmap.recipe import HeatmapRecipe
from w2b_tf.families.wave2body.presets import AnyRecipe, PointRecipe, task_of
from w2b_tf.models.baselines.config import BaselineSpec
from w2b_tf.models.config import ModelSpec, PoseStatistics
from w2b_tf.models.heatmaps.config import HeatmapSpec, HeatmapStatistics
from w2b_tf.models.stream.config import StreamSpec
from w2b_tf.tasks import Task
from w2b_tf.training.recipes import EXTRA_DATA

FORMAT_VERSION = 1
RECORD = "run.json"
RESULT = "stage.json"  # Written last: a stage that has it is finished.
WEIGHTS = "weights.npz"
START = "starting-model"  # The folder, in a run that fine-tunes, of the model that it starts from.

AUTHORS_PROTOCOL = (
    "AUTHORS' PROTOCOL: the input is cropped round the true pelvis and has a future frame, also "
    "at test time. Compare these errors only with others of that protocol."
)


@dataclass(frozen=True)
class DataLink:
    path: str  # Absolute, or relative to the run for data inside it.
    fingerprint: str

    @classmethod
    def to(cls, data: Path, run: Path) -> "DataLink":
        path, home = data.resolve(), run.resolve()
        kept = path.relative_to(home) if path.is_relative_to(home) else path
        return cls(str(kept), Manifest.read(data).fingerprint)


@dataclass(frozen=True)
class Plan:
    data: DataLink
    simulated: bool
    split: str
    poses: tuple[DataLink, ...]
    unlabelled: tuple[DataLink, ...]
    recipe_name: str
    recipe: AnyRecipe
    seed: int
    facts: PoseStatistics | HeatmapStatistics
    simulation: tuple[DataLink, ...] = ()
    profile: Profile | None = None
    start: str | None = None  # The fingerprint of the weights in START.
    labelled: tuple[DataLink, ...] = ()
    upright: tuple[DataLink, ...] = ()

    @property
    def spec(self) -> ModelSpec | StreamSpec | BaselineSpec | HeatmapSpec:
        facts: Any = self.facts  # Of the recipe's own task.
        return self.recipe.spec(facts)

    @property
    def point_recipe(self) -> PointRecipe:
        """This and the next are for code that only runs on point clouds."""
        assert not isinstance(self.recipe, HeatmapRecipe)
        return self.recipe

    @property
    def point_facts(self) -> PoseStatistics:
        assert isinstance(self.facts, PoseStatistics)
        return self.facts

    @property
    def task(self) -> Task:
        return task_of(self.recipe)

    @property
    def warnings(self) -> list[str]:
        """What must stand beside every figure of this run."""
        return [AUTHORS_PROTOCOL] if self.recipe.input.protocol == "authors" else []

    def settings(self) -> dict[str, Any]:
        extra = {k: [link.path for link in getattr(self, k)] for k in EXTRA_DATA}
        return {"split": self.split, "seed": self.seed, **extra, **self.recipe.flat()}

    def stage_keys(self) -> dict[str, str]:
        keys: dict[str, str] = {}
        for name, (parents, sizes, reads) in self.recipe.stages().items():
            own = [
                TypeAdapter(type(value)).dump_python(value, mode="json", exclude_defaults=True)
                for value in (getattr(self.recipe, name), *sizes, *map(self._identity, reads))
            ]
            shared = [self.data.fingerprint, self.split, self.seed, [keys[p] for p in parents]]
            keys[name] = f"{name}-{fingerprint([own, shared])}"
        return keys

    def _identity(self, field: str) -> Any:
        """Data counts by what it holds, not by where it is."""
        value = getattr(self, field)
        return [link.fingerprint for link in value] if isinstance(value, tuple) else value


@dataclass(frozen=True)
class Record:
    format_version: int
    plan: Plan
    stages: dict[str, str]


@dataclass(frozen=True)
class StageResult:
    format_version: int
    steps: int
    seconds: float
    best_step: int
    validation: dict[str, float]
    settings: dict[str, Any]


class Run:
    def __init__(self, folder: Path) -> None:
        if not (folder / RECORD).is_file():
            raise InputError(f"{folder}: not a run (no {RECORD}). Give the --run of `w2b train`.")
        record = read_json(folder / RECORD, Record, FORMAT_VERSION)
        self.folder, self.plan, self._stages = folder, record.plan, record.stages

    def stage_folder(self, name: str) -> Path:
        return self.folder / "stages" / self._stages[name]

    def finished(self, name: str) -> bool:
        return (self.stage_folder(name) / RESULT).is_file()

    def result(self, name: str) -> StageResult:
        return read_json(self.stage_folder(name) / RESULT, StageResult, FORMAT_VERSION)

    def require_finished(self, purpose: str) -> None:
        if missing := [name for name in self._stages if not self.finished(name)]:
            raise InputError(
                f"{self.folder}: cannot {purpose} before {', '.join(missing)} is trained. "
                f"Finish it with `w2b train --run {self.folder}`."
            )

    def data_folder(self, elsewhere: Path | None = None) -> Path:
        """The run's own data, which may have moved `elsewhere`."""
        own = self.folder / self.plan.data.path
        folder = elsewhere or own
        if not elsewhere and not own.exists():
            raise InputError(f"{self.folder}: its data, {own}, is gone. Say where with --data.")
        if Manifest.read(folder).fingerprint != self.plan.data.fingerprint:
            raise InputError(
                f"{self.folder}: this run belongs to other data (first at {own}), not to what is "
                f"in {folder}. Give that data with --data, or train into a new --run."
            )
        return folder


def locked(folder: Path) -> AbstractContextManager[None]:
    return files.locked(folder, f"{folder}: another `w2b train` is using it.")
