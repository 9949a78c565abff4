"""Drops labels that the radar cannot confirm: weak ones, and those of mirrors, glass or posters."""

from collections.abc import Mapping

import numpy as np

from data_pipeline.options import Options

MIN_SCORE = 0.5
MOST_EXCLUDED = 0.5  # The share of a box that may lie in an excluded region.


def reason_to_drop(score: float, box: np.ndarray, options: Options) -> str | None:
    """`box` is x1, y1, x2 and y2, in the camera's own pixels."""
    if score < (MIN_SCORE if options.min_score is None else options.min_score):
        return "below_min_score"
    for region in options.excluded_regions:
        shared = np.minimum(box[2:], region[2:]) - np.maximum(box[:2], region[:2])
        if shared.clip(0).prod() > MOST_EXCLUDED * (box[2:] - box[:2]).prod():
            return "in_excluded_regions"
    return None


def in_words(losses: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {loss.replace('_', ' ')}" for loss, count in losses.items())
