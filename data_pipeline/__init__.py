"""Radar recordings and poses: readers, the simulator, the prepared store and training input."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from data_pipeline.records import Recording


def read(path: str | PathLike[str], frame_rate: float | None = None) -> Recording:
    """Reads a radar capture. `frame_rate`, in Hz, stands in for the capture's own clock."""
    from data_pipeline.formats import read_capture

    return read_capture(Path(path), frame_rate)
