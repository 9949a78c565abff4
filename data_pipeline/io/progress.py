"""Progress of long work, for someone who is watching a terminal."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")
DELAY_S = 1.0  # Work that ends sooner shows nothing.


def progress(items: Iterable[T], total: int | None, unit: str, label: str = "") -> Iterable[T]:
    """`items`, counted in `unit` (such as "frames") on stderr if that is a terminal."""
    if not _is_watched():
        return items
    return _shown(items, lambda item: 1, desc=label, total=total, unit=f" {unit}")


def reading(parts: Iterable[T], file_bytes: int, size: Callable[[Any], int] = len) -> Iterable[T]:
    """Likewise the parts of a file, each of which is `size` bytes of it."""
    if not _is_watched():
        return parts
    return _shown(parts, size, desc="Reading", total=file_bytes, unit="B", unit_scale=True)


def _is_watched() -> bool:
    processes = sys.modules.get("multiprocessing")  # Workers would draw over each other.
    return bool(sys.stderr and sys.stderr.isatty()) and not (
        processes and processes.parent_process()
    )


def _shown(items: Iterable[T], size: Callable[[T], int], **style: Any) -> Iterator[T]:
    rest, done, due = iter(items), 0, time.monotonic() + DELAY_S
    for item in rest:
        yield item
        done += size(item)
        if time.monotonic() >= due:
            break
    else:
        return
    from tqdm import tqdm  # Only now, since short work would notice the import.

    with tqdm(initial=done, leave=False, **style) as bar:
        for item in rest:
            yield item
            bar.update(size(item))
