"""Which rows of a table of points make each frame, and when that was."""

import numpy as np

from data_pipeline.captures import clock, csv_times, order, timeline
from data_pipeline.captures.csv_columns import CALENDAR, FRAME, INDEX, MEASURED, TIME
from data_pipeline.errors import InputError
from data_pipeline.io.tables import Header, NumberTable
from data_pipeline.options import Options
from data_pipeline.records import frame_starts

_RATE_REMEDY = "Give the radar's rate in Hz with --frame_rate, or its settings with --cfg."


def frames_of(
    header: Header, table: NumberTable, rate: float | None, options: Options
) -> tuple[NumberTable, timeline.Frames, clock.FrameTimes]:
    """The table comes back with just the frames' points, in their order."""
    stamps, notes = _stamps(header, table, rate), []
    times = np.zeros(len(table.lines))
    if stamps is not None and np.isfinite(stamps).all():
        times = stamps
    counted = FRAME in table.columns and _counts_frames(table.columns[FRAME], times)
    if not counted:
        table.require(TIME, np.isfinite(table.columns[TIME]), "a number, or a date and time")
        notes.append("There is no frame counter, so the rows' times tell the frames apart.")
    ids = table.columns[FRAME] if counted else clock.ticks_of(times)
    values = np.column_stack([table.columns[name] for name in MEASURED if name in table.columns])

    rows = order.of_rows(ids, times, values)
    if rows is None:
        rows = np.arange(len(ids))
    else:
        notes.append(order.SORTED)
    starts = frame_starts(ids[rows]) if counted else _starts(table.take(rows), times[rows], rate)
    is_copy = order.doubled_rows(starts, values[rows, :3])
    is_point = ~is_copy & ~np.isnan(values[rows, :3]).all(axis=1)
    firsts, lengths, rows = rows[starts], np.add.reduceat(is_point, starts), rows[is_point]

    frames = timeline.arrange(
        ids[firsts] if counted else None, times[firsts], lengths, values[rows]
    )
    frames = frames._replace(
        losses=frames.losses | {"repeated points": int(is_copy.sum())},
        notes=list(dict.fromkeys(notes + frames.notes)),
    )
    firsts = firsts[frames.places]
    lines, stamps = table.lines[firsts], None if stamps is None else stamps[firsts]
    if order.goes_back_often(frames.numbers):
        line = lines[np.argmax(clock.steps_of(frames.numbers) < 0) + 1]
        raise InputError(
            f"{table.path}, line {line}: the rows are not in frame order. Sort them by frame "
            "number, smallest first."
        )
    found = timeline.frame_times(table.path, frames.numbers, stamps, rate, options, counted)
    found = found or _without_clock(table, lines, frames.numbers, stamps)
    return table.take(rows[frames.rows]), frames, found


def _stamps(header: Header, table: NumberTable, rate: float | None) -> np.ndarray | None:
    if TIME in table.columns:
        try:
            return csv_times.in_seconds(header, table.columns[TIME], table.units[TIME])
        except InputError:
            if rate:  # Then any unit will do.
                return table.columns[TIME]
            raise
    if CALENDAR[0] in table.columns:
        return np.column_stack([table.columns[name] for name in CALENDAR]) @ (86400.0, 3600, 60, 1)
    return None


def _counts_frames(numbers: np.ndarray, times: np.ndarray) -> bool:
    """Some loggers leave the column at one value, or count a frame's points in it."""
    steps, is_later = np.diff(numbers), np.diff(times) > 0
    if not 2 <= is_later.sum() < len(steps) / 2 or (np.diff(times) < 0).any():
        return True
    counts_points = (steps[~is_later] == 1).all() and (steps[is_later] <= 0).all()
    return bool(steps.any() and not counts_points)


def _starts(table: NumberTable, times: np.ndarray, rate: float | None) -> np.ndarray:
    """With no counter, a frame starts where the points' index does, or else at a new time."""
    if INDEX in table.columns:
        index = table.columns[INDEX]
        starts = np.flatnonzero(np.diff(index, prepend=np.nan) != 1)
        if index[0] in (0, 1) and (index[starts] == index[0]).all():
            return starts
    starts = frame_starts(times)
    is_coarse = len(starts) > 1 and not (times % 1).any() and np.median(np.diff(times[starts])) == 1
    if rate and times[0] < 3600:  # Then they count frames, under the name of time.
        is_coarse = False
    if is_coarse or 1 < len(starts) == len(times):
        fault = "its times are whole seconds" if is_coarse else "every row has its own time"
        raise InputError(
            f"{table.path}: has no frame column, and {fault}. Add a column named 'Frame'."
        )
    return starts


def _without_clock(
    table: NumberTable, lines: np.ndarray, numbers: np.ndarray, stamps: np.ndarray | None
) -> clock.FrameTimes:
    if stamps is None:
        raise InputError(f"{table.path}: has no time column. {_RATE_REMEDY}")
    if not np.isfinite(stamps).all():
        raise InputError(
            f"{table.path}, line {lines[np.argmin(np.isfinite(stamps))]}: the time is not a "
            f"number, or a date and time. {_RATE_REMEDY}"
        )
    # MARS's own files round Unix time to five digits, which leaves nothing of the clock.
    is_rounded = (stamps % 1e5 == 0).all() and len(set(stamps)) <= len(stamps) / 2
    if is_rounded or (stamps == stamps[0]).all():
        return clock.assumed(numbers, "Its clock stands still, as in MARS's files")
    if (stalls := np.diff(stamps) <= 0).any():
        line = lines[np.argmax(stalls) + 1]
        raise InputError(f"{table.path}, line {line}: the time does not rise. {_RATE_REMEDY}")
    raise InputError(
        f"{table.path}: its frames are {np.median(np.diff(stamps)):.3g} s apart, which is no "
        "radar's rate. Put the unit in the header, as in 'Time [ms]', or give --frame_rate."
    )
