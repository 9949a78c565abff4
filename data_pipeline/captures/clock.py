"""When each frame was taken, from a frame counter or from a host's time stamps.

These arrays are most of the memory that a long capture takes, so much is done in place.
"""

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
        steps[steps <= _wrap_slack(span) - span] += span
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
    return (stamps - stamps.min()) / usual_gap(stamps) + 2**16


def usual_gap(values: np.ndarray) -> float:
    """Between different values, in whatever order they come. 1 if there are none."""
    gaps = np.diff(np.sort(values))
    return float(np.median(gaps[gaps != 0], overwrite_input=True)) if gaps.any() else 1.0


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
    return stamps + _running_sum(added)


def from_counter(numbers: np.ndarray, rate: float, *notes: str) -> FrameTimes:
    periods = steps_of(numbers).astype(float, copy=False)
    periods[periods <= 0] = RESTART_PAUSE_S * rate
    return from_periods(periods, rate, *notes)


def from_periods(periods: np.ndarray, rate: float, *notes: str) -> FrameTimes:
    """From the number of them between each frame and the next."""
    time_s = _running_sum(periods)
    time_s /= rate
    return FrameTimes(time_s, rate, notes)


def _running_sum(gaps: np.ndarray) -> np.ndarray:
    sums = np.zeros(len(gaps) + 1)
    np.cumsum(gaps, out=sums[1:])
    return sums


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
        stamps = _running_sum(gaps)
        notes.append(f"Places where the time went back are mended: {falls:,}.")
    period, is_bunched, ever_rises = _pace(gaps, steps)
    is_long = np.ptp(stamps) >= _MIN_COARSE_SPAN_S or (gaps > 0).sum() >= _MIN_COARSE_TICKS
    if (gaps > 0).all() and not (is_bunched or (counted and _is_rounded(stamps, steps, period))):
        clock = FrameTimes(stamps - stamps[0], 1 / period)
    elif (gaps > 0).all() or (is_long and ever_rises):
        clock = _evened(gaps, np.maximum(steps, 1, out=steps))
    else:
        return None
    clock = clock._replace(notes=(*notes, *clock.notes))
    return clock if RATES[0] <= clock.rate <= RATES[1] else None


def periods_of(gaps: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Wherever the counter goes forward."""
    forward = slice(None) if (steps > 0).all() else steps > 0
    return gaps[forward] / steps[forward]


def _pace(gaps: np.ndarray, steps: np.ndarray) -> tuple[float, bool, bool]:
    """The usual period, whether frames come in bunches, and whether any time passes at all."""
    periods = periods_of(gaps, steps)
    is_bunched = np.mean(periods < min(_BUNCHED_S, periods.mean() / 4)) > 0.1
    return float(np.median(periods, overwrite_input=True)), bool(is_bunched), bool(periods.any())


def _is_rounded(stamps: np.ndarray, steps: np.ndarray, usual: float) -> bool:
    """Tenths of a second at 8 Hz, say: the usual gap is not the period, yet the pace is steady."""
    if len(steps) < _MIN_COARSE_TICKS or (steps <= 0).any():
        return False
    period = np.ptp(stamps) / steps.sum()
    if abs(usual / period - 1) <= 0.05:
        return False
    gaps = np.diff(stamps)
    return bool(np.abs(np.cumsum(gaps - steps * period)).max() < gaps.min())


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
    running, inner = _running(gaps / steps)
    rate = float(steps[inner][running[inner]].sum() / gaps[inner][running[inner]].sum())
    note = f"The time stamps come in bunches, so they are evened out to {rate:.3g} Hz."
    return FrameTimes(_running_sum(np.divide(steps, rate, out=gaps, where=running)), rate, (note,))


def _running(periods: np.ndarray) -> tuple[np.ndarray, slice]:
    """Which are no pauses; and those between the bunches at the ends, which may be incomplete."""
    ticks = periods >= min(_BUNCHED_S, periods.max())
    running = periods <= 3 * np.median(periods[ticks], overwrite_input=True)
    inner = slice(ticks.argmax() + 1, len(ticks) - ticks[::-1].argmax())
    return running, inner if ticks.sum() > 2 else slice(None)
