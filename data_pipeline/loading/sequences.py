"""Runs of frames of the person whom the tracker follows, with a label for every frame."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from data_pipeline.channels import Selection
from data_pipeline.loading.examples import Source
from data_pipeline.mounting import Mounting, levelled
from data_pipeline.records import Frame, Piece
from data_pipeline.tracking.clouds import Clouds, blocks, by_mounting
from data_pipeline.tracking.scene import Scene
from data_pipeline.tracking.steps import HINTS, SceneSteps
from data_pipeline.tracking.tracker import REACH_M
from data_pipeline.windows import Arrays, Window


class Followed(NamedTuple):
    """Every frame of a source, cut round its leading person and levelled as in prediction."""

    positions: np.ndarray  # In the store.
    points: np.ndarray  # [all points, channels], frame after frame
    lengths: np.ndarray
    time_s: np.ndarray
    joints: np.ndarray
    valid: np.ndarray
    mountings: np.ndarray  # Objects: what each frame was levelled by.
    hints: np.ndarray
    opens: np.ndarray  # Whether a frame is the first of a piece, or follows a gap.
    strayed: np.ndarray  # Whether the tracker was following something else than the label.

    def among(self, positions: np.ndarray) -> "Followed":
        """For those of whole pieces, which are followed apart."""
        kept = np.isin(self.positions, positions)
        masks = {"points": kept.repeat(self.lengths)}
        return Followed(*(v[masks.get(name, kept)] for name, v in self._asdict().items()))


def follow(
    source: Source, select: Selection, window: Window, steps: SceneSteps, joints: int, most: int
) -> Followed:
    """A frame is thinned evenly to `most` points. Without poses, no joint is valid."""
    store, channels = source.store, source.store.manifest.channels
    has_poses = store.manifest.skeleton and len(store.manifest.skeleton.joints) == joints

    def follow_piece(piece: Piece) -> Followed:
        entry, positions = store.entry(piece), store.positions(piece)
        time_s, scene = store.index["time_s"][positions], Scene(channels, entry.mounting, steps)
        frames = (
            Frame(position, at, store.frame(position).points)
            for position, at in zip(positions.tolist(), time_s.tolist(), strict=True)
        )
        clouds, centres, mountings, hints = [], [], [], [np.zeros((0, HINTS), np.float32)]
        for block in blocks(frames):
            given, times = Clouds.of([f.points for f in block]), [f.time_s for f in block]
            view = scene.view(given, times, lead_only=True)
            clouds += [_thinned(cloud, most) for cloud in view.tracks.clouds]
            centres += [seen.centre for seen in view.tracks.sightings]
            mountings += view.mountings
            hints.append(view.hints)
        poses = np.zeros((len(positions), joints, 3), np.float32)
        valid = np.zeros(poses.shape[:2], bool)
        if has_poses:
            poses, valid = store.labels(positions)
            poses = by_mounting(levelled, poses, range(len(poses) + 1), mountings)
        points = select(np.concatenate([np.zeros((0, len(channels)), np.float32), *clouds]))
        lengths = np.array([len(cloud) for cloud in clouds], np.int32)
        opens = ~window.follows(np.diff(time_s, prepend=np.inf), entry.frame_rate)
        gaps = np.array(centres, float).reshape(-1, 2) - poses[:, 0, :2]
        strayed = valid[:, 0] & (np.linalg.norm(gaps, axis=1) > REACH_M)
        views = np.fromiter(mountings, object), np.concatenate(hints)
        return Followed(positions, points, lengths, time_s, poses, valid, *views, opens, strayed)

    pieces = [piece for piece in source.pieces if piece.start < piece.stop]
    parts = map(follow_piece, pieces or [Piece(store.manifest.recordings[0].name, 0, 0)])
    return Followed(*map(np.concatenate, zip(*parts, strict=True)))


def _thinned(cloud: np.ndarray, most: int) -> np.ndarray:
    return cloud[np.arange(most) * len(cloud) // most] if len(cloud) > most else cloud


class Sequences:
    """A sequence ends at every frame, or with `end_to_end` each frame is in just one, in order.

    Each has `points`, `lengths`, `elapsed_s`, `hints`, `joints` and `joint_valid`; `fresh`, true
    where it does not follow on from an earlier frame; and the `flags`. A short one starts with
    empty frames.

    With `informative`, frames that teach nothing are left out: empty ones, which leave a model as
    it was, and those in which the tracker had strayed.
    """

    def __init__(
        self,
        followed: Followed,
        frames: int,
        end_to_end: bool = False,
        informative: bool = False,
        **flags: bool,
    ) -> None:
        self._followed, self._frames, self._flags = followed, frames, flags
        # NumPy gathers single items several times as fast as rows.
        item = f"V{4 * followed.points.shape[1]}"
        self._whole_points = np.ascontiguousarray(followed.points, np.float32).view(item)[:, 0]
        self._starts = np.cumsum(followed.lengths, dtype=np.int64) - followed.lengths
        self._elapsed_s = np.where(followed.opens, 0, np.diff(followed.time_s, prepend=0.0))
        runs = np.cumsum(followed.opens)
        self._kept = np.arange(len(runs))
        if informative:
            self._kept = np.flatnonzero((followed.lengths > 0) & ~followed.strayed)
        runs, last = runs[self._kept], np.arange(len(self._kept))
        seen = last + 1 - np.searchsorted(runs, runs)
        self._rows = np.column_stack([last + 1 - np.minimum(seen, frames), last, seen <= frames])
        if end_to_end:
            self._rows = self._rows[(np.searchsorted(runs, runs, "right") - 1 - last) % frames == 0]

    def __len__(self) -> int:
        return len(self._rows)

    def places(self, index: int) -> tuple[np.ndarray, Sequence[Mounting | None], bool]:
        """A sequence's positions in the store, their mountings, and whether it is fresh."""
        first, last, fresh = self._rows[index]
        frames = self._kept[first : last + 1]
        return self._followed.positions[frames], [*self._followed.mountings[frames]], bool(fresh)

    def load(self, indices: np.ndarray) -> Arrays:
        followed, (first, last, fresh) = self._followed, self._rows[indices].T
        slots = last[:, None] + np.arange(1 - self._frames, 1)
        filled = slots >= first[:, None]
        frames = self._kept[np.maximum(slots, 0)]
        lengths = followed.lengths[frames] * filled
        rows = self._starts[frames][..., None] + np.arange(lengths.max())
        points = self._whole_points.take(rows, mode="clip")  # Padding is never read.
        return {
            "points": points.view(np.float32).reshape(*rows.shape, followed.points.shape[1]),
            "lengths": lengths,
            "elapsed_s": (self._elapsed_s[frames] * filled).astype(np.float32),
            "joints": followed.joints[frames],
            "joint_valid": followed.valid[frames] & filled[..., None],
            "hints": followed.hints[frames],
            "fresh": fresh.astype(bool),
            **{name: np.full(len(first), value) for name, value in self._flags.items()},
        }


