"""A comparison as files: Markdown and LaTeX to read, and CSV with one figure a line."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from data_pipeline.io.files import atomic_write
from w2b_tf.evaluation.comparison import Choices, Comparison
from w2b_tf.evaluation.pose.text import TOPS
from w2b_tf.training.run import Run
from w2b_tf.viz.table_formats import latex, markdown, spreadsheet

FILES = ("comparison.md", "comparison.tex", "comparison.csv")
_COLUMNS = (
    "split subset model seeds group frames metric mean deviation reference difference low high"
)


def write_comparison(
    runs: Sequence[Run], folder: Path, choices: Choices | None = None
) -> Comparison:
    """Replaces any FILES in `folder`. The runs must share their test data."""
    comparison = runs[0].plan.family.task.compare(runs, choices or Choices())
    tables = runs[0].plan.family.task.tables(comparison)
    texts = markdown(tables), latex(tables), spreadsheet(_lines(comparison.as_json()))
    for name, text in zip(FILES, texts, strict=True):
        with atomic_write(folder / name) as draft:
            draft.write_text(text, encoding="utf-8")
    return comparison


def _lines(report: dict[str, Any]) -> Iterator[list[Any]]:
    yield [*_COLUMNS.split(), "caveats"]
    for row in report["rows"]:
        for group, frames, metric, figure in _figures(row):
            gap = figure.get("difference") or {}
            yield [
                *(report["split"], report["subset"], row["name"], len(row["seeds"])),
                *(group, frames, metric, figure["mean"], figure.get("deviation")),
                report["reference"] if gap else None,
                gap.get("mean"),
                *(gap.get("interval") or (None, None)),
                " ".join(report["caveats"]),
            ]


def _figures(row: dict[str, Any]) -> Iterator[tuple[str, int | None, str, dict[str, Any]]]:
    """The group, which is empty for all frames; its frames; the metric; and the figure."""
    for group, figures in [("", row), *row.get("per_group", {}).items()]:
        for metric, figure in figures.items():
            if isinstance(figure, dict) and "difference" in figure:
                yield group, figures["frames"], metric, figure
    if tokens := row.get("tokens"):
        for name, tops in [*tokens["recall"].items(), ("spearman", tokens["spearman"])]:
            for top in TOPS:
                if tops and tops[top]:
                    yield "", tops.get("frames"), f"tokens_{name}_{top}", tops[top]
    for key in ("examples", "labels_each", "seconds"):
        yield "", None, f"budget_{key}", {"mean": row["budget"][key]}
