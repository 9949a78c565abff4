"""Turn raw ADC captures into heatmaps in MMVR's layout, or into point clouds."""

from __future__ import annotations

import json
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from absl import logging

from data_pipeline.errors import InputError
from data_pipeline.heatmaps.geometry import CAMERA, VIEWS, View
from data_pipeline.heatmaps.mmvr_files import Origin
from data_pipeline.io.files import check_targets, require_unused
from data_pipeline.io.progress import progress
from w2b_tf.cli.commands.inspect import format_description
from w2b_tf.cli.flags.raw import CAPTURE_HELP, FLIPS, add_raw_flags, open_raw
from w2b_tf.cli.flags.reading import finite_positive

if TYPE_CHECKING:
    from data_pipeline.signal.capture import RawCapture

T = TypeVar("T")
_PREFIXES: dict[View, str] = {"horizontal": "", "vertical": "vertical_"}


def add_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("capture", type=Path, nargs="?", metavar="CAPTURE", help=CAPTURE_HELP)
    add("--vertical", type=Path, metavar="CAPTURE", help="of a radar on its side: the other view")
    add("--out", type=Path, required=True, help="a new folder for maps, or a .csv for points")
    add("--frames", type=_span, default=slice(None), metavar="FIRST:STOP", help="as in 100:400")
    add("--json", action="store_true", help="print one JSON object")
    add("--overwrite", action="store_true", help="replace a .csv that exists")
    add_raw_flags(parser)

    add = parser.add_argument_group("each radar's own").add_argument
    add("--channels", type=Path, metavar="MAT", help="the board's channel calibration")
    add("--flip", choices=FLIPS, help="x if left and right are swapped; xz if it is upside down")
    add("--vertical_cfg", type=Path, metavar="FILE", help="by default --cfg")
    add("--vertical_channels", type=Path, metavar="MAT", help="the other board's")
    add("--vertical_flip", choices=FLIPS, help="xz if the board's own right is down")

    add = parser.add_argument_group("the FFTs").add_argument
    for axis, default in (("range", "hann"), ("doppler", "hann"), ("angle", "none")):
        add(f"--{axis}_window", choices=("hann", "none"), default=default, help="(%(default)s)")
    add("--static", choices=("keep", "remove"), help="what is still: kept in maps, not in points")

    add = parser.add_argument_group("maps").add_argument
    add("--calibration", type=Path, metavar="RIG", help="the camera's frame and clock")
    add("--gain", type=finite_positive, metavar="FACTOR", help="multiplies every cell")

    add = parser.add_argument_group("points").add_argument
    add("--false_alarm_rate", type=float, metavar="P", help="of each range-Doppler cell (1e-5)")
    add("--peaks", action="store_true", default=None, help="one point for each reflector")


def _span(text: str) -> slice:
    match = re.fullmatch(r"(\d*):(\d*)", text)
    if not match or (match[2] and int(match[2]) <= int(match[1] or 0)):
        raise ArgumentTypeError(f"must be as in 100:400, 100: or :400, not {text!r}")
    return slice(*(int(end) if end else None for end in match.groups()))


def run(flags: Namespace) -> None:
    given = zip(VIEWS, (flags.capture, flags.vertical), strict=True)
    paths = {view: path for view, path in given if path}
    as_points = flags.out.suffix.lower() == ".csv"
    _check(flags, paths, as_points)
    captures = {
        view: open_raw(
            path, flags, _own(flags, view, "cfg") or flags.cfg, _own(flags, view, "flip")
        )
        for view, path in paths.items()
    }
    made, next_step = (_make_points if as_points else _make_maps)(flags, captures)
    radars = {view: _describe(capture) for view, capture in captures.items()}
    if flags.json:
        notes = [note for capture in captures.values() for note in capture.notes]
        print(json.dumps({**made, **radars, "notes": notes}))
        return
    for view, description in radars.items():
        print(f"{view} radar\n{format_description(description)}".replace("\n", "\n  "))
    print(f"Wrote {flags.out}: {next_step}")


def _own(flags: Namespace, view: View, name: str) -> Any:
    return getattr(flags, _PREFIXES[view] + name)


def _check(flags: Namespace, paths: dict[View, Path], as_points: bool) -> None:
    if not paths:
        raise InputError("Give a CAPTURE, a --vertical one, or both.")
    if as_points and len(paths) > 1:
        raise InputError("Points come from one radar. Leave out CAPTURE or --vertical.")
    for name in ("calibration", "gain") if as_points else ("false_alarm_rate", "peaks"):
        if getattr(flags, name) is not None:
            kind = "maps: give --out a folder" if as_points else "points: give --out a .csv"
            raise InputError(f"--{name} is for {kind}, or leave it out.")
    for view in set(VIEWS) - set(paths):
        if idle := [name for name in ("channels", "flip") if _own(flags, view, name)]:
            raise InputError(
                f"--{_PREFIXES[view]}{idle[0]} is for the {view} radar, which is not given."
            )
    if as_points:
        check_targets([flags.out], next(iter(paths.values())), flags.overwrite)
    elif flags.out.suffix.lower() in (".npz", ".npy", ".json", ".png", ".txt", ".tsv"):
        raise InputError(f"{flags.out}: --out must be a folder, for maps, or a .csv, for points.")
    else:
        require_unused(flags.out, "--out")


