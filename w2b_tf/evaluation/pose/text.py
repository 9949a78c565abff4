"""An evaluation as text."""

from typing import Any

from w2b_tf.viz.table_formats import aligned

ERRORS = {
    "mpjpe_mm": "absolute",
    "root_mm": "root",
    "root_aligned_mm": "root-aligned",
    "pa_mpjpe_mm": "Procrustes",
}
TOPS = {"top1": "top 1", "top3": "top 3", "top5": "top 5"}
CONTROLS = {
    "paired": "the frame's own",
    "other_subject": "same action, other subject",
    "other_action": "other action, same subject",
}


def format_report(report: dict[str, Any], detailed: bool = True) -> str:
    origin = "simulated " if report["simulated"] else ""
    lines = [
        f"Error in mm on {report['frames']:,} {origin}{report['subset']} frames of split "
        f"{report['split']}; the mean pose's is in brackets.",
        *report["caveats"],
        *_table("", {"overall": report}),
    ]
    if radius := report.get("radius"):
        fifths = ", ".join(f"{error:.0f}" for error in radius["error_by_fifth_mm"])
        lines.append(
            f"\nThe 90% radius averages {radius['mean_mm']:.0f} and holds {radius['coverage']:.1%} "
            f"of joints. From its smallest fifth to its largest, their errors are {fifths}."
        )
    if detailed:
        lines += _steadiness(report)
        for kind in ("group", "action", "joint"):
            lines += _table(kind, report[f"per_{kind}"])
        lines += _table("points in frame", {point_range(r): r for r in report["per_points"]})
        lines += _tokens(report["tokens"]) if "tokens" in report else []
    return "\n".join(lines)


def point_range(row: dict[str, Any]) -> str:
    return " to ".join(map(str, dict.fromkeys([row["fewest"], row["most"]])))


def _table(title: str, rows: dict[str, dict[str, Any]]) -> list[str]:
    if not rows:
        return []
    keys = [key for key in ERRORS if key in next(iter(rows.values()))]
    lines = [
        [name, *(f"{row[key]:.1f} ({row['mean_pose'][key]:5.1f})" for key in keys)]
        for name, row in rows.items()
    ]
    return ["", *aligned([[title, *map(ERRORS.__getitem__, keys)], *lines])]


def _steadiness(report: dict[str, Any]) -> list[str]:
    bone, jitter, true_jitter = (report[f"{key}_mm"] for key in ("bone", "jitter", "true_jitter"))
    sentences = [] if bone is None else [f"Bones' lengths are out by {bone:.1f}."]
    if jitter is not None:
        sentences.append(f"Jitter is {jitter:.1f}, and the labels' own is {true_jitter:.1f}.")
    return ["", " ".join(sentences)] if sentences else []


def _tokens(tokens: dict[str, Any]) -> list[str]:
    def row(name: str, figures: dict[str, Any], form: str) -> list[str]:
        return [name, *("" if figures[top] is None else format(figures[top], form) for top in TOPS)]

    recall = tokens["recall"]
    rows = [
        row("token recall, before localization", TOPS, ""),
        *(row(name, recall[key], ".1%") for key, name in CONTROLS.items() if recall[key]),
        row("Spearman, miss rate with error", tokens["spearman"], ".3f"),
    ]
    return ["", *aligned(rows), *tokens["notes"]]
