"""Recipes for the baselines. `presets.py` names them."""

from typing import Literal

from w2b_tf.models.baselines.config import BaselineConfig, BaselineSpec, GruConfig, MeshConfig
from w2b_tf.models.config import InputConfig, PoseStatistics, settings
from w2b_tf.training.recipes import BaseRecipe, PairedTraining, StagePlan


@settings
class BaselineRecipe(BaseRecipe):
    family: Literal["baseline"]
    input: InputConfig
    model: BaselineConfig
    regression: PairedTraining

    def __post_init__(self) -> None:
        if self.input.age and isinstance(self.model, MeshConfig | GruConfig):
            raise ValueError(
                f"input.age is for merged frames, and {self.model.kind} keeps them apart"
            )

    def stages(self) -> dict[str, StagePlan]:
        return {"regression": StagePlan((), (self.input, self.model), ("facts",))}

    def spec(self, facts: PoseStatistics) -> BaselineSpec:
        return BaselineSpec(input=self.input, architecture=self.model, data=facts)
