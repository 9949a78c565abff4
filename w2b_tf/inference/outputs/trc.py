"""Poses as OpenSim's marker files: a TRC a person, each with a .sto of what TRC cannot hold."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.io.files import atomic_write
from data_pipeline.io.spool import spooled
from data_pipeline.mounting import LEVEL_HEIGHT_M, Mounting
from w2b_tf.inference.outputs.context import Context, Frames, as_lines
from w2b_tf.inference.outputs.text import spreadsheet_text

# OpenSim's models face +X, with +Y up and +Z to their right. So does someone facing the radar.
_TO_OPENSIM = np.array([[0, -1, 0], [0, 0, 1], [-1, 0, 0]])

_POSTURES = ("unknown", "standing", "sitting", "lying")  # A .sto holds only numbers.


@dataclass
class _Rows:
    spans: list[slice] = field(default_factory=list)  # Among everyone's rows.
    last_s: float = -np.inf

    def __len__(self) -> int:
        return sum(span.stop - span.start for span in self.spans)


def write(path: Path, context: Context, frames: Frames) -> list[Path]:
    """`path` gets whoever was seen most. OpenSim fits one model to a file."""
    mountings: dict[int, Mounting | None] = {}

    def noted() -> Frames:
        for frame, people in frames:
            mountings.update((person.id, person.mounting) for person in people)
            yield frame, people

    tracks: dict[int, _Rows] = defaultdict(_Rows)
    rows = spooled(chain([np.zeros(0, context.row_type)], _sorted(context.tables(noted()), tracks)))
    if not tracks:
        raise InputError(
            f"{path}: not written, because nobody was found and OpenSim cannot read a TRC file "
            "with no frames. See what the radar saw with `w2b view`."
        )
    main = max(tracks, key=lambda number: len(tracks[number]))
    # The last estimate is the best, and one floor keeps the markers from jumping.
    mounting = context.mounting or mountings[main] or Mounting(LEVEL_HEIGHT_M)
    texts: dict[Path, Iterator[str]] = {}
    for number, track in sorted(tracks.items(), key=lambda pair: (pair[0] != main, pair[0])):
        markers = path if number == main else path.with_stem(f"{path.stem}_person{number}")
        details = markers.with_name(f"{markers.stem}_details.sto")
        head = _header(markers.name, context, len(track))
        texts[markers] = chain([head], _markers((rows[span] for span in track.spans), mounting))
        texts[details] = _details(context, (rows[span] for span in track.spans))
    with ExitStack() as drafts:  # None takes its place until all are written.
        # So `path` takes its place first, and of two commands only the one that gets it goes on.
        for target, text in reversed(texts.items()):
            with drafts.enter_context(atomic_write(target)).open("w", encoding="utf-8") as file:
                file.writelines(text)
    return list(texts)


def companions(path: Path) -> list[Path]:
    """The files beside `path` that writing it might replace."""
    person, suffix = r"_person\d+", re.escape(path.suffix)
    ours = re.compile(rf"{re.escape(path.stem)}({person}{suffix}|({person})?_details\.sto)")
    return sorted(other for other in path.parent.glob("*") if ours.fullmatch(other.name))


def _sorted(tables: Iterable[np.ndarray], tracks: dict[int, _Rows]) -> Iterator[np.ndarray]:
    """Each table's rows, person by person, noting in `tracks` where they are.

    A frame without the person gets no row: at a row of NaN, inverse kinematics fails.
    """
    given = 0
    for table in tables:
        for number in dict.fromkeys(table["person"].tolist()):
            track, own = tracks[number], table[table["person"] == number]
            # OpenSim refuses a whole file for one time that is no later than the last.
            latest = np.maximum.accumulate(np.r_[track.last_s, own["time_s"].round(6)])
            own, track.last_s = own[latest[1:] > latest[:-1]], latest[-1]
            track.spans.append(slice(given, given := given + len(own)))
            yield own


def _label(name: str) -> str:
    """One column's worth, also for readers that split at spaces or join what is in quotes."""
    return re.sub(r'[\s"]', "_", spreadsheet_text(name)) or "_"


def _header(name: str, context: Context, rows: int) -> str:
    joints, rate = context.card.skeleton.joints, f"{context.frame_rate:.6g}"
    header = {
        "DataRate": rate,
        "CameraRate": rate,
        "NumFrames": rows,
        "NumMarkers": len(joints),
        "Units": "m",
        "OrigDataRate": rate,
        "OrigDataStartFrame": 1,
        "OrigNumFrames": rows,
    }
    lines = [
        "PathFileType\t4\t(X/Y/Z)\t" + re.sub(r"[^\w.-]", "_", name, flags=re.ASCII),
        "\t".join(header),
        "\t".join(map(str, header.values())),
        "Frame#\tTime" + "".join(f"\t{_label(joint)}\t\t" for joint in joints),
        "\t" + "".join(f"\t{axis}{i + 1}" for i in range(len(joints)) for axis in "XYZ"),
    ]
    return "\n".join(lines) + "\n\n"


def _markers(tables: Iterable[np.ndarray], mounting: Mounting) -> Iterator[str]:
    written = 0
    for table in tables:
        rows, written = written + 1 + np.arange(len(table)), written + len(table)
        xyz = mounting.to_room(table["joints"]) @ _TO_OPENSIM.T
        yield as_lines([("%d", rows), ("%.6f", table["time_s"]), ("%.5f", xyz)], "\t", "NaN")


def _details(context: Context, tables: Iterable[np.ndarray]) -> Iterator[str]:
    names = ["time", "frame", "person", "held", *context.extra_columns, "posture", "speed_mps"]
    # `inDegrees` is about a model's coordinates, which these are not: nothing is to be converted.
    # In a file of version 1, OpenSim's `Storage` silently stops at the first NaN.
    yield "inDegrees=no\nDataType=double\nversion=3\nendheader\n"
    yield "\t".join(map(_label, names)) + "\n"
    for table in tables:
        columns = [
            ("%.6f", table["time_s"]),
            ("%d", np.c_[table["frame"], table["person"], table["state"] == "held"]),
            ("%.5f", table["radius"]),
            ("%.2f", table["angles"]),
            ("%d", (table["posture"][:, None] == _POSTURES).argmax(axis=1)),
            ("%.5f", table["speed_mps"]),
        ]
        yield as_lines(columns, "\t", "NaN")
