"""Refuses a SavedModel that could do more than compute, before TensorFlow loads any of it.

A graph is a program: loading one runs its restore and init ops, with all the user's rights.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from data_pipeline.errors import InputError
from w2b_tf.inference.allowed_ops import COMPUTING, RESTORING, SAVING
from w2b_tf.inference.export import GRAPH, unsafe_export

Message = Any  # Of a protocol buffer.
_INIT_OP = "saved_model_main_op"


def checked_graph(version: Path) -> bytes:
    """The content of the version's GRAPH."""
    try:
        content = (version / GRAPH).read_bytes()
        forbidden = forbidden_parts(content)
    except (OSError, DecodeError) as error:
        raise InputError(f"{version}: a file is missing or cut off. Export it again.") from error
    if forbidden:
        raise unsafe_export(version / GRAPH, forbidden)
    return content


def forbidden_parts(content: bytes) -> list[str]:
    graphs = SavedModel.FromString(content).meta_graphs
    if not graphs:
        raise DecodeError("It has no graph.")
    return sorted({part for graph in graphs for part in _forbidden(graph)})


def _forbidden(graph: Message) -> Iterator[str]:
    # Collections may hold further savers and init ops.
    yield from (f"collection {name}" for name in graph.collection_def if name != _INIT_OP)
    nodes, functions = graph.graph_def.node, graph.graph_def.library.function
    defined = {function.signature.name for function in functions}
    yield from _outside(COMPUTING, nodes, defined)

    saver = graph.saver_def
    save = _sealed_function(graph, saver.save_tensor_name, saver.restore_op_name)
    restore = _sealed_function(graph, saver.restore_op_name, saver.save_tensor_name)
    for function in functions:
        allowed = COMPUTING
        if function.signature.name == save:
            allowed |= SAVING
        elif function.signature.name == restore and _reads_only_its_argument(function):
            allowed |= RESTORING
        yield from _outside(allowed, function.node_def, defined)


def _outside(allowed: frozenset[str], nodes: Iterable[Message], defined: set[str]) -> Iterator[str]:
    for node in nodes:
        if node.op not in allowed:
            yield node.op
        # Where a function belongs, the name of an op could stand.
        yield from (name for name in _called(node) if name not in defined)


def _called(holder: Message) -> Iterator[str]:
    for value in holder.attr.values():
        for function in [value.func] if value.HasField("func") else value.list.func:
            yield function.name
            yield from _called(function)


def _sealed_function(graph: Message, entry: str, other_entry: str) -> str | None:
    """The function that one of the saver's two nodes calls, if nothing else leads to it."""
    nodes, functions = graph.graph_def.node, graph.graph_def.library.function
    caller = next((node for node in nodes if node.name == _node(entry)), None)
    if caller is None or "f" not in caller.attr:
        return None
    if [f"{name}:0" for name in caller.input[:1]] != [graph.saver_def.filename_tensor_name]:
        return None

    fetched = (*graph.signature_def.values(), *graph.collection_def.values(), *graph.asset_file_def)
    used = [other_entry, *re.findall(r'"(.*)"', "".join(map(str, fetched)))]
    if caller.name in map(_node, [*used, *(name for node in nodes for name in node.input)]):
        return None

    name = caller.attr["f"].func.name
    own = [function for function in functions if function.signature.name == name]
    others = [
        graph.object_graph_def,
        *graph.graph_def.library.gradient,
        *graph.graph_def.library.registered_gradients,
        *(node for node in nodes if node is not caller),
        *(function for function in functions if function.signature.name != name),
    ]
    if any(name.encode() in other.SerializeToString() for other in others):
        return None
    # TensorFlow's optimiser swaps a function for another that implements the same API.
    return name if len(own) == 1 and "api_implements" not in own[0].attr else None


def _reads_only_its_argument(function: Message) -> bool:
    prefix = [argument.name for argument in function.signature.input_arg[:1]]
    return all(node.input[:1] == prefix for node in function.node_def if node.op in RESTORING)


def _node(tensor: str) -> str:
    return tensor.lstrip("^").partition(":")[0]
