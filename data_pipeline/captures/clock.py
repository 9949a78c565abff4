"""When each frame was taken, from a frame counter or from a host's time stamps."""

from typing import NamedTuple

import numpy as np

RESTART_PAUSE_S = 10.0
ASSUMED_RATE = 10.0
RATES = (0.5, 1000.0)  # Outside these, a clock is in another unit or is not a clock.
_MIN_COARSE_SPAN_S = 5.0
_BUNCHED_S = 0.01  # Frames that are closer than this probably arrived together.


class FrameTimes(NamedTuple):
    time_s: np.ndarray  # From 0.
    rate: float
    notes: tuple[str, ...] = ()


def from_counter(numbers: np.ndarray, rate: float, *notes: str) -> FrameTimes:
    steps = np.diff(numbers)
    periods = np.where(steps > 0, steps, RESTART_PAUSE_S * rate)
    return FrameTimes(np.concatenate([[0], np.cumsum(periods)]) / rate, rate, notes)


def assumed(numbers: np.ndarray, reason: str) -> FrameTimes:
    remedy = "Give the radar's settings with --cfg, or its rate with --frame_rate."
    note = f"{reason}, so {ASSUMED_RATE:g} Hz is assumed. {remedy}"
    return from_counter(numbers, ASSUMED_RATE, note)


def from_stamps(stamps: np.ndarray, numbers: np.ndarray) -> FrameTimes | None:
    """None if the stamps, in seconds, are no usable clock."""
    gaps, steps = np.diff(stamps), np.diff(numbers)
    counted = steps > 0
    if not (counted.any() and np.isfinite(stamps).all() and (gaps >= 0).all()):
        return None
    periods = gaps[counted] / steps[counted]
    is_bunched = np.mean(periods < min(_BUNCHED_S, periods.mean() / 4)) > 0.1
    if (gaps > 0).all() and not is_bunched:
        clock = FrameTimes(stamps - stamps[0], 1 / float(np.median(periods)))
    elif (gaps > 0).all() or stamps[-1] - stamps[0] >= _MIN_COARSE_SPAN_S:
        clock = _evened(gaps, np.maximum(steps, 1))
    else:
        return None
    return clock if RATES[0] <= clock.rate <= RATES[1] else None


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
