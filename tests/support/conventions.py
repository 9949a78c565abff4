"""Captures as other people's tools save them."""

import re
from pathlib import Path

import numpy as np

from data_pipeline.records import Recording

Table = dict[str, np.ndarray]

# What each set of axes makes of x right, y ahead and z up, written out apart from the product's.
AXES = {
    "right,ahead,up": lambda x, y, z: (x, y, z),
    "ahead,left,up": lambda x, y, z: (y, -x, z),
    "ahead,right,up": lambda x, y, z: (y, x, z),
    "right,up,ahead": lambda x, y, z: (x, z, y),
    "left,up,ahead": lambda x, y, z: (-x, z, y),
    "right,down,ahead": lambda x, y, z: (x, -z, y),
    "right,up,behind": lambda x, y, z: (x, z, -y),
    "left,behind,up": lambda x, y, z: (-x, -y, z),
    "up,ahead,right": lambda x, y, z: (z, y, x),
}


def table_of(recording: Recording) -> Table:
    frames = np.repeat(recording.frame_numbers - recording.frame_numbers[0], recording.lengths)
    time_s = np.repeat(recording.time_s - recording.time_s[0], recording.lengths).round(4)
    names = ("X", "Y", "Z", "Doppler")
    points = dict(zip(names, recording.points.T.astype(float), strict=False))
    return {"Frame": frames, **points, "Time": time_s}


def turned(table: Table, axes: str) -> Table:
    return table | dict(zip("XYZ", AXES[axes](*(table[name] for name in "XYZ")), strict=True))


def scaled(table: Table, lengths: float = 1.0, doppler: float = 1.0) -> Table:
    factors = {"X": lengths, "Y": lengths, "Z": lengths, "Doppler": doppler}
    return table | {name: table[name] * factors[name] for name in factors}


def save(path: Path, table: Table) -> Path:
    rows = zip(*(column.tolist() for column in table.values()), strict=True)
    path.write_text("\n".join(",".join(map(str, row)) for row in [table, *rows]) + "\n")
    return path


def advised(message: str, truth: dict[str, object]) -> dict[str, object]:
    """The flags that someone who knows the `truth` of their file takes from a refusal.

    Where the message lists values for a flag, theirs must be among them.
    """
    flags = {}
    for name, value in truth.items():
        listed = re.findall(rf"--{name} (\S+) \(", message)
        if f"--{name}" in message and (not listed or str(value) in listed):
            flags[name] = value
    return flags
