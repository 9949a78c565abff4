"""What the benchmarks share."""

import multiprocessing
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def in_new_process(function: Callable[..., T], *arguments: Any) -> T:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def memory_mb(process: int | str, key: str = "VmRSS") -> float:
    """By default, its resident memory. Linux only."""
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.findall(rf"{key}:\s*(\d+)", status)[0]) / 1000


def extra_peak_mb(work: Callable[[], object]) -> float:
    """How far `work` takes resident memory above what it is now. Linux only."""
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = memory_mb("self")
    work()
    return memory_mb("self", "VmHWM") - before
