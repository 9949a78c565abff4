"""Recipes for the models that read heatmaps."""

from dataclasses import replace
from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat

from w2b_tf.models.config import Fraction, settings
from w2b_tf.models.heatmaps.config import (
    BackboneConfig,
    CropConfig,
    DetrConfig,
    HeatmapArchitecture,
    HeatmapInput,
    HeatmapSpec,
    HeatmapStatistics,
    RayPoseConfig,
    RFMaskConfig,
    RFPoseConfig,
    UNetConfig,
)
from w2b_tf.training.recipes import BaseRecipe, Schedule, StagePlan


@settings
class HeatmapTraining(Schedule):
    tenth_after: Fraction | None = None  # The share of the steps after which the rate is a tenth.
    gain: NonNegativeFloat = 0.0  # The deviation of a random offset to each view's log map.

    def rate_at(self, step: int, examples: int, peak: float) -> float:
        late = self.tenth_after is not None and step >= self.tenth_after * self.total_steps(
            examples
        )
        return Schedule.rate_at(self, step, examples, peak) * (0.1 if late else 1)


@settings
class PoseTraining(HeatmapTraining):
    spread: PositiveFloat = 0.08  # Of a joint's Gaussian, as a share of its person's size.
    field_weight: NonNegativeFloat = 1.0


@settings
class DetectorTraining(HeatmapTraining):
    class_weight: NonNegativeFloat = 1.0
    l1_weight: NonNegativeFloat = 5.0
    giou_weight: NonNegativeFloat = 2.0
    no_person_weight: PositiveFloat = 0.1  # Of a DETR's unmatched queries.
    keypoint_weight: NonNegativeFloat = 2.0
    anchor_overlap: Fraction = 0.7  # From this IoU with a label on, RFMask's anchor is a person.
    proposal_overlap: Fraction = 0.5  # Likewise its proposal.


@settings
class HeatmapRecipe(BaseRecipe):
    family: Literal["heatmap"]
    input: HeatmapInput = HeatmapInput()
    model: HeatmapArchitecture
    pose: PoseTraining | None = None
    detector: DetectorTraining | None = None
    masks: HeatmapTraining | None = None

    def __post_init__(self) -> None:
        if missing := [name for name in self.stages() if getattr(self, name) is None]:
            raise ValueError(f"model {self.model.kind} needs a schedule for {missing[0]}")
        if not isinstance(self.model, RFPoseConfig):
            coarsest = len(self.model.backbone.widths) - 1
            if self.model.backbone.cells(coarsest, self.input.downsample) < 2:
                raise ValueError("model.backbone has too many levels for this input.downsample")
        if isinstance(self.model, DetrConfig):
            if self.runtime.xla:
                raise ValueError("runtime.xla cannot compile a DETR's Hungarian matching")
            cells = self.model.backbone.cells(self.model.level, self.input.downsample)
            if self.model.seeded and self.model.queries > cells:
                raise ValueError(f"model.queries must be at most the level's {cells} cells")
            if self.model.queries < self.input.most_people:
                raise ValueError("model.queries must be at least input.most_people")

    def stages(self) -> dict[str, StagePlan]:
        first = StagePlan((), (self.input, self.model), ("facts",))
        if isinstance(self.model, DetrConfig):
            # The detector does not depend on the mask head, so changing that head keeps it.
            detector = replace(self.model, masks=UNetConfig(kind="unet"))
            return {
                "detector": first._replace(sizes=(self.input, detector)),
                "masks": StagePlan(("detector",), (self.model.masks,)),
            }
        return {"detector" if isinstance(self.model, RFMaskConfig) else "pose": first}

    def spec(self, facts: HeatmapStatistics) -> HeatmapSpec:
        return HeatmapSpec(input=self.input, architecture=self.model, data=facts)


