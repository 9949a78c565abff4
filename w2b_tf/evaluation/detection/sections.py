"""The sections of a page that are particular to boxes, keypoints and masks."""

import base64

from data_pipeline.heatmaps.records import CONFIDENT
from w2b_tf.evaluation.comparison_tables import budgets
from w2b_tf.evaluation.detection.comparison import (
    TABLES,
    DetectionComparison,
    per_joint,
    score_tables,
)
from w2b_tf.evaluation.detection.text import MEASURES, TITLES
from w2b_tf.evaluation.report import plots
from w2b_tf.evaluation.report.page import Picture, Section


def detection_sections(c: DetectionComparison) -> list[Section]:
    sections = [
        Section(title, "", _plots(c, title), tables)
        for title in TABLES
        if (tables := score_tables(c, title))
    ]
    return [*sections, _examples(c), Section("Training budget", tables=[budgets(c)])]


def _plots(c: DetectionComparison, title: str) -> list[Picture]:
    pictures = []
    for name in TABLES[title]:
        rows = c.rows_with(name)
        series = {
            MEASURES[key]: [c.spread(row, f"{name}_{key}") for row in rows]
            for key in c.groups(rows[0])[name]["scores"]
        }
        caption = f"{TITLES[name]}. Whiskers are one deviation over seeds."
        pictures.append(plots.bars(caption, "score, 0 to 100", [r.name for r in rows], series))
    joints, series = per_joint(c)
    if "joint" in TABLES[title] and joints:
        pictures.append(plots.profiles("Each joint's AP.", "AP, 0 to 100", joints, series))
    return pictures


def _examples(c: DetectionComparison) -> Section:
    pictures = [
        Picture(
            f"{row.name}, seed {row.seeds[0]}.", base64.b64decode(jpeg), "image/jpeg", wide=True
        )
        for row in c.rows
        if (jpeg := c.scores[row.name][0].picture)
    ]
    text = (
        "Frames with people, spread evenly over the subset. They are the same for every model, "
        f"and are not chosen by its success. Predictions that score over {CONFIDENT} are drawn."
    )
    return Section("Examples", text, pictures)
