"""Runs of frames of the person whom the tracker follows, with a label for every frame."""

from collections.abc import Sequence

import numpy as np

from data_pipeline.loading.following import Followed
from data_pipeline.mounting import Mounting
from data_pipeline.windows import Arrays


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
