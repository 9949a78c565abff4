"""Recipes for the baselines. `presets.py` names them."""

from typing import Literal

from w2b_tf.families.pose.schedules import PairedTraining, WindowRecipe
from w2b_tf.models.baselines.config import BaselineConfig, BaselineSpec, GruConfig, MeshConfig
from w2b_tf.models.config import PoseStatistics, settings
from w2b_tf.training.recipes import StagePlan


@settings
class BaselineRecipe(WindowRecipe):
    family: Literal["baseline"]
    model: BaselineConfig
    regression: PairedTraining

    def __post_init__(self) -> None:
        if self.input.age and isinstance(self.model, MeshConfig | GruConfig):
            raise ValueError(
                f"input.age is for merged frames, and {self.model.kind} keeps them apart"
            )

    def stages(self) -> dict[str, StagePlan]:
        return {"regression": StagePlan((), (self.input, self.model), ("facts",))}

    def spec(self, statistics: PoseStatistics) -> BaselineSpec:
        return BaselineSpec(input=self.input, architecture=self.model, data=statistics)
