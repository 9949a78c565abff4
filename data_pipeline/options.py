"""What a user can tell a reader that the files themselves do not say. Each field is also a flag."""

# ruff: noqa: RUF009  (`_flag` gives a `field`.)

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from data_pipeline.errors import InputError

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
INTENSITIES = ("db", "tenth_db", "ratio", "linear", "log_peak")
_TRACKS = ("bvh", "kinect", "trc")


def _flag(kind: type, metavar: str, meaning: str, *readers: str) -> Any:
    """`readers` are those that take it: `capture`, or the name of a data set's format."""
    argument = {"type": kind, "metavar": metavar, "help": meaning}
    return field(default=None, metadata={"argument": argument, "readers": readers})


@dataclass(frozen=True, kw_only=True)
class Options:
    frame_rate: float | None = _flag(
        float,
        "HZ",
        "replaces the file's own clock",
        "capture",
        "amass",
        "joints22",
        "mmvr",
        *_TRACKS,
    )
    unit: str | None = _flag(str, "UNIT", "of lengths: m, cm, mm or in", "capture", *_TRACKS)
    cfg: Path | None = _flag(Path, "FILE", "the .cfg that the radar ran", "capture")
    columns: str | None = _flag(
        str, "NAMES", "of a CSV file with no header, as in frame,x,y,z", "capture"
    )
    intensity: str | None = _flag(
        str, "SCALE", f"of a capture's SNR or intensity: {', '.join(INTENSITIES)}", "capture"
    )
    topic: str | None = _flag(str, "NAME", "which topic of a ROS bag", "capture")
    height: float | None = _flag(float, "METRES", "of the radar above the floor", "capture")
    tilt: float | None = _flag(float, "DEGREES", "of the radar; positive is down", "capture")
    up: str | None = _flag(str, "AXIS", "the up axis of skeleton tracks: x, y or z", *_TRACKS)
    body_model: Path | None = _flag(
        Path, "PATH", "SMPL-H or SMPL-X .npz files, for exact joints", "amass"
    )
    protocol: int | None = _flag(int, "N", "MM-Fi's protocol: 1, 2 or 3 (default)", "mmfi")

    def __post_init__(self) -> None:
        if self.frame_rate is not None and not 0 < self.frame_rate < float("inf"):
            raise InputError(f"--frame_rate must be positive, not {self.frame_rate}.")
        if self.unit is not None and self.unit not in METRES:
            raise InputError(f"Unknown --unit {self.unit!r}. Choose from {', '.join(METRES)}.")
        if self.intensity is not None and self.intensity not in INTENSITIES:
            raise InputError(
                f"Unknown --intensity {self.intensity!r}. Choose from {', '.join(INTENSITIES)}."
            )
        if self.up not in (None, "x", "y", "z"):
            raise InputError(f"Unknown --up {self.up!r}. Choose from x, y and z.")
        if self.height is not None and not 0 <= self.height <= 100:
            raise InputError(f"--height is in metres, from 0 to 100, not {self.height}.")
        if self.tilt is not None and not abs(self.tilt) <= 90:
            raise InputError(f"--tilt is in degrees, from -90 to 90, not {self.tilt}.")
