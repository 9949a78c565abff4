"""The time columns of CSV files."""

import math
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.io.tables import Header, Parser

NAMES = ("Abs Time", "Timestamp", "Time", "Unix Time", "Datetime", "t")
_SECONDS = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "μs": 1e-6, "ns": 1e-9}


def time_parser(header: Header) -> Parser:
    """For a number, an ISO date and time, or a time of day. Anything else is NaN."""

    @lru_cache(maxsize=1)  # The rows of a frame repeat its time.
    def parse(text: str) -> float:
        try:
            return header.number(text)
        except ValueError:
            text = text.strip()
        for prefix in ("", "1970-01-01 "):
            try:
                moment = datetime.fromisoformat(prefix + text)
            except ValueError:
                continue
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        return math.nan

    return parse


def in_seconds(header: Header, values: np.ndarray, unit: str) -> np.ndarray:
    if not unit:
        # Unix time shows its unit by its size. Any other clock is taken to be in seconds.
        sizes = (factor for factor in _SECONDS.values() if 1e9 <= values[0] * factor < 1e10)
        return values * next(sizes, 1.0)
    if unit not in _SECONDS:
        raise InputError(
            f"{header.path}: time is in {unit!r}. Use s, ms, us or ns, or give --frame_rate."
        )
    return values * _SECONDS[unit]
