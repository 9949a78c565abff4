"""The table of capture formats. A new one is one file with a `read`, and one line here."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data_pipeline.captures import hex_text, paths, recorded_file, sense
from data_pipeline.captures.paths import PACKET_PIECES, REPLAY_PIECES, has_pieces, in_natural_order
from data_pipeline.captures.ti_stream import MAGIC
from data_pipeline.errors import InputError
from data_pipeline.options import Options
from data_pipeline.records import Recording

_HEAD_BYTES = 1 << 16
_PAPERWORK = re.compile(r"(licen[cs]e|readme|copying|notice)s?(\W|$)|.*\.(cfg|md)$", re.IGNORECASE)


class Format(NamedTuple):
    module: str  # Imported when it is needed, so that no reader slows another's start.
    suffixes: tuple[str, ...] = ()
    mark: bytes | None = None  # A pattern near the start of a file with any other suffix.
    is_folder: Callable[[Path], object] = lambda folder: False


def _is_bag_folder(folder: Path) -> bool:
    has_storage = any(path.suffix in (".db3", ".mcap", ".zstd") for path in folder.iterdir())
    return has_storage and (folder / "metadata.yaml").is_file()


FORMATS = {
    "w2b_recording": Format("recorded", (recorded_file.SUFFIX,)),
    "ti_packets": Format(
        "ti_packets",
        (".dat", ".bin"),
        re.escape(MAGIC) + b"|" + hex_text.MARK.pattern,
        lambda path: has_pieces(path, PACKET_PIECES),
    ),
    "ti_visualizer": Format(
        "ti_visualizer", (), rb'"frameData"\s*:', lambda path: has_pieces(path, REPLAY_PIECES)
    ),
    "rosbag": Format("rosbag", (".bag", ".db3", ".mcap"), None, _is_bag_folder),
    "radhar": Format("radhar", (), rb"(?<![^\r\n])\s?point_id:"),
    "csv": Format("point_csv", (".csv", ".tsv"), rb"(?i)\bx\b.{1,12}\by\b.{1,12}\bz\b.*[\r\n]+\d"),
}
# Too common to mean a capture in a folder, but a file that the user names gets a reader's verdict.
_LAST_RESORT = {".txt": "csv", ".json": "ti_visualizer"}


def format_of(path: Path) -> str | None:
    """The name of the format, if `path` is one capture."""
    if path.is_dir():
        return next((name for name, kind in FORMATS.items() if kind.is_folder(path)), None)
    if not path.is_file():
        return None
    if recorded_file.is_recording(path):  # Under any name: as a .dat, it would pass for packets.
        return "w2b_recording"
    for name, kind in FORMATS.items():
        if path.suffix.lower() in kind.suffixes:
            return name
    if path.suffix.lower() not in ("", ".txt", ".json", ".log", ".raw", ".cap", ".yaml"):
        return None
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    marked = (name for name, kind in FORMATS.items() if kind.mark and re.search(kind.mark, head))
    return next(marked, None)


def read_capture(path: Path, options: Options) -> Recording:
    """With all its points in memory."""
    recording = open_capture(path, options)
    return replace(recording, points=np.asarray(recording.points), tracks=dict(recording.tracks))


def open_capture(path: Path, options: Options) -> Recording:
    """A long capture's points stay in a temporary file, and are read as its frames are."""
    paths.require_exists(path)
    try:
        name = format_of(path) or (_LAST_RESORT.get(path.suffix.lower()) if path.is_file() else "")
        if not name:
            raise InputError(f"{path}: not a capture that w2b reads. {_remedy(path)}")
        recording = import_module(f"{__package__}.{FORMATS[name].module}").read(path, options)
    except OSError as error:
        raise InputError(
            f"{error.filename or path}: cannot be read ({error.strerror or error}). "
            "Check the file and its permissions."
        ) from error
    return sense.corrected(replace(recording, format=recording.format or name), options)


def find_captures(source: Path) -> list[Path]:
    """The source itself if it is one capture, or else every capture beneath it."""
    paths.require_exists(source)
    found = list(_captures_at(source, frozenset())) if source.is_dir() else [source]
    if not found:
        raise InputError(f"{source}: holds no capture that w2b reads. {_remedy(source)}")
    return found


def _captures_at(path: Path, above: frozenset[Path]) -> Iterator[Path]:
    if format_of(path):
        yield path
    elif path.is_dir() and path.resolve() not in above:  # A link may lead back up.
        for child in in_natural_order(path.iterdir()):
            if not (child.name.startswith(".") or _PAPERWORK.match(child.name)):
                yield from _captures_at(child, above | {path.resolve()})


def _remedy(path: Path) -> str:
    if path.suffix.lower() == ".cfg":
        return "It holds a radar's settings: give it with --cfg, beside the capture."
    if path.is_dir() and (inside := next(_captures_at(path, frozenset()), None)):
        return f"Give one of the captures in it, such as {inside}."
    return (
        "Give a recording of `w2b record`, points in a .csv, TI packets (.dat, .bin), the "
        "Industrial Visualizer's JSON, a ROS bag or a RadHAR .txt."
    )
