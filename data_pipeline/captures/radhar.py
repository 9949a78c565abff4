"""Console dumps of `RadarScan` messages, as RadHAR has them: `key: value` lines, then `---`."""

from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path

import numpy as np

from data_pipeline.captures.ros_points import SCAN_FIELDS, from_scans
from data_pipeline.errors import InputError
from data_pipeline.io import spool
from data_pipeline.io.spool import Array
from data_pipeline.io.text import text_blocks
from data_pipeline.options import Options
from data_pipeline.records import Recording

_END = "\n---\n"
_COLUMNS = (*SCAN_FIELDS, "secs", "nsecs")
_KEYS = {name: name for name in _COLUMNS}
_KEYS |= {"sec": "secs", "nanosec": "nsecs"}  # ROS 2.


def read(path: Path, options: Options) -> Recording:
    dump, found = _Dump(path), spool.Spool()
    for *fields, secs, nsecs in dump.blocks():
        found.add(**dict(zip(SCAN_FIELDS, fields, strict=True)), stamps=secs + nsecs * 1e-9)
    columns = found.finish()
    if not (messages := len(stamps := columns["stamps"])):
        raise InputError(
            f"{path}: holds no whole RadarScan message, with {', '.join(SCAN_FIELDS)}. "
            "Save the output of `rostopic echo /ti_mmwave/radar_scan`."
        )
    if len(falls := spool.run_starts(lambda gaps: gaps < 0, stamps)[1:]):
        columns = _without_repeats(columns, stamps[falls], stamps[falls - 1])
    stamps = columns.pop("stamps")
    losses = {"incomplete messages": dump.incomplete, "repeated messages": messages - len(stamps)}
    return from_scans(path, columns, stamps, options, losses)


def _without_repeats(
    columns: dict[str, Array], starts_s: np.ndarray, ends_s: np.ndarray
) -> dict[str, Array]:
    """Dumps that were joined may overlap, in the spans of time over which they step back."""
    starts_s, ends_s = np.sort(starts_s), np.sort(ends_s)

    def is_within(stamps: np.ndarray) -> np.ndarray:
        return starts_s.searchsorted(stamps, "right") > ends_s.searchsorted(stamps, "left")

    doubtful = spool.where(spool.mapped(is_within, columns["stamps"]))
    rows = np.column_stack([values[doubtful] for values in columns.values()])
    repeats = np.delete(doubtful, np.unique(rows, axis=0, return_index=True)[1])
    is_kept = spool.spooled(
        ~np.isin(np.arange(start, start + len(block)), repeats)
        for start, block in zip(count(0, spool.BLOCK_ROWS), spool.blocks(columns["stamps"]))
    )
    return {name: spool.selected(values, is_kept) for name, values in columns.items()}


class _Dump:
    def __init__(self, path: Path) -> None:
        self.incomplete = 0
        self._path, self._line = path, 0
        self._open: dict[str, float] = {}  # A message may go on in the next block.

    def blocks(self) -> Iterator[np.ndarray]:
        """Each is [_COLUMNS, messages]."""
        with self._path.open(encoding="utf-8-sig", errors="replace") as file:
            for text in text_blocks(file):
                head, first_end, rest = text.partition(_END)
                body, last_end, tail = rest.rpartition(_END)
                for part in (head + first_end, body + last_end, tail):
                    lines = part.split("\n")
                    fields = None if self._open or lines[-1] else _all_alike(lines[:-1])
                    yield self._whole(self._messages(lines)) if fields is None else fields
                    self._line += len(lines) - 1
        yield self._whole([self._open])

    def _whole(self, messages: Iterable[dict[str, float]]) -> np.ndarray:
        rows = []
        for message in filter(None, messages):
            if all(name in message for name in SCAN_FIELDS):
                rows.append([message.get(name, np.nan) for name in _COLUMNS])
            else:
                self.incomplete += 1
        return np.reshape(rows, (-1, len(_COLUMNS))).T

    def _messages(self, lines: list[str]) -> Iterator[dict[str, float]]:
        for line, text in enumerate(lines, start=1):
            key, _, value = text.strip().partition(":")
            name = _KEYS.get(key.strip().lower())
            if key == "---" or name in self._open:
                yield self._open
                self._open = {}
            if name and line < len(lines):  # The last has no end, so its number may be cut short.
                try:
                    self._open[name] = float(value.replace("\N{MINUS SIGN}", "-"))
                except ValueError:
                    raise InputError(
                        f"{self._path}, line {self._line + line}: {key} is {value.strip()[:40]!r}, "
                        "not a number. Correct the line, or delete its message."
                    ) from None


def _all_alike(lines: list[str]) -> np.ndarray | None:
    """The fast way, for whole messages that all have the same keys in the same order."""
    if lines[-1:] != ["---"]:
        return None
    period, fields = lines.index("---") + 1, {}
    messages = len(lines) // period
    if len(lines) % period or lines[period - 1 :: period].count("---") < messages:
        return None
    for first in range(period - 1):
        key = lines[first].partition(":")[0]
        _, *cells = "\n".join(["", *lines[first::period]]).split(f"\n{key}:")
        if len(cells) < messages or (name := _KEYS.get(key.strip().lower())) in fields:
            return None
        if name:
            fields[name] = cells
    try:
        return np.array([np.fromiter(map(float, fields[name]), float) for name in _COLUMNS])
    except (KeyError, ValueError):
        return None
