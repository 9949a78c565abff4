"""Prepared heatmaps on disk: the labels are in shards, and the maps stay in their own files."""

import os
import shutil
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from data_pipeline.heatmaps import mmvr_files
from data_pipeline.heatmaps.records import SHAPES, HeatmapFrame, HeatmapRecording, People
from data_pipeline.store import shards
from data_pipeline.store.manifest import RecordingEntry

FRAMES = "frames"  # The folder, within prepared data, of maps that had no files of their own.

Label = Literal["boxes", "keypoints", "masks", "radar_boxes"]
# The fields of `People` that each needs.
LABELS: dict[Label, set[str]] = {
    "boxes": {"boxes"},
    "keypoints": {"keypoints"},
    "masks": {"masks"},
    "radar_boxes": {"horizontal_boxes", "vertical_boxes"},
}
INDEX_ROW = np.dtype(
    [
        *shards.RECORD_PLACE,
        ("people", "<i4"),
        ("number", "<i8"),
        ("time_s", "<f8"),
        ("maps_checksum", "<u4"),
        *((label, "?") for label in LABELS),  # Whether the frame has it.
    ]
)


def write_shard(
    recording: HeatmapRecording, name: str, draft: Path, shard: int
) -> tuple[np.ndarray, RecordingEntry]:
    """Returns its rows of the index, and an entry for `settle`."""
    folder = recording.folder or draft / FRAMES / name
    if recording.folder is None:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
    rows, time_s = np.empty(len(recording), INDEX_ROW), recording.time_s
    with (draft / shards.shard_name(shard)).open("wb") as file:
        for i, number in enumerate(recording.frame_numbers.tolist()):
            people = recording.people(number)
            if recording.folder is None:
                mmvr_files.write_frame(folder, HeatmapFrame(number, recording.maps(number), people))
            known = {} if people is None else people.arrays()
            place = shards.write_record(file, {key: _encode(key, v) for key, v in known.items()})
            checksum = mmvr_files.maps_checksum(folder, number)
            has = [needed <= known.keys() for needed in LABELS.values()]
            rows[i] = (shard, *place, len(people or ()), number, time_s[i], checksum, *has)
        file.flush()
        os.fsync(file.fileno())
    described = recording.frame_rate, recording.subject, recording.action
    return rows, RecordingEntry(name, len(rows), 0, *described, folder=str(folder))


def settle(
    entries: Sequence[RecordingEntry], source: Path | None, draft: Path
) -> tuple[str | None, tuple[RecordingEntry, ...]]:
    """The manifest's `source`, and its entries with their folders within that. None for clouds."""
    root = source or draft / FRAMES
    folders = [Path(entry.folder) for entry in entries if entry.folder]
    kept = {*folders, *(parent for folder in folders for parent in folder.parents)}
    for stale in sorted(set((draft / FRAMES).glob("**/")) - kept):  # Of a run with other flags.
        shutil.rmtree(stale, ignore_errors=True)
    if not folders:
        return None, tuple(entries)
    pairs = zip(entries, folders, strict=True)
    settled = (replace(entry, folder=path.relative_to(root).as_posix()) for entry, path in pairs)
    return str(source or FRAMES), tuple(settled)


def read_people(folder: Path, row: np.void, with_masks: bool) -> People | None:
    if not row["boxes"]:
        return None
    found = shards.read_record(folder, int(row["shard"]), int(row["offset"]), int(row["size"]))
    wanted = (key for key in found if with_masks or key != "masks")
    return People(**{key: _decode(key, found[key]) for key in wanted})


def _encode(key: str, values: np.ndarray) -> bytes:
    if key == "masks":
        return zlib.compress(np.packbits(values).tobytes(), 1)
    return np.asarray(values, "<f4").tobytes()


def _decode(key: str, stored: bytes) -> np.ndarray:
    if key == "masks":
        bits = np.unpackbits(np.frombuffer(zlib.decompress(stored), np.uint8))
        return bits.view(bool).reshape(-1, *SHAPES[key])
    return np.frombuffer(stored, "<f4").reshape(-1, *SHAPES[key]).copy()
