"""The time columns of CSV files."""

import math
import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.io.spool import Array, mapped, sampled
from data_pipeline.io.tables import Header, Parser

NAMES = ("Abs Time", "Timestamp", "Time", "Unix Time", "Datetime", "t")
_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_LONGER = {"min": 60.0, "h": 3600.0}
_NO_UNIT = re.compile(r"|.*(:|utc|gmt|iso|unix|epoch|local|date|time).*")
_CLOCK = re.compile(
    r"(?:(?P<date>\S.*?)[ T_]+)??(?:(?P<h>\d{1,2})[:_-])?(?P<m>\d{1,2})[:_-](?P<s>\d{1,2})"
    r"(?:[.,](?P<fraction>\d+)|[:_-](?P<ms>\d{1,3}|\d{6}))? ?(?P<half>[AP]M)?(?: ?(?:Z|UTC|GMT))?",
    re.IGNORECASE,
)


def time_parser(header: Header) -> Parser:
    """For a number, a date and time, a time of day or Excel's 15:10.1. Anything else is NaN.

    It serves one column, since it carries a clock on past midnight or the full hour.
    """
    last = math.nan

    @lru_cache(maxsize=1)  # The rows of a frame repeat its time.
    def parse(text: str) -> float:
        nonlocal last
        try:
            return number if abs(number := header.number(text)) < 1e30 else math.nan
        except ValueError:
            seconds, span = _read_clock(text.strip()[:80].upper())
        if span and math.isfinite(last):
            turns = (last - seconds) / span
            # Only a leap of most of the dial is a wrap. A shorter one may be a pause.
            seconds += span * math.trunc(turns + math.copysign(0.25, turns))
        last = seconds if math.isfinite(seconds) else last
        return seconds

    return parse


def in_seconds(header: Header, values: Array, unit: str) -> Any:
    if _NO_UNIT.fullmatch(unit):
        # Unix time shows its unit by its size. Any other clock is taken to be in seconds.
        usual = np.sort(some := sampled(values))[len(some) // 2]
        sizes = (factor for factor in _SECONDS.values() if 1e9 <= usual * factor < 3e9)
        seconds = next(sizes, 1.0)
    elif not (seconds := (_SECONDS | _LONGER).get(unit, 0.0)):
        raise InputError(
            f"{header.path}: time is in {unit!r}. Use s, ms, us or ns, or give --frame_rate."
        )
    return mapped(lambda own: own * seconds, values)


def _read_clock(text: str) -> tuple[float, int]:
    """The seconds, and after how many of them this spelling starts again; 0 if it never does."""
    if re.match(r"\d{4}", text):
        try:
            moment = datetime.fromisoformat(text.replace("/", "-"))
            if ":" in text or "T" in text:  # Else it takes 10-00-01 for a time and a zone.
                return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), 0
        except ValueError:
            pass
    if not (match := _CLOCK.fullmatch(re.sub(r"(?<=:\d\d)([.,]\d+)?[+-]\d\d:?\d\d$", r"\1", text))):
        return math.nan, 0
    parts = [int(match[name]) for name in ("h", "m", "s") if match[name]]
    fraction = float(f"0.{match['fraction'] or (match['ms'] or '').zfill(3)}")
    if len(parts) == 2:
        if not (match["date"] or match["half"]):
            return 60 * parts[0] + parts[1] + fraction, 3600
        parts.append(0)
    # The date is not needed, so it does not matter whether its day or its month comes first.
    hours = parts[0] % 12 + 12 * (match["half"] == "PM") if match["half"] else parts[0]
    return 3600 * hours + 60 * parts[1] + parts[2] + fraction, 86400
