"""Say what a capture or prepared data holds."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import data_pipeline
from data_pipeline.manifest import Manifest


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("path", type=Path, metavar="PATH")
    parser.add_argument("--frame_rate", type=float, metavar="HZ", help="replaces a capture's clock")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(flags: Namespace) -> None:
    if flags.path.is_dir():
        description = describe_prepared(Manifest.read(flags.path))
    else:
        recording = data_pipeline.read(flags.path, flags.frame_rate)
        description = {
            "format": "csv",
            "frames": len(recording),
            "points": len(recording.points),
            "channels": recording.channels,
            "frame_rate": round(recording.frame_rate, 3),
        }
    print(json.dumps(description) if flags.json else format_description(description))


def describe_prepared(manifest: Manifest) -> dict[str, Any]:
    return {
        "format": manifest.format,
        "kind": manifest.kind,
        "simulated": manifest.simulated,
        "recordings": len(manifest.recordings),
        "frames": manifest.frames,
        "points": sum(entry.points for entry in manifest.recordings),
        "channels": manifest.channels,
        "skeleton": manifest.skeleton.name if manifest.skeleton else None,
        "splits": manifest.split_sizes(),
        "notes": manifest.notes,
    }


def format_description(description: dict[str, Any]) -> str:
    lines = []
    for key, value in description.items():
        if key == "splits":
            for name, sizes in value.items():
                counts = ", ".join(f"{count:,} {subset}" for subset, count in sizes.items())
                lines.append(f"split {name}: {counts}")
        elif key == "notes":
            lines += value
        elif value:
            lines.append(f"{key}: {', '.join(value) if isinstance(value, tuple) else value}")
    return "\n".join(lines)
