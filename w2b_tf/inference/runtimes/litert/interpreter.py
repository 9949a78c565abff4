"""Opens an export's LiteRT file."""

import struct
from pathlib import Path
from typing import Any

from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.schema_py_generated import Model

from data_pipeline.errors import InputError
from w2b_tf.console import quiet_stderr
from w2b_tf.inference.export import LITERT, unsafe_export


def load_network(version: Path, threads: int) -> Any:
    return load_networks(version, threads)[0]


def load_networks(version: Path, threads: int) -> list[Any]:
    """One for each signature."""
    try:
        content = (version / LITERT).read_bytes()
        if not (custom := _custom_ops(content)):
            with quiet_stderr():  # It announces its delegate, and no setting turns that off.
                interpreter = Interpreter(model_content=content, num_threads=threads)
                interpreter.allocate_tensors()
            return list(map(interpreter.get_signature_runner, interpreter.get_signature_list()))
    except (OSError, ValueError, TypeError, struct.error) as error:
        raise InputError(f"{version / LITERT}: missing or cut off. Export it again.") from error
    raise unsafe_export(version / LITERT, custom)


def _custom_ops(content: bytes) -> list[str]:
    """The built-in ops only compute. A custom one may be any of TensorFlow's."""
    model = Model.GetRootAs(content)
    names = (model.OperatorCodes(i).CustomCode() for i in range(model.OperatorCodesLength()))
    return [name.decode() for name in names if name]
