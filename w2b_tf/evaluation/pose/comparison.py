"""Runs that give 3D poses side by side, with a bootstrap interval for each difference."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from data_pipeline.errors import InputError
from w2b_tf.evaluation.comparison import Choices, Comparison, Difference, Groups, Spread
from w2b_tf.evaluation.pose.analysis import PoseScores
from w2b_tf.evaluation.rows import Row
from w2b_tf.training.run import Run

DRAWS = 10_000
LEVEL = 0.95


class PoseComparison(Comparison):
    """Of 3D poses. Where a method takes a `group`, None means all frames."""

    def __init__(self, runs: Sequence[Run], choices: Choices) -> None:
        super().__init__(runs, choices)
        first: PoseScores = self.scores[self.reference.name][0]
        self.recordings = first.recordings
        self.metrics = [key for key in self.recordings[0].totals if key != "true_jitter_mm"]
        self.grouped = bool(choices.groups or first.action_groups)
        self.groups = _members(first, choices.groups)

    def frames(self, group: str | None = None) -> int:
        return sum(self.recordings[i].frames for i in self._chosen(group))

    def spread(self, row: Row, metric: str, group: str | None = None) -> Spread | None:
        sums, counts = self._totals(row, metric, group)
        return Spread.of(sums.sum(axis=1) / counts.sum()) if counts.any() else None

    def difference(self, row: Row, metric: str, group: str | None = None) -> Difference | None:
        sums, counts = self._totals(row, metric, group)
        if row is self.reference or not counts.any():
            return None
        gaps = sums.mean(axis=0) - self._totals(self.reference, metric, group)[0].mean(axis=0)
        return Difference(float(gaps.sum() / counts.sum()), paired_interval(gaps, counts))

    def with_tokens(self) -> list[Row]:
        return [row for row in self.rows if "tokens" in self.scores[row.name][0].summary]

    def _chosen(self, group: str | None) -> Sequence[int]:
        return range(len(self.recordings)) if group is None else self.groups[group]

    def _totals(self, row: Row, metric: str, group: str | None) -> tuple[np.ndarray, np.ndarray]:
        """Sums [seeds, recordings], and counts [recordings], which are the same for every run."""
        chosen, seeds = self._chosen(group), self.scores[row.name]
        totals = np.array([[s.recordings[i].totals[metric] for i in chosen] for s in seeds])
        return totals[..., 0], totals[0, :, 1]

    def as_json(self) -> dict[str, Any]:
        def figures(row: Row, group: str | None) -> dict[str, Any]:
            found: dict[str, Any] = {"frames": self.frames(group)}
            for key in self.metrics:
                spread, gap = self.spread(row, key, group), self.difference(row, key, group)
                found[key] = spread and asdict(spread) | {"difference": gap and asdict(gap)}
            return found

        def tokens(row: Row) -> Any:
            each = [scores.summary.get("tokens") for scores in self.scores[row.name]]
            return _over_seeds(each)

        return {
            **self.heading(),
            "recordings": len(self.recordings),
            "bootstrap": {"draws": DRAWS, "level": LEVEL},
            **{key: self.summary[key] for key in ("mean_pose", "true_jitter_mm")},
            "rows": [
                {
                    **self.about(row),
                    **figures(row, None),
                    "per_group": {group: figures(row, group) for group in self.groups},
                    "tokens": tokens(row),
                }
                for row in self.rows
            ],
        }


def _over_seeds(trees: Sequence[Any]) -> Any:
    """Trees of one shape as one, with a `Spread` for each fraction."""
    if isinstance(trees[0], dict):
        return {key: _over_seeds([tree[key] for tree in trees]) for key in trees[0]}
    if isinstance(trees[0], float):
        return (spread := Spread.of(trees)) and asdict(spread)
    return trees[0]


def _members(scores: PoseScores, given: Groups | None) -> dict[str, list[int]]:
    """Each group's recordings. Where the data has no groups, each action is one."""
    actions = [recording.action for recording in scores.recordings]
    groups = given or scores.action_groups or {action: [action] for action in actions if action}
    for name, group in (given or {}).items():
        if unknown := [action for action in group if action not in scores.actions]:
            raise InputError(
                f"--group {name}: the data has no action {unknown[0]!r}. It has "
                f"{', '.join(map(repr, scores.actions))}."
            )
    members = {n: [i for i, a in enumerate(actions) if a in group] for n, group in groups.items()}
    return {name: recordings for name, recordings in members.items() if recordings}


def paired_interval(gaps: np.ndarray, counts: np.ndarray) -> tuple[float, float] | None:
    """The percentile interval of sum(gaps) / sum(counts), with recordings drawn with replacement.

    `gaps` is each recording's summed error of one model less that of the other. Whole recordings
    are drawn, as a frame's error is much like its neighbour's. One recording gives no interval.
    """
    gaps, counts = gaps[counts > 0], counts[counts > 0]
    if len(gaps) < 2:
        return None
    drawn = np.random.default_rng(0).integers(len(gaps), size=(DRAWS, len(gaps)), dtype=np.int32)
    means = gaps[drawn].sum(axis=1) / counts[drawn].sum(axis=1)
    low, high = np.quantile(means, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    return float(low), float(high)
