"""Tiny models spend their time on building graphs, not on running them. These shorten that."""

import fcntl
import gc
import os
from contextlib import contextmanager

import keras
import tensorflow as tf


def trace_faster():
    """For the whole process. It changes no graph."""
    gc.freeze()  # Or each full collection walks all of TensorFlow's modules.
    gc.set_threshold(20_000)
    # The filters add frames to every call, and every op records its stack.
    tf.debugging.disable_traceback_filtering()
    keras.config.disable_traceback_filtering()


@contextmanager
def unoptimised():
    """Without Grappler, which takes a quarter of a short training. Also a decorator.

    Rounding may differ, so runs whose bits are compared must all use it, or none. Keep it away
    from exports, costs and stored figures, and from at least one training of each family.
    """
    before = tf.config.optimizer.get_experimental_options().get("disable_meta_optimizer", False)
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": before})


def made_once(tmp_path_factory, name, make):
    """The folder that `make(folder)` filled, in whichever test process asked first."""
    base = tmp_path_factory.getbasetemp()
    home = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    folder, done = home / name, home / f"{name}.done"
    with (home / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            make(folder)
            done.touch()
    return folder
