"""The tables of readers. A new format is one file and one line here."""

from collections.abc import Callable
from pathlib import Path

from data_pipeline.captures import point_csv
from data_pipeline.datasets import mars
from data_pipeline.errors import InputError
from data_pipeline.mocap import joints22
from data_pipeline.records import Dataset, Recording

CAPTURES: dict[str, Callable[[Path, float | None], Recording]] = {
    ".csv": point_csv.read,
    ".tsv": point_csv.read,
}


def read_capture(path: Path, frame_rate: float | None = None) -> Recording:
    _require(path)
    reader = CAPTURES.get(path.suffix.lower())
    if reader is None or path.is_dir():
        raise InputError(f"{path}: not a capture that w2b reads. Give a {' or '.join(CAPTURES)}.")
    return reader(path, frame_rate)


DATASETS: dict[str, Callable[[Path], Dataset]] = {
    "mars": mars.read,
    "joints22": joints22.read,
    "csv": lambda path: Dataset([read_capture(path)]),
}


def read_dataset(source: Path, format_name: str) -> Dataset:
    if format_name not in DATASETS:
        raise InputError(f"Unknown --format {format_name!r}. Choose from {', '.join(DATASETS)}.")
    _require(source)
    return DATASETS[format_name](source)


def _require(path: Path) -> None:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder. Check the path.")
