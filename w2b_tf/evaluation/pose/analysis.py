"""All that is measured of a model's joints, given the frames that they are for. No TensorFlow."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from data_pipeline.loading.examples import Source
from data_pipeline.records import Piece
from data_pipeline.store.points import Store
from w2b_tf.evaluation.pose.metrics import Errors, Totals, bone_errors, jitter
from w2b_tf.evaluation.scores import FORMAT_VERSION, Scores

EXAMPLE_PERCENTILES = (5, 25, 50, 75, 95, 100)
CLIP_FRAMES = 100
SHOWN_POINTS = 128

Millimetres = tuple[int, int, int]


@dataclass(frozen=True)
class RecordingTotals:
    """What a bootstrap resamples."""

    name: str
    subject: str
    action: str
    frames: int
    totals: dict[str, tuple[float, int]]  # Each metric's sum and count.


@dataclass(frozen=True)
class ShownFrame:
    recording: str
    frame: int  # Its place in the recording, from 0.
    time_s: float
    mpjpe_mm: float
    points: list[Millimetres]
    predicted: list[Millimetres]
    true: list[Millimetres | None]


class Analysis:
    """`positions` are frames of `source`, piece by piece, each with a known root."""

    def __init__(
        self, source: Source, positions: np.ndarray, predicted: np.ndarray, mean_pose: np.ndarray
    ) -> None:
        store = self._store = source.store
        assert store.manifest.skeleton
        self._skeleton, self._positions = store.manifest.skeleton, positions
        true, valid = store.labels(positions)
        self._predicted, self._true, self._valid = predicted, true, valid
        self._recordings = store.recording_of(positions)
        entries = store.manifest.recordings
        self.actions = np.array([entry.action for entry in entries])[self._recordings]
        self.subjects = np.array([entry.subject for entry in entries])[self._recordings]
        self._follows = consecutive(store, source.pieces, positions)

        self.errors = Errors.between(predicted, true, valid)
        self._mean_pose = Errors.between(mean_pose, true, valid)
        self._mean_pose_totals = self._mean_pose.totals()
        self._totals = self.errors.totals() | {
            "bone_mm": bone_errors(predicted, true, valid, self._skeleton.bones),
            "jitter_mm": jitter(predicted, valid, self._follows),
            "true_jitter_mm": jitter(true, valid, self._follows),
        }
        sums, counts = self._totals["mpjpe_mm"]
        self._frame_errors = sums / counts

    def summary(self) -> dict[str, Any]:
        actions, groups = self.actions, self._store.manifest.action_groups
        members = {name: np.isin(actions, group) for name, group in groups.items()}
        ranked = np.argsort(self._frame_errors, kind="stable")
        return {
            **self._scores(np.ones(len(actions), bool)),
            "per_group": {n: self._scores(frames) for n, frames in members.items() if frames.any()},
            "per_action": {
                str(name): self._scores(actions == name) for name in dict.fromkeys(actions) if name
            },
            "per_joint": {
                name: {**self.errors.of_joint(joint), "mean_pose": self._mean_pose.of_joint(joint)}
                for joint, name in enumerate(self._skeleton.joints)
                if self._valid[:, joint].any()
            },
            "per_points": self._by_points(),
            "examples": [
                {"percentile": percentile, **self._place(row)}
                for percentile, row in zip(EXAMPLE_PERCENTILES, _examples(ranked), strict=True)
            ],
        }

    def scores(self, summary: dict[str, Any]) -> "PoseScores":
        manifest = self._store.manifest
        actions = list(dict.fromkeys(entry.action for entry in manifest.recordings))
        shown = self.recordings(), self.examples(), self.clip()
        return PoseScores(FORMAT_VERSION, summary, actions, manifest.action_groups, *shown)

    def _scores(self, frames: np.ndarray) -> dict[str, Any]:
        def means(totals: dict[str, Totals]) -> dict[str, float | None]:
            return {key: own.mean(frames) for key, own in totals.items()}

        count = int(frames.sum())
        return {"frames": count, **means(self._totals), "mean_pose": means(self._mean_pose_totals)}

    def _by_points(self) -> list[dict[str, Any]]:
        """Fifths of the frames by their own number of points. Empty frames stand apart."""
        points = self._store.index["points"][self._positions].astype(int)
        fifths = np.quantile(points, [0.2, 0.4, 0.6, 0.8, 1], method="lower")
        ranges = pairwise(np.unique([-1, 0, *fifths]))
        return [
            {
                "fewest": int(points[frames].min()),
                "most": int(points[frames].max()),
                "mean_points": float(points[frames].mean()),
                **self._scores(frames),
            }
            for low, high in ranges
            if (frames := (low < points) & (points <= high)).any()
        ]

    def recordings(self) -> list[RecordingTotals]:
        found = []
        for number in np.unique(self._recordings):
            entry, rows = self._store.manifest.recordings[number], self._recordings == number
            totals = {
                key: (float(sums[rows].sum()), int(counts[rows].sum()))
                for key, (sums, counts) in self._totals.items()
            }
            frames = int(rows.sum())
            found.append(RecordingTotals(entry.name, entry.subject, entry.action, frames, totals))
        return found

    def examples(self) -> list[ShownFrame]:
        return list(map(self._shown, _examples(np.argsort(self._frame_errors, kind="stable"))))

    def clip(self) -> list[ShownFrame]:
        """Where the labels move most. It is the same for every model, and flatters none."""
        pose = self._true - self._true[:, :1]
        known = self._valid[1:] & self._valid[:-1] & self._follows[1:, None]
        steps = np.where(known, np.linalg.norm(np.diff(pose, axis=0), axis=-1), 0)
        travelled = np.cumsum([0, *np.median(steps, axis=1)])  # One stray joint moves no median.
        stretch = np.cumsum(~self._follows)
        firsts = np.arange(len(stretch))
        lasts = np.minimum(firsts + CLIP_FRAMES, np.searchsorted(stretch, stretch, "right")) - 1
        first = int(np.argmax(travelled[lasts] - travelled[firsts]))
        return [self._shown(row) for row in range(first, lasts[first] + 1)]

    def _place(self, row: int) -> dict[str, Any]:
        position = int(self._positions[row])
        name = self._store.entry_at(position).name
        return {
            "recording": name,
            "frame": position - int(self._store.positions(Piece(name, 0, 1))[0]),
            "time_s": float(self._store.index["time_s"][position]),
            "mpjpe_mm": float(self._frame_errors[row]),
        }

    def _shown(self, row: int) -> ShownFrame:
        points = self._store.frame(int(self._positions[row])).points[:, :3]
        points = points[(np.abs(points - self._true[row, 0]) < 1.5).all(axis=1)]
        true = zip(_millimetres(self._true[row]), self._valid[row], strict=True)
        return ShownFrame(
            **self._place(row),
            points=_millimetres(points[:: 1 + len(points) // (SHOWN_POINTS + 1)]),
            predicted=_millimetres(self._predicted[row]),
            true=[joint if known else None for joint, known in true],
        )


def consecutive(store: Store, pieces: Sequence[Piece], positions: np.ndarray) -> np.ndarray:
    """Whether each frame comes one frame period after the one before it here, in the same piece."""
    starts = [store.positions(piece)[0] for piece in pieces if piece.start < piece.stop]
    rates = np.array([entry.frame_rate for entry in store.manifest.recordings])
    steps_s = np.diff(store.index["time_s"][positions], prepend=np.inf)
    one_period = np.round(steps_s * rates[store.recording_of(positions)]) == 1
    return one_period & (np.diff(positions, prepend=-2) == 1) & ~np.isin(positions, starts)


def _examples(ranked: np.ndarray) -> list[int]:
    return [int(ranked[round(p / 100 * (len(ranked) - 1))]) for p in EXAMPLE_PERCENTILES]


def _millimetres(places: np.ndarray) -> list[Millimetres]:
    return [(x, y, z) for x, y, z in np.round(1000 * np.nan_to_num(places)).astype(int).tolist()]


@dataclass(frozen=True)
class PoseScores(Scores):
    actions: list[str]  # All of the data's, tested or not.
    action_groups: dict[str, tuple[str, ...]]
    recordings: list[RecordingTotals]
    examples: list[ShownFrame]  # Those of the summary, to draw.
    clip: list[ShownFrame]


class Predictions(NamedTuple):
    positions: np.ndarray  # In the store.
    joints: np.ndarray
    radius: np.ndarray | None
