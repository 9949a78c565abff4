"""Radar recordings and poses: readers, the simulator, the prepared store and training input."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from data_pipeline.records import Recording


def read(path: str | PathLike[str], frame_rate: float | None = None, **options: Any) -> Recording:
    """Reads a radar capture. `frame_rate`, in Hz, stands in for the capture's own clock.

    `options` are the other fields of `data_pipeline.options.Options`, such as `cfg` or `topic`.
    """
    from data_pipeline.captures.formats import read_capture
    from data_pipeline.options import Options

    return read_capture(Path(path), Options(frame_rate=frame_rate, **options))
