"""Many small clouds in one array. NumPy takes hardly longer over all of them than over one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np

from data_pipeline.mounting import Mounting
from data_pipeline.records import Frame

BLOCK_FRAMES = 512
BLOCK_SLOTS = 1 << 17  # A block's frames, times the points of its largest.


@dataclass(frozen=True)
class Clouds:
    points: np.ndarray  # [all points, columns], cloud after cloud
    owners: np.ndarray  # [all points]: which cloud each is in.
    count: int

    @classmethod
    def of(cls, clouds: Sequence[np.ndarray]) -> "Clouds":
        owners = np.arange(len(clouds)).repeat([len(cloud) for cloud in clouds])
        return cls(np.concatenate(clouds), owners, len(clouds))

    @cached_property
    def bounds(self) -> np.ndarray:
        """[count + 1]: where each cloud starts, and the last ends."""
        return self.owners.searchsorted(np.arange(self.count + 1))

    @property
    def lengths(self) -> np.ndarray:
        return self.bounds[1:] - self.bounds[:-1]

    def spans(self) -> Iterator[tuple[int, int]]:
        return pairwise(self.bounds.tolist())

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self.points[start:stop] for start, stop in self.spans())

    def holding(self, points: np.ndarray) -> "Clouds":
        return Clouds(points, self.owners, self.count)

    def where(self, kept: np.ndarray) -> "Clouds":
        return Clouds(self.points.compress(kept, axis=0), self.owners[kept], self.count)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """[count], of a value for each point."""
        return np.bincount(self.owners, values, self.count)

    def padded(self) -> np.ndarray:
        """[count, the most points, columns]"""
        shape = self.count, self.lengths.max(initial=0), self.points.shape[1]
        padded = np.zeros(shape, self.points.dtype)
        padded[np.arange(shape[1]) < self.lengths[:, None]] = self.points
        return padded


def blocks(frames: Iterator[Frame], most: int = BLOCK_FRAMES) -> Iterator[list[Frame]]:
    """As many at a time as are quick to work on, and small to hold."""
    block: list[Frame] = []
    widest = 0
    for frame in frames:
        widest = max(widest, len(frame.points))
        if block and (len(block) == most or (len(block) + 1) * widest > BLOCK_SLOTS):
            yield block
            block, widest = [], len(frame.points)
        block.append(frame)
    if block:
        yield block


def by_mounting(
    convert: Callable[[np.ndarray, Mounting | None], np.ndarray],
    rows: np.ndarray,
    bounds: Sequence[int],
    mountings: Sequence[Mounting | None],
) -> np.ndarray:
    """Converts `rows[bounds[i] : bounds[i + 1]]` by `mountings[i]`, which seldom changes."""
    converted, first = np.empty_like(rows), 0
    for _, run in groupby(mountings, id):
        span = slice(bounds[first], bounds[after := first + len(list(run))])
        converted[span], first = convert(rows[span], mountings[first]), after
    return converted
