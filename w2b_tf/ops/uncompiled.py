"""Stands in for the compiled `_numpy_kernels` in an install that has none. Same results."""

from typing import NoReturn

import numpy as np

_DISTANCES_AT_ONCE = 1 << 16  # Bounds the memory of a search.


def instruction_sets() -> list[str]:
    return ["numpy"]


class Runner:
    """Always runs on the calling thread."""

    def __init__(self, threads: int, isa: str) -> None:
        _require(threads > 0, "threads must be positive")
        _require(isa in instruction_sets(), f"this install has no instruction set named {isa}")

    def farthest_point_sample(
        self, points: np.ndarray, lengths: np.ndarray, count: int
    ) -> np.ndarray:
        indices = np.full((len(points), count), -1, np.int32)
        for row, cloud in zip(indices, _clouds("points", points, lengths), strict=True):
            row[: len(cloud)] = _sample(cloud, count)
        return indices

    def knn(
        self,
        queries: np.ndarray,
        query_lengths: np.ndarray,
        points: np.ndarray,
        lengths: np.ndarray,
        k: int,
    ) -> np.ndarray:
        _require(len(queries) == len(points), "queries and points differ in batch size")
        indices = np.full((*queries.shape[:2], k), -1, np.int32)
        pairs = _clouds("queries", queries, query_lengths), _clouds("points", points, lengths)
        for rows, asked, cloud in zip(indices, *pairs, strict=True):
            rows[: len(asked)] = _search(asked, cloud, k)
        return indices

    def group(
        self, points: np.ndarray, lengths: np.ndarray, count: int, k: int
    ) -> tuple[np.ndarray, np.ndarray]:
        patches = np.zeros((len(points), count, k, points.shape[2]), np.float32)
        centres = np.zeros((len(points), count, 3), np.float32)
        for i, rows in enumerate(_clouds("points", points, lengths, any_width=True)):
            chosen = rows[_sample(rows[:, :3], count), :3]
            found = len(chosen)
            centres[i, :found] = chosen
            patches[i, :found] = rows.take(_search(chosen, rows[:, :3], k).clip(0), axis=0)
            patches[i, :found, :, :3] -= chosen[:, None]
        return patches, centres

    def chamfer(self, *_: object) -> NoReturn:
        raise RuntimeError(
            "Chamfer distance needs the native kernels. Install w2b-tf with a C++ compiler."
        )


@np.errstate(over="ignore")
def _sample(cloud: np.ndarray, count: int) -> list[int]:
    if not len(cloud) or not count:
        return []
    planes = cloud.T.copy()
    centroid = planes.cumsum(axis=1, dtype=float)[:, -1:] / len(cloud)  # Sums in the native order.
    chosen = [int(_squared(planes - centroid.astype(np.float32)).argmax())]
    gaps = np.full(len(cloud), np.inf, np.float32)
    for _ in range(min(count, len(cloud)) - 1):
        gaps[chosen[-1]] = -1
        np.minimum(gaps, _squared(planes - planes[:, chosen[-1], None]), out=gaps)
        chosen.append(int(gaps.argmax()))
    return chosen


@np.errstate(over="ignore")
def _search(queries: np.ndarray, cloud: np.ndarray, k: int) -> np.ndarray:
    nearest = np.full((len(queries), k), -1, np.int32)
    if found := min(k, len(cloud)):
        planes, step = cloud.T.copy()[:, None], -(-_DISTANCES_AT_ONCE // len(cloud))
        for first in range(0, len(queries), step):
            distances = _squared(planes - queries[first : first + step].T.copy()[..., None])
            # Non-negative floats sort as their bits do, so one key orders by (distance, index).
            keys = distances.view(np.int32).astype(np.int64) << 32 | np.arange(len(cloud))
            keys.partition(found - 1)
            nearest[first : first + step, :found] = np.sort(keys[:, :found]) & 0xFFFFFFFF
    return nearest


def _squared(offsets: np.ndarray) -> np.ndarray:
    offsets *= offsets
    return (offsets[0] + offsets[1]) + offsets[2]


def _clouds(
    name: str, points: np.ndarray, lengths: np.ndarray, any_width: bool = False
) -> list[np.ndarray]:
    batch, capacity, width = points.shape
    _require(width >= 3 if any_width else width == 3, f"{name} must have shape [batch, points, 3]")
    _require(lengths.shape == (batch,), f"{name} needs one length for each cloud of the batch")
    clouds = [cloud[:length] for cloud, length in zip(points, lengths, strict=True)]
    for i, (cloud, length) in enumerate(zip(clouds, lengths, strict=True)):
        _require(
            0 <= length <= capacity,
            f"lengths of {name} must lie in [0, {capacity}], but cloud {i} has {length}",
        )
        _require(
            np.isfinite(cloud).all(), f"{name} must be finite, but cloud {i} holds NaN or infinity"
        )
    return clouds


def _require(sound: bool | np.bool_, message: str) -> None:
    if not sound:
        raise ValueError(message)
