"""Runs on heatmaps side by side: each score's mean and deviation over seeds.

Average precision is no sum over recordings, so a difference has no bootstrap interval.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from data_pipeline.errors import InputError
from data_pipeline.heatmaps.records import KEYPOINTS
from w2b_tf.evaluation.comparison import Choices, Comparison, Difference, Spread
from w2b_tf.evaluation.comparison_tables import budgets, difference_cell, headed, ranked
from w2b_tf.evaluation.detection.text import MEASURES, TITLES, explained
from w2b_tf.evaluation.rows import Row
from w2b_tf.evaluation.scores import Scores
from w2b_tf.training.run import Run
from w2b_tf.viz.table_formats import Cell, Table

# Each table's groups of scores, with their short names.
TABLES = {
    "Boxes": {"box": "", "confident_box": "over 0.5: "},
    "Keypoints": {"keypoint": "", "joint": "per joint: "},
    "Masks": {"person": "people alone: ", "two_class": "two-class mean: "},
}


class DetectionComparison(Comparison):
    def __init__(self, runs: Sequence[Run], choices: Choices) -> None:
        if choices.groups:
            raise InputError("--group does not apply to runs on heatmaps. Leave it out.")
        super().__init__(runs, choices)

    def groups(self, row: Row) -> dict[str, Any]:
        """The groups of scores that the row's model has, as its first seed got them."""
        return self.scores[row.name][0].summary["metrics"]

    def rows_with(self, group: str) -> list[Row]:
        return [row for row in self.rows if group in self.groups(row)]

    def spread(self, row: Row, metric: str) -> Spread | None:
        return Spread.of([scores.summary.get(metric) for scores in self.scores[row.name]])

    def difference(self, row: Row, metric: str) -> Difference | None:
        own, other = self.spread(row, metric), self.spread(self.reference, metric)
        if row is self.reference or not own or not other:
            return None
        return Difference(own.mean - other.mean, None)

    def as_json(self) -> dict[str, Any]:
        def figures(row: Row) -> dict[str, Any]:
            found = {}
            for key in (f"{name}_{k}" for name, g in self.groups(row).items() for k in g["scores"]):
                spread, gap = self.spread(row, key), self.difference(row, key)
                found[key] = spread and asdict(spread) | {"difference": gap and asdict(gap)}
            return found

        frames = {"frames": self.summary["frames"]}
        rows = [self.about(row) | frames | figures(row) for row in self.rows]
        return {"task": self.summary["task"], **self.heading(), "rows": rows}


def all_tables(c: DetectionComparison) -> list[Table]:
    tables = [table for title in TABLES for table in score_tables(c, title)]
    return [*tables, budgets(c)]


def score_tables(c: DetectionComparison, title: str) -> list[Table]:
    """The scores of the models that have them, and their differences from the reference."""
    names = TABLES[title]
    if not (rows := c.rows_with(next(iter(names)))):
        return []
    groups = {name: c.groups(rows[0])[name] for name in names}
    keys = {f"{n}_{k}": names[n] + MEASURES[k] for n, g in groups.items() for k in g["scores"]}
    columns = [ranked([c.spread(row, key) for row in rows], highest=True) for key in keys]
    lines: list[list[str | Cell]] = [
        [row.name, Cell(str(len(row.runs))), *cells]
        for row, *cells in zip(rows, *columns, strict=True)
    ]
    notes = ["Mean ± sample standard deviation over seeds."]
    for name, group in groups.items():
        counts = {k: n for k, n in group["counts"].items() if k != "detections"}  # All rows' alike.
        notes.append(f"{TITLES[name]}: {explained(group | {'counts': counts})}")
    table = Table(f"{title}, 0 to 100", ["model", "seeds", *keys.values()], lines, notes + c.notes)
    if rows[0] is not c.reference or len(rows) == 1:
        return [headed(c, table)]
    gaps = replace(
        table,
        title=f"{title}, difference from {c.reference.name}",
        columns=["model", *keys.values()],
        rows=[[r.name, *(difference_cell(c.difference(r, key)) for key in keys)] for r in rows[1:]],
        notes=["Above 0 is better. These are differences of the means, with no test of chance."],
    )
    return [headed(c, table), headed(c, gaps)]


def per_joint(c: DetectionComparison) -> tuple[list[str], dict[str, list[Spread | None]]]:
    """The joints that have labels, and each row's AP for them."""
    rows, path = c.rows_with("joint"), ("metrics", "joint", "per_joint")
    joints = [
        name for name in KEYPOINTS if rows and name in c.groups(rows[0])["joint"]["per_joint"]
    ]
    return joints, {r.name: [c.spread_at(r, *path, name, "ap") for name in joints] for r in rows}


@dataclass(frozen=True)
class DetectionScores(Scores):
    picture: str  # A few frames as a JPEG, in base 64. Empty if no frame has people.
