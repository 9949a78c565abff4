"""The page of one run or of many: a chapter for each test set, and one for the costs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from w2b_tf.evaluation.comparison import Choices
from w2b_tf.evaluation.report.page import Chapter, write_page
from w2b_tf.evaluation.rows import into_rows, reference_row, tested_on
from w2b_tf.studies.cost_sections import cost_sections
from w2b_tf.training.run import Run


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
    data_names = _data_names(runs)

    chapters = []
    for own_runs, own_rows in zip(test_sets, rows, strict=True):
        reference = wanted if any(row.name == wanted for row in own_rows) else None
        task = own_runs[0].plan.family.task
        comparison = task.compare(own_runs, replace(choices, reference=reference))
        data, split, authors = tested_on(own_runs[0])
        heading = f"Split {split}{data_names[data]}" + ", authors' protocol" * authors
        chapters.append(Chapter(heading, task.report_sections(comparison), comparison.caveats))
    for data, name in data_names.items():
        own_rows = [row for row in every_row if row.runs[0].plan.data.fingerprint == data]
        sections = cost_sections(own_rows, measure_costs, choices.data)
        chapters.append(Chapter(f"Costs{name}", sections))
    write_page(path, title, chapters)


def _data_names(runs: Sequence[Run]) -> dict[str, str]:
    """For headings, by fingerprint. A page of one data set need not name it."""
    paths = {run.plan.data.fingerprint: Path(run.plan.data.path) for run in runs}
    return {key: f", on {path.name} ({key})" * (len(paths) > 1) for key, path in paths.items()}
