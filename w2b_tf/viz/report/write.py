"""The page of one run or of many: a chapter for each test set, and one for the costs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from w2b_tf.evaluation.comparison import Choices
from w2b_tf.evaluation.rows import into_rows, reference_row, tested_on
from w2b_tf.training.run import Run
from w2b_tf.viz.report.costs import cost_sections
from w2b_tf.viz.report.page import Chapter, write_page


def write_report(
    runs: Sequence[Run],
    path: Path,
    title: str,
    choices: Choices | None = None,
    measure_costs: bool = True,
) -> None:
    """Replaces any file at `path`. Runs whose test data or protocol differ are never compared."""
    choices = choices or Choices()
    test_sets = [
        [r for r in runs if tested_on(r) == key] for key in dict.fromkeys(map(tested_on, runs))
    ]
    rows = [into_rows(own)[0] for own in test_sets]
    every_row = [row for own in rows for row in own]
    wanted = choices.reference and reference_row(every_row, choices.reference).name
    several_data = len({run.plan.data.fingerprint for run in runs}) > 1

    chapters = []
    for own_runs, own_rows in zip(test_sets, rows, strict=True):
        reference = wanted if wanted in (row.name for row in own_rows) else None
        task = own_runs[0].plan.task
        comparison = task.compare(own_runs, replace(choices, reference=reference))
        heading = _heading(own_runs[0], several_data)
        chapters.append(Chapter(heading, task.sections(comparison), comparison.caveats))
    chapters.append(Chapter("Costs", cost_sections(every_row, measure_costs)))
    write_page(path, title, chapters)


def _heading(run: Run, several_data: bool) -> str:
    data, split, authors = tested_on(run)
    of_data = f" of {Path(run.plan.data.path).name} ({data})" * several_data
    return f"Split {split}{of_data}" + ", authors' protocol" * authors
