"""Recipes for the streaming model."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat

from w2b_tf.models.config import DataFacts, Fraction, settings
from w2b_tf.models.stream_config import StreamArchitecture, StreamInput, StreamSpec
from w2b_tf.training.recipes import BaseRecipe, BodyTraining, Schedule, StagePlan

Share = Annotated[float, Field(ge=0, le=1)]


@settings
class Variation:
    """How sequences are changed in training. `data_pipeline/variation.py` has the meanings."""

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


@settings
class SequenceTraining(Schedule):
    """`batch` counts sequences."""

    tune_radar: bool = True
    simulated_share: Share = 0.0  # Of sequences.
    embedding_weight: NonNegativeFloat = 0.1
    residual_weight: NonNegativeFloat = 0.1
    smoothness_weight: NonNegativeFloat = 1.0  # On the change from frame to frame.
    bone_weight: NonNegativeFloat = 0.0  # On each frame's own guess at the bones' lengths.
    pose_weight: NonNegativeFloat = 0.3


@settings
class StreamRecipe(BaseRecipe):
    family: Literal["stream"]
    input: StreamInput = StreamInput()
    model: StreamArchitecture = StreamArchitecture()
    variation: Variation = Variation()
    # Made in the run's folder, unless there is --simulation data.
    simulated_minutes: Annotated[float, Field(ge=0, le=6000)] = 60
    radar_tokenizer: Schedule
    body_tokenizer: BodyTraining
    translator: SequenceTraining
    localization: SequenceTraining
    calibration: SequenceTraining
    tuning: SequenceTraining | None = None  # With it, the others tell only of the model's past.

    def stages(self) -> dict[str, StagePlan]:
        if self.tuning:
            reads = ("start", "facts", "simulation")
            return {"tuning": StagePlan((), (self.input, self.variation), reads)}
        model, tokenizers = self.model, ("radar_tokenizer", "body_tokenizer")
        paired = (model.translator, self.variation), ("simulation",)
        body_reads = ("facts", *self.body_tokenizer.reads, "simulation")
        return {
            "radar_tokenizer": StagePlan((), (self.input, model.radar), ("facts", "unlabelled")),
            "body_tokenizer": StagePlan((), (model.body,), body_reads),
            "translator": StagePlan(tokenizers, *paired),
            "localization": StagePlan((*tokenizers, "translator"), ()),
            "calibration": StagePlan(tokenizers, *paired),
        }

    def spec(self, facts: DataFacts) -> StreamSpec:
        return StreamSpec(input=self.input, architecture=self.model, data=facts)

    @property
    def optional_channels(self) -> tuple[str, ...]:
        """Those that the model has learnt to do without."""
        return self.input.channels[3:] if self.variation.channel_dropout else ()
