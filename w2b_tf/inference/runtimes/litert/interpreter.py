"""Opens an export's LiteRT file."""

import struct
from pathlib import Path
from typing import Any

from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.schema_py_generated import Model

from data_pipeline.errors import InputError
from w2b_tf.inference.export import LITERT, unsafe_export


def load_network(version: Path, threads: int) -> Any:
    try:
        content = (version / LITERT).read_bytes()
        if not (custom := _custom_ops(content)):
            return Interpreter(model_content=content, num_threads=threads).get_signature_runner()
    except (OSError, ValueError, TypeError, struct.error) as error:
        raise InputError(f"{version / LITERT}: missing or cut off. Export it again.") from error
    raise unsafe_export(version / LITERT, custom)


def _custom_ops(content: bytes) -> list[str]:
    """The built-in ops only compute. A custom one may be any of TensorFlow's."""
    model = Model.GetRootAs(content)
    names = (model.OperatorCodes(i).CustomCode() for i in range(model.OperatorCodesLength()))
    return [name.decode() for name in names if name]
