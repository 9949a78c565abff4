"""A request's tensors as arrays, checked against the signature before any work is done."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from data_pipeline.windows import Arrays
from w2b_tf.serving.server.api import MOST_VALUES, Message, RequestError
from w2b_tf.serving.server.configs import MOST_ROWS

# By NumPy's kind. TF Serving answers in these fields, and many clients read no `tensor_content`.
_FIELDS = {
    "f": (tf.float32, "float_val"),
    "i": (tf.int32, "int_val"),
    "b": (tf.bool, "bool_val"),
    "O": (tf.string, "string_val"),
}

Reader = Callable[[str, Any, Message], np.ndarray]


def read_inputs(given: Mapping[str, Any], signature: Message, read: Reader) -> Arrays:
    """`read` is `from_json` or `from_proto`."""
    if set(given) != set(signature.inputs):
        raise RequestError(f"The inputs must be {sorted(signature.inputs)}, not {sorted(given)}.")
    inputs = {name: read(name, given[name], info) for name, info in signature.inputs.items()}
    rows = {name: len(values) for name, values in sorted(inputs.items())}
    if len(set(rows.values())) > 1:
        raise RequestError(f"Every input must have the same number of rows, not {rows}.")
    return inputs


def from_json(name: str, value: Any, info: Message) -> np.ndarray:
    dtype = tf.as_dtype(info.dtype)
    try:
        # As objects: left to guess, NumPy would widen every value to the longest string.
        nested = np.array(value, object)
    except ValueError:
        nested = np.array([None])
    if not set(map(type, nested.ravel().tolist())) <= ({int} if dtype.is_integer else {int, float}):
        raise RequestError(
            f"{name}: must hold only {dtype.name} numbers, in lists of equal length. "
            "Pad clouds to one size, and give their true sizes in `lengths`."
        )
    shape, wanted = nested.shape, _shape(info.tensor_shape)
    if not nested.size:  # An empty list cannot show the sizes within it.
        shape += tuple(max(size, 0) for size in wanted[len(shape) :])
    _check_shape(name, shape, wanted)
    try:
        with np.errstate(over="ignore"):  # Infinite, which the model takes as not valid.
            return nested.astype(dtype.as_numpy_dtype).reshape(shape)
    except OverflowError:
        raise RequestError(f"{name}: has a number too large for {dtype.name}.") from None


def from_proto(name: str, tensor: Message, info: Message) -> np.ndarray:
    if tensor.dtype != info.dtype:
        raise RequestError(f"{name}: its dtype must be {tf.as_dtype(info.dtype).name}.")
    shape = _shape(tensor.tensor_shape)
    _check_shape(name, shape, _shape(info.tensor_shape))
    try:
        return tf.make_ndarray(tensor)
    except ValueError:
        raise RequestError(f"{name}: its values do not fit its shape, {list(shape)}.") from None


def to_proto(values: np.ndarray, tensor: Message) -> None:
    dtype, field = _FIELDS[values.dtype.kind]
    tensor.dtype = dtype.as_datatype_enum
    for size in values.shape:
        tensor.tensor_shape.dim.add(size=size)
    getattr(tensor, field).extend(values.ravel().tolist())


def _shape(shape: Message) -> tuple[int, ...]:
    return tuple(dim.size for dim in shape.dim)


def _check_shape(name: str, shape: Sequence[int], wanted: Sequence[int]) -> None:
    pairs = zip(shape, wanted, strict=False)
    if len(shape) != len(wanted) or any(size < 0 or want not in (size, -1) for size, want in pairs):
        sizes = ", ".join("any" if size < 0 else str(size) for size in wanted)
        raise RequestError(f"{name}: its shape must be [{sizes}], not {list(shape)}.")
    if not 1 <= shape[0] <= MOST_ROWS:
        raise RequestError(f"{name}: has {shape[0]} rows. Send 1 to {MOST_ROWS} in a request.")
    if math.prod(shape) > MOST_VALUES:
        raise RequestError(f"{name}: has over {MOST_VALUES:,} values. Send fewer rows or points.")
