"""The file that `w2b calibrate` writes and `w2b process` reads: a camera and up to two radars."""

from dataclasses import field
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import ConfigDict, Field
from pydantic.dataclasses import dataclass

from data_pipeline.errors import InputError
from data_pipeline.heatmaps.geometry import CAMERA, Camera, View
from data_pipeline.io.files import read_json
from data_pipeline.records import Vector

FORMAT_VERSION = 1
CAMERA_AXES = "right,down,ahead"  # OpenCV's and RealSense's.
SENSOR_AXES = "right,ahead,up"  # TI's, and this project's.
MMVR_AXES = "right,up,ahead"  # Left-handed.

_DIRECTIONS = {
    name: sign * np.eye(3)[axis]
    for axis, names in enumerate((("right", "left"), ("ahead", "behind"), ("up", "down")))
    for name, sign in zip(names, (1, -1), strict=True)
}
_STRICT = ConfigDict(allow_inf_nan=False, extra="forbid")


def axes_matrix(axes: str) -> np.ndarray:
    """From coordinates whose x, y and z point these ways to right, ahead and up."""
    names = axes.casefold().replace(",", " ").split()
    matrix = np.array([_DIRECTIONS.get(name, np.zeros(3)) for name in names]).T
    if len(names) != 3 or not np.linalg.det(matrix):
        raise InputError(
            f"{axes!r} does not say where x, y and z point. Give one each of right or left, ahead "
            f"or behind, and up or down, as in {CAMERA_AXES}."
        )
    return matrix


@dataclass(frozen=True, config=_STRICT)
class Pose:
    """camera point = rotation @ radar point + translation, each point in its own axes.

    Between a right-handed and a left-handed frame, the "rotation" has determinant -1.
    """

    rotation: tuple[Vector, Vector, Vector]
    translation_m: Vector
    radar_axes: str = SENSOR_AXES
    camera_axes: str = CAMERA_AXES

    def __post_init__(self) -> None:
        rotation, _ = self.radar_to_camera()
        if np.abs(rotation @ rotation.T - np.eye(3)).max() > 1e-2:
            raise InputError("the rotation's rows must be of length 1 and at right angles")
        if np.linalg.det(rotation) < 0:
            raise InputError("the rotation's determinant and the axes disagree on handedness")

    def radar_to_camera(self) -> tuple[np.ndarray, np.ndarray]:
        """A true rotation and a translation, with both frames as right, ahead and up."""
        camera, radar = axes_matrix(self.camera_axes), axes_matrix(self.radar_axes)
        return camera @ np.array(self.rotation) @ radar.T, camera @ self.translation_m

    def to_camera(self, points: np.ndarray) -> np.ndarray:
        """Both as right, ahead and up."""
        rotation, translation = self.radar_to_camera()
        return points @ rotation.T + translation

    @property
    def turn_degrees(self) -> float:
        """Between the radar and the camera."""
        cosine = (np.trace(self.radar_to_camera()[0]) - 1) / 2
        return float(np.degrees(np.arccos(np.clip(cosine, -1, 1))))


@dataclass(frozen=True, config=_STRICT)
class Clock:
    """One moment in both sensors' frames, counted from 0, and how fast they run from there."""

    camera_frame: Annotated[int, Field(ge=0, le=1e8)]
    radar_frame: Annotated[float, Field(ge=-1e9, le=1e9)]
    radar_frames_per_camera_frame: Annotated[float, Field(ge=0.01, le=100)] = 1.0

    def to_radar(self, frame: float) -> float:
        return self.radar_frame + (frame - self.camera_frame) * self.radar_frames_per_camera_frame

    def to_camera(self, frame: float) -> float:
        return self.camera_frame + (frame - self.radar_frame) / self.radar_frames_per_camera_frame


@dataclass(frozen=True, config=_STRICT)
class Rig:
    format_version: int = FORMAT_VERSION
    camera: Camera = CAMERA
    poses: dict[View, Pose] = field(default_factory=dict)
    starts: dict[View, Clock] = field(default_factory=dict)  # From the corner reflector.
    clocks: dict[View, Clock] = field(default_factory=dict)  # From key frames; outrank `starts`.


def read_rig(path: Path) -> Rig:
    if not path.is_file():
        raise InputError(f"{path}: no such file. Give one that `w2b calibrate` wrote.")
    return read_json(path, Rig, FORMAT_VERSION)


# As published with MMVR's data and RETR, taken as radar to camera.
MMVR_POSES: dict[View, Pose] = {
    "horizontal": Pose(
        (
            (0.999428038084798, 0.00427390091669328, -0.0335459455214323),
            (0.00166452019233972, -0.996996325502861, -0.0774309776919027),
            (0.0337761167469250, -0.0773308522179145, 0.996433195569452),
        ),
        (-0.0522650930091782, 0.357508907988834, 0.0960279687120655),
        MMVR_AXES,
    ),
    "vertical": Pose(
        (
            (0.997214252753733, -0.0607987476962386, -0.0432116463859367),
            (-0.0630518006224704, -0.996610215186671, -0.0528445779985113),
            (0.0398522840384131, -0.0554219384733665, 0.997667381541953),
        ),
        (-0.0648588235850897, 0.302966783204636, 0.0914051241089986),
        MMVR_AXES,
    ),
}
