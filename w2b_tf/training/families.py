"""Which model, and which stages, a recipe means."""

from collections.abc import Callable

import keras

from w2b_tf.families.baseline.regression_stage import RegressionStage
from w2b_tf.families.pose.body_stage import BodyStage, BodyTuningStage
from w2b_tf.families.pose.data import PoseData
from w2b_tf.families.stream.calibration_stage import CalibrationStage
from w2b_tf.families.stream.recipe import SequenceTraining, StreamRecipe
from w2b_tf.families.stream.sequence_stages import StreamLocalizationStage, StreamTranslatorStage
from w2b_tf.families.stream.tokenizer_stages import FrameStage, StreamBodyStage
from w2b_tf.families.wave2body.paired_stages import LocalizationStage, TranslatorStage
from w2b_tf.families.wave2body.presets import AnyRecipe
from w2b_tf.families.wave2body.radar_stage import RadarStage
from w2b_tf.models.baselines.baseline import Baseline
from w2b_tf.models.baselines.config import BaselineSpec
from w2b_tf.models.config import ModelSpec
from w2b_tf.models.heatmaps.config import HeatmapSpec
from w2b_tf.models.heatmaps.model import HeatmapModel
from w2b_tf.models.stream.config import StreamSpec
from w2b_tf.models.stream.network import Stream
from w2b_tf.models.wave2body.network import Wave2Body
from w2b_tf.training.stage import Stage
from w2b_tf.training.stages.heatmaps.table import HEATMAP_STAGES
from w2b_tf.training.stages.tuning import StreamTuningStage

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


def make_stage(name: str, model: keras.Model, data: PoseData, recipe: AnyRecipe) -> Stage:
    stage, schedule = STAGES[type(model)][name], getattr(recipe, name)
    if isinstance(recipe, StreamRecipe) and isinstance(schedule, SequenceTraining):
        if stage is StreamTranslatorStage and schedule.localize:
            stage = StreamLocalizationStage
        return stage(model, data, schedule, recipe.variation)
    return stage(model, data, schedule)