# MMVR's table 9.
_PAPER: dict = {
    "epochs": 100,
    "batch": 32,
    "rate": 1e-4,
    "final_rate": None,
    "tenth_after": 0.5,
    "weight_decay": 1e-4,
    "validations": 50,
}
PAPER_RFPOSE = HeatmapRecipe(
    family="heatmap", model=RFPoseConfig(kind="rfpose"), pose=PoseTraining(**_PAPER)
)
PAPER_RFMASK = HeatmapRecipe(
    family="heatmap", model=RFMaskConfig(kind="rfmask"), detector=DetectorTraining(**_PAPER)
)
PAPER_DETR = HeatmapRecipe(
    family="heatmap",
    input=HeatmapInput(views=1),
    model=DetrConfig(kind="detr"),
    detector=DetectorTraining(**_PAPER),
    masks=HeatmapTraining(**_PAPER),
)
PAPER_TWO_VIEW_DETR = PAPER_DETR.changed("input.views=2", "model.keypoints=true")

# For two cores.
_INPUT = HeatmapInput(downsample=2, most_people=3, motion=True)
_BACKBONE = BackboneConfig(
    stem_kernel=4, pool=False, widths=(16, 32, 48), blocks=(0, 1, 1), pyramid_width=24, smooth=False
)
_CROP = CropConfig(rows=6, columns=12, fixed=True)
_MASKS = UNetConfig(kind="unet", side=16, depth_samples=4, widths=(16, 32))
_SHORT: dict = {
    "batch": 16,
    "rate": 3e-3,
    "final_rate": 1e-5,
    "warmup": 0.05,
    "weight_decay": 0.05,
    "validations": 1,
    "gain": 0.1,
}
RFPOSE = HeatmapRecipe(
    family="heatmap",
    input=_INPUT,
    model=RayPoseConfig(
        kind="rfpose_rays", grid=(40, 52), backbone=replace(_BACKBONE, pyramid_width=48)
    ),
    pose=PoseTraining(steps=700, **_SHORT),
)
RFMASK = HeatmapRecipe(
    family="heatmap",
    input=_INPUT,
    model=RFMaskConfig(
        kind="rfmask",
        backbone=_BACKBONE,
        anchor_levels=(1,),
        anchor_sizes=(21,),
        anchor_ratios=(1.3,),
        candidates=48,
        proposals=8,
        proposal_overlap=0.3,
        crop=_CROP,
        hidden=128,
        detections=5,
        detection_overlap=0.2,
        masks=_MASKS,
    ),
    detector=DetectorTraining(
        steps=1200, anchor_overlap=0.5, proposal_overlap=0.3, **{**_SHORT, "validations": 2}
    ),
)
DETR = HeatmapRecipe(
    family="heatmap",
    input=replace(_INPUT, views=1),
    model=DetrConfig(
        kind="detr",
        backbone=_BACKBONE,
        level=1,
        tokens=16,
        width=96,
        heads=4,
        hidden=192,
        encoder_layers=1,
        decoder_layers=2,
        dropout=0,
        queries=6,
        seeded=True,
        crop=_CROP,
        masks=_MASKS,
    ),
    detector=DetectorTraining(steps=800, no_person_weight=1, **_SHORT),
    masks=HeatmapTraining(steps=200, **_SHORT),
)
TWO_VIEW_DETR = DETR.changed("input.views=2", "model.keypoints=true")

HEATMAP_RECIPES: dict[str, HeatmapRecipe] = {
    "rfpose": RFPOSE,
    "rfmask": RFMASK,
    "detr": DETR,
    "two_view_detr": TWO_VIEW_DETR,
    "paper_rfpose": PAPER_RFPOSE,
    "paper_rfmask": PAPER_RFMASK,
    "paper_detr": PAPER_DETR,
    "paper_two_view_detr": PAPER_TWO_VIEW_DETR,
    "heatmap_demo": TWO_VIEW_DETR.changed("detector.steps=500", "masks.steps=150"),
}
