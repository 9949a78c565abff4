"""The baselines: from a window straight to joints, in one stage."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from w2b_tf.families.baseline.presets import PRESETS
from w2b_tf.families.baseline.recipe import BaselineRecipe
from w2b_tf.families.pose.family import PoseFamily

if TYPE_CHECKING:
    import keras

    from data_pipeline.loading.batching import Batch
    from w2b_tf.training.stage import Stage


class BaselineFamily(PoseFamily):
    name, recipe_type, presets = "baseline", BaselineRecipe, PRESETS

    def build_model(self, recipe: BaselineRecipe, statistics: Any, seed: int = 0) -> keras.Model:
        from w2b_tf.models.baselines.baseline import Baseline

        return Baseline(recipe.spec(statistics), seed)

    def make_stage(self, name: str, model: Any, data: Any, recipe: BaselineRecipe) -> Stage:
        from w2b_tf.families.baseline.regression_stage import RegressionStage

        return RegressionStage(model, data, recipe.regression)

    def network_inputs(self, model: Any, batch: Batch) -> Batch:
        return model.inputs_for(batch)


FAMILY = BaselineFamily()
