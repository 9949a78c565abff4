"""The work on a run's data that needs no TensorFlow, and so can go to other processes.

They import the main script again, which a user's own may not expect. So only `w2b train` has them.
"""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from absl import logging

from data_pipeline.io.processes import cores, join_pool
from data_pipeline.preparation import write_store
from data_pipeline.store.manifest import Manifest
from w2b_tf.training.recipes import RunData
from w2b_tf.training.registry import family_of
from w2b_tf.training.request import Request
from w2b_tf.training.run import locked

MINUTES_A_WORKER = 5  # Of scenes. Fewer are simulated sooner than a process starts.
MOST_WORKERS = 4  # Of those that share the cores with training.


def simulate(request: Request, workers: int = 1) -> Request:
    """Writes the simulated data that the request still lacks, and gives what is left of it."""
    family, minutes = family_of(request.recipe), request.scene_minutes
    if request.simulate and request.start:
        logging.info("Simulating other people, so that the model keeps its skills.")
        scenes = family.rehearsal_data(request.recipe, request.start.record.facts)
        write_store(scenes, request.data, "simulated")
    elif request.simulate:
        logging.info("No --data was given, so simulating some.")
        write_store(family.task.demo_data(), request.data, "simulated")
    skeleton = Manifest.read(request.data).skeleton
    if minutes and skeleton:
        logging.info("Simulating %g minutes of other people to train on.", minutes)
        scenes = family.simulate_scenes(request.recipe, minutes, skeleton)
        workers = min(workers, int(minutes // MINUTES_A_WORKER))
        write_store(scenes, request.extra["simulation"][0], "simulated", workers)
    return replace(request, simulate=False, scene_minutes=0)


@contextmanager
def head_start(request: Request) -> Iterator[tuple[Request, RunData | None]]:
    """The arguments for `train`. Spare cores go on reading the data while it starts."""
    if request.scene_minutes:
        with locked(request.run):
            request = simulate(request, cores())
    if request.simulate or cores() == 1:
        yield request, None
        return
    with ExitStack() as stack:

        def start_pool() -> Executor:
            workers, spawning = min(cores() - 1, MOST_WORKERS), multiprocessing.get_context("spawn")
            pool = ProcessPoolExecutor(workers, spawning, join_pool)
            stack.callback(pool.shutdown, cancel_futures=True)
            return pool

        yield request, family_of(request.recipe).open_early(request, start_pool)
