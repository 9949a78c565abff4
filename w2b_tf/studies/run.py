"""Runs a study in its folder: `runs/`, then `tables/<split>/` and the page."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from absl import logging

from data_pipeline.errors import InputError
from data_pipeline.io.files import locked, read_json, remove_drafts, write_json
from w2b_tf.evaluation.scores import scored, scores_path
from w2b_tf.studies.compare import FILES, write_comparison
from w2b_tf.studies.plan import RUNS
from w2b_tf.studies.report import write_report
from w2b_tf.studies.work import Work, complete, is_done, plan_runs
from w2b_tf.training.isolation import isolated
from w2b_tf.training.request import Request
from w2b_tf.training.run import RECORD, Run

FORMAT_VERSION = 1
STUDY_RECORD = "study.json"
TABLES = "tables"
PAGE = "report.html"


@dataclass(frozen=True)
class StudyRecord:
    format_version: int
    runs: list[str]  # Those that the tables and the page show.


def require_own(folder: Path) -> None:
    """A study replaces its tables and its page, so it must know that it wrote them."""
    if (folder / STUDY_RECORD).is_file():
        read_json(folder / STUDY_RECORD, StudyRecord, FORMAT_VERSION)
    elif folder.exists():
        if not folder.is_dir() or (any(folder.glob("[!.]*")) and not (folder / RUNS).is_dir()):
            raise InputError(f"{folder}: already exists, and is not a study. Choose another --out.")
        for path in filter(Path.exists, (folder / TABLES, folder / PAGE)):
            raise InputError(
                f"{path}: `w2b study` did not write it, and would replace it. Move it away, or "
                "choose another --out."
            )


def work_left(requests: Sequence[Request]) -> list[Work]:
    """For the runs that are not done, each checked against the data."""
    waiting = [request for request in requests if not is_done(request)]
    if not waiting:
        return []
    logging.info("Checking %d run(s).", len(waiting))
    return isolated([request.recipe for request in waiting], plan_runs, waiting)


def run_study(
    requests: Sequence[Request], folder: Path, title: str, measure_costs: bool = True
) -> list[Path]:
    """Gives what it wrote. A run that fails does not hold up the others."""
    with locked(folder, f"{folder}: another `w2b study` is using it."):
        remove_drafts(folder)
        waiting = [work.request for work in work_left(requests)]
        failures = []
        for number, request in enumerate(requests, start=1):
            try:
                if request in waiting:
                    logging.info("\nRun %d of %d: %s", number, len(requests), request.run.name)
                    isolated([request.recipe], _complete_and_score, request)
                elif not scores_path(run := Run(request.run)).exists():
                    isolated([request.recipe], scored, run)
            except InputError as error:
                logging.error("%s", error)
                failures.append(f"{request.run.name}: {error}")
        if failures:
            raise InputError(
                f"{len(failures)} of {len(requests)} runs failed, so the tables and the page were "
                "not written. The other runs are kept.\n" + "\n".join(failures)
            )
        runs = [Run(request.run) for request in requests]
        tables = _write_tables(runs, folder)
        write_report(runs, folder / PAGE, title, measure_costs=measure_costs)
        return [*tables, folder / PAGE]


def others_in(folder: Path, requests: Sequence[Request]) -> list[str]:
    """The names of the runs in the folder that were not asked for."""
    asked = {request.run for request in requests}
    found = (record.parent for record in folder.glob(f"{RUNS}/[!.]*/{RECORD}"))
    return sorted(run.name for run in found if run not in asked)


def _complete_and_score(request: Request) -> None:
    scored(complete(request))


def _write_tables(runs: Sequence[Run], folder: Path) -> list[Path]:
    names = [run.folder.name for run in runs]
    write_json(folder / STUDY_RECORD, StudyRecord(FORMAT_VERSION, names))
    # Nothing of an earlier command may stand beside this one's results.
    (folder / PAGE).unlink(missing_ok=True)
    for earlier in list(folder.glob(f"{TABLES}/*/")):
        for name in FILES:
            (earlier / name).unlink(missing_ok=True)
        with suppress(OSError):  # It holds something of the user's.
            earlier.rmdir()
    splits = dict.fromkeys(run.plan.split for run in runs)
    for split in splits:
        write_comparison([run for run in runs if run.plan.split == split], folder / TABLES / split)
    return [folder / TABLES / split for split in splits]
