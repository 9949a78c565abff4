"""Which model, and which stages, a recipe means."""

from collections.abc import Callable

import keras

from w2b_tf.models.baselines.baseline import Baseline
from w2b_tf.models.baselines.config import BaselineSpec
from w2b_tf.models.config import ModelSpec
from w2b_tf.models.heatmaps.config import HeatmapSpec
from w2b_tf.models.heatmaps.model import HeatmapModel
from w2b_tf.models.stream import Stream
from w2b_tf.models.stream_config import StreamSpec
from w2b_tf.models.wave2body import Wave2Body
from w2b_tf.training.data import TrainingData
from w2b_tf.training.presets import AnyRecipe
from w2b_tf.training.stage import Stage
from w2b_tf.training.stages.body import BodyStage, BodyTuningStage
from w2b_tf.training.stages.calibration import CalibrationStage
from w2b_tf.training.stages.heatmaps.table import HEATMAP_STAGES
from w2b_tf.training.stages.paired import LocalizationStage, TranslatorStage
from w2b_tf.training.stages.radar import RadarStage
from w2b_tf.training.stages.regression import RegressionStage
from w2b_tf.training.stages.sequence import StreamLocalizationStage, StreamTranslatorStage
from w2b_tf.training.stages.stream_tokenizers import FrameStage, StreamBodyStage
from w2b_tf.training.stages.tuning import StreamTuningStage
from w2b_tf.training.stream_recipe import SequenceTraining, StreamRecipe

Model = Wave2Body | Stream | Baseline  # Those for point clouds.

MODELS: dict[type, type[keras.Model]] = {
    ModelSpec: Wave2Body,
    StreamSpec: Stream,
    BaselineSpec: Baseline,
    HeatmapSpec: HeatmapModel,
}
STAGES: dict[type, dict[str, Callable[..., Stage]]] = {
    Wave2Body: {
        "radar_tokenizer": RadarStage,
        "body_tokenizer": BodyStage,
        "body_tuning": BodyTuningStage,
        "translator": TranslatorStage,
        "localization": LocalizationStage,
        "tuning": LocalizationStage,
    },
    Stream: {
        "radar_tokenizer": FrameStage,
        "body_tokenizer": StreamBodyStage,
        "translator": StreamTranslatorStage,
        "localization": StreamLocalizationStage,
        "calibration": CalibrationStage,
        "tuning": StreamTuningStage,
    },
    Baseline: {"regression": RegressionStage},
    HeatmapModel: HEATMAP_STAGES,
}


def make_model(
    spec: ModelSpec | StreamSpec | BaselineSpec | HeatmapSpec, seed: int = 0
) -> keras.Model:
    return MODELS[type(spec)](spec, seed)


def make_stage(name: str, model: keras.Model, data: TrainingData, recipe: AnyRecipe) -> Stage:
    stage, schedule = STAGES[type(model)][name], getattr(recipe, name)
    if isinstance(recipe, StreamRecipe) and isinstance(schedule, SequenceTraining):
        if stage is StreamTranslatorStage and schedule.localize:
            stage = StreamLocalizationStage
        return stage(model, data, schedule, recipe.variation)
    return stage(model, data, schedule)
