"""Prepared data: one tf.train.Example a frame in TFRecord shards, and an index to find each."""

import functools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from data_pipeline import files, manifest
from data_pipeline.errors import InputError
from data_pipeline.manifest import Manifest, RecordingEntry
from data_pipeline.records import Dataset, Piece, Recording

SHARD_BYTES = 64 << 20
CACHE_BYTES = 128 << 20

_INDEX = "index.npy"
_INDEX_ROW = np.dtype(
    [
        ("shard", "<i4"),
        ("offset", "<i8"),
        ("size", "<i4"),
        ("points", "<i4"),
        ("number", "<i8"),
        ("time_s", "<f8"),
    ]
)
# TFRecord puts a length and its checksum before each record, and a checksum after it.
_HEAD, _TAIL = 12, 4


class StoredFrame(NamedTuple):
    points: np.ndarray  # [points, channels]
    joints: np.ndarray  # [people, joints, 3]; no people where there are no labels
    valid: np.ndarray  # [people, joints]


def _shard_name(shard: int) -> str:
    return f"frames-{shard:05d}.tfrecord"


def write_store(
    dataset: Dataset, folder: Path, format_name: str, shard_bytes: int = SHARD_BYTES
) -> Manifest:
    files.require_unused(folder, "--out")
    with files.whole(folder) as draft:
        draft.mkdir()
        entries, layout = _write_frames(dataset.recordings, draft, shard_bytes)
        _check_splits(dataset, entries)
        channels, intensity, skeleton = layout
        written = Manifest(
            format_version=manifest.FORMAT_VERSION,
            kind="points" if channels else "poses",
            format=format_name,
            simulated=dataset.simulated,
            channels=channels,
            intensity=intensity,
            skeleton=skeleton,
            recordings=tuple(entries),
            splits=dataset.splits,
            sha256={path.name: files.sha256(path) for path in sorted(draft.iterdir())},
            notes=dataset.notes,
        )
        files.write_json(draft / manifest.FILE_NAME, written)
    return written


def _write_frames(
    recordings: Iterable[Recording], folder: Path, shard_bytes: int
) -> tuple[list[RecordingEntry], tuple]:
    entries, index, layouts = [], [], set()
    shard = offset = 0
    writer = tf.io.TFRecordWriter(str(folder / _shard_name(shard)))
    try:
        for r in recordings:
            layouts.add((r.channels, r.intensity, r.poses.skeleton if r.poses else None))
            if len(layouts) > 1:
                raise InputError(f"{r.name}: its channels or skeleton differ from the others'.")
            rows = np.empty(len(r), _INDEX_ROW)
            for i, record in enumerate(_records(r)):
                if offset >= shard_bytes:
                    writer.close()
                    shard, offset = shard + 1, 0
                    writer = tf.io.TFRecordWriter(str(folder / _shard_name(shard)))
                writer.write(record)
                place = (shard, offset + _HEAD, len(record))
                rows[i] = (*place, r.lengths[i], r.frame_numbers[i], r.time_s[i])
                offset += _HEAD + len(record) + _TAIL
            index.append(rows)
            entries.append(
                RecordingEntry(r.name, len(r), len(r.points), r.frame_rate, r.subject, r.action)
            )
    finally:
        writer.close()
    if not sum(map(len, index)):
        raise InputError("The source has no frames, so there is nothing to prepare.")
    np.save(folder / _INDEX, np.concatenate(index))
    return entries, layouts.pop()


def _records(recording: Recording) -> Iterator[bytes]:
    for i, frame in enumerate(recording):
        example = tf.train.Example()
        feature = example.features.feature
        feature["points"].bytes_list.value.append(frame.points.astype("<f4").tobytes())
        if poses := recording.poses:
            feature["joints"].bytes_list.value.append(poses.joints[i].astype("<f4").tobytes())
            feature["valid"].bytes_list.value.append(poses.valid[i].astype(bool).tobytes())
        yield example.SerializeToString(deterministic=True)


def _check_splits(dataset: Dataset, entries: list[RecordingEntry]) -> None:
    frames = {entry.name: entry.frames for entry in entries}
    if len(frames) < len(entries):
        raise InputError("Two recordings have the same name. Give each its own.")
    for name, split in dataset.splits.items():
        previous = Piece("", 0, 0)
        for piece in sorted(piece for pieces in split.values() for piece in pieces):
            earliest = previous.stop if piece.recording == previous.recording else 0
            if not earliest <= piece.start <= piece.stop <= frames.get(piece.recording, -1):
                raise InputError(f"Split {name}: {piece} overlaps another or is out of range.")
            previous = piece


class Store:
    """Reads any frame by its position in the whole data, so shuffling needs no buffer."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = Manifest.read(folder)
        for name, digest in self.manifest.sha256.items():
            path = folder / name
            if not path.is_file() or files.sha256(path) != digest:
                fault = "cut off or changed" if path.exists() else "missing"
                raise InputError(f"{path}: {fault}. Restore it, or run `w2b prepare` again.")
        self.index = np.load(folder / _INDEX, allow_pickle=False)
        counts = [entry.frames for entry in self.manifest.recordings]
        self.recording_of = np.repeat(np.arange(len(counts)), counts)
        names = (entry.name for entry in self.manifest.recordings)
        self._first = dict(zip(names, np.cumsum([0, *counts[:-1]]), strict=True))
        # Windows overlap, so most frames are asked for many times. Each also costs Python ~600 B.
        capacity = int(CACHE_BYTES / (self.index["size"].mean() + 600))
        self.frame = functools.lru_cache(capacity)(self._read_frame)

    def positions(self, piece: Piece) -> np.ndarray:
        return self._first[piece.recording] + np.arange(piece.start, piece.stop)

    def _read_frame(self, position: int) -> StoredFrame:
        shard, offset, size, count, _, _ = self.index[position].item()
        descriptor = os.open(f"{self.folder}/{_shard_name(shard)}", os.O_RDONLY)
        try:
            record = os.pread(descriptor, size, offset)
        finally:
            os.close(descriptor)
        feature = tf.train.Example.FromString(record).features.feature
        points, joints, valid = (
            np.frombuffer(b"".join(feature[name].bytes_list.value), dtype)
            for name, dtype in (("points", "<f4"), ("joints", "<f4"), ("valid", "?"))
        )
        width = len(self.manifest.skeleton.joints) if self.manifest.skeleton else 1
        return StoredFrame(
            points.reshape(count, len(self.manifest.channels)),
            joints.reshape(-1, width, 3),
            valid.reshape(-1, width),
        )

    def labels(self, positions: Iterable[int]) -> tuple[np.ndarray, np.ndarray]:
        """The first person's joints and their validity. Nothing is valid where there is nobody."""
        frames = [self.frame(int(position)) for position in positions]
        width = len(self.manifest.skeleton.joints) if self.manifest.skeleton else 0
        joints = np.zeros((len(frames), width, 3), np.float32)
        valid = np.zeros((len(frames), width), bool)
        for i, frame in enumerate(frames):
            if len(frame.joints):
                joints[i], valid[i] = frame.joints[0], frame.valid[0]
        return joints, valid

    def whole_poses(self, pieces: Sequence[Piece]) -> np.ndarray:
        """[poses, joints, 3]: the first person, wherever all their joints are known."""
        joints, valid = self.labels(p for piece in pieces for p in self.positions(piece))
        return joints[valid.all(axis=1)]
