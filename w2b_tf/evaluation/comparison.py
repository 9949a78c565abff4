"""Runs of one test set side by side: means over seeds, and differences from a reference row."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from data_pipeline.records import Subset
from w2b_tf.evaluation.rows import Row, into_rows, reference_row, require_comparable
from w2b_tf.evaluation.scores import scored
from w2b_tf.training.run import Run

SIMULATED = "SIMULATED DATA: these figures say nothing of a real radar."

Groups = Mapping[str, Sequence[str]]  # Each group's actions.


@dataclass(frozen=True)
class Choices:
    subset: Subset = "test"
    reference: str | None = None  # A row's name, or one of its runs.
    groups: Groups | None = None  # In place of the data's own.
    data: Path | None = None  # Where the runs' data is now.
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Spread:
    mean: float
    deviation: float | None  # The sample standard deviation, which one seed lacks.
    each: list[float]

    @classmethod
    def of(cls, values: Sequence[float | None]) -> "Spread | None":
        each = [float(value) for value in values if value is not None]
        if len(each) < len(values):
            return None
        return cls(float(np.mean(each)), float(np.std(each, ddof=1)) if each[1:] else None, each)


@dataclass(frozen=True)
class Difference:
    """A row less the reference, each as its mean over seeds."""

    mean: float
    interval: tuple[float, float] | None


class Comparison:
    """What the comparisons of every task have."""

    def __init__(self, runs: Sequence[Run], choices: Choices) -> None:
        require_comparable(runs)
        self.rows, repeats = into_rows(runs)
        self.reference = reference_row(self.rows, choices.reference)
        self.rows.sort(key=lambda row: row is not self.reference)
        self.notes = [*choices.notes, *repeats]
        self.scores = {
            row.name: [scored(run, choices.subset, choices.data) for run in row.runs]
            for row in self.rows
        }
        self.summary = self.scores[self.reference.name][0].summary
        caveats = [c for each in self.scores.values() for s in each for c in s.summary["caveats"]]
        self.caveats = [SIMULATED] * self.summary["simulated"] + list(dict.fromkeys(caveats))

    def spread_at(self, row: Row, *path: str | int, scale: float = 1) -> Spread | None:
        """Of any figure of `w2b evaluate --json`, by the keys that lead to it."""
        found: list[Any] = [scores.summary for scores in self.scores[row.name]]
        for key in path:
            found = [branch and branch[key] for branch in found]
        return Spread.of([figure and scale * figure for figure in found])

    def heading(self) -> dict[str, Any]:
        return {
            **{key: self.summary[key] for key in ("simulated", "split", "subset", "frames")},
            "caveats": self.caveats,
            "notes": self.notes,
            "reference": self.reference.name,
        }

    def about(self, row: Row) -> dict[str, Any]:
        return {
            "name": row.name,
            "recipe": row.runs[0].plan.recipe_name,
            "seeds": row.seeds,
            "runs": [str(run.folder) for run in row.runs],
            "budget": asdict(budget := row.budget()) | {"examples": budget.examples},
        }

    def as_json(self) -> dict[str, Any]:
        raise NotImplementedError
