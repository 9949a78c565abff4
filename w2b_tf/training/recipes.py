"""Recipes: everything that shapes a training run, apart from its data and seed.

The defaults are the published settings. A stage's folder is keyed by the values that differ from
them, so a new field's default must keep the behaviour of runs that lack it.
"""

import dataclasses
import difflib
import math
from collections.abc import Iterable
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, ValidationError

from data_pipeline.errors import InputError
from data_pipeline.io.files import first_fault
from w2b_tf.models.config import (
    Architecture,
    Fraction,
    InputConfig,
    ModelSpec,
    PoseStatistics,
    settings,
)

# Each is a flag, and a field of a run's plan.
EXTRA_DATA = ("poses", "unlabelled", "simulation", "labelled", "upright")


@settings
class Schedule:
    """A linear warm-up and then a cosine from `rate` to `final_rate`."""

    optimizer: Literal["adamw", "muon"] = "adamw"
    muon_iterations: PositiveInt = 5  # Of Newton and Schulz's, which cost as much as a small batch.
    epochs: PositiveInt | None = None
    steps: PositiveInt | None = None
    batch: PositiveInt = 192
    rate: PositiveFloat = 5e-5
    final_rate: NonNegativeFloat | None = 1e-7  # None keeps the rate constant.
    warmup: Fraction = 0.0
    rate_moves_each: Literal["step", "epoch"] = "step"
    weight_decay: NonNegativeFloat = 0.01
    clip_norm: PositiveFloat = 1.0
    validations: PositiveInt | None = None  # None validates after every epoch.

    def __post_init__(self) -> None:
        if (self.epochs is None) == (self.steps is None):
            raise ValueError("give either epochs or steps")

    def steps_per_epoch(self, examples: int) -> int:
        return math.ceil(examples / self.batch)

    def total_steps(self, examples: int) -> int:
        return self.steps or (self.epochs or 0) * self.steps_per_epoch(examples)

    def validation_period(self, examples: int) -> int:
        if self.validations is None:
            return self.steps_per_epoch(examples)
        return math.ceil(self.total_steps(examples) / self.validations)

    def rate_at(self, step: int, examples: int, peak: float) -> float:
        total = self.total_steps(examples)
        warm = int(self.warmup * total)
        if step < warm:
            return peak * (step + 1) / warm
        if self.final_rate is None:
            return peak
        if self.rate_moves_each == "epoch":
            step = max(warm, step - step % self.steps_per_epoch(examples))
        left = (1 + math.cos(math.pi * (step - warm) / (total - warm))) / 2
        return self.final_rate + (peak - self.final_rate) * left


@settings
class RadarTraining(Schedule):
    hidden_share: Annotated[float, Field(gt=0, le=1)] = 0.6
    attribute_weight: NonNegativeFloat = 0.1


@settings
class BodyTraining(Schedule):
    joint_loss: Literal["squared", "euclidean"] = "squared"
    joint_dropout: Fraction = 0.1
    commitment_weight: NonNegativeFloat = 0.25
    code_decay: Fraction = 0.99
    scale: Fraction = 0.0  # Makes each body up to this much larger or smaller.
    # Whose poses it learns: the data set's, those of --poses, or both.
    prior: Literal["both", "dataset", "mocap"] = "both"

    @property
    def reads(self) -> tuple[str, ...]:
        return () if self.prior == "dataset" else ("poses",)


@settings
class PairedTraining(Schedule):
    joint_loss: Literal["squared", "euclidean"] = "squared"
    scale: Fraction = 0.0
    shift_m: NonNegativeFloat = 0.0
    point_dropout: Fraction = 0.0


@settings
class TranslatorTraining(PairedTraining):
    embedding_weight: NonNegativeFloat = 0.3
    pose_weight: NonNegativeFloat = 1.0
    tune_radar: bool = False  # Trains the radar tokenizer too.
    soft_temperature: PositiveFloat | None = None  # Decodes a mix of codes, in this stage only.


@settings
class LocalizationTraining(TranslatorTraining):
    head_rate: PositiveFloat = 3e-4
    root_weight: NonNegativeFloat = 1.0
    joints_weight: NonNegativeFloat = 0.25


@settings
class Runtime:
    """How to compute, not what. Changing these trains nothing again."""

    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    xla: bool = False
    cache_mb: NonNegativeFloat = 2048
    checkpoint_s: NonNegativeFloat = 30


