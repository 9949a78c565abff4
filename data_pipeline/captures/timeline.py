"""Where a capture's counter, its time stamps and the user's settings meet."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from data_pipeline.captures import clock, order
from data_pipeline.captures.clock import FrameTimes
from data_pipeline.errors import InputError
from data_pipeline.io.spool import Array, gathered
from data_pipeline.options import Options

MAX_RATE = 200.0  # No radar sends point clouds faster.
_LEAST_FRAMES = 10  # Fewer say too little about a clock to overrule anything.
_PAUSE_S = 2.0  # A host that is later than this was not merely busy.
_TICKS = {"ms": 1e-3, "microseconds": 1e-6, "days": 86400.0}
_USUAL_PERIODS_S = (0.02, 0.25)  # Too narrow for two of _TICKS to fit.


class Frames(NamedTuple):
    """A reader's frames, in order and each once."""

    places: np.ndarray | None  # Of each among those that were read. None if they are those.
    lengths_as_read: Array
    lengths: Array
    numbers: np.ndarray
    losses: dict[str, int]
    notes: list[str]

    def of_each(self, values: Array) -> np.ndarray:
        """From a value for each frame that was read."""
        return np.asarray(values) if self.places is None else values[self.places]

    def of_points(self, values: Array) -> Array:
        """From a value for each point that was read."""
        return (
            values if self.places is None else gathered(values, self.lengths_as_read, self.places)
        )


def arrange(
    numbers: np.ndarray | None, stamps: np.ndarray | None, lengths: Array, points: Array
) -> Frames:
    """`numbers` or `stamps` may be missing, but not both."""
    if stamps is None or not np.isfinite(stamps).all():
        stamps = np.broadcast_to(0.0, len(lengths))
    ids = clock.ticks_of(clock.unwrapped(stamps)) if numbers is None else numbers
    places, notes = order.without_repeats(ids, lengths, points), []
    if places is not None:
        ids, stamps = ids[places], stamps[places]
    losses = {"repeated frames": len(lengths) - len(ids)}
    if numbers is not None and len(wrong := _damaged(ids)):
        ids = ids.copy()
        ids[wrong] = ids[wrong - 1] + 1
        notes.append(f"Damaged frame numbers are mended: {len(wrong):,}.")
    better = order.of_frames(ids, ids if numbers is None else stamps)
    if better is not None:
        places, ids = better if places is None else places[better], ids[better]
        notes.append(order.SORTED)
    numbers = np.arange(len(ids)) if numbers is None else ids
    kept = lengths if places is None else lengths[places]
    return Frames(places, lengths, kept, numbers, losses, notes)


def by_host(stamps: np.ndarray | None, numbers: np.ndarray, counted: bool) -> FrameTimes | None:
    """None if the stamps are no radar's clock. `counted` is whether the file has the numbers."""
    if stamps is None:
        return None
    found = clock.from_stamps(stamps, numbers, counted)
    if found and found.rate <= MAX_RATE:
        return found
    period = _period(stamps, numbers) if len(numbers) >= _LEAST_FRAMES else 0
    for name, seconds in _TICKS.items():
        fits = _USUAL_PERIODS_S[0] <= period * seconds <= _USUAL_PERIODS_S[1]
        if fits and (found := clock.from_stamps(stamps * seconds, numbers, counted)):
            note = f"Time is taken to be in {name}, from the frame rate that it gives."
            return found._replace(notes=(note, *found.notes))
    return None


def frame_times(
    path: Path,
    numbers: np.ndarray,
    stamps: np.ndarray | None,
    rate: float | None,
    options: Options,
    counted: bool = True,
) -> FrameTimes | None:
    """A known `rate` spaces the frames, and the stamps add what a counter cannot show."""
    host = by_host(stamps, numbers, counted)
    if not rate:
        return host
    if host and not counted and np.mean(np.abs(np.diff(host.time_s) * rate - 1) < 0.2) > 0.1:
        host = host._replace(rate=rate)  # Most frames may have been empty, and have no row.
    if host and len(numbers) >= _LEAST_FRAMES:
        require_same_rate(path, rate, host.rate, "its times", options)
    if host is None and stamps is not None and (period := _period(stamps, numbers)):
        host = clock.from_stamps(clock.unwrapped(stamps) / (period * rate), numbers, counted)
    if host is None:
        return clock.from_counter(numbers, rate)
    waited = np.diff(host.time_s) * (rate if agree(rate, host.rate) else host.rate)
    del host
    whole = np.round(waited).clip(min=1)
    if counted:
        waited -= (steps := clock.steps_of(numbers))
        # A board that is stopped and started counts on. --frame_rate says to believe the counter.
        paused = (waited > _PAUSE_S * rate) & (options.frame_rate is None)
        np.copyto(whole, steps, where=(steps > 0) & ~paused)
        del waited, steps
    elif (np.abs(waited - whole) > 0.25).sum() > len(whole) / 5:
        return clock.from_periods(waited, rate)
    return clock.from_periods(whole, rate)


def agree(rate: float, measured: float, tolerance: float = 0.2) -> bool:
    return abs(measured / rate - 1) <= tolerance


def require_same_rate(
    path: Path, rate: float, measured: float, evidence: str, options: Options
) -> None:
    if options.cfg and not options.frame_rate and not agree(rate, measured):
        raise InputError(
            f"{path}: runs at {measured:.3g} Hz by {evidence}, and {options.cfg} says {rate:.3g}. "
            "Leave out --cfg if it is another capture's, or add the right rate, as in "
            f"--frame_rate {measured:.3g}."
        )


def _period(stamps: np.ndarray, numbers: np.ndarray) -> float:
    """In the stamps' own unit, or 0 if they mostly do not rise."""
    periods = clock.periods_of(np.diff(stamps), clock.steps_of(numbers))
    return max(0.0, float(np.median(periods))) if len(periods) and np.isfinite(periods).all() else 0


def _damaged(numbers: np.ndarray) -> np.ndarray:
    """One damaged number would otherwise look like a restart, and cut the capture in two."""
    before, own, after = numbers[:-2], numbers[1:-1], numbers[2:]
    return np.flatnonzero((after - before == 2) & ((own < before) | (own > after))) + 1
