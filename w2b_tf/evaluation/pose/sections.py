"""The sections of a page that are particular to 3D pose."""

from collections.abc import Sequence

from data_pipeline.skeletons import PARTS
from w2b_tf.evaluation.comparison import Spread
from w2b_tf.evaluation.comparison_tables import budgets, spread_cell
from w2b_tf.evaluation.pose import skeletons, tables
from w2b_tf.evaluation.pose.comparison import PoseComparison
from w2b_tf.evaluation.pose.text import CONTROLS, ERRORS, TOPS, point_range
from w2b_tf.evaluation.report import plots
from w2b_tf.evaluation.report.page import Section
from w2b_tf.evaluation.rows import Row
from w2b_tf.viz.table_formats import Cell, Table

_UNIT = "absolute error (mm)"
_MOST_SERIES = 5


def pose_sections(c: PoseComparison) -> list[Section]:
    makers = (_errors, skeletons.animation, _groups, _joints, _points, _tokens, skeletons.examples)
    sections = [section for make in makers if (section := make(c))]
    return [*sections, Section("Training budget", tables=[budgets(c)])]


def _errors(c: PoseComparison) -> Section:
    names = [row.name for row in c.rows]
    pictures = [
        plots.bars(
            f"{ERRORS[key].capitalize()} error. Whiskers are one deviation over seeds.",
            f"{ERRORS[key]} error (mm)",
            names,
            {"": [c.spread(row, key) for row in c.rows]},
        )
        for key in ("mpjpe_mm", "root_aligned_mm")
    ]
    if gaps := {row.name: gap for row in c.rows if (gap := c.difference(row, "mpjpe_mm"))}:
        caption = f"Absolute error less that of {c.reference.name}, with its bootstrap interval."
        pictures.append(plots.intervals(caption, "difference (mm)", gaps))
    return Section("Errors", "", pictures, _present(tables.errors(c), tables.differences(c)))


def _groups(c: PoseComparison) -> Section | None:
    if not c.groups:
        return None
    if c.grouped:
        names = [row.name for row in c.rows]
        pictures = [
            plots.bars(
                f"{group}: {c.frames(group):,} frames.",
                _UNIT,
                names,
                {"": [c.spread(row, "mpjpe_mm", group) for row in c.rows]},
            )
            for group in c.groups
        ]
    else:
        rows, which = _plotted(c)
        series = {r.name: [c.spread(r, "mpjpe_mm", action) for action in c.groups] for r in rows}
        pictures = [plots.profiles(f"Error in each action.{which}", _UNIT, list(c.groups), series)]
    found = _present(tables.by_group(c), tables.group_differences(c), tables.diagnostics(c))
    return Section("Action groups" if c.grouped else "Actions", "", pictures, found)


def _joints(c: PoseComparison) -> Section:
    joints, (rows, which) = list(c.summary["per_joint"]), _plotted(c)

    def errors(row: Row, key: str) -> list[Spread | None]:
        return [c.spread_at(row, "per_joint", joint, key) for joint in joints]

    pictures = [
        plots.profiles(
            f"Each joint's {ERRORS[key]} error. Dashed lines are the joints' mean.{which}",
            f"{ERRORS[key]} error (mm)",
            joints,
            {row.name: errors(row, key) for row in rows},
            dashed_means=True,
        )
        for key in ("mpjpe_mm", "root_aligned_mm")
    ]
    spreads = [errors(row, "mpjpe_mm") for row in c.rows]
    table = _by_model(c, "Absolute error in mm by joint", joints, spreads)
    return Section("Joints", "", pictures, [table])


def _points(c: PoseComparison) -> Section:
    fifths, (rows, which) = c.summary["per_points"], _plotted(c)
    errors = {
        row.name: [c.spread_at(row, "per_points", i, "mpjpe_mm") for i in range(len(fifths))]
        for row in c.rows
    }
    plot = plots.curves(
        f"Fifths of the frames, by their own number of points. Empty frames stand apart.{which}",
        ("points in the frame", _UNIT),
        [fifth["mean_points"] for fifth in fifths],
        {row.name: errors[row.name] for row in rows},
    )
    names = [f"{point_range(fifth)} ({fifth['frames']:,} frames)" for fifth in fifths]
    table = _by_model(c, "Absolute error in mm by number of points", names, list(errors.values()))
    text = "The number of points depends on the action too, so this shows no cause."
    return Section("Points", text, [plot], [table])


def _tokens(c: PoseComparison) -> Section | None:
    if not (rows := c.with_tokens()):
        return None
    found = c.scores[rows[0].name][0].summary["tokens"]
    controls = {name: key for key, name in CONTROLS.items() if found["recall"][key]}

    def recall(row: Row, control: str, *path: str) -> Spread | None:
        return c.spread_at(row, "tokens", "recall", control, *path, scale=100)

    by_top = plots.bars(
        f"Token recall of {rows[0].name}. Chance is {100 / found['codes']:.1f}% at top 1.",
        "recall (%)",
        list(TOPS.values()),
        {name: [recall(rows[0], key, top) for top in TOPS] for name, key in controls.items()},
    )
    by_part = plots.bars(
        f"Top 1 recall of {rows[0].name} in each part of the body.",
        "recall (%)",
        PARTS,
        {
            n: [recall(rows[0], k, "per_part", p, "top1") for p in PARTS]
            for n, k in controls.items()
        },
    )
    lines: list[list[str | Cell]] = [
        [row.name, name, top_name]
        + [spread_cell(recall(row, key, "per_part", part, top)) for part in PARTS]
        for row in rows[:1]
        for name, key in controls.items()
        for top, top_name in TOPS.items()
    ]
    parts = Table("Token recall in % by part", ["model", "of", "among", *PARTS], lines)
    found_tables = _present(tables.tokens(c), tables.headed(c, parts))
    return Section("Body tokens", "", [by_top, by_part], found_tables)


def _plotted(c: PoseComparison) -> tuple[list[Row], str]:
    """The rows that one plot can tell apart, and words for its caption if that is not all."""
    if len(c.rows) <= _MOST_SERIES:
        return c.rows, ""
    errors = {row.name: s.mean for row in c.rows[1:] if (s := c.spread(row, "mpjpe_mm"))}
    best = sorted(c.rows[1:], key=lambda row: errors[row.name])[: _MOST_SERIES - 1]
    return [c.reference, *best], f" The reference and the {len(best)} best others are shown."


def _by_model(
    c: PoseComparison, title: str, names: Sequence[str], spreads: Sequence[Sequence[Spread | None]]
) -> Table:
    """`spreads` has a list for each row of the comparison, with a figure for each name."""
    columns = map(tables.ranked, zip(*spreads, strict=True))
    rows = [[row.name, *cells] for row, *cells in zip(c.rows, *columns, strict=True)]
    return tables.headed(c, Table(title, ["model", *names], rows))


def _present(*found: Table | None) -> list[Table]:
    return [table for table in found if table]
