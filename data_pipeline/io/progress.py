"""Progress of long work, for someone who is watching a terminal."""

import sys
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")
DELAY_S = 1.0  # Work that ends sooner shows nothing.


def progress(items: Iterable[T], total: int | None, unit: str, label: str = "") -> Iterable[T]:
    """`items`, counted in `unit` (such as "frames") on stderr if that is a terminal."""
    if not (sys.stderr and sys.stderr.isatty()):
        return items
    from tqdm import tqdm

    return tqdm(items, label, total, leave=False, unit=f" {unit}", delay=DELAY_S)
