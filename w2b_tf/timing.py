"""Times calls side by side."""

import statistics
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

Name = TypeVar("Name")


def median_seconds(
    calls: Mapping[Name, Callable[[], object]], rounds: int = 5, seconds: float = 0.3
) -> dict[Name, float]:
    """The median time of each call. They take turns, so that a noisy spell falls on all alike."""
    times: dict[Name, list[float]] = {name: [] for name in calls}
    for call in calls.values():
        call()
    for _ in range(rounds):
        for name, call in calls.items():
            end = time.perf_counter() + seconds
            while (start := time.perf_counter()) < end:
                call()
                times[name].append(time.perf_counter() - start)
    return {name: statistics.median(values) for name, values in times.items()}
