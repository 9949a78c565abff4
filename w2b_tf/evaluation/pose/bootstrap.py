"""How far a difference between two models rests on which recordings were tested."""

import numpy as np

DRAWS = 10_000
LEVEL = 0.95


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
