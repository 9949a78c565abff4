"""The ops by brute force, one cloud at a time, and random batches to try them on."""

import numpy as np


def squared(a, b):
    gaps = (a[:, None] - b[None]) ** 2
    return (gaps[..., 0] + gaps[..., 1]) + gaps[..., 2]


def fps(cloud, count):
    chosen = []
    while len(chosen) < min(count, len(cloud)):
        anchors = cloud[chosen] if chosen else cloud.mean(0, np.float64)[None].astype("f")
        gaps = squared(cloud, anchors).min(axis=1)
        chosen.append(max((i for i in range(len(cloud)) if i not in chosen), key=gaps.__getitem__))
    return chosen + [-1] * (count - len(chosen))


def knn(queries, cloud, k, rows):
    found = np.full((rows, k), -1)
    for row, distances in enumerate(squared(queries, cloud)):
        nearest = sorted(range(len(cloud)), key=lambda i: (distances[i], i))[:k]
        found[row, : len(nearest)] = nearest
    return found


def chamfer(a, b):
    if not len(a) or not len(b):
        return 0.0
    distances = np.sqrt(squared(a.astype(float), b.astype(float)))
    return (distances.min(axis=0).mean() + distances.min(axis=1).mean()) / 2


def ragged(rng, capacity, grid, batch=6):
    """Points with NaN in the padding, their lengths, and the bare clouds. One is empty and one is
    full. A small grid gives duplicates and ties; no grid gives real numbers."""
    shape = (batch, capacity, 3)
    points = (rng.integers(0, grid, shape) if grid else rng.normal(size=shape)).astype("f")
    lengths = rng.permutation([0, capacity, *rng.integers(0, capacity + 1, batch - 2)])
    points[np.arange(capacity) >= lengths[:, None]] = np.nan
    return points, lengths, [cloud[:n] for cloud, n in zip(points, lengths, strict=True)]
