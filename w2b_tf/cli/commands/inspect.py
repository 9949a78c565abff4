"""Say what a capture, a .cfg, a motion file, heatmaps, a data set or prepared data holds."""

import dataclasses
import json
import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from data_pipeline.captures.formats import format_of, open_capture
from data_pipeline.datasets.folders import dataset_format
from data_pipeline.errors import InputError
from data_pipeline.formats import read_dataset, read_motion
from data_pipeline.heatmaps import mmvr_files
from data_pipeline.options import Options
from data_pipeline.signal.packets import SUFFIXES as PACKET_SUFFIXES
from data_pipeline.store import manifest, summary
from w2b_tf.cli.flags.reading import add_reading_flags, reading_options
from w2b_tf.inference.card import Card
from w2b_tf.inference.export import Export

OVERLAY = "overlay.png"  # In labelled prepared data.


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("path", type=Path, metavar="PATH")
    parser.add_argument(
        "--picture", type=Path, metavar="PNG", help="draw prepared data with its labels"
    )
    parser.add_argument(
        "--model",
        type=Path,
        metavar="DIR",
        help="to compare a capture with; by default the shipped",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_reading_flags(parser, "capture", "amass", "bvh")


def run(flags: Namespace) -> None:
    path = flags.path
    if (path / manifest.FILE_NAME).exists():
        description = describe_prepared(path, flags.picture)
    elif flags.picture:
        raise InputError(f"{path}: --picture needs prepared data with points and labels.")
    else:
        description = _describe_file(path, reading_options(flags), flags.model)
    print(json.dumps(description) if flags.json else format_description(description))


def describe_prepared(folder: Path, picture: Path | None = None) -> summary.Summary:
    from data_pipeline.store.heatmaps import HeatmapStore
    from data_pipeline.store.points import Store

    if picture and picture.exists():
        raise InputError(f"{picture}: already exists. Choose another --picture.")
    if manifest.Manifest.read(folder).kind == "heatmaps":
        heatmaps = HeatmapStore(folder, lazy=True)
        description = summary.of_heatmap_store(heatmaps)
        if picture:
            from w2b_tf.viz.overlay import write_heatmap_overlay

            write_heatmap_overlay(heatmaps, picture)
    else:
        store = Store(folder, lazy=True)
        description = summary.of_store(store)
        if picture:
            from w2b_tf.viz.overlay import write_overlay

            write_overlay(store, picture)
    if picture or (folder / OVERLAY).exists():
        description["overlay"] = str(picture or folder / OVERLAY)
    return description


def _describe_file(path: Path, options: Options, model: Path | None) -> summary.Summary:
    if path.is_file() and path.suffix.lower() == ".cfg":
        from data_pipeline.captures.ti_cfg import read_cfg

        return {"format": "ti_cfg", **dataclasses.asdict(read_cfg(path))}
    if path.is_dir() and len(mmvr_files.frame_numbers(path)):
        return summary.of_heatmap_folder(path, mmvr_files.read_recording(path, options.frame_rate))
    if path.is_dir() and not format_of(path) and (name := dataset_format(path)):
        return _describe_dataset(path, name, options)
    if path.is_file() and path.suffix.lower() in PACKET_SUFFIXES:
        raise InputError(
            f"{path}: holds network packets. If they are a DCA1000's, make points of them with "
            f"`w2b process {shlex.quote(str(path))} --cfg FILE --out points.csv`."
        )
    if not (name := _motion_format(path)):
        capture = open_capture(path, options)
        differences = Export.read(model).card_as(Card).differences(capture)
        return {**summary.of_recording(capture), "differences": differences}
    motion = read_motion(path, name, options)
    assert motion.poses is not None
    return {**summary.of_recording(motion), "bodies": motion.poses.joints.shape[1]}


def _motion_format(path: Path) -> str | None:
    if not path.is_file() or format_of(path) not in (None, "csv"):  # Spares a slow import.
        return None
    from data_pipeline.mocap.formats import motion_format

    return motion_format(path)


def _describe_dataset(folder: Path, name: str, options: Options) -> summary.Summary:
    """From its list of recordings: the large ones take hours to read."""
    dataset = read_dataset(folder, name, options)
    command = f"w2b prepare {shlex.quote(str(folder))} --format {name} --out DATA"
    return {
        "format": name,
        "kind": "data set",
        "recordings": len(dataset.recordings),
        "splits": {
            split: {subset: sum(p.stop - p.start for p in own) for subset, own in subsets.items()}
            for split, subsets in dataset.splits.items()
        },
        "notes": [*dataset.notes, f"To use it, run `{command}`."],
        "warnings": dataset.caveats,
    }


def format_description(description: summary.Summary) -> str:
    lines = []
    for key, value in description.items():
        if key == "splits":
            lines += [f"split {name}: {in_words(sizes)}" for name, sizes in value.items()]
        elif key in ("notes", "warnings"):
            lines += [f"{key[:-1].title()}: {sentence}" for sentence in value]
        elif key == "differences":
            lines.append(
                f"Beside the model's training data: {' '.join(value) or 'Nothing lies outside it.'}"
            )
        elif key == "frames_by_people":
            counts = ", ".join(f"{frames:,} with {people}" for people, frames in value.items())
            lines.append(f"frames by people: {counts or 'none'}")
        elif key == "extent_m":
            spans = (f"{axis} {low:g} to {high:g}" for axis, (low, high) in value.items())
            lines.append(f"extent: {', '.join(spans)} m")
        elif value not in (None, ()) and (value or key != "simulated"):
            lines.append(f"{key.replace('_', ' ')}: {in_words(value)}")
    return "\n".join(lines)


def in_words(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {in_words(item)}" for key, item in value.items()) or "none"
    if isinstance(value, tuple):
        return ", ".join(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.6g}"
    return f"{value:,}" if isinstance(value, int) else str(value)
