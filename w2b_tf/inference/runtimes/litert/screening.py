"""Refuses an export whose SavedModel has an op that no export of ours has, with no TensorFlow.

LiteRT never runs that graph. But such an export has been tampered with, and is not to be trusted.
"""

from collections.abc import Iterator
from pathlib import Path

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from data_pipeline.errors import InputError
from w2b_tf.inference.allowed_ops import COMPUTING, RESTORING, SAVING
from w2b_tf.inference.export import GRAPH, unsafe_export

# Field numbers: meta_graphs, graph_def, then node and op, or library, function, node_def and op.
_WAYS_TO_OPS = ((2, 2, 1, 2), (2, 2, 2, 1, 3, 2))


def screen_saved_model(version: Path) -> None:
    if (version / GRAPH).exists():
        content = (version / GRAPH).read_bytes()
        try:
            ops = {op.decode() for way in _WAYS_TO_OPS for op in _fields(content, way)}
        except (DecodeError, UnicodeError) as error:
            raise InputError(f"{version / GRAPH}: cut off. Export it again.") from error
        if others := ops - COMPUTING - SAVING - RESTORING:
            raise unsafe_export(version / GRAPH, sorted(others))


def _fields(message: bytes, way: tuple[int, ...]) -> Iterator[bytes]:
    for field in UnknownFieldSet(Empty.FromString(message)):
        if field.field_number == way[0] and isinstance(field.data, bytes):
            yield from _fields(field.data, way[1:]) if way[1:] else [field.data]
