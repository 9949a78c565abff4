"""The tables of a comparison, the paper's Tables 1 and 2 among them."""

from typing import Any

from w2b_tf.evaluation.comparison_tables import (
    NOTHING,
    budgets,
    difference_cell,
    headed,
    ranked,
    spread_cell,
)
from w2b_tf.evaluation.pose.comparison import DRAWS, LEVEL, PoseComparison
from w2b_tf.evaluation.pose.text import CONTROLS, ERRORS, TOPS
from w2b_tf.viz.table_formats import Cell, Table

_FEW_RECORDINGS = 20


def all_tables(c: PoseComparison) -> list[Table]:
    makers = (errors, differences, by_group, group_differences, diagnostics, tokens, budgets)
    return [table for make in makers if (table := make(c))]


def errors(c: PoseComparison) -> Table:
    columns = [ranked([c.spread(row, key) for row in c.rows]) for key in (*ERRORS, "bone_mm")]
    # The least jitter is not the best: a model that never moves has none.
    columns.append([spread_cell(c.spread(row, "jitter_mm")) for row in c.rows])
    rows: list[list[str | Cell]] = [
        [row.name, Cell(str(len(row.runs))), *cells]
        for row, *cells in zip(c.rows, *columns, strict=True)
    ]
    mean_pose = (Cell(f"{c.summary['mean_pose'][key]:.1f}") for key in ERRORS)
    rows.append(["mean training pose", NOTHING, *mean_pose, NOTHING, NOTHING])
    notes = [
        f"{c.frames():,} frames of {len(c.recordings):,} recordings. Mean ± sample standard "
        "deviation over seeds." + " The lowest errors are marked." * (len(c.rows) > 1)
    ]
    if (true_jitter := c.summary["true_jitter_mm"]) is not None:
        notes.append(f"Jitter is in mm a frame², and the labels' own is {true_jitter:.1f}.")
    if len({(b.examples, b.labels_each) for b in (row.budget() for row in c.rows)}) > 1:
        notes.append("The rows' training budgets differ.")
    names = ["model", "seeds", *ERRORS.values(), "bone length", "jitter"]
    return headed(c, Table("Error in mm", names, rows, [*notes, *c.notes]))


def differences(c: PoseComparison) -> Table | None:
    columns = {name: (key, None) for key, name in ERRORS.items()}
    return _differences(c, "Difference in mm", {**columns, "bone length": ("bone_mm", None)})


def group_differences(c: PoseComparison) -> Table | None:
    columns = {group: ("mpjpe_mm", group) for group in c.groups if c.grouped}
    return _differences(c, "Difference in absolute error, in mm, by action group,", columns)


def _differences(c: PoseComparison, title: str, columns: dict[str, Any]) -> Table | None:
    if len(c.rows) < 2 or not columns:
        return None
    rows: list[list[str | Cell]] = [
        [row.name, *(difference_cell(c.difference(row, *column)) for column in columns.values())]
        for row in c.rows[1:]
    ]
    notes = [
        f"Below 0 is better than {c.reference.name}. In brackets is the {LEVEL:.0%} interval of a "
        f"paired bootstrap over recordings ({DRAWS:,} draws), in bold if it leaves out 0. It does "
        "not cover the choice of seeds."
    ]
    if len(subjects := {recording.subject for recording in c.recordings}) == 1 and all(subjects):
        notes.append("Every recording is of one person, so it says nothing of other people.")
    sizes = [len(c.recordings if g is None else c.groups[g]) for _, g in columns.values()]
    if few := [size for size in sizes if 1 < size < _FEW_RECORDINGS]:
        notes.append(f"With as few recordings as {min(few)}, it tends to be too narrow.")
    if 1 in sizes:
        notes.append("One recording gives no interval.")
    return headed(c, Table(f"{title} from {c.reference.name}", ["model", *columns], rows, notes))


def by_group(c: PoseComparison) -> Table | None:
    """The paper's Table 1, turned so that it can hold many models."""
    if not c.groups:
        return None
    groups = [None, *c.groups]
    spreads = [[c.spread(row, "mpjpe_mm", group) for row in c.rows] for group in groups]
    columns = zip(c.rows, *map(ranked, spreads), strict=True)
    rows: list[list[str | Cell]] = [[row.name, *cells] for row, *cells in columns]
    if len(c.rows) > 1:
        means = [[spread.mean for spread in column if spread] for column in spreads]
        changes = (Cell(f"{own / min(others) - 1:+z.1%}") for own, *others in means)
        rows.append([f"{c.reference.name} against the best other", *changes])
    rows.append(["frames", *(Cell(f"{c.frames(group):,}") for group in groups)])
    title = f"Absolute error in mm by action{' group' * c.grouped}"
    note = "The average is over all frames, each with the same weight."
    return headed(c, Table(title, ["model", "average", *c.groups], rows, [note]))


def diagnostics(c: PoseComparison) -> Table | None:
    """The paper's Table 2. With no groups, the first table is all that is left of it."""
    if not (c.grouped and c.groups):
        return None
    rows: list[list[str | Cell]] = []
    for group in c.groups:
        columns = [ranked([c.spread(row, key, group) for row in c.rows]) for key in ERRORS]
        rows += [[group, row.name, *cells] for row, *cells in zip(c.rows, *columns, strict=True)]
    names = ["group", "model", *ERRORS.values()]
    return headed(c, Table("Each error in mm by action group", names, rows))


def tokens(c: PoseComparison) -> Table | None:
    rows: list[list[str | Cell]] = []
    notes = [
        "Of the translator before localization. Recall is the share of true tokens among the codes "
        "nearest the predicted ones; a control takes another frame's tokens for the true ones. "
        "The correlation is of each frame's miss rate with its root-aligned error."
    ]
    for row in c.with_tokens():
        for control, name in CONTROLS.items():
            recall = (c.spread_at(row, "tokens", "recall", control, top, scale=100) for top in TOPS)
            rows.append([row.name, f"{name}, %", *map(spread_cell, recall)])
        cells = [spread_cell(c.spread_at(row, "tokens", "spearman", top), 3) for top in TOPS]
        rows.append([row.name, "Spearman's correlation", *cells])
        notes += c.scores[row.name][0].summary["tokens"]["notes"]
    table = Table("Token recall", ["model", "of", *TOPS.values()], rows, [*dict.fromkeys(notes)])
    return headed(c, table) if rows else None
