"""A short run spends most of its time on building graphs. These settings shorten that."""

import gc
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import keras
import tensorflow as tf

GRAPPLER_STEPS = 100  # It takes about half a second a graph, and saves a few percent of each step.
_NO_GRAPPLER = "disable_meta_optimizer"


@contextmanager
def quick_tracing() -> Iterator[None]:
    """It changes no graph, and leaves the process's settings as it found them."""
    with ExitStack() as stack:
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(100_000)  # Each full collection walks all of TensorFlow's modules.
        # The filters add frames to every call, and every op records its stack.
        for library in (tf.debugging, keras.config):
            if library.is_traceback_filtering_enabled():
                stack.callback(library.enable_traceback_filtering)
                library.disable_traceback_filtering()
        yield


@contextmanager
def optimised_for(steps: int) -> Iterator[None]:
    """Graphs that first run inside skip Grappler, unless so many steps repay its time."""
    options = tf.config.optimizer.get_experimental_options()
    before = options.get(_NO_GRAPPLER, False)
    tf.config.optimizer.set_experimental_options({_NO_GRAPPLER: before or steps < GRAPPLER_STEPS})
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({_NO_GRAPPLER: before})
