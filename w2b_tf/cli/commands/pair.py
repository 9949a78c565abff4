"""Line a capture up with a skeleton track, in time and space, and write data to train on."""

from __future__ import annotations

import json
import re
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from data_pipeline.captures.formats import read_capture
from data_pipeline.errors import InputError
from data_pipeline.formats import read_motion
from data_pipeline.io.files import require_unused
from data_pipeline.options import Options
from data_pipeline.records import Recording
from data_pipeline.skeletons import MARS_19, SKELETONS, joint_map
from w2b_tf.cli.flags.reading import add_reading_flags, reading_options

if TYPE_CHECKING:
    from data_pipeline.pairing.pair import Pairing, PairingHints

PICTURE = "pairing.png"
REPORT = "pairing.json"
_FORMATS = {f".{name}": name for name in ("bvh", "c3d", "trc")}
_FORMATS |= dict.fromkeys((".csv", ".tsv", ".txt"), "kinect")


def add_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("capture", type=Path, metavar="CAPTURE")
    add(
        "skeletons",
        type=Path,
        metavar="SKELETONS",
        help="the .json of `w2b label`, or a .csv, .bvh, .trc or .c3d",
    )
    add("--out", type=Path, required=True, metavar="DATA", help="a new folder")
    add("--picture", type=Path, metavar="PNG", help="draw the best fit, even one that is refused")
    add(
        "--skeleton",
        choices=SKELETONS,
        default=MARS_19.name,
        help="by default the shipped model's",
    )
    add("--json", action="store_true", help="print one JSON object")

    known = parser.add_argument_group("what you know, where the motion does not show it")
    add = known.add_argument
    add("--offset", type=float, metavar="S", help="how long after the capture the skeletons start")
    add("--within", type=float, metavar="S", help="of --offset: 1, or with none 60; 0 is exact")
    add(
        "--body", type=int, metavar="N", help="which of several, from 1; by default the one in step"
    )
    add(
        "--mirrored",
        choices=("skeletons", "neither"),
        help="whether the skeletons are a mirror image. For a mirrored radar, give --axes",
    )
    add = known.add_mutually_exclusive_group().add_argument
    add(
        "--yaw",
        type=float,
        metavar="DEGREES",
        help="how far to the left of the radar's the camera's view points; 0 if they look one way",
    )
    add("--facing_radar", action="store_true", help="the person faced the radar")

    add = parser.add_argument_group("what the skeletons' file does not say").add_argument
    add("--skeleton_rate", type=float, metavar="HZ", help="replaces the file's own clock")
    add("--skeleton_unit", metavar="UNIT", help="of lengths: m, cm, mm or in")
    add("--skeleton_up", metavar="AXIS", help="x, y or z")
    add("--stature", type=float, metavar="M", help="the person's height, for one camera's labels")
    add_reading_flags(parser, "capture")


def run(flags: Namespace) -> None:
    from data_pipeline.io.files import write_json
    from data_pipeline.pairing.labelled import labelled
    from data_pipeline.pairing.pair import PairingHints, pair
    from data_pipeline.preparation import write_store
    from w2b_tf.cli.commands.inspect import format_description
    from w2b_tf.viz.pairing import write_pairing

    require_unused(flags.out, "--out")
    if flags.picture and flags.picture.exists():
        raise InputError(f"{flags.picture}: already exists. Choose another --picture.")
    known = PairingHints(
        flags.offset,
        flags.within,
        flags.yaw,
        flags.facing_radar,
        flags.body,
        flags.mirrored,
        flags.stature,
    )
    motion = _read_skeletons(flags)
    assert motion.poses is not None
    source, target = motion.poses.skeleton, SKELETONS[flags.skeleton]
    joint_map(source, target)  # Fails now, not after the search.
    capture = read_capture(flags.capture, reading_options(flags))

    pairing = pair(capture, motion, known)
    report, refusal = _report(pairing, capture), _refusal(pairing, known)
    pictures = [flags.picture] if flags.picture else []
    if not refusal:
        written = write_store(labelled(capture, pairing, source, target), flags.out, "paired")
        report["splits"] = written.split_sizes()
        write_json(flags.out / REPORT, {"format_version": 1, **report})
        pictures.append(flags.out / PICTURE)
    title = f"{'Refused' if refusal else 'Paired'}: {flags.capture.name} and {flags.skeletons.name}"
    for path in pictures:
        write_pairing(pairing, source, title, path)
        report["picture"] = str(path)

    if flags.json:
        print(json.dumps(report))
    else:
        lists = {k: value for k, value in report.items() if k in ("splits", "notes", "warnings")}
        print(f"{_in_words(report)}\n{format_description(lists)}".strip())
    if refusal:
        look = f"See {flags.picture}." if flags.picture else "--picture PNG draws the best fit."
        raise InputError(f"{flags.skeletons}: {refusal} No data was written. {look}")
    if not flags.json:
        print(f"Wrote {flags.out}. Look at {report['picture']} before you train.")


