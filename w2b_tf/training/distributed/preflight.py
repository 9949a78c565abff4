"""What must hold before the workers train: one lock, one folder and one request."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from data_pipeline.errors import InputError
from data_pipeline.io.drafts import PREFIX, remove_drafts
from w2b_tf.training import run as runs
from w2b_tf.training.distributed.workers import Workers
from w2b_tf.training.request import Request
from w2b_tf.training.run import DataLink

STALE_FOLDER = "One of them has an outdated view of the run's folder. Start them all again."


@contextmanager
def preflight(request: Request, workers: Workers) -> Iterator[None]:
    """The leader holds the run's lock for all."""
    with workers.reporting_losses(), ExitStack() as stack:
        workers.lead(stack.enter_context, runs.locked(request.run))
        workers.lead(remove_drafts, request.run)
        if workers.size > 1:
            _require_one_folder(request.run, workers)
            workers.require_same(_described(request), "Give each the same flags, data and w2b-tf.")
        _require_rows(request, workers.strategy.num_replicas_in_sync)
        yield


def agreed_run(folder: Path, workers: Workers) -> runs.Run:
    """The run as the leader has recorded it."""
    run = runs.Run(folder)
    stages = {
        f"stage {name}": f"{run.stage_folder(name).name} {'un' * (not run.finished(name))}finished"
        for name in run.plan.recipe.stages()
    }
    workers.require_same(stages, STALE_FOLDER)
    return run


def _require_one_folder(folder: Path, workers: Workers) -> None:
    mark = folder / workers.exchange(f"{PREFIX}{secrets.token_hex(4)}-mark")[0]
    workers.lead(mark.touch)
    seen = workers.exchange(folder.is_dir() and mark in folder.iterdir())
    workers.lead(mark.unlink)
    if not all(seen):
        raise InputError(
            f"{folder}: worker {seen.index(False)} does not see what worker 0 writes in the run's "
            "folder. Give every worker the same --run, on a file system that they share."
        )


def _described(request: Request) -> dict[str, Any]:
    """Data counts by what it holds, so each machine may have its own copy."""
    folders = {"data": (request.data,), **request.extra}
    return {
        "the release of w2b-tf": version("w2b-tf"),
        "--recipe": request.recipe_name,
        "--split": request.split,
        "--seed": request.seed,
        "the stages to train": request.stages,
        **request.recipe.flat(),
        **{
            f"the fingerprint of --{flag}": [
                DataLink.to(folder, request.run).identity for folder in given if folder.exists()
            ]
            for flag, given in folders.items()
        },
    }


def _require_rows(request: Request, replicas: int) -> None:
    for name in request.stages:
        if (batch := request.recipe.schedule(name).batch) < replicas:
            raise InputError(
                f"{name}: a batch of {batch} cannot be shared among {replicas} replicas. "
                f"Use fewer, or --set {name}.batch={replicas} or more."
            )
