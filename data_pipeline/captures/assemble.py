"""The last steps that every capture reader shares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from data_pipeline.captures.clock import FrameTimes
from data_pipeline.captures.ti_cfg import TiConfig, read_cfg
from data_pipeline.io.spool import Array, blocks, mapped, selected, spooled, sums
from data_pipeline.mounting import Mounting
from data_pipeline.options import Options
from data_pipeline.records import TI_CHANNELS, Intensity, Recording

# In metres and m/s. Only damaged bytes give more.
_LIMITS = {"x": 500.0, "y": 500.0, "z": 500.0, "doppler": 100.0, "intensity": 1e30}
_ANY_UNIT = 1000.0  # Until the check of sense has settled the units, they may be millimetres.


@dataclass(frozen=True)
class CaptureSettings:
    """What the flags and a .cfg say together."""

    frame_rate: float | None
    doppler_step_mps: float | None
    mounting: Mounting | None
    flat_cause: str | None = None
    options: Options = field(default_factory=Options)


def settings_of(options: Options, found: TiConfig | None = None) -> CaptureSettings:
    """Flags outrank --cfg, which outranks a configuration that came with the capture."""
    found = found or TiConfig()
    given = read_cfg(options.cfg) if options.cfg else found
    mounting = options.mounting(given.mounting or found.mounting)
    rate = options.frame_rate or given.frame_rate or found.frame_rate
    return CaptureSettings(rate, given.doppler_step_mps, mounting, given.flat_cause, options)


def valid_points(
    columns: Mapping[str, np.ndarray], lengths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Puts the channels in order, and leaves out points that no radar could have measured."""
    channels = [name for name in TI_CHANNELS if name in columns]
    points = _side_by_side(*(columns[name] for name in channels))
    valid, lengths = within_limits(points, channels, lengths)
    return np.asarray(valid), lengths


def within_limits(
    points: Array, channels: Sequence[str], lengths: np.ndarray, slack: float = 1.0
) -> tuple[Array, np.ndarray]:
    limits = np.array([_LIMITS[name] * slack for name in channels], np.float32)
    if all((np.abs(rows) < limits).all() for rows in blocks(points)):
        return points, lengths
    valid = spooled((np.abs(rows) < limits).all(axis=1) for rows in blocks(points))
    return selected(points, valid), sums(valid, lengths)


def _side_by_side(*columns: np.ndarray) -> np.ndarray:
    points = np.empty((len(columns[0]), len(columns)), np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        for i, values in enumerate(columns):
            points[:, i] = values
    return points


def assemble(
    path: Path,
    columns: Mapping[str, Array],
    lengths: Array,
    numbers: np.ndarray,
    clock: FrameTimes,
    settings: CaptureSettings,
    *,
    intensity: Intensity | None,
    losses: Mapping[str, int] | None = None,
    notes: Sequence[str] = (),
    tracks: Mapping[float, np.ndarray] | None = None,
) -> Recording:
    channels = tuple(name for name in TI_CHANNELS if name in columns)
    points = spooled(blocks(mapped(_side_by_side, *(columns[name] for name in channels))))
    points, lengths = within_limits(points, channels, np.asarray(lengths), _ANY_UNIT)
    losses = {**(losses or {}), "invalid points": len(columns["x"]) - len(points)}
    return Recording(
        name=str(path),
        points=points,
        lengths=lengths.astype(np.int64, copy=False),
        frame_numbers=numbers.astype(np.int64, copy=False),
        time_s=clock.time_s,
        channels=channels,
        frame_rate=clock.rate,
        intensity=intensity if "intensity" in channels else None,
        mounting=settings.mounting,
        flat_cause=settings.flat_cause,
        losses={name: int(count) for name, count in losses.items() if count},
        notes=(*notes, *clock.notes),
        tracks=tracks or {},
    )
