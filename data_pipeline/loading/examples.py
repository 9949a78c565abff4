"""Collections of training examples that can be loaded in any order."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from data_pipeline.channels import Channels, Selection
from data_pipeline.records import Piece
from data_pipeline.skeletons import Skeleton, joint_map
from data_pipeline.store.points import LabelLevel, Store
from data_pipeline.windows import Arrays, Window


class Source(NamedTuple):
    store: Store
    pieces: Sequence[Piece]

    def selection(self, wanted: Channels, optional: Collection[str] = ()) -> Selection:
        manifest = self.store.manifest
        found = Channels(manifest.channels, manifest.intensity)
        return Selection(self.store.folder, found, wanted, optional)


class Examples(Protocol):
    def __len__(self) -> int: ...

    def load(self, indices: np.ndarray) -> Arrays: ...


def in_chunks(examples: Examples, size: int = 4096) -> Iterator[Arrays]:
    for start in range(0, len(examples), size):
        yield examples.load(np.arange(start, min(start + size, len(examples))))


class InMemory:
    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays

    def __len__(self) -> int:
        return len(next(iter(self._arrays.values())))

    def load(self, indices: np.ndarray) -> Arrays:
        return {name: values[indices] for name, values in self._arrays.items()}


class StoredPoses:
    """`joints` in one skeleton, for each frame whose first person is wholly known."""

    def __init__(self, sources: Sequence[Source], skeleton: Skeleton) -> None:
        self._skeleton, self._parts = skeleton, []
        for store, pieces in sources:
            assert store.manifest.skeleton
            positions = store.all_positions(pieces)
            whole = positions[store.known(positions) == LabelLevel.EVERY_JOINT]
            self._parts.append((store, whole, joint_map(store.manifest.skeleton, skeleton)))
        self._starts = np.cumsum([0, *(len(whole) for _, whole, _ in self._parts)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def load(self, indices: np.ndarray) -> Arrays:
        joints = np.empty((len(indices), len(self._skeleton.joints), 3), np.float32)
        for start, (store, whole, mapping) in zip(self._starts, self._parts, strict=False):
            here = (start <= indices) & (indices < start + len(whole))
            joints[here] = mapping @ store.labels(whole[indices[here] - start])[0]
        return {"joints": joints}


class StoredWindows:
    """One window for each frame of some pieces, of one store or several.

    With `labelled`, each also has `joints` and `joint_valid`, and frames with no root are left out.
    """

    def __init__(
        self, sources: Sequence[Source], window: Window, channels: Channels, labelled: bool
    ) -> None:
        self._stores = [source.store for source in sources]
        self._selections = [source.selection(channels) for source in sources]
        self._window, self._labelled = window, labelled
        rows = [np.zeros((0, 5), np.int32)]
        for source, (store, pieces) in enumerate(sources):
            rows += [self._describe(source, store, p) for p in pieces if p.start < p.stop]
        self._rows = np.concatenate(rows)
        self.positions, self.point_counts = self._rows[:, 1], self._rows[:, 4]

    def _describe(self, source: int, store: Store, piece: Piece) -> np.ndarray:
        """For each window: its source, the frame it is for, its first, its last and its points."""
        positions = store.positions(piece)
        first, last = self._spans(store.index["time_s"][positions], store.entry(piece).frame_rate)
        seen = np.cumsum([0, *store.index["points"][positions]])
        columns = [positions, positions[first], positions[last], seen[last + 1] - seen[first]]
        rows = np.column_stack([np.full_like(positions, source), *columns]).astype(np.int32)
        return rows[self._usable(store, positions)]

    def _spans(self, time_s: np.ndarray, frame_rate: float) -> tuple[np.ndarray, np.ndarray]:
        last = np.arange(len(time_s))
        return last + 1 - self._window.depths(time_s, frame_rate), last

    def _usable(self, store: Store, positions: np.ndarray) -> np.ndarray:
        if self._labelled:
            return store.known(positions) >= LabelLevel.ROOT
        return np.ones(len(positions), bool)

    def _crop(self, store: Store, position: int, clouds: list[np.ndarray]) -> list[np.ndarray]:
        return clouds

    def __len__(self) -> int:
        return len(self._rows)

    def load(self, indices: np.ndarray) -> Arrays:
        clouds, times, labels = [], [], []
        for source, position, first, last, _ in self._rows[indices].tolist():
            store, select = self._stores[source], self._selections[source]
            frames = [store.frame(i) for i in range(first, last + 1)]
            clouds.append(self._crop(store, position, [select(frame.points) for frame in frames]))
            times.append(store.index["time_s"][first : last + 1])
            labels.append(frames[position - first])
        batch = self._window.stack(clouds, times)
        if self._labelled:
            batch["joints"] = np.stack([frame.joints[0] for frame in labels])
            batch["joint_valid"] = np.stack([frame.valid[0] for frame in labels])
        return batch


def spread_over(examples: Examples, count: int) -> Arrays:
    """So many, evenly from the first to the last."""
    return examples.load(np.linspace(0, len(examples) - 1, count).astype(int))
