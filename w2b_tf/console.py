"""Keeps standard error for what the user needs to read."""

import importlib.util
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import absl.logging

import data_pipeline
from data_pipeline.errors import install_advice


def log_plainly() -> None:
    """Our own notes as plain lines. Libraries speak only of errors."""
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    ours = (os.path.dirname(__file__), *data_pipeline.__path__)
    handler = logging.StreamHandler()
    handler.addFilter(lambda r: r.pathname.startswith(ours) or r.levelno >= logging.ERROR)
    logging.root.addHandler(handler)
    absl.logging.get_absl_logger().setLevel(logging.INFO)


def import_tensorflow() -> None:
    """Without the start-up notices that no setting turns off. `w2b doctor` still shows them."""
    if importlib.util.find_spec("tensorflow") is None:
        advice = install_advice(ModuleNotFoundError(name="tensorflow"))
        raise ModuleNotFoundError(advice, name="tensorflow")
    if "tensorflow" in sys.modules or os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") != "3":
        return
    with quiet_stderr():
        importlib.import_module("tensorflow")


@contextmanager
def quiet_stderr() -> Iterator[None]:
    """For what libraries print from C++."""
    sys.stderr.flush()
    kept = os.dup(2)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
