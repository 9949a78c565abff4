"""Label the people in a video or a folder of images with a pose model, as COCO JSON."""

import json
from argparse import ArgumentParser, Namespace
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from data_pipeline.errors import InputError
from data_pipeline.io.files import atomic_write, check_targets, sha256
from data_pipeline.options import Options


def add_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("video", type=Path, metavar="VIDEO", help="a video, or a folder of images")
    add("--weights", type=Path, metavar="FILE", help="MediaPipe's pose landmarker, a .task file")
    add("--out", type=Path, default=Path("labels.json"), help="by default labels.json")
    add("--picture", type=Path, metavar="PNG", help="to check by eye; by default beside --out")
    add("--people", type=int, default=4, metavar="N", help="the most in a frame; by default 4")
    add("--every", type=int, default=1, metavar="N", help="label one frame in N")
    add("--overwrite", action="store_true", help="replace files that exist")
    add("--json", action="store_true", help="print one JSON object")

    add = parser.add_argument_group("whom to drop").add_argument
    add("--min_score", type=float, metavar="P", help="of a person; by default 0.5")
    add(
        "--exclude",
        metavar="X1,Y1,X2,Y2",
        help="regions of the upright picture, such as a mirror, in pixels; four numbers each",
    )

    camera = parser.add_argument_group("what you know of the camera")
    camera.add_argument(
        "--frame_rate", type=float, metavar="HZ", help="of images, or in place of a video's clock"
    )
    add = camera.add_mutually_exclusive_group().add_argument
    add("--focal_length", type=float, metavar="MM", help="as on 35 mm film; by default 26")
    add("--intrinsics", metavar="FX,FY,CX,CY", help="in the pixels of the upright picture")


def run(flags: Namespace) -> None:
    from data_pipeline.camera import landmarker
    from data_pipeline.camera.footage import open_footage
    from data_pipeline.camera.labelling import label
    from w2b_tf.viz.camera_labels import Stills, write_labels

    if flags.weights is None:
        raise InputError(f"This needs a pose model. {landmarker.GET_WEIGHTS}")
    for name, least, most in (("people", 1, 32), ("every", 1, 1000), ("focal_length", 8, 400)):
        if (value := getattr(flags, name)) is not None and not least <= value <= most:
            raise InputError(f"--{name} must be from {least} to {most}, not {value}.")
    given = {name: getattr(flags, name) for name in ("min_score", "exclude", "intrinsics")}
    options = Options(labels=flags.out, frame_rate=flags.frame_rate, **given)
    if flags.out.suffix.lower() != ".json":
        raise InputError(f"{flags.out}: --out must end in .json.")
    picture = flags.picture or flags.out.with_suffix(".png")
    if picture == flags.out or picture.parent.resolve() == flags.video.resolve():
        raise InputError(
            f"{picture}: is --out itself, or among the images. Choose another --picture."
        )
    check_targets([flags.out, picture], flags.video, flags.overwrite)

    footage = open_footage(flags.video, options.frame_rate, flags.every)
    stills = Stills(footage.count)
    lens_mm = flags.focal_length or footage.focal_length_mm
    footage = replace(footage, pictures=stills.passing(footage.pictures), focal_length_mm=lens_mm)
    with landmarker.pose_landmarker(flags.weights, flags.people) as detect:
        model = f"MediaPipe's pose landmarker ({flags.weights.name}, {sha256(flags.weights)[:12]})"
        labels = label(flags.video, footage, detect, model, options)
    with atomic_write(flags.out) as draft:
        draft.write_text(json.dumps(labels, separators=(",", ":")) + "\n")
    write_labels(labels, stills, options.excluded_regions, picture)

    report = _report(labels) | {"labels": str(flags.out), "picture": str(picture)}
    print(json.dumps(report) if flags.json else _in_words(report))


def _report(labels: dict[str, Any]) -> dict[str, Any]:
    last, notes = labels["images"][-1], []
    if labels["w2b_camera"]["assumed"]:
        notes.append("A phone's main lens is assumed. For another, give --focal_length.")
    if "time_s" not in last:
        notes.append("The images have no times. Give --frame_rate if you know it.")
    return {
        "frames": len(labels["images"]),
        "seconds": last.get("time_s"),
        "width": last["width"],
        "height": last["height"],
        "frames_by_id": dict(Counter(a["track_id"] for a in labels["annotations"])),
        "dropped": labels["info"]["dropped"],
        "notes": notes,
    }


def _in_words(report: dict[str, Any]) -> str:
    from data_pipeline.camera.curation import in_words

    span = "" if report["seconds"] is None else f", over {report['seconds']:.1f} s"
    people = ", ".join(f"id {i} in {n:,} frames" for i, n in report["frames_by_id"].items())
    lines = [
        f"frames: {report['frames']:,} of {report['width']} x {report['height']} pixels{span}",
        f"people: {people}",
        f"dropped: {in_words(report['dropped']) or 'nobody'}",
        *(f"note: {note}" for note in report["notes"]),
        f"Wrote {report['labels']}. It is model-labelled, so look at {report['picture']}.",
    ]
    return "\n".join(lines)
