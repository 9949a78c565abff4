"""Ordered-statistic CFAR along range, with a threshold that is exact for Gaussian noise."""

from functools import cache

import numpy as np
from scipy import optimize, special

STRIDE = 3  # Under a Hann window, cells this far apart have independent noise.
GUARD = 5  # Cells on each side of the one under test that are never taken for noise.
MOST_TRAINING = 8  # On each side.
FEWEST_RANGE_BINS = 32
RATES = (1e-12, 0.1)


def detect(
    power: np.ndarray, channels: int, false_alarm_rate: float
) -> tuple[np.ndarray, np.ndarray]:
    """Which cells of `power`, [Doppler, range] and summed over `channels`, hold more than noise.

    Also gives each cell's noise power. That comes from the median of its training cells, which a
    body's other parts or a second person hardly move. The ends of the range wrap, as an FFT's do.
    """
    bins = power.shape[1]
    side = np.arange(GUARD + 1, (bins - STRIDE) // 2 + 1, STRIDE)[:MOST_TRAINING]
    training = power[:, (np.arange(bins)[:, None] + np.concatenate([-side, side])) % bins]
    median = np.sort(training)[..., len(side)]
    hits = (power > factor(channels, len(side), false_alarm_rate) * median) & (median > 0)
    return hits, median * (channels / special.gammaincinv(channels, 0.5))


@cache
def factor(channels: int, side: int, false_alarm_rate: float) -> float:
    """Noise exceeds this times the upper median of `2 * side` cells at the given rate.

    A cell's noise is a gamma variable, and the quantile of the median a beta variable.
    """
    edges = np.geomspace(1e-9, 1, 4001)
    chances = np.diff(special.betainc(side + 1, side, edges))
    medians = special.gammaincinv(channels, (edges[1:] + edges[:-1]) / 2)

    def excess(multiple: float) -> float:
        return (chances * special.gammaincc(channels, multiple * medians)).sum() - false_alarm_rate

    return optimize.brentq(excess, 1, 1e6)
