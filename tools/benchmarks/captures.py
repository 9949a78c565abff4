"""Captures of any length in each format, made by repeating a real recording."""

import os
from pathlib import Path

import data_pipeline
from data_pipeline.records import Recording
from tests.support import ROOT
from tests.support.long_captures import FORMATS, RATE, write_repeated

__all__ = ["FORMATS", "MARS_CAPTURE", "RATE", "real_recording", "write_capture"]

MARS_CAPTURE = "mars/synced_data/woutlier/subject4/timesplit/radar_data_test.csv"


def real_recording() -> Recording:
    """MARS's capture of exercises: 1,526 frames at 10 Hz, of 35 points on average."""
    folder = Path(os.environ.get("W2B_TEST_DATA", ROOT.parent / "shared" / "data"))
    return data_pipeline.read(folder / MARS_CAPTURE)


def write_capture(
    folder: Path, format_name: str, seconds: float, source: Recording | None = None
) -> Path:
    """A capture at RATE in one of FORMATS. `source` is `real_recording()` unless it is given."""
    return write_repeated(folder, format_name, seconds, source or real_recording())