class StagePlan(NamedTuple):
    """What shapes a stage, besides its own schedule, the seed and the labelled data."""

    parents: tuple[str, ...]  # The stages whose weights it starts from.
    sizes: tuple[Any, ...]
    reads: tuple[str, ...] = ()  # Fields of the run's `Plan`.


@settings
class BaseRecipe:
    runtime: Runtime = Runtime()

    def stages(self) -> dict[str, StagePlan]:
        """In order. Each is also the name of the field that holds its schedule."""
        raise NotImplementedError

    @property
    def extra_data(self) -> tuple[str, ...]:
        """Which of EXTRA_DATA its stages can use."""
        reads = {field for plan in self.stages().values() for field in plan.reads}
        return tuple(kind for kind in EXTRA_DATA if kind in reads)

    def flat(self) -> dict[str, Any]:
        """Every setting, under the dotted name that --set takes."""
        return _flatten(dataclasses.asdict(self))

    def changed(self, *assignments: str) -> Self:
        """Applies `key=value` strings. Lists are written with commas, and `none` is no value."""
        flat = self.flat()
        for assignment in assignments:
            key, equals, text = (part.strip() for part in assignment.partition("="))
            if not equals or key not in flat:
                close = difflib.get_close_matches(key, flat, n=1, cutoff=0.0)
                raise InputError(f"--set {assignment}: not a setting. Did you mean {close[0]}=...?")
            value: Any = None if text.lower() == "none" else text
            if isinstance(flat[key], tuple):
                value = [item.strip() for item in text.strip("[]()").split(",")]
            group, _, name = key.rpartition(".")
            if name in ("epochs", "steps") and value is not None:
                flat[f"{group}.epochs"] = flat[f"{group}.steps"] = None
            flat[key] = value
        try:
            return type(self)(**_nest(flat.items()))
        except ValidationError as error:
            raise InputError(f"--set {first_fault(error)}.") from error


@settings
class Recipe(BaseRecipe):
    """For the paper's model, which sees a window of frames."""

    input: InputConfig = InputConfig()
    model: Architecture = Architecture()
    radar_tokenizer: RadarTraining | None  # The paper's ablations lack one tokenizer or the other.
    body_tokenizer: BodyTraining | None
    body_tuning: BodyTraining | None = None
    translator: TranslatorTraining
    localization: LocalizationTraining
    tuning: LocalizationTraining | None = None  # With it, the others tell only of the model's past.

    def __post_init__(self) -> None:
        paired = self.translator, self.localization
        if not self.radar_tokenizer and not self.translator.tune_radar:
            raise ValueError("with no radar_tokenizer stage, translator.tune_radar must be true")
        if not self.body_tokenizer and any(stage.soft_temperature for stage in paired):
            raise ValueError("soft_temperature needs a body tokenizer")

    def stages(self) -> dict[str, StagePlan]:
        if self.tuning:
            return {"tuning": StagePlan((), (self.input,), ("start", "facts"))}
        model, plans = self.model, {}
        radar = self.input, model.radar
        if self.radar_tokenizer:
            plans["radar_tokenizer"] = StagePlan((), radar, ("facts", "unlabelled"))
        if self.body_tokenizer:
            plans["body_tokenizer"] = StagePlan((), (model.body,), self.body_tokenizer.reads)
            if self.body_tuning:
                plans["body_tuning"] = StagePlan(("body_tokenizer",), ())
        if self.radar_tokenizer:
            plans["translator"] = StagePlan(tuple(plans), (model.translator,))
        else:
            plans["translator"] = StagePlan(tuple(plans), (model.translator, *radar), ("facts",))
        plans["localization"] = StagePlan(tuple(plans), (model.localizer,))
        return plans

    @property
    def optional_channels(self) -> tuple[str, ...]:
        return ()

    def spec(self, facts: PoseStatistics) -> ModelSpec:
        tokens = self.body_tokenizer is not None
        return ModelSpec(input=self.input, architecture=self.model, data=facts, body_tokens=tokens)


def _flatten(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        flat |= (
            _flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def _nest(items: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for key, value in items:
        *groups, name = key.split(".")
        branch = tree
        for group in groups:
            branch = branch.setdefault(group, {})
        branch[name] = value
    return tree
