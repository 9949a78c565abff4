"""What a streaming model is, apart from its weights."""

from typing import ClassVar

from pydantic import PositiveFloat, PositiveInt

from data_pipeline.records import XYZ
from data_pipeline.tracking.steps import HINTS, SceneSteps
from w2b_tf.models.config import BaseInput, BodyConfig, Periods, PoseStatistics, settings


@settings
class StreamInput(BaseInput):
    protocol: ClassVar[str] = "tracked"
    log_intensity: ClassVar[bool] = True

    frames: PositiveInt = 32  # Of a training sequence, and of `serving_default`'s window.
    max_gap_periods: Periods = 20.0
    # Intensity tells people apart more than poses, and every radar scales it differently.
    channels: tuple[str, ...] = (*XYZ, "doppler")
    max_points: PositiveInt = 64  # A frame.
    centre_s: PositiveFloat = 0.4  # How long a frame counts towards the person's centre.
    position: bool = True  # Whether the model is told where in the room that centre is.
    relative: bool = False  # Also gives each point's place and Doppler less its frame's mean.
    drop_fixtures: bool = False
    find_mounting: bool = False  # Where none is given.

    @property
    def scene(self) -> SceneSteps:
        return SceneSteps(self.drop_fixtures, self.find_mounting)


@settings
class FrameConfig:
    point_widths: tuple[PositiveInt, ...] = (32, 64)
    width: PositiveInt = 192
    encoder: str | None = None  # A registered Keras layer, in place of those on single points.


@settings
class MemoryConfig:
    width: PositiveInt = 192
    residual: bool = True  # A continuous correction to each code.


@settings
class StreamBodyConfig(BodyConfig):
    # With a time, the codes hold the bones' directions alone, and their lengths are a running mean.
    lengths_s: PositiveFloat | None = 3.0


@settings
class StreamArchitecture:
    radar: FrameConfig = FrameConfig()
    body: StreamBodyConfig = StreamBodyConfig(width=8, hidden=64, dropout=0)
    translator: MemoryConfig = MemoryConfig()


@settings
class StreamSpec:
    input: StreamInput
    architecture: StreamArchitecture
    data: PoseStatistics

    @property
    def state_widths(self) -> dict[str, int]:
        widths = {"state_centre": 3, "state_memory": self.architecture.translator.width}
        if self.architecture.body.lengths_s:
            widths["state_bones"] = len(self.data.skeleton.joints)
        if self.input.find_mounting:
            widths["state_scene"] = HINTS
        return widths
