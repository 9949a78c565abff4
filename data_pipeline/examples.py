"""Collections of training examples that can be loaded in any order."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from data_pipeline.records import Piece
from data_pipeline.store import Store
from data_pipeline.windows import Arrays, Window, channel_columns


class Examples(Protocol):
    def __len__(self) -> int: ...

    def load(self, indices: np.ndarray) -> Arrays: ...


class InMemory:
    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays

    def __len__(self) -> int:
        return len(next(iter(self._arrays.values())))

    def load(self, indices: np.ndarray) -> Arrays:
        return {name: values[indices] for name, values in self._arrays.items()}


class StoredWindows:
    """One window for each frame of some pieces, of one store or several.

    With `labelled`, each also has `joints` and `joint_valid`, and frames with no root are left out.
    """

    def __init__(
        self,
        sources: Sequence[tuple[Store, Sequence[Piece]]],
        window: Window,
        channels: Sequence[str],
        labelled: bool,
    ) -> None:
        self._stores = [store for store, _ in sources]
        self._columns = [
            channel_columns(store.folder, store.manifest.channels, channels)
            for store in self._stores
        ]
        self._window, self._labelled = window, labelled
        rows = [np.zeros((0, 4), int)]
        for source, (store, pieces) in enumerate(sources):
            rows += [self._describe(source, store, piece) for piece in pieces]
        self._source, self.positions, self._depth, self.point_counts = np.concatenate(rows).T

    def _describe(self, source: int, store: Store, piece: Piece) -> np.ndarray:
        positions = store.positions(piece)
        if not len(positions):
            return np.zeros((0, 4), int)
        rate = store.manifest.recordings[store.recording_of[positions[0]]].frame_rate
        depths = self._window.depths(store.index["time_s"][positions], rate)
        seen = np.cumsum([0, *store.index["points"][positions]])
        counts = seen[1:] - seen[np.arange(1, len(seen)) - depths]
        rows = np.column_stack([np.full_like(positions, source), positions, depths, counts])
        return rows[store.labels(positions)[1][:, 0]] if self._labelled else rows

    def __len__(self) -> int:
        return len(self.positions)

    def load(self, indices: np.ndarray) -> Arrays:
        clouds, times, labels = [], [], []
        for i in indices:
            store, last = self._stores[self._source[i]], int(self.positions[i])
            first, columns = last + 1 - int(self._depth[i]), self._columns[self._source[i]]
            window = [store.frame(position).points for position in range(first, last + 1)]
            if columns != list(range(window[0].shape[1])):
                window = [cloud[:, columns] for cloud in window]
            clouds.append(window)
            times.append(store.index["time_s"][first : last + 1])
            if self._labelled:
                labels.append(store.frame(last))
        batch = self._window.stack(clouds, times)
        if self._labelled:
            batch["joints"] = np.stack([frame.joints[0] for frame in labels])
            batch["joint_valid"] = np.stack([frame.valid[0] for frame in labels])
        return batch