class Mixture:
    """Several collections as one, each with its share. The smaller ones are repeated evenly."""

    def __init__(self, parts: Sequence[tuple[Sequences, float]]) -> None:
        parts = [(part, share) for part, share in parts if share > 0 and len(part)]
        total = max((len(part) / share for part, share in parts), default=0)
        self._parts = [(part, round(total * share)) for part, share in parts]
        self._starts = np.cumsum([0, *(size for _, size in self._parts)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def load(self, indices: np.ndarray) -> Arrays:
        owners = np.searchsorted(self._starts, indices, side="right") - 1
        batches = [
            part.load((indices[owners == i] - self._starts[i]) * len(part) // size)
            for i, (part, size) in enumerate(self._parts)
            if (owners == i).any()
        ]
        first, widest = batches[0], max(batch["points"].shape[2] for batch in batches)
        shapes = {name: (len(indices), *values.shape[1:]) for name, values in first.items()}
        shapes["points"] = (*shapes["points"][:2], widest, shapes["points"][3])
        merged = {name: np.zeros(shape, first[name].dtype) for name, shape in shapes.items()}
        for owner, batch in zip(np.unique(owners), batches, strict=True):
            for name, values in batch.items():
                merged[name][owners == owner, *map(slice, values.shape[1:])] = values
        return merged
