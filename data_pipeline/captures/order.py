"""Puts frames back in order after a sort, a wrong join or an overlap, and leaves a restart be."""

from functools import cache
from itertools import pairwise

import numpy as np

from data_pipeline.captures import clock
from data_pipeline.records import frame_starts

SORTED = "It was out of order, and is sorted by time and frame number."
_NEAR_STEPS = 5  # A counter that goes further has leapt, and not merely lost a few frames.


def of_rows(numbers: np.ndarray, stamps: np.ndarray, values: np.ndarray) -> np.ndarray | None:
    """For a row a point, whose frames a spreadsheet may have torn apart. None if it has not."""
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


def without_repeats(numbers: np.ndarray, lengths: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The frames to keep, where the counter goes back and the same points come again."""
    steps, ends = _shortest_steps(numbers), np.cumsum(lengths)
    kept = np.arange(len(numbers))
    if (steps > 0).all():
        return kept

    @cache
    def points(frame: int) -> frozenset[bytes]:
        return frozenset(
            row.tobytes() for row in values[ends[frame] - lengths[frame] : ends[frame]]
        )

    def is_repeat(new: int, old: int) -> bool:  # A file may end in the middle of a frame.
        return points(new) <= points(old) or points(old) <= points(new)

    def is_telling(new: int, old: int) -> bool:
        neighbour = old - 1 if old else min(new + 1, len(numbers) - 1)
        return bool(points(new) & points(old)) and points(old) != points(neighbour)

    counts = numbers[0] + np.r_[0, np.cumsum(steps)]  # As if the counter had no end.
    seen: dict[float, int] = {}
    for start, stop in pairwise([0, *(np.flatnonzero(steps <= 0) + 1), len(numbers)]):
        pairs = [(i, seen[counts[i]]) for i in range(start, stop) if counts[i] in seen]
        if all(is_repeat(*pair) for pair in pairs) and any(is_telling(*pair) for pair in pairs):
            for new, old in pairs:
                kept[old], kept[new] = max(kept[old], new, key=lambda i: lengths[i]), -1
        seen |= {counts[i]: i for i in range(start, stop) if kept[i] >= 0}
    return kept[kept >= 0]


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


def _is_scattered(numbers: np.ndarray, stamps: np.ndarray, values: np.ndarray) -> bool:
    starts = frame_starts(numbers)
    ids, times = numbers[starts], stamps[starts]
    if not (backward := (_shortest_steps(ids) < 0).sum()):
        return False
    changes = np.diff(values, axis=0)
    is_sorted = changes.any(axis=0) & ((changes >= 0).all(axis=0) | (changes <= 0).all(axis=0))
    if backward == 1:  # A restart, unless the rows are sorted by a column of two values.
        return bool((is_sorted & (np.count_nonzero(changes, axis=0) == 1)).any())
    texts = [f"{number:.0f}" for number in ids]
    if texts == sorted(texts) or is_sorted.any():
        return True
    if goes_back_often(ids) and _leaps(ids).mean() > 0.5:
        return True
    # Separate runs may share numbers, and times that count from 0, but not times of the calendar.
    recur = np.ptp(times) > 0 and len(set(zip(ids, times, strict=True))) < len(ids) / 2
    return bool(recur and (times[0] > 1e9 or len(ids) > 0.8 * len(numbers) or goes_back_often(ids)))


def _best_order(numbers: np.ndarray, stamps: np.ndarray) -> np.ndarray:
    """By time or, if that leaves more faults, by number."""
    by_time = np.argsort(stamps, kind="stable")
    counts, keys = numbers[by_time], numbers
    if span := clock.wrap_of(numbers):
        counts, used = np.unwrap(counts, period=span), np.unique(numbers)
        if (holes := np.diff(used)).max() > _NEAR_STEPS:
            keys = (numbers - used[holes.argmax() + 1]) % span
    orders = [np.lexsort((stamps, keys))]
    if np.ptp(stamps):
        orders.insert(0, by_time[np.lexsort((counts, stamps[by_time]))])
    return min(orders, key=lambda order: _faults(numbers[order], stamps[order]))


def _better_order(numbers: np.ndarray, stamps: np.ndarray) -> np.ndarray | None:
    """Sorting a restart, or a clock that was set back, only moves the fault elsewhere."""
    if not (backward := _backward(numbers, stamps)):
        return None
    order = _best_order(numbers, stamps)
    backward -= int((np.diff(stamps[order]) < 0).sum())
    gain = _faults(numbers, stamps) - _faults(numbers[order], stamps[order])
    return order if gain > max(0, backward / 2) else None


def _backward(numbers: np.ndarray, stamps: np.ndarray) -> int:
    return int((_shortest_steps(numbers) < 0).sum() + (np.diff(stamps) < 0).sum())


def _shortest_steps(numbers: np.ndarray) -> np.ndarray:
    """On a counter that wraps, a leap of most of its span is a step back across the wrap."""
    steps, span = clock.steps_of(numbers), clock.wrap_of(numbers)
    return np.where(steps > 0.75 * span, steps - span, steps)


def _faults(numbers: np.ndarray, stamps: np.ndarray) -> int:
    return int(_leaps(numbers).sum() + (np.diff(stamps) < 0).sum())


def _leaps(numbers: np.ndarray) -> np.ndarray:
    steps, strides = clock.steps_of(numbers), np.diff(np.unique(numbers))
    return (steps < 0) | (steps > _NEAR_STEPS * (np.median(strides) if len(strides) else 1))
