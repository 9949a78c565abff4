"""What `costs.json` holds."""

from dataclasses import dataclass

FORMAT_VERSION = 1


@dataclass(frozen=True)
class StageCost:
    key: str  # The name of the stage's folder.
    batch: int
    steps: int
    step_flops: float  # Forward, loss, backward and optimizer, with any frozen part that reruns.
    once_flops: float  # Frozen parts whose outputs are kept, over all training examples.
    uncounted: tuple[str, ...]

    @property
    def flops(self) -> float:
        return self.steps * self.step_flops + self.once_flops


@dataclass(frozen=True)
class Costs:
    format_version: int
    recipe_name: str
    split: str
    parameters: int  # All that gradients train, so no codebook.
    inference_parameters: int
    sample: str  # "window", or for a streaming model "frame".
    inference_flops: float  # A sample.
    inference_product_flops: float  # The part of those in matrix products and convolutions.
    stages: dict[str, StageCost]
    uncounted: tuple[str, ...]  # Ops, of inference or of a stage, that the FLOPs leave out.
    device: str
    precision: str
    batch: int  # Of the next two: the task's, unless the device has no room for so many.
    samples_per_second: float
    peak_mib: float | None  # None where it could not be told from other work's memory.

    @property
    def training_flops(self) -> float:
        return sum(stage.flops for stage in self.stages.values())
