"""When each frame was taken, from a frame counter or from a host's time stamps."""

from typing import NamedTuple

import numpy as np

RESTART_PAUSE_S = 10.0
ASSUMED_RATE = 10.0
RATES = (0.5, 1000.0)  # Outside these, a clock is in another unit or is not a clock.
_MIN_COARSE_SPAN_S = 5.0
_MIN_COARSE_TICKS = 20
# Clocks that start again: seconds alone, minutes, 12 or 24 hours, and counters of 16 or 32 bits.
_CLOCK_SPANS = (60, 3600, 43200, 86400, *np.outer([2**16, 2**32], [1, 1e-3, 1e-6, 1e-9]).flat)
_BUNCHED_S = 0.01  # Frames that are closer than this probably arrived together.


class FrameTimes(NamedTuple):
    time_s: np.ndarray  # From 0.
    rate: float
    notes: tuple[str, ...] = ()


def steps_of(numbers: np.ndarray) -> np.ndarray:
    """From each frame to the next, on through the end of a counter of 8 bits or more."""
    steps = np.diff(numbers)
    if span := wrap_of(numbers):
        return np.where(steps + span <= _wrap_slack(span), steps + span, steps)
    return steps


def wrap_of(numbers: np.ndarray) -> int:
    """How many values the counter has if it reaches both its ends, and otherwise 0."""
    reach = int(np.ptp(numbers)) if len(numbers) else 0
    span = 1 << reach.bit_length()
    slack = _wrap_slack(span)
    return span if span >= 256 and span - reach <= slack and numbers.min() < slack else 0


def _wrap_slack(span: int) -> int:
    """Frames may be lost just at the wrap. The wider the counter, the less like chance that is."""
    return min(max(4, span >> 10), 1000)


def ticks_of(stamps: np.ndarray) -> np.ndarray:
    """Stands in for a counter: the stamps in usual gaps, from a start that no wrap would have."""
    gaps = np.diff(np.unique(stamps))
    return (stamps - stamps.min()) / (np.median(gaps) if len(gaps) else 1) + 2**16


def unwrapped(stamps: np.ndarray, may_wrap: np.ndarray | bool = True) -> np.ndarray:
    """Carries a clock on past midnight, or past the end of its counter."""
    gaps = np.diff(stamps)
    if not 0 < (gaps < 0).sum() <= (gaps > 0).sum() / 3:
        return stamps
    usual, added = np.median(gaps[gaps > 0]), np.zeros(len(gaps))
    for span in _CLOCK_SPANS:
        if span > 50 * usual:
            starts_again = stamps[1:] <= 5 * usual + (3600 if span == 43200 else 0)  # 1 o'clock.
            added[may_wrap & starts_again & (gaps + span > 0) & (gaps + span <= 5 * usual)] = span
    return stamps + np.r_[0, np.cumsum(added)]


def from_counter(numbers: np.ndarray, rate: float, *notes: str) -> FrameTimes:
    steps = steps_of(numbers)
    periods = np.where(steps > 0, steps, RESTART_PAUSE_S * rate)
    return FrameTimes(np.concatenate([[0], np.cumsum(periods)]) / rate, rate, notes)


def assumed(numbers: np.ndarray, reason: str) -> FrameTimes:
    remedy = "Give the radar's settings with --cfg, or its rate with --frame_rate."
    note = f"{reason}, so {ASSUMED_RATE:g} Hz is assumed. {remedy}"
    return from_counter(numbers, ASSUMED_RATE, note)


def from_stamps(
    stamps: np.ndarray, numbers: np.ndarray, counted: bool = False
) -> FrameTimes | None:
    """None if the stamps, in seconds, are no usable clock.

    `counted` says that the radar gave the numbers, which then bridge a clock that was set back.
    """
    steps = steps_of(numbers)
    forward = steps > 0
    if not (forward.any() and np.isfinite(stamps).all()):
        return None
    stamps, notes = unwrapped(stamps, forward), []
    gaps = np.diff(stamps)
    if falls := np.count_nonzero(gaps < 0):
        if falls > max(1, len(gaps) / 10) or (gaps[forward] > 0).sum() < 4:
            return None
        gaps = _without_falls(gaps, steps, counted)
        stamps = np.r_[0, np.cumsum(gaps)]
        notes.append(f"Places where the time went back are mended: {falls:,}.")
    periods = gaps[forward] / steps[forward]
    is_bunched = np.mean(periods < min(_BUNCHED_S, periods.mean() / 4)) > 0.1
    is_long = np.ptp(stamps) >= _MIN_COARSE_SPAN_S or (gaps > 0).sum() >= _MIN_COARSE_TICKS
    if (gaps > 0).all() and not (is_bunched or (counted and _is_rounded(stamps, steps))):
        clock = FrameTimes(stamps - stamps[0], 1 / float(np.median(periods)))
    elif (gaps > 0).all() or (is_long and periods.any()):
        clock = _evened(gaps, np.maximum(steps, 1))
    else:
        return None
    clock = clock._replace(notes=(*notes, *clock.notes))
    return clock if RATES[0] <= clock.rate <= RATES[1] else None


def _is_rounded(stamps: np.ndarray, steps: np.ndarray) -> bool:
    """Tenths of a second at 8 Hz, say: the usual gap is not the period, yet the pace is steady."""
    if len(steps) < _MIN_COARSE_TICKS or (steps <= 0).any():
        return False
    gaps, period = np.diff(stamps), np.ptp(stamps) / steps.sum()
    is_steady = np.abs(np.cumsum(gaps - steps * period)).max() < gaps.min()
    return bool(is_steady and abs(np.median(gaps / steps) / period - 1) > 0.05)


def _without_falls(gaps: np.ndarray, steps: np.ndarray, counted: bool) -> np.ndarray:
    rising = (gaps > 0) & (steps > 0)
    expected = np.maximum(steps, 1) * np.median(gaps[rising] / steps[rising])
    gaps = gaps.copy()
    for i in np.flatnonzero(gaps < 0):
        # One wild stamp is a fall and a leap that cancel.
        for pair in (slice(max(i - 1, 0), i + 1), slice(i, i + 2)):
            if gaps[i] < 0 <= gaps[pair].sum() <= 3 * expected[pair].sum():
                gaps[pair] = gaps[pair].sum() * expected[pair] / expected[pair].sum()
        if gaps[i] < 0:
            gaps[i] = expected[i] if counted and steps[i] > 0 else RESTART_PAUSE_S
    return gaps


def _evened(gaps: np.ndarray, steps: np.ndarray) -> FrameTimes:
    """For a host that gets frames in bunches, or that rounds its clock. Pauses are kept."""
    periods = gaps / steps
    ticks = np.flatnonzero(periods >= min(_BUNCHED_S, periods.max()))
    running = periods <= 3 * np.median(periods[ticks])
    # The bunches at either end may be incomplete, so the rate comes from those between.
    inner = slice(ticks[0] + 1, ticks[-1] + 1) if len(ticks) > 2 else slice(None)
    rate = float(steps[inner][running[inner]].sum() / gaps[inner][running[inner]].sum())
    time_s = np.concatenate([[0], np.cumsum(np.where(running, steps / rate, gaps))])
    note = f"The time stamps come in bunches, so they are evened out to {rate:.3g} Hz."
    return FrameTimes(time_s, rate, (note,))
