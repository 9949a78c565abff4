"""Poses as OpenSim's marker files: a TRC a person, each with a .sto of what TRC cannot hold."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.io.files import atomic_write
from data_pipeline.mounting import LEVEL_HEIGHT_M, Mounting
from data_pipeline.records import Frame
from w2b_tf.inference.followers import Person
from w2b_tf.inference.outputs.context import Context, Frames
from w2b_tf.inference.outputs.text import spreadsheet_text

# OpenSim's models face +X, with +Y up and +Z to their right. So does someone facing the radar.
_TO_OPENSIM = np.array([[0, -1, 0], [0, 0, 1], [-1, 0, 0]])

_POSTURES = ("unknown", "standing", "sitting", "lying")  # A .sto holds only numbers.

_Track = list[tuple[Frame, Person]]


def write(path: Path, context: Context, frames: Frames) -> list[Path]:
    """`path` gets whoever was seen most. OpenSim fits one model to a file."""
    tracks = _tracks(frames)
    if not tracks:
        raise InputError(
            f"{path}: not written, because nobody was found and OpenSim cannot read a TRC file "
            "with no frames. See what the radar saw with `w2b view`."
        )
    main = max(tracks, key=lambda number: len(tracks[number]))
    # The last estimate is the best, and one floor keeps the markers from jumping.
    context = replace(context, mounting=context.mounting or tracks[main][-1][1].mounting)
    texts = {}
    for number in sorted(tracks, key=lambda number: (number != main, number)):
        markers = path if number == main else path.with_stem(f"{path.stem}_person{number}")
        texts[markers] = _markers(markers.name, context, tracks[number])
        texts[markers.with_name(f"{markers.stem}_details.sto")] = _details(context, tracks[number])
    with ExitStack() as drafts:  # None takes its place until all are written.
        # So `path` takes its place first, and of two commands only the one that gets it goes on.
        for target, lines in reversed(texts.items()):
            with drafts.enter_context(atomic_write(target)).open("w", encoding="utf-8") as file:
                file.writelines(f"{line}\n" for line in lines)
    return list(texts)


def companions(path: Path) -> list[Path]:
    """The files beside `path` that writing it might replace."""
    person, suffix = r"_person\d+", re.escape(path.suffix)
    ours = re.compile(rf"{re.escape(path.stem)}({person}{suffix}|({person})?_details\.sto)")
    return sorted(other for other in path.parent.glob("*") if ours.fullmatch(other.name))


def _tracks(frames: Frames) -> dict[int, _Track]:
    """A frame without the person gets no row: at a row of NaN, inverse kinematics fails."""
    tracks: dict[int, _Track] = defaultdict(list)
    for frame, people in frames:
        for person in people:
            track = tracks[person.id]
            # OpenSim refuses a whole file for one time that is no later than the last.
            if not track or round(frame.time_s, 6) > round(track[-1][0].time_s, 6):
                track.append((frame, person))
    return tracks


def _label(name: str) -> str:
    """One column's worth, also for readers that split at spaces or join what is in quotes."""
    return re.sub(r'[\s"]', "_", spreadsheet_text(name)) or "_"


def _markers(name: str, context: Context, track: _Track) -> Iterator[str]:
    joints, rate = context.card.skeleton.joints, f"{context.frame_rate:.6g}"
    header = {
        "DataRate": rate,
        "CameraRate": rate,
        "NumFrames": len(track),
        "NumMarkers": len(joints),
        "Units": "m",
        "OrigDataRate": rate,
        "OrigDataStartFrame": 1,
        "OrigNumFrames": len(track),
    }
    yield "PathFileType\t4\t(X/Y/Z)\t" + re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)
    yield "\t".join(header)
    yield "\t".join(map(str, header.values()))
    yield "Frame#\tTime" + "".join(f"\t{_label(joint)}\t\t" for joint in joints)
    yield "\t" + "".join(f"\t{axis}{i + 1}" for i in range(len(joints)) for axis in "XYZ")
    yield ""
    mounting = context.mounting or Mounting(LEVEL_HEIGHT_M)
    for row, (frame, person) in enumerate(track, start=1):
        xyz = mounting.to_room(person.joints) @ _TO_OPENSIM.T
        yield "\t".join([str(row), f"{frame.time_s:.6f}", *(f"{v:.5f}" for v in xyz.ravel())])


def _details(context: Context, track: _Track) -> Iterator[str]:
    columns = ["time", "frame", "person", "held", *context.extra_columns, "posture", "speed_mps"]
    # `inDegrees` is about a model's coordinates, which these are not: nothing is to be converted.
    # In a file of version 1, OpenSim's `Storage` silently stops at the first NaN.
    yield from ("inDegrees=no", "DataType=double", "version=3", "endheader")
    yield "\t".join(map(_label, columns))
    for frame, person in track:
        counts = frame.number, person.id, int(person.state == "held")
        extras = context.extras(person, unknown="NaN")
        extras += [str(_POSTURES.index(person.posture)), f"{person.speed_mps:.5f}"]
        yield "\t".join([f"{frame.time_s:.6f}", *map(str, counts), *extras])
