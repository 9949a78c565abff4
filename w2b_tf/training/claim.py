"""What must hold before a team trains: one lock, one folder and one request."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from data_pipeline.errors import InputError
from data_pipeline.files import remove_drafts
from data_pipeline.manifest import Manifest
from w2b_tf.training import run as runs
from w2b_tf.training.request import Request
from w2b_tf.training.team import Team

STALE_FOLDER = "One of them has an outdated view of the run's folder. Start them all again."


@contextmanager
def claimed(request: Request, team: Team) -> Iterator[None]:
    """The leader holds the run's lock for all."""
    with team.reporting_losses(), ExitStack() as stack:
        team.lead(stack.enter_context, runs.locked(request.run))
        team.lead(remove_drafts, request.run)
        if team.size > 1:
            _require_one_folder(request.run, team)
            team.require_same(_described(request), "Give each the same flags, data and w2b-tf.")
        _require_rows(request, team.strategy.num_replicas_in_sync)
        yield


def agreed_run(folder: Path, team: Team) -> runs.Run:
    """The run as the leader has recorded it."""
    run = runs.Run(folder)
    stages = {
        f"stage {name}": f"{run.stage_folder(name).name} {'un' * (not run.finished(name))}finished"
        for name in run.plan.recipe.stages()
    }
    team.require_same(stages, STALE_FOLDER)
    return run


def _require_one_folder(folder: Path, team: Team) -> None:
    mark = folder / team.exchange(f".partial-{secrets.token_hex(8)}")[0]
    team.lead(mark.touch)
    seen = team.exchange(folder.is_dir() and mark in folder.iterdir())
    team.lead(mark.unlink)
    if not all(seen):
        raise InputError(
            f"{folder}: worker {seen.index(False)} does not see what worker 0 writes in the run's "
            "folder. Give every worker the same --run, on a file system that they share."
        )


def _described(request: Request) -> dict[str, Any]:
    """Data counts by what it holds, so each machine may have its own copy."""
    folders = {"data": [request.data]} | {kind: getattr(request, kind) for kind in runs.EXTRA_DATA}
    return {
        "the release of w2b-tf": version("w2b-tf"),
        "--recipe": request.recipe_name,
        "--split": request.split,
        "--seed": request.seed,
        "the stages to train": request.stages,
        **request.recipe.flat(),
        **{
            f"the fingerprint of --{flag}": [
                Manifest.read(folder).fingerprint for folder in given if folder.exists()
            ]
            for flag, given in folders.items()
        },
    }


def _require_rows(request: Request, replicas: int) -> None:
    for name in request.stages:
        if (batch := getattr(request.recipe, name).batch) < replicas:
            raise InputError(
                f"{name}: a batch of {batch} cannot be shared among {replicas} replicas. "
                f"Use fewer, or --set {name}.batch={replicas} or more."
            )