def _chain(flags: Namespace, view: View, capture: RawCapture, static: str) -> dict[str, Any]:
    """The arguments that a `Mapper` and a `Detector` share."""
    from data_pipeline.calibration.channels import read_corrections
    from data_pipeline.signal.spectra import Tapers

    channels = _own(flags, view, "channels")
    if not channels and capture.radar.board.name == "cascade":
        logging.info(
            "%s: a real cascade's angles are blurred without --%schannels.",
            capture.path,
            _PREFIXES[view],
        )
    windows = (flags.range_window, flags.doppler_window, flags.angle_window)
    return {
        "tapers": Tapers(*(name == "hann" for name in windows)),
        "corrections": read_corrections(channels, capture.radar) if channels else None,
        "remove_static": (flags.static or static) == "remove",
    }


def _make_maps(flags: Namespace, captures: dict[View, RawCapture]) -> tuple[dict[str, Any], str]:
    from data_pipeline.camera.rig import MMVR_POSES, Rig, read_rig
    from data_pipeline.signal.frame_plan import plan_frames
    from data_pipeline.signal.maps import Mapper
    from data_pipeline.signal.process import map_frames, write_maps

    rig = read_rig(flags.calibration) if flags.calibration else Rig()
    plan, mappers = plan_frames(captures, rig, flags.frames), {}
    for view, capture in captures.items():
        chain = _chain(flags, view, capture, "keep")
        mappers[view] = Mapper(capture.radar, view, rig.poses.get(view), **chain)
        if view not in rig.poses:
            logging.info("The %s radar has no calibrated pose, so its map is centred on it.", view)
    if len(captures) > 1 and not (rig.starts or rig.clocks):
        logging.info("With no calibrated clock, both radars are taken to start together.")
    frames = map_frames(captures, mappers, plan, flags.gain or 1.0)
    knows_camera = rig.camera != CAMERA or rig.poses == MMVR_POSES  # Else it is only the default.
    origin = Origin(plan.frame_rate, rig.camera if knows_camera else None)
    median = write_maps(flags.out, _with_progress(frames, plan.numbers), origin)

    first, rate = plan.numbers[0], round(plan.frame_rate, 3)
    made = {"frames": len(plan.numbers), "first_frame": first, "frame_rate": rate, "median": median}
    views = "both views" if len(captures) > 1 else f"the {next(iter(captures))} view alone"
    return made, f"frames {first} to {plan.numbers[-1]} of {views}, median {median:.2g}."


def _make_points(flags: Namespace, captures: dict[View, RawCapture]) -> tuple[dict[str, Any], str]:
    from data_pipeline.camera.rig import Rig
    from data_pipeline.signal.frame_plan import plan_frames
    from data_pipeline.signal.points import Detection, Detector
    from data_pipeline.signal.process import point_frames, write_points

    ((view, capture),) = captures.items()
    rate = Detection.false_alarm_rate if flags.false_alarm_rate is None else flags.false_alarm_rate
    chain = _chain(flags, view, capture, "remove")
    detector = Detector(capture.radar, Detection(rate, bool(flags.peaks)), **chain)
    numbers = plan_frames(captures, Rig(), flags.frames).numbers
    frames = point_frames(capture, detector, view, numbers)
    count = write_points(flags.out, _with_progress(frames, numbers))
    made = {"frames": len(numbers), "points": count}
    return made, f"{count:,} points in {len(numbers):,} frames."


def _with_progress(frames: Iterable[T], numbers: Sequence[int]) -> Iterable[T]:
    return progress(frames, len(numbers), "frames", "process")


def _describe(capture: RawCapture) -> dict[str, Any]:
    chirps, layout = capture.radar.chirps, capture.layout
    order = "real" if chirps.sampling == "real" else "Q first" if layout.q_first else "I first"
    return {
        "board": capture.radar.board.name,
        "layout": f"{f'{layout.lanes} lanes' if layout.lanes else '4 chips'}, {order}",
        "frames": len(capture.whole),
        "frame_rate": round(chirps.frame_rate, 3),
        "antennas_in_a_row": len(capture.radar.row_channels()),
        "range_step_m": round(chirps.range_step_m, 4),
        "max_range_m": round(chirps.range_bins * chirps.range_step_m, 2),
        "doppler_step_mps": round(chirps.doppler_step_mps, 4),
        "max_speed_mps": round(chirps.loops * chirps.doppler_step_mps / 2, 2),
    }
