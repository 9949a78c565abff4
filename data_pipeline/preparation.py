"""Writes prepared data a recording at a time, on several cores, and goes on after a stop."""

import hashlib
import os
import pickle
import shutil
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
from absl import logging

from data_pipeline.errors import InputError
from data_pipeline.heatmaps.records import HeatmapRecording
from data_pipeline.io import files
from data_pipeline.io.files import StrPath
from data_pipeline.io.processes import map_in_subprocesses
from data_pipeline.io.progress import progress
from data_pipeline.records import OVERFIT, Dataset, Intensity, Pending, Piece, Recording
from data_pipeline.skeletons import Skeleton
from data_pipeline.store import heatmap_shards, manifest, shards
from data_pipeline.store.manifest import Manifest, RecordingEntry

_WORK = "work"  # The folder, in the draft, of what only resuming needs.

Layout = tuple[tuple[str, ...], Intensity | None, Skeleton | None]


@dataclass(frozen=True)
class WrittenShard:
    """A recording whose shard is on disk."""

    format_version: int
    stamp: str  # Of what it was made from.
    sha256: str
    entry: RecordingEntry
    layout: Layout
    losses: dict[str, int]
    notes: tuple[str, ...]


def write_store(dataset: Dataset, folder: StrPath, format_name: str, workers: int = 1) -> Manifest:
    """Writes a data set as prepared data, which every command takes as --data.

    `folder` appears whole or not at all. Until then, the work is in a hidden one beside it.
    """
    folder = Path(folder)
    files.require_unused(folder, "--out")
    target = folder.resolve()
    draft = target.with_name(f".{target.name}.preparing")
    with files.locked(draft / _WORK, f"{folder}: another `w2b prepare` is writing it."):
        try:
            files.require_unused(folder, "--out")  # Another may have finished it just now.
            parts = _write_parts(dataset.recordings, draft, workers)
            written = _finish(dataset, parts, draft, format_name)
        except BaseException:
            if any((draft / _WORK).glob("*.json")):
                logging.info("The recordings done so far are kept in %s, to go on from.", draft)
            else:
                shutil.rmtree(draft)
            raise
        shutil.rmtree(draft / _WORK)
        files.publish(draft, target)
    return written


def _write_parts(
    sources: Sequence[Recording | Pending], draft: Path, workers: int
) -> dict[int, WrittenShard]:
    parts: dict[int, WrittenShard] = {}
    frames = 0
    slow = any(isinstance(source, Pending) for source in sources)
    jobs = partial(_write_part, draft), range(len(sources)), sources
    results = map_in_subprocesses(min(workers, len(sources)) if slow else 1, *jobs)
    with closing(results):
        shown = progress(results, len(sources), "recordings", "Preparing")
        for shard, part in enumerate(shown if sources[1:] else results):
            if part:
                first = next(iter(parts.values()), part)
                if part.layout != first.layout:
                    raise InputError(
                        f"{part.entry.name}: its channels, kind of intensity or skeleton differ "
                        f"from those of {first.entry.name}. Prepare the two apart."
                    )
                parts[shard] = part
                frames += part.entry.frames
    if not frames:
        raise InputError("The source has no frames, so there is nothing to prepare.")
    return parts


def _write_part(draft: Path, shard: int, source: Recording | Pending) -> WrittenShard | None:
    path, record = draft / shards.shard_name(shard), draft / _WORK / f"{shard}.json"
    stamp = _stamp(source) if isinstance(source, Pending) else ""
    if record.exists():
        part = files.read_json(record, WrittenShard, manifest.FORMAT_VERSION)
        if part.stamp == stamp and path.exists() and files.sha256(path) == part.sha256:
            return part
        record.unlink()

    r = source.read() if isinstance(source, Pending) else source
    if r is None:
        return None
    layout: Layout = ((), None, None)
    if isinstance(r, HeatmapRecording):
        rows, entry = heatmap_shards.write_shard(r, source.name, draft, shard)
    else:
        rows, entry = shards.write_shard(r, draft, shard), RecordingEntry.of(r, source.name)
        layout = (r.channels, r.intensity, r.poses.skeleton if r.poses else None)
    files.write_arrays(record.with_suffix(".npz"), {"rows": rows})
    part = WrittenShard(
        manifest.FORMAT_VERSION, stamp, files.sha256(path), entry, layout, dict(r.losses), r.notes
    )
    if stamp:
        files.write_json(record, part)
    return part


def _stamp(source: Pending) -> str:
    # The pickle is only digested. It covers the reader's options.
    reader = hashlib.sha256(pickle.dumps(source.read)).hexdigest()
    seen = [
        (os.path.abspath(path), status.st_size, status.st_mtime_ns)
        for path in source.files
        if path.exists() and (status := path.stat())
    ]
    return files.fingerprint([version("w2b-tf"), source.name, reader, seen])


def _finish(
    dataset: Dataset, parts: dict[int, WrittenShard], draft: Path, format_name: str
) -> Manifest:
    entries = tuple(part.entry for part in parts.values())
    _check_splits(dataset, entries)
    digests = {shards.shard_name(shard): part.sha256 for shard, part in parts.items()}
    for stale in {path.name for path in draft.iterdir()} - {*digests, _WORK, heatmap_shards.FRAMES}:
        (draft / stale).unlink()
    source, entries = heatmap_shards.settle(entries, dataset.source, draft)

    with files.atomic_write(draft / shards.INDEX) as path, path.open("wb") as file:
        shape = (sum(entry.frames for entry in entries),)
        row = heatmap_shards.INDEX_ROW if source else shards.INDEX_ROW
        header = {"descr": row.descr, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for shard in parts:
            rows = files.read_arrays(draft / _WORK / f"{shard}.npz", f"Delete {draft}.")["rows"]
            file.write(rows.data)

    channels, intensity, skeleton = next(iter(parts.values())).layout
    notes = [*dataset.notes, *(note for part in parts.values() for note in part.notes)]
    written = Manifest(
        format_version=manifest.FORMAT_VERSION,
        kind="heatmaps" if source else "points" if channels else "poses",
        format=format_name,
        simulated=dataset.simulated,
        channels=channels,
        intensity=intensity,
        skeleton=skeleton,
        recordings=entries,
        splits=dataset.splits,
        sha256={**digests, shards.INDEX: files.sha256(draft / shards.INDEX)},
        notes=tuple(dict.fromkeys(notes)),
        losses=dict(sum((Counter(part.losses) for part in parts.values()), Counter())),
        action_groups=dataset.action_groups,
        caveats=dataset.caveats,
        source=source,
        root_aligned=dataset.root_aligned,
    )
    files.write_json(draft / manifest.FILE_NAME, written)
    return written


def _check_splits(dataset: Dataset, entries: Sequence[RecordingEntry]) -> None:
    frames = {entry.name: entry.frames for entry in entries}
    if len(frames) < len(entries):
        raise InputError("Two recordings have the same name. Give each its own.")
    for name, split in dataset.splits.items():
        previous = Piece("", 0, 0)
        every = [piece for pieces in split.values() for piece in pieces]
        for piece in sorted(set(every) if name == OVERFIT else every):
            earliest = previous.stop if piece.recording == previous.recording else 0
            if not earliest <= piece.start <= piece.stop <= frames.get(piece.recording, -1):
                raise InputError(f"Split {name}: {piece} overlaps another or is out of range.")
            previous = piece
