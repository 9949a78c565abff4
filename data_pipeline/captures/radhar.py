"""Console dumps of `RadarScan` messages, as RadHAR has them: `key: value` lines, then `---`."""

from array import array
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from data_pipeline.captures.paths import require_size
from data_pipeline.captures.ros_points import SCAN_FIELDS, from_scans
from data_pipeline.errors import InputError
from data_pipeline.options import Options
from data_pipeline.records import Recording

MAX_BYTES = 2 << 30
_KEYS = {name: name for name in (*SCAN_FIELDS, "secs", "nsecs")}
_KEYS |= {"sec": "secs", "nanosec": "nsecs"}  # ROS 2.


def read(path: Path, options: Options) -> Recording:
    require_size(path, path.stat().st_size, MAX_BYTES)
    values, incomplete = array("d"), 0
    for message in _messages(path):
        if all(name in message for name in SCAN_FIELDS):
            values.extend(message[name] for name in SCAN_FIELDS)
            values.append(message.get("secs", np.nan) + message.get("nsecs", np.nan) * 1e-9)
        elif message:
            incomplete += 1
    if not values:
        raise InputError(
            f"{path}: holds no whole RadarScan message, with {', '.join(SCAN_FIELDS)}. "
            "Save the output of `rostopic echo /ti_mmwave/radar_scan`."
        )
    rows = np.asarray(values).reshape(-1, len(SCAN_FIELDS) + 1)
    losses = {"incomplete messages": incomplete}
    if (np.diff(rows[:, -1]) < 0).any():  # Dumps that were joined may overlap.
        firsts = np.sort(np.unique(rows, axis=0, return_index=True)[1])
        rows, losses["repeated messages"] = rows[firsts], len(rows) - len(firsts)
    *fields, stamps = rows.T
    return from_scans(path, dict(zip(SCAN_FIELDS, fields, strict=True)), stamps, options, losses)


def _messages(path: Path) -> Iterator[dict[str, float]]:
    message: dict[str, float] = {}
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for line, text in enumerate(file, start=1):
            key, _, value = text.strip().partition(":")
            name = _KEYS.get(key.strip().lower())
            if key == "---" or name in message:
                yield message
                message = {}
            if name and text.endswith("\n"):  # Otherwise the number may be cut short.
                try:
                    message[name] = float(value.replace("\N{MINUS SIGN}", "-"))
                except ValueError:
                    raise InputError(
                        f"{path}, line {line}: {key} is {value.strip()[:40]!r}, not a number. "
                        "Correct the line, or delete its message."
                    ) from None
    yield message
