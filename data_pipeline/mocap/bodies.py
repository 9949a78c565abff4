"""Sorts the rows of a table of skeletons into frames and bodies."""

import re
from collections.abc import Collection

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.io.tables import Header, NumberTable, full_rows, plain

MOST_BODIES = 32
_ID = re.compile(
    r"(body|person|skeleton|subject|user|player|actor|track|tracking|)(id|index|no|number|)"
)
_APART = 0.12  # Of a body's size. Two people's joints are further apart than this.


def sort_rows(
    header: Header, table: NumberTable, xyz: np.ndarray, taken: Collection[int]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """A row of each frame, and for each body its row in each frame, or -1.

    `xyz` is [rows, points, 3]. The columns that are `taken` hold no id.
    """
    every = np.arange(len(xyz))
    known = (np.abs(xyz) < 1e9).all(axis=-1) & xyz.any(axis=-1)
    is_seen = known.mean(axis=1) > 0.5  # Some cameras write a row for every body that may come.
    if not is_seen.any():
        return every, {"": every}
    xyz = np.where(known[..., None], xyz, np.nan)
    key = table.columns.get("frame", table.columns.get("time"))
    if key is not None and not np.isfinite(key).all():
        key = None
    order = every if key is None else np.argsort(key, kind="stable")
    seen = order[is_seen[order]]

    hops = _hops(xyz[seen])
    ids = _ids(header, table, xyz, seen, taken, is_mixed=bool(len(hops)))
    is_change = ids[seen[1:]] != ids[seen[:-1]]
    changes = seen[1:][is_change]
    is_together = key is not None and (np.diff(key[seen])[is_change] == 0).any()
    # A camera renames someone whom it has lost, but seldom.
    if not (len(hops) or is_together or len(changes) > max(len(set(ids[seen])), len(seen) / 20)):
        rows = every if key is None else every[is_seen | _is_lone_blank(key, is_seen)]
        return rows, {"": rows}
    if key is None or not len(changes):
        line = table.lines[changes[0] if len(changes) else seen[hops[0]]]
        lacking = (
            "a number in every row's Frame or Time"
            if key is None
            else "a Body column, with each one's id"
        )
        raise InputError(
            f"{table.path}, line {line}: has rows for several bodies. Add {lacking}, or keep the "
            "rows of one person only."
        )
    frames = _frames(key[seen], ids[seen], is_exact="frame" in table.columns)
    firsts = seen[np.flatnonzero(np.diff(frames, prepend=-1))]
    return firsts, _bodies(table, xyz, seen, frames, ids[seen])


def _is_lone_blank(key: np.ndarray, is_seen: np.ndarray) -> np.ndarray:
    """The first row of each frame in which nobody is seen."""
    is_first = np.isin(np.arange(len(key)), np.unique(key, return_index=True)[1])
    return is_first & ~np.isin(key, key[is_seen])


def _gaps(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Between poses, as a share of a body's size: the unit is not known yet."""
    size = np.linalg.norm(np.nanmax(a, axis=-2) - np.nanmin(a, axis=-2), axis=-1)
    return np.nanmedian(np.linalg.norm(a - b, axis=-1), axis=-1) / (size + 1e-9)


def _hops(xyz: np.ndarray) -> np.ndarray:
    """The rows that jump away, and soon back. None if they are few, as a tracker's slips are."""
    rows = np.flatnonzero(_gaps(xyz[:-1], xyz[1:]) > _APART)
    rows = rows[rows < len(xyz) - 2]
    later = np.minimum(rows[:, None] + np.arange(2, 8), len(xyz) - 1)
    away, back = _gaps(xyz[rows], xyz[rows + 1]), _gaps(xyz[rows, None], xyz[later]).min(axis=1)
    rows = rows[back < away / 3] + 1
    runs = np.convolve(np.isin(np.arange(len(xyz)), rows), np.ones(min(len(xyz), 20)), "valid")
    return rows if runs.max() >= max(2, 0.7 * min(len(xyz) - 2, 20)) else rows[:0]


def _ids(
    header: Header,
    table: NumberTable,
    xyz: np.ndarray,
    seen: np.ndarray,
    taken: Collection[int],
    is_mixed: bool,
) -> np.ndarray:
    """Each row's id, from the column under which bodies move least. It is kept as text, since a
    Kinect's ids have more digits than a float."""
    others = [i for i, name in enumerate(header.names) if i not in taken and plain(name)]
    named = [i for i in others if _ID.fullmatch(plain(header.names[i]))]
    places = named + [i for i in others if is_mixed and i not in named]
    lines = set(table.lines.tolist())
    rows = (cells for line, cells in full_rows(header) if line in lines) if places else ()
    texts = np.array([[cells[i].strip() for i in places] for cells in rows])
    best, least = np.full(len(xyz), ""), np.inf
    for place, column in zip(places, texts.T, strict=True):
        own = seen[np.argsort(column[seen], kind="stable")]
        same = column[own[1:]] == column[own[:-1]]
        if not 0.5 <= same.mean() < 1:  # A counter of rows, or a constant.
            continue
        steps = _gaps(xyz[own[:-1][same]], xyz[own[1:][same]])
        is_steady = place in named or not len(_hops(xyz[own]))
        if is_steady and np.median(steps) < _APART and steps.mean() < 0.9 * least:
            best, least = np.char.add(f"{header.names[place].strip()} ", column), steps.mean()
    return best


def _frames(key: np.ndarray, ids: np.ndarray, is_exact: bool) -> np.ndarray:
    """Each row's frame. A host may stamp the bodies of one frame a moment apart."""
    steps = np.concatenate([np.diff(key[ids == body]) for body in set(ids)])
    slack = 0 if is_exact else np.median(steps) / 2
    frames, frame, start, present = [], -1, -np.inf, set[str]()
    for value, body in zip(key, ids, strict=True):
        if value - start > slack or body in present:
            frame, start, present = frame + 1, value, set()
        present.add(body)
        frames.append(frame)
    return np.array(frames)


def _bodies(
    table: NumberTable, xyz: np.ndarray, rows: np.ndarray, frames: np.ndarray, ids: np.ndarray
) -> dict[str, np.ndarray]:
    """An id that starts where another ended is the same body. Whoever is seen most comes first."""
    found: dict[str, np.ndarray] = {}
    for name in dict.fromkeys(ids.tolist()):
        own, when = rows[ids == name], frames[ids == name]
        gaps = {
            other: _gaps(xyz[places[places >= 0][-1]], xyz[own[0]])
            for other, places in found.items()
            if (places[when[0] :] < 0).all()
        }
        nearest = min(gaps, key=gaps.__getitem__, default=name)
        body = nearest if gaps.get(nearest, 0) < 2 * _APART else name
        found.setdefault(body, np.full(frames[-1] + 1, -1))[when] = own
        if len(found) > MOST_BODIES:
            raise InputError(
                f"{table.path}: has over {MOST_BODIES} bodies. Keep the rows of a few."
            )
    return dict(sorted(found.items(), key=lambda item: -(item[1] >= 0).sum()))
