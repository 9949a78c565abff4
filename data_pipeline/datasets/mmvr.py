"""MMVR, in whole or in part, and any other folders of frames in its layout."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from data_pipeline.camera.coco import with_labels
from data_pipeline.datasets.mmvr_splits import OVERFIT_CAVEAT, make_splits
from data_pipeline.errors import InputError
from data_pipeline.heatmaps import mmvr_files
from data_pipeline.heatmaps.records import HeatmapRecording
from data_pipeline.options import Options
from data_pipeline.records import OVERFIT, Dataset, Pending

MAX_DEPTH = 5  # Of a folder of frames, below the source.

_SEGMENT = re.compile(r"d\ds\d/\d{3}")
_SKIPPED = re.compile(r"\..*|__MACOSX|segment_\d+_\d+")  # The last is RETR's regrouped copy.


def read(source: Path, options: Options) -> Dataset:
    root = Path(os.path.abspath(source))
    folders: dict[str, Path] = {}
    for folder in _frame_folders(root, MAX_DEPTH, set()) if root.is_dir() else ():
        if (other := folders.setdefault(_name(root, folder), folder)) != folder:
            raise InputError(
                f"{folder}: is the same segment as {other}. Move one of them out of {source}."
            )
    if not folders:
        is_packed = source.suffix == ".zip" or any(root.glob("*.zip"))
        raise InputError(
            f"{source}: has no frames such as d1s1/000/00000_radar.npz. "
            + ("Unpack the archives first. " if is_packed else "")
            + "Give a folder that holds MMVR's sessions, or the --out folder of `w2b process`."
        )
    folders = dict(sorted(folders.items()))
    splits, notes = make_splits({n: len(mmvr_files.frame_numbers(f)) for n, f in folders.items()})
    recordings = []
    for name, folder in folders.items():
        labels = _labels_file(name, len(folders), options.labels) if options.labels else None
        reader = partial(_read_folder, folder, labels, options)
        recordings.append(Pending(name, reader, [folder, labels] if labels else [folder]))
    caveats = (OVERFIT_CAVEAT,) * (OVERFIT in splits)
    return Dataset(recordings, splits, tuple(notes), caveats=caveats, source=root)


def _frame_folders(folder: Path, depth: int, seen: set[Path]) -> Iterator[Path]:
    """Links are followed, as people spread 80 GB over several disks."""
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    if len(mmvr_files.frame_numbers(folder)):
        yield folder
    with os.scandir(folder) as entries:
        inner = [e.name for e in entries if depth and e.is_dir() and not _SKIPPED.fullmatch(e.name)]
    for name in sorted(inner):
        yield from _frame_folders(folder / name, depth - 1, seen)


def _name(root: Path, folder: Path) -> str:
    if _SEGMENT.fullmatch(segment := f"{folder.parent.name}/{folder.name}"):
        return segment
    return folder.name if folder == root else folder.relative_to(root).as_posix()


def _labels_file(name: str, recordings: int, given: Path) -> Path:
    path = given / f"{name}.json" if given.is_dir() else given
    if not path.is_file():
        raise InputError(f"{path}: no such file. Recording {name} needs its COCO labels there.")
    if path == given and recordings > 1:
        raise InputError(
            f"{given}: is one file, for {recordings} recordings. Give --labels a folder with a "
            f"file for each, as in {name}.json."
        )
    return path


def _read_folder(folder: Path, labels: Path | None, options: Options) -> HeatmapRecording:
    recording = mmvr_files.read_recording(folder, options.frame_rate)
    recording.maps(int(recording.frame_numbers[0]))  # Wrong maps fail now, and not in training.
    if labels:
        return with_labels(recording, labels, options)
    unmatched = set(mmvr_files.frame_numbers(folder, "bbox")) - set(recording.frame_numbers)
    return replace(recording, losses={"labels_without_maps": len(unmatched)})
