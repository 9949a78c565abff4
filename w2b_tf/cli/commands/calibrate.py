"""Place radars in a camera's frame and on its clock, for `w2b process`."""

from __future__ import annotations

import json
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path

from data_pipeline.heatmaps.geometry import VIEWS, Camera
from w2b_tf.cli.commands.inspect import format_description
from w2b_tf.cli.flags.raw import CAPTURE_HELP, add_raw_flags
from w2b_tf.cli.flags.reading import add_reading_flags, finite_positive


def add_flags(parser: ArgumentParser) -> None:
    steps = parser.add_subparsers(dest="step", required=True, metavar="STEP")

    def step(name: str, meaning: str, out: str = "RIG") -> ArgumentParser:
        own = steps.add_parser(name, help=meaning, description=meaning, allow_abbrev=False)
        kept = "a .json file, which keeps what other steps put in it" if out == "RIG" else None
        own.add_argument("--out", type=Path, required=True, metavar=out, help=kept)
        own.add_argument("--overwrite", action="store_true", help="replace this step's last result")
        own.add_argument("--json", action="store_true", help="print one JSON object")
        return own

    add = step("camera", "Fit a radar's pose to a reflector's places.").add_argument
    add("places", type=Path, metavar="CSV", help="radar_x, _y, _z; camera_x, _y, _z or u, v, depth")
    add("--radar_axes", metavar="X,Y,Z", help="as in right,ahead,up; by default found by fit")
    add("--camera_axes", default="right,down,ahead", metavar="X,Y,Z", help="(%(default)s)")
    add("--intrinsics", type=_camera, metavar="FX,FY,CX,CY", help="at 640 x 480; by default MMVR's")
    add(
        "--tolerance",
        type=finite_positive,
        default=0.1,
        metavar="M",
        help="of the RMS residual (0.1)",
    )
    _add_view(add)

    own = step("start", "Find the frame in which a corner reflector is held up.")
    add = own.add_argument
    add("capture", type=Path, metavar="CAPTURE", help=CAPTURE_HELP)
    add("--camera_frame", type=int, default=0, metavar="N", help="which shows that moment (0)")
    add("--camera_rate", type=finite_positive, metavar="HZ", help="by default the radar's")
    add("--moment", choices=("first", "last"), default="first", help="frame with the reflector")
    add("--within", type=finite_positive, default=0.5, metavar="M", help="of the radar (0.5)")
    add(
        "--seconds", type=finite_positive, default=30.0, metavar="S", help="how long to search (30)"
    )
    _add_view(add)
    add_raw_flags(own)

    add = step("clock", "Fit the clocks' offset and drift to matched key frames.").add_argument
    add("key_frames", type=Path, metavar="CSV", help="camera, and horizontal, vertical or both")
    add(
        "--rates",
        type=finite_positive,
        nargs=2,
        metavar=("CAMERA", "RADAR"),
        help="as stated, in Hz",
    )
    add(
        "--tolerance",
        type=finite_positive,
        default=2.0,
        metavar="FRAMES",
        help="of each residual (2)",
    )
    _add_view(add)

    own = step("channels", "Measure each channel's delay and phase on one reflector.", "MAT")
    own.add_argument("capture", type=Path, metavar="CAPTURE", help=CAPTURE_HELP)
    own.add_argument(
        "--range", type=finite_positive, required=True, metavar="M", help="straight ahead"
    )
    add_raw_flags(own)

    step("mmvr", "Write the left-handed pair of poses that MMVR publishes.")

    own = step("project", "Give the pixel of each point of a capture.", "CSV")
    own.add_argument("capture", type=Path, metavar="POINTS", help="any capture of point clouds")
    own.add_argument("--calibration", type=Path, required=True, metavar="RIG")
    _add_view(own.add_argument)
    add_reading_flags(own, "capture")


def _add_view(add: Callable[..., object]) -> None:
    add("--view", choices=VIEWS, default=VIEWS[0], help="which radar (%(default)s)")


def _camera(text: str) -> Camera:
    try:
        fx, fy, cx, cy = map(finite_positive, text.split(","))
    except ValueError:
        raise ArgumentTypeError(f"must be four numbers, fx,fy,cx,cy, not {text!r}") from None
    return Camera(fx, fy, cx, cy)


def run(flags: Namespace) -> None:
    from w2b_tf.cli.commands.calibration_steps import STEPS

    report = STEPS[flags.step](flags)
    if flags.json:
        print(json.dumps(report))
        return
    lines = {k: str(v) if isinstance(v, list) and k != "notes" else v for k, v in report.items()}
    print(f"{format_description(lines)}\nWrote {flags.out}.")
