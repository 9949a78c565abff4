"""Puts frames back in order after a sort, a wrong join or an overlap, and leaves a restart be."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from data_pipeline.captures import clock
from data_pipeline.io import spool
from data_pipeline.io.spool import Array
from data_pipeline.records import frame_starts

SORTED = "It was out of order, and is sorted by time and frame number."
_NEAR_STEPS = 5  # A counter that goes further has leapt, and not merely lost a few frames.


def of_runs(numbers: np.ndarray, stamps: np.ndarray, values: Sequence[Array]) -> np.ndarray | None:
    """For a row a point, whose frames a spreadsheet may have torn apart. None if it has not.

    `numbers` and `stamps` are of runs of rows that belong together, and `values` are whole columns.
    """
    if _is_scattered(numbers, stamps, values):
        return _best_order(numbers, stamps)
    # A sort by number tears only where the counter wrapped or restarted, which time shows.
    return _better_order(numbers, stamps) if (np.diff(numbers) >= 0).all() else None


def of_frames(numbers: np.ndarray, stamps: np.ndarray) -> np.ndarray | None:
    """None if they are best left as they are. Runs that count the same numbers are never mixed."""
    better = _better_order(numbers, stamps)
    if better is None or not np.diff(numbers[better]).all():
        return None
    # Pieces move whole. Two runs on one clock would be dealt into each other.
    cuts = np.count_nonzero(np.abs(np.diff(better)) != 1)
    return better if cuts <= 3 * _backward(numbers, stamps) + 1 else None


def without_repeats(numbers: np.ndarray, given: Array, values: Array) -> np.ndarray | None:
    """The frames to keep, where the counter goes back and the same points come again.

    None if that is all of them. `given` has the number of each frame's rows in `values`.
    """
    if not len(returns := np.flatnonzero(_shortest_steps(numbers) <= 0) + 1):
        return None
    earlier, lengths = _earlier_frames(numbers), np.asarray(given)
    ends, kept = np.cumsum(lengths), np.arange(len(numbers), dtype=np.int32)

    @lru_cache(maxsize=4)
    def points(frame: int) -> frozenset[bytes]:
        return frozenset(
            row.tobytes() for row in values[ends[frame] - lengths[frame] : ends[frame]]
        )

    def is_repeat(new: Any, old: Any) -> bool:  # A file may end in the middle of a frame.
        return points(new) <= points(old) or points(old) <= points(new)

    def is_telling(new: Any, old: Any) -> bool:
        neighbour = old - 1 if old else min(new + 1, len(numbers) - 1)
        return bool(points(new) & points(old)) and points(old) != points(neighbour)

    for start, stop in pairwise([*returns, len(numbers)]):
        news = start + np.flatnonzero(earlier[start:stop] >= 0)
        olds = earlier[news]
        olds = np.where(kept[olds] < 0, earlier[olds], olds)
        if all(map(is_repeat, news, olds)) and any(map(is_telling, news, olds)):
            kept[olds] = np.where(lengths[news] > lengths[kept[olds]], news, kept[olds])
            kept[news], earlier[news] = -1, olds
    return kept[kept >= 0] if (kept < 0).any() else None


def _earlier_frames(numbers: np.ndarray) -> np.ndarray:
    """For each frame, the last before it with the same count, or -1. The counter has no end."""
    counts = numbers[0] + np.r_[0, np.cumsum(_shortest_steps(numbers))]
    order = np.argsort(counts, kind="stable")
    counts.sort()
    earlier = np.full(len(numbers), -1, np.int32)
    again = counts[1:] == counts[:-1]
    earlier[order[1:][again]] = order[:-1][again]
    return earlier


def doubled_rows(starts: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    """Marks the second copies in each frame that has all its points twice."""
    is_copy, edges = np.zeros(len(xyz), bool), np.r_[starts, len(xyz)]
    # Bits that come twice cancel, so few frames need a closer look.
    cancels = ~np.bitwise_xor.reduceat(xyz.view(np.uint64), starts).any(axis=1)
    for frame in np.flatnonzero(cancels):
        rows = np.arange(edges[frame], edges[frame + 1])
        _, which, counts = np.unique(xyz[rows], axis=0, return_inverse=True, return_counts=True)
        if len(counts) > 1 and not (counts % 2).any():
            for point, count in enumerate(counts):
                is_copy[rows[which == point][count // 2 :]] = True
    return is_copy


def goes_back_often(numbers: np.ndarray) -> bool:
    return bool((clock.steps_of(numbers) < 0).sum() > max(1, len(numbers) / 10))


def _is_scattered(numbers: np.ndarray, stamps: np.ndarray, values: Sequence[Array]) -> bool:
    if not (_shortest_steps(numbers) < 0).any():
        return False
    starts = frame_starts(numbers)
    ids, times = numbers[starts], stamps[starts]
    changes = list(map(_changes_if_sorted, values))
    if (_shortest_steps(ids) < 0).sum() == 1:
        return 1 in changes  # A restart, unless the rows are sorted by a column of two values.
    if any(changes) or all(a <= b for a, b in pairwise(f"{number:.0f}" for number in ids)):
        return True
    if goes_back_often(ids) and _leaps(ids).mean() > 0.5:
        return True
    # Separate runs may share numbers, and times that count from 0, but not times of the calendar.
    if not (times[0] > 1e9 or len(ids) > 0.8 * len(values[0]) or goes_back_often(ids)):
        return False
    pairs = ids + 1j * times
    pairs.sort()
    return bool(np.ptp(times) > 0 and 1 + np.count_nonzero(pairs[1:] != pairs[:-1]) < len(ids) / 2)


def _changes_if_sorted(values: Array) -> int:
    """How often the value changes, or 0 unless it always changes the same way."""
    steps = spool.steps(values)  # One to or from NaN counts as both.
    rises = spool.count(lambda own: ~(own <= 0), steps)
    falls = spool.count(lambda own: ~(own >= 0), steps)
    return 0 if rises and falls else rises + falls


def _best_order(numbers: np.ndarray, stamps: np.ndarray) -> np.ndarray:
    """By time or, if that leaves more faults, by number."""
    keys = numbers
    if span := clock.wrap_of(numbers):
        used = np.unique(numbers)
        if (holes := np.diff(used)).max() > _NEAR_STEPS:
            keys = (numbers - used[holes.argmax() + 1]) % span
    if not np.ptp(stamps):
        return np.argsort(keys, kind="stable")
    orders = _by_time(numbers, stamps, span), np.lexsort((stamps, keys))
    return min(orders, key=lambda order: _faults(numbers, stamps, order))


def _by_time(numbers: np.ndarray, stamps: np.ndarray, span: int) -> np.ndarray:
    order = np.argsort(stamps, kind="stable")
    counts = np.unwrap(numbers[order], period=span) if span else numbers[order]
    return order[np.lexsort((counts, stamps[order]))]


def _better_order(numbers: np.ndarray, stamps: np.ndarray) -> np.ndarray | None:
    """Sorting a restart, or a clock that was set back, only moves the fault elsewhere."""
    if not (backward := _backward(numbers, stamps)):
        return None
    order = _best_order(numbers, stamps)
    backward -= _falls(stamps[order])
    gain = _faults(numbers, stamps, slice(None)) - _faults(numbers, stamps, order)
    return order if gain > max(0, backward / 2) else None


def _backward(numbers: np.ndarray, stamps: np.ndarray) -> int:
    return int((_shortest_steps(numbers) < 0).sum()) + _falls(stamps)


def _falls(stamps: np.ndarray) -> int:
    return int(np.count_nonzero(stamps[1:] < stamps[:-1]))


def _shortest_steps(numbers: np.ndarray) -> np.ndarray:
    """On a counter that wraps, a leap of most of its span is a step back across the wrap."""
    steps = clock.steps_of(numbers)
    if span := clock.wrap_of(numbers):
        steps[steps > 0.75 * span] -= span
    return steps


def _faults(numbers: np.ndarray, stamps: np.ndarray, order: np.ndarray | slice) -> int:
    return int(_leaps(numbers, order).sum()) + _falls(stamps[order])


def _leaps(numbers: np.ndarray, order: np.ndarray | slice = slice(None)) -> np.ndarray:
    stride, steps = clock.usual_gap(numbers), clock.steps_of(numbers[order])
    return (steps < 0) | (steps > _NEAR_STEPS * stride)
