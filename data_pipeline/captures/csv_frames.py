"""Which rows of a table of points make each frame, and when that was."""

from dataclasses import replace

import numpy as np

from data_pipeline.captures import clock, csv_times, order, timeline
from data_pipeline.captures.csv_columns import CALENDAR, FRAME, INDEX, MEASURED, TIME
from data_pipeline.errors import InputError
from data_pipeline.io import spool
from data_pipeline.io.spool import Array
from data_pipeline.io.tables import Header, NumberTable
from data_pipeline.options import Options

_STAMP, _LINE = "stamp", "line"
_RATE_REMEDY = "Give the radar's rate in Hz with --frame_rate, or its settings with --cfg."


def frames_of(
    header: Header, table: NumberTable, rate: float | None, options: Options
) -> tuple[NumberTable, timeline.Frames, clock.FrameTimes]:
    """The table comes back with just the frames' points, in their order."""
    if (column := _stamps(header, table, rate)) is not None:
        table = replace(table, columns=table.columns | {_STAMP: column})
    notes = []
    counted = FRAME in table.columns and _counts_frames(table.columns[FRAME], _times(table))
    if not counted:
        if TIME in table.columns:
            valid = spool.mapped(np.isfinite, table.columns[TIME])
            table.require(TIME, valid, "a number, or a date and time")
        notes.append("There is no frame counter, so the rows' times tell the frames apart.")
    if whole := _made_whole(table, counted):
        table, notes = whole, [*notes, order.SORTED]
    table, firsts, lengths, copies = _split(table, counted, rate)

    stamps = np.asarray(firsts[_STAMP]) if _STAMP in firsts else None
    points = spool.mapped(_side_by_side, *_measured(table))
    frames = timeline.arrange(
        np.asarray(firsts[FRAME]) if counted else None, stamps, lengths, points
    )
    frames = frames._replace(
        losses=frames.losses | {"repeated points": copies},
        notes=list(dict.fromkeys(notes + frames.notes)),
    )
    stamps = None if stamps is None else frames.of_each(stamps)
    if order.goes_back_often(frames.numbers):
        line = frames.of_each(firsts[_LINE])[np.argmax(clock.steps_of(frames.numbers) < 0) + 1]
        raise InputError(
            f"{table.path}, line {line}: the rows are not in frame order. Sort them by frame "
            "number, smallest first."
        )
    found = timeline.frame_times(table.path, frames.numbers, stamps, rate, options, counted)
    found = found or _without_clock(table, frames.of_each(firsts[_LINE]), frames.numbers, stamps)
    return table.each(frames.of_points), frames, found


def _stamps(header: Header, table: NumberTable, rate: float | None) -> Array | None:
    if TIME in table.columns:
        try:
            return csv_times.in_seconds(header, table.columns[TIME], table.units[TIME])
        except InputError:
            if rate:  # Then any unit will do.
                return table.columns[TIME]
            raise
    if CALENDAR[0] in table.columns:
        parts = (table.columns[name] for name in CALENDAR)
        return spool.mapped(lambda *own: _side_by_side(*own) @ (86400.0, 3600, 60, 1), *parts)
    return None


def _times(table: NumberTable) -> Array:
    """The stamps, or zeros unless every row has one."""
    stamps = table.columns.get(_STAMP)
    if stamps is None or spool.count(np.isfinite, stamps) < len(stamps):
        return spool.mapped(lambda lines: np.zeros(len(lines)), table.lines)
    return stamps


def _measured(table: NumberTable) -> list[Array]:
    return [table.columns[name] for name in MEASURED if name in table.columns]


def _side_by_side(*columns: np.ndarray) -> np.ndarray:
    return np.column_stack(columns)


def _goes_back(times: Array) -> bool:
    return bool(spool.count(lambda gaps: gaps < 0, spool.steps(times)))


def _changes(*columns: Array) -> np.ndarray:
    """The first row of each run in which none of them changes."""
    return spool.run_starts(lambda *steps: np.any(steps, axis=0), *columns)


def _counts_frames(numbers: Array, times: Array) -> bool:
    """Some loggers leave the column at one value, or count a frame's points in it."""
    steps, gaps = spool.steps(numbers), spool.steps(times)
    if not 2 <= spool.count(lambda own: own > 0, gaps) < len(steps) / 2 or _goes_back(times):
        return True
    not_points = spool.count(lambda step, gap: np.where(gap > 0, step > 0, step != 1), steps, gaps)
    return bool(not_points and spool.count(np.asarray, steps))


def _made_whole(table: NumberTable, counted: bool) -> NumberTable | None:
    """None unless a sort has torn its frames apart."""
    times = _times(table)
    keys = [table.columns[FRAME]] if counted else []
    keys += [times] if _goes_back(times) else []  # Otherwise each row may have a time of its own.
    if not keys:
        return None
    starts = _changes(*keys)
    stamps = times[starts]
    numbers = table.columns[FRAME][starts] if counted else clock.ticks_of(stamps)
    if (runs := order.of_runs(numbers, stamps, _measured(table))) is None:
        return None
    lengths = np.diff(starts, append=len(times))
    return table.each(lambda values: spool.gathered(values, lengths, runs))


def _split(
    table: NumberTable, counted: bool, rate: float | None
) -> tuple[NumberTable, dict[str, Array], Array, int]:
    """Just the points; each frame's first row and its count of points; and how many came twice."""
    starts = _changes(table.columns[FRAME]) if counted else _starts(table, _times(table), rate)
    own = {name: table.columns[name] for name in table.columns.keys() & {FRAME, _STAMP}}
    firsts = {
        name: spool.picked(each, starts) for name, each in (own | {_LINE: table.lines}).items()
    }
    lengths, copies, marks = np.diff(starts, append=len(table.lines)), 0, spool.Spool()
    for frames, rows in spool.groups(lengths):
        x, y, z = (table.columns[name][rows] for name in "XYZ")
        is_copy = order.doubled_rows(starts[frames] - rows.start, _side_by_side(x, y, z))
        marks.add(is_point=~(is_copy | (np.isnan(x) & np.isnan(y) & np.isnan(z))))
        copies += int(is_copy.sum())
    [is_point] = marks.finish().values()
    table = table.each(lambda values: spool.selected(values, is_point))
    if len(table.lines) < len(is_point):
        lengths = spool.sums(is_point, lengths)
    return table, firsts, spool.put_aside(lengths), copies


def _starts(table: NumberTable, times: Array, rate: float | None) -> np.ndarray:
    """With no counter, a frame starts where the points' index does, or else at a new time."""
    if INDEX in table.columns:
        index = table.columns[INDEX]
        starts = spool.run_starts(lambda steps: steps != 1, index)
        if index[0] in (0, 1) and (index[starts] == index[0]).all():
            return starts
    starts = _changes(times)
    firsts = times[starts]
    is_coarse = len(starts) > 1 and not (firsts % 1).any() and np.median(np.diff(firsts)) == 1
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
    is_rounded = (stamps % 1e5 == 0).all() and len(np.unique(stamps)) <= len(stamps) / 2
    if is_rounded or (stamps == stamps[0]).all():
        return clock.assumed(numbers, "Its clock stands still, as in MARS's files")
    if (stalls := np.diff(stamps) <= 0).any():
        line = lines[np.argmax(stalls) + 1]
        raise InputError(f"{table.path}, line {line}: the time does not rise. {_RATE_REMEDY}")
    raise InputError(
        f"{table.path}: its frames are {np.median(np.diff(stamps)):.3g} s apart, which is no "
        "radar's rate. Put the unit in the header, as in 'Time [ms]', or give --frame_rate."
    )
