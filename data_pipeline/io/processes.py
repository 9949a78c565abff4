"""Work in other processes, which end with their parent."""

import importlib
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from multiprocessing.connection import Connection
from types import ModuleType
from typing import Any, TypeVar

from data_pipeline.errors import InputError

T = TypeVar("T")

GRACE_S = 10  # For a worker that has had the same Ctrl-C to save its checkpoint.
_KILLED = "The process that did the work was killed, perhaps for want of memory."


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_in_subprocess(function: Callable[..., T], *arguments: Any, setup: str) -> T:
    """Gives the function's result or its exception. The process first imports `setup`."""
    # On Linux, workers are forked from one that has imported it, which saves seconds each.
    context: Any = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
    context.set_forkserver_preload([setup])
    receiver, sender = context.Pipe(duplex=False)
    worker = context.Process(target=_serve, args=(sender, setup, function, arguments))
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
        raise InputError(_KILLED) from None
    finally:
        worker.join(GRACE_S)
        worker.terminate()
        worker.join()
        receiver.close()
    if error:
        raise error
    return result


def _serve(sender: Connection, setup: str, function: Callable[..., Any], arguments: tuple) -> None:
    _end_with_parent(signal.SIGTERM)  # Training answers this with a checkpoint.
    answer: tuple[Any, BaseException | None]
    try:
        importlib.import_module(setup)
        answer = function(*arguments), None
    except (InputError, OSError, KeyboardInterrupt) as error:
        answer = None, error
    except Exception:  # Not all of TensorFlow's exceptions can be sent.
        answer = None, RuntimeError(traceback.format_exc())
    if (parent := multiprocessing.parent_process()) and parent.is_alive():
        sender.send(answer)


def map_in_subprocesses(
    workers: int, function: Callable[..., T], *arguments: Iterable[Any]
) -> Generator[T, None, None]:
    """In order. One worker is this process."""
    if workers <= 1:
        yield from map(function, *arguments)
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), join_pool)
    try:
        yield from pool.map(function, *arguments)
    except BrokenExecutor as error:
        raise InputError(f"{_KILLED} Go on with --workers 1.") from error
    finally:
        pool.shutdown(cancel_futures=True)


def join_pool() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer.
    _end_with_parent(signal.SIGKILL)


def _end_with_parent(ending: signal.Signals) -> None:
    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os.kill(os.getpid(), ending)

    threading.Thread(target=wait, daemon=True).start()
