"""Recipes for the streaming model."""

from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveInt

from w2b_tf.families.pose.schedules import BodyTraining
from w2b_tf.models.config import Fraction, PoseStatistics, settings
from w2b_tf.models.stream.config import StreamArchitecture, StreamInput, StreamSpec
from w2b_tf.training.recipes import BaseRecipe, Scenes, Schedule, StagePlan

Share = Annotated[float, Field(ge=0, le=1)]


@settings
class Variation:
    """How sequences are changed in training. `loading/augmentation.py` has the meanings."""

    share: Share = 1.0  # Of sequences whose body is changed.
    mirror: bool = False
    scale: Fraction = 0.0
    stretch: Fraction = 0.0
    turn: NonNegativeFloat = 0.0
    shift_m: NonNegativeFloat = 0.0
    height_m: NonNegativeFloat = 0.0
    simulated_height_m: NonNegativeFloat = 0.0  # More of it, for simulated sequences alone.
    point_dropout: Fraction = 0.0
    noise_m: NonNegativeFloat = 0.0
    channel_dropout: Fraction = 0.0
    speed: NonNegativeFloat = 0.0
    one_sided: Share = 0.0  # Of real sequences, in tuning.


@settings
class SequenceTraining(Schedule):
    """`batch` counts sequences."""

    tune_radar: bool = True
    localize: bool = False  # Has the translator's stage train the root and the radius too.
    frames: PositiveInt | None = None  # Of a sequence, in place of `input.frames`.
    settling_s: NonNegativeFloat = 0.0  # A sequence's loss rises to its full weight over this time.
    simulated_share: Share = 0.0  # Of sequences, as are the next three.
    labelled_share: Share = 0.0
    upright_share: Share = 0.0
    unlabelled_share: Share = 0.0  # Only in tuning, which it turns into adaptation.
    embedding_weight: NonNegativeFloat = 0.1
    residual_weight: NonNegativeFloat = 0.1
    smoothness_weight: NonNegativeFloat = 1.0  # On the change from frame to frame.
    bone_weight: NonNegativeFloat = 0.0  # On each frame's own guess at the bones' lengths.
    pose_weight: NonNegativeFloat = 0.3
    stride_weight: NonNegativeFloat = 0.0  # On the way from each right leg joint to the left one.
    rhythm_weight: NonNegativeFloat = 0.0  # On its forward part, whichever leg is called the left.

    def __post_init__(self) -> None:
        super().__post_init__()
        extra = self.labelled_share + self.upright_share + self.unlabelled_share
        if self.simulated_share + extra > 1 + 1e-6:
            raise ValueError(
                "the simulated, labelled, upright and unlabelled shares add up to more than 1"
            )

    @property
    def reads(self) -> tuple[str, ...]:
        return ("labelled",) * bool(self.labelled_share) + ("upright",) * bool(self.upright_share)


@settings
class StreamRecipe(BaseRecipe):
    family: Literal["stream"]
    input: StreamInput = StreamInput()
    model: StreamArchitecture = StreamArchitecture()
    variation: Variation = Variation()
    # Made in the run's folder, unless there is --simulation data.
    simulated_minutes: Annotated[float, Field(ge=0, le=6000)] = 60
    simulated_radars: Literal["mars", "many"] = "mars"
    radar_tokenizer: Schedule
    body_tokenizer: BodyTraining
    translator: SequenceTraining
    localization: SequenceTraining
    calibration: SequenceTraining
    tuning: SequenceTraining | None = None  # With it, the others tell only of the model's past.

    def stages(self) -> dict[str, StagePlan]:
        if self.tuning:
            reads = ("start", "facts", "unlabelled" if self.adapts else "simulation")
            return {"tuning": StagePlan((), (self.input, self.variation), reads)}
        model, tokenizers = self.model, ("radar_tokenizer", "body_tokenizer")
        sizes = model.translator, self.variation
        # The twin must never have met its held-out person.
        is_innocent = self.translator.localize and self.translator.simulated_share == 1
        twin = (*tokenizers, "translator") if is_innocent else tokenizers
        body_reads = ("facts", *self.body_tokenizer.reads, "simulation")
        return {
            "radar_tokenizer": StagePlan(
                (), (self.input, model.radar), ("facts", "unlabelled"), paired=False
            ),
            "body_tokenizer": StagePlan((), (model.body,), body_reads, paired=False),
            "translator": StagePlan(tokenizers, sizes, ("simulation", *self.translator.reads)),
            "localization": StagePlan((*tokenizers, "translator"), (), self.localization.reads),
            "calibration": StagePlan(twin, sizes, ("simulation", *self.calibration.reads)),
        }

    @property
    def adapts(self) -> bool:
        return bool(self.tuning and self.tuning.unlabelled_share)

    def spec(self, statistics: PoseStatistics) -> StreamSpec:
        return StreamSpec(input=self.input, architecture=self.model, data=statistics)

    @property
    def labels_each(self) -> int:
        return self.input.frames

    @property
    def scenes(self) -> Scenes | None:
        radars = "" if self.simulated_radars == "mars" else f"-{self.simulated_radars}"
        minutes = self.simulated_minutes
        return Scenes(minutes, f"{minutes:g}{radars}") if minutes and not self.adapts else None

    def shortened(self, steps: int) -> Self:
        minutes = min(self.simulated_minutes, max(steps / 20, 0.5))
        return replace(super().shortened(steps), simulated_minutes=minutes)

    @property
    def frame_points(self) -> int:
        return self.input.max_points
