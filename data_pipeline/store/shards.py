"""The files of prepared data: a tf.train.Example a frame in TFRecord shards, and their index.

Written and read without TensorFlow, whose import costs every process seconds.
"""

import os
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple

import google_crc32c
import numpy as np
from google.protobuf import descriptor_pb2, message_factory, text_format

from data_pipeline.io.progress import progress
from data_pipeline.records import Recording

INDEX = "index.npy"
RECORD_PLACE = [("shard", "<i4"), ("offset", "<i8"), ("size", "<i4")]  # Every index starts so.
INDEX_ROW = np.dtype([*RECORD_PLACE, ("points", "<i4"), ("number", "<i8"), ("time_s", "<f8")])

# The part of tf.train.Example that holds named bytes. On the wire, a map is a list of entries.
_SCHEMA = """
name: "w2b/example.proto" package: "w2b"
message_type { name: "Example" field { name: "features" number: 1 type_name: "Features" } }
message_type {
  name: "Features" field { name: "entries" number: 1 type_name: "Entry" label: LABEL_REPEATED } }
message_type {
  name: "Entry" field { name: "key" number: 1 type: TYPE_STRING }
  field { name: "feature" number: 2 type_name: "Feature" } }
message_type { name: "Feature" field { name: "bytes_list" number: 1 type_name: "Bytes" } }
message_type { name: "Bytes" field { name: "value" number: 1 type: TYPE_BYTES } }
"""
_Example = message_factory.GetMessages(
    [text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto())]
)["w2b.Example"]


class StoredFrame(NamedTuple):
    points: np.ndarray  # [points, channels]
    joints: np.ndarray  # [people, joints, 3]; no people where there are no labels
    valid: np.ndarray  # [people, joints]


def shard_name(shard: int) -> str:
    return f"frames-{shard:05d}.tfrecord"


def write_shard(recording: Recording, folder: Path, shard: int) -> np.ndarray:
    """Returns its rows of the index."""
    rows = np.empty(len(recording), INDEX_ROW)
    frames = progress(recording, len(recording), "frames", "Writing")
    with (folder / shard_name(shard)).open("wb") as file:
        for i, (number, time_s, points) in enumerate(frames):
            arrays = {"points": np.asarray(points, "<f4")}
            if poses := recording.poses:
                arrays["joints"] = np.asarray(poses.joints[i], "<f4")
                arrays["valid"] = np.asarray(poses.valid[i], bool)
            place = write_record(file, {name: values.tobytes() for name, values in arrays.items()})
            rows[i] = (shard, *place, len(points), number, time_s)
        file.flush()
        os.fsync(file.fileno())
    return rows


def write_record(file: BinaryIO, values: Mapping[str, bytes]) -> tuple[int, int]:
    """Returns its offset and its size."""
    example = _Example()
    for name, value in values.items():
        example.features.entries.add(key=name).feature.bytes_list.value = value
    record = example.SerializeToString()
    length = struct.pack("<Q", len(record))
    file.write(length + _checksum(length))
    offset = file.tell()
    file.write(record + _checksum(record))
    return offset, len(record)


def _checksum(data: bytes) -> bytes:
    """TFRecord's masked CRC."""
    crc = google_crc32c.value(data)
    return struct.pack("<I", (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF)


def read_record(folder: Path, shard: int, offset: int, size: int) -> dict[str, bytes]:
    descriptor = os.open(f"{folder}/{shard_name(shard)}", os.O_RDONLY)
    try:
        record = os.pread(descriptor, size, offset)
    finally:
        os.close(descriptor)
    return {e.key: e.feature.bytes_list.value for e in _Example.FromString(record).features.entries}


def read_frame(folder: Path, row: np.void, channels: int, joints: int) -> StoredFrame:
    shard, offset, size, count, _, _ = row.item()
    found = read_record(folder, shard, offset, size)
    people = len(found.get("valid", b"")) // max(joints, 1)
    return StoredFrame(
        np.ndarray((count, channels), "<f4", found["points"]),
        np.ndarray((people, joints, 3), "<f4", found.get("joints", b"")),
        np.ndarray((people, joints), bool, found.get("valid", b"")),
    )
