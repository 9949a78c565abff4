"""The cells and tables that the comparisons of every task have."""

from collections.abc import Sequence
from dataclasses import replace

from w2b_tf.evaluation.comparison import Comparison, Difference, Spread
from w2b_tf.viz.table_formats import Cell, Table

NOTHING = Cell("\N{EN DASH}")
TIMES = "\N{MULTIPLICATION SIGN}"


def headed(c: Comparison, table: Table) -> Table:
    """With all that must be known of its figures, wherever it is pasted."""
    place = f"{c.summary['split']}, {c.summary['subset']} frames"
    return replace(table, title=f"{table.title}: {place}", caveats=c.caveats)


def spread_cell(spread: Spread | None, digits: int = 1) -> Cell:
    if spread is None:
        return NOTHING
    figures = [spread.mean] if spread.deviation is None else [spread.mean, spread.deviation]
    return Cell(" ± ".join(f"{figure:.{digits}f}" for figure in figures))


def ranked(spreads: Sequence[Spread | None], highest: bool = False) -> list[Cell]:
    """One column. Rows that are equal as printed share a mark."""
    means = sorted({round(spread.mean, 1) for spread in spreads if spread}, reverse=highest)
    marks: dict = dict(zip(means, ("best", "second")[: len(spreads) - 1], strict=False))
    return [Cell(spread_cell(s).text, marks.get(s and round(s.mean, 1), "")) for s in spreads]


def difference_cell(difference: Difference | None) -> Cell:
    if difference is None:
        return NOTHING
    if difference.interval is None:
        return Cell(f"{difference.mean:+z.1f}")
    low, high = difference.interval
    return Cell(
        f"{difference.mean:+z.1f} ({low:+z.1f}, {high:+z.1f})", "best" if low * high > 0 else ""
    )


def budgets(c: Comparison) -> Table:
    rows: list[list[str | Cell]] = []
    for row in c.rows:
        budget = row.budget()
        paired = " + ".join(f"{steps:,} {TIMES} {batch:,}" for steps, batch in budget.paired)
        kind = f"{budget.labels_each} labelled frames" if budget.labels_each > 1 else "window"
        figures = map(Cell, (paired, f"{budget.examples:,}", f"{budget.seconds / 60:,.1f}"))
        extra = ", ".join(budget.extra_data) or "none"
        rows.append([row.name, ", ".join(map(str, row.seeds)), *figures, kind, extra])
    names = ["model", "seeds", f"paired steps {TIMES} batch", "examples", "minutes", "an example"]
    note = (
        "For one run. Paired stages see radar with labels. Minutes are of all stages, the "
        "tokenizers' too, by the clock: they depend on the machine and on what else it was doing."
    )
    title = f"Training budget: {c.summary['split']}"
    return Table(title, [*names, "extra data"], rows, [note], c.caveats)
