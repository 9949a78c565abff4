"""Work in a process of its own. TensorFlow never gives back all of a model's memory, nor a GPU."""

import importlib
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from types import ModuleType
from typing import Any, TypeVar

from data_pipeline.errors import InputError

T = TypeVar("T")
WORKER = "w2b_tf.training.subprocess_setup"
GRACE_S = 10  # For a worker that has had the same Ctrl-C to save its checkpoint.


def run_in_subprocess(function: Callable[..., T], *arguments: Any) -> T:
    """Calls a function of this package in a new process, and gives its result or its exception."""
    # On Linux, workers are forked from one that has imported TensorFlow, which saves seconds each.
    context: Any = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
    context.set_forkserver_preload([WORKER])
    receiver, sender = context.Pipe(duplex=False)
    worker = context.Process(target=_serve, args=(sender, function, arguments))
    # Hidden, because the worker would otherwise run the caller's script once more.
    script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        worker.start()
    finally:
        sys.modules["__main__"] = script
        sender.close()
    try:
        result, error = receiver.recv()
    except EOFError:
        raise InputError(
            "The process that did the work was killed, perhaps for want of memory."
        ) from None
    finally:
        worker.join(GRACE_S)
        worker.terminate()
        worker.join()
        receiver.close()
    if error:
        raise error
    return result


def _serve(sender: Connection, function: Callable[..., Any], arguments: tuple) -> None:
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    answer: tuple[Any, BaseException | None]
    try:
        importlib.import_module(WORKER)
        answer = function(*arguments), None
    except (InputError, OSError, KeyboardInterrupt) as error:
        answer = None, error
    except Exception:  # Not all of TensorFlow's exceptions can be sent.
        answer = None, RuntimeError(traceback.format_exc())
    if (parent := multiprocessing.parent_process()) and parent.is_alive():
        sender.send(answer)


def _stop_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)  # Training answers this with a checkpoint.