def _read_skeletons(flags: Namespace) -> Recording:
    from data_pipeline.mocap import camera_json

    path, suffix = flags.skeletons, flags.skeletons.suffix.lower()
    if suffix not in (*_FORMATS, ".json") or path.is_dir():
        raise InputError(
            f"{path}: SKELETONS must be one .json, .csv, .bvh, .trc or .c3d file. From a video or "
            "images, make one with `w2b label`."
        )
    try:
        options = Options(
            frame_rate=flags.skeleton_rate, unit=flags.skeleton_unit, up=flags.skeleton_up
        )
        if suffix == ".json":
            motion = camera_json.read_clip(path, options)
        else:
            motion = read_motion(path, _FORMATS[suffix], options)
    except InputError as error:
        raise InputError(_with_own_flags(str(error))) from error
    return replace(motion, notes=tuple(map(_with_own_flags, motion.notes)))


def _with_own_flags(message: str) -> str:
    """Here the readers' usual flags are the capture's."""
    return re.sub(r"(?<!\S)--(?:frame_)?(rate|unit|up)\b", r"--skeleton_\1", message)


def _report(pairing: Pairing, capture: Recording) -> dict[str, Any]:
    match, placement = pairing.match, pairing.match.placement
    rival = match.rival_s is not None
    return {
        "verdict": pairing.verdict,
        "offset_s": round(match.offset_s, 3) + 0.0,
        "lock": round(match.lock, 3),
        "rival_offset_s": round(match.rival_s or 0.0, 3) if rival else None,
        "margin": round(match.margin, 1) if rival else None,
        "yaw_degrees": round(placement.yaw, 1) + 0.0,
        "height_m": round(placement.height, 2),
        "tilt_degrees": round(placement.tilt, 1),
        "rotation": pairing.rotation.round(5).tolist(),
        "translation_m": pairing.translation.round(4).tolist(),
        "path_spread_m": round(pairing.spread_m, 2),
        "residual_mm": round(1000 * pairing.residual_m),
        "body": pairing.bodies[0],
        "position_from": "radar" if pairing.is_filmed else "skeletons",
        "camera_m": None if pairing.camera_m is None else pairing.camera_m.round(2).tolist(),
        "notes": [*capture.notes, *pairing.notes],
        "warnings": list(pairing.warnings)
        if pairing.verdict not in ("mismatch", "mirrored")
        else [],
    }


def _in_words(report: dict[str, Any]) -> str:
    offset_s, shift = report["offset_s"], ", ".join(f"{v:.2f}" for v in report["translation_m"])
    order = "before" if offset_s < 0 else "after"
    rival = "no other offset comes near"
    if report["margin"] is not None:
        rival = f"margin {report['margin']:.1f} over {report['rival_offset_s']:.2f} s"
    place = f"then a shift of {shift} m"
    if report["position_from"] == "radar":
        place = "with the position from the radar"
        place += f"; the camera stood at about {shift} m" * bool(report["camera_m"])
    return (
        f"verdict: {report['verdict'].replace('_', ' ')}\n"
        f"body: {report['body']}\n"
        f"offset: {offset_s:.2f} s (the skeletons start that long {order} the capture)\n"
        f"evidence: lock {report['lock']:.2f}, {rival}\n"
        f"transform: yaw {report['yaw_degrees']:z.1f} degrees, {place}\n"
        f"radar: {report['height_m']:.2f} m high, tilted {report['tilt_degrees']:.1f} degrees\n"
        f"residual: {report['residual_mm']} mm, from the median point to the bones"
    )


def _refusal(pairing: Pairing, known: PairingHints) -> str | None:
    match = pairing.match
    search = "widen --within" if known.offset_s is None else "leave out --offset and --within"
    cause, walk = "someone who stays on one spot does", ", or record some walking"
    if pairing.is_filmed and pairing.camera_m is None:
        cause, walk = "landmarks about the hips do", ""
    return {
        "mismatch": (
            "these skeletons do not keep step with the capture at any offset tried. They may be "
            "another person's or another take's. If not, check both frame rates (--frame_rate, "
            f"--skeleton_rate), or {search}."
        ),
        "mirrored": (
            "the points fit better with left and right swapped, so one sensor gives a mirror "
            "image. See in `w2b view` which. If it is the radar, give --axes left,ahead,up, here "
            "and wherever its captures are read. If it is the camera, give --mirrored skeletons. "
            "If both are true, check any --yaw, and give --mirrored neither."
        ),
        "wrong_height": (
            f"the points put the radar {pairing.fitted_height_m:.2f} m above the floor, not "
            f"{match.placement.height:g}, so the labels would miss them. Measure --height and "
            f"--tilt again, or give --height {max(pairing.fitted_height_m, 0):.2f}."
        ),
        "ambiguous_body": (
            f"bodies {' and '.join(map(str, sorted(pairing.bodies)))} keep step with the capture "
            f"alike. Say whom the radar saw, as in --body {pairing.bodies[0]}."
        ),
        "ambiguous_offset": (
            f"the motion does not fix the clock offset: {match.offset_s:.2f} s and "
            f"{match.rival_s or 0:.2f} s fit about as well. Record for longer and vary the pace, "
            "or, if you are sure that the two belong together, give --offset S --within 0.3."
        ),
        "ambiguous_yaw": (
            f"the offset is found, but {cause} not fix the yaw between the sensors (the limbs "
            f"suggest {match.placement.yaw:z.0f} degrees). Give --yaw 0 if the camera looked the "
            f"way the radar did, or --facing_radar{walk}."
        ),
    }.get(pairing.verdict)
