"""The `replay_<n>.json` files of TI's Industrial Visualizer: one of them, or a folder."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from data_pipeline.captures import clock, intensity, timeline
from data_pipeline.captures.assemble import assemble, settings_of
from data_pipeline.captures.paths import REPLAY_PIECES, joined_pieces, require_size
from data_pipeline.captures.ti_cfg import TiConfig, parse_cfg
from data_pipeline.errors import InputError
from data_pipeline.mounting import Mounting
from data_pipeline.options import Options
from data_pipeline.records import TI_CHANNELS, Recording

MAX_FILE_BYTES = 512 << 20
MAX_BYTES = 16 << 30
_ANGLE_STEP = 0.01  # Radians, in compressed spherical points.
_COLUMNS = 6  # x, y, z, Doppler, SNR, noise.


class _LoggedFrame(NamedTuple):
    number: int
    stamp_s: float
    points: np.ndarray
    is_last_of_file: bool
    tracks: np.ndarray | None


def read(path: Path, options: Options) -> Recording:
    files, losses = joined_pieces(path, REPLAY_PIECES, b'"frameData"')
    require_size(path, sum(file.stat().st_size for file in files), MAX_BYTES)
    config, frames, damaged = None, [], 0
    for file in files:
        its_config, entries = _load(file)
        if config not in (None, its_config):
            raise InputError(f"{file}: has another cfg than {files[0].name}. Move it elsewhere.")
        config = its_config
        found = [_frame(file, i, entries) for i in range(len(entries))]
        frames += [frame for frame in found if frame]
        damaged += found.count(None)
    if config is None or not frames:
        raise InputError(f"{path}: holds no frame without an error. Record it again.")

    lengths = np.array([len(frame.points) for frame in frames])
    points = np.concatenate([frame.points for frame in frames])
    notes = []
    if config.mounting and config.mounting != Mounting(0.0):
        is_last = np.array([frame.is_last_of_file for frame in frames])
        notes += _move_to_sensor_frame(points[:, :3], lengths, is_last, config.mounting)
    numbers = np.array([frame.number for frame in frames])
    stamps = np.array([frame.stamp_s for frame in frames])
    kept = timeline.arrange(numbers, stamps, lengths, points)
    points = points[kept.rows]
    columns = dict(zip(TI_CHANNELS, points.T, strict=False))
    # Only compressed spherical points, whose SNR is a ratio, come with no noise.
    scale = options.intensity or ("db" if points[:, 5].any() else "ratio")
    columns["intensity"], kind = intensity.convert(points[:, 4], scale)
    if len(points) and not points[:, 4].any():
        del columns["intensity"]
        notes.append("Intensity is left out: SNR is 0 for every point.")
    elif scale == "ratio" and not options.intensity:
        notes.append(intensity.note_on(scale))

    settings = settings_of(options, config)
    times = timeline.frame_times(
        path, kept.numbers, stamps[kept.places], settings.frame_rate, options
    )
    return assemble(
        path,
        columns,
        kept.lengths,
        kept.numbers,
        times or clock.assumed(kept.numbers, "The file has no frameCfg and no usable clock"),
        settings,
        intensity=kind,
        losses={"damaged frames": damaged, **kept.losses, **losses},
        notes=notes + kept.notes,
        tracks=[frames[i].tracks for i in kept.places],
    )


def _load(path: Path) -> tuple[TiConfig, list[Any]]:
    require_size(path, path.stat().st_size, MAX_FILE_BYTES)
    try:
        content = json.loads(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path}: is cut off, or not JSON in UTF-8 ({error}). Copy it again, or remove it."
        ) from error
    if not (isinstance(content, dict) and isinstance(content.get("data"), list)):
        raise InputError(
            f"{path}: has no list named 'data'. Give a replay_<n>.json from TI's Industrial "
            "Visualizer, or their folder."
        )
    lines = content.get("cfg")
    if not (isinstance(lines, list) and all(isinstance(line, str) for line in lines)):
        raise InputError(
            f"{path}: has no list of lines named 'cfg', so the axes of its points are unknown. "
            "Give the file as the visualizer wrote it."
        )
    return parse_cfg(lines, f"{path}: cfg"), content["data"]


def _frame(path: Path, index: int, entries: list[Any]) -> _LoggedFrame | None:
    """None for a packet that the visualizer could not parse."""
    try:
        fields = entries[index]["frameData"]
        if not fields or int(fields.get("error", 0)):
            return None
        rows = fields.get("pointCloud", [])
        rows = rows[: int(fields.get("numDetectedPoints", len(rows)))]
        points = np.array(rows or np.empty((0, _COLUMNS)), np.float64)
        if points.ndim != 2 or points.shape[1] < _COLUMNS:
            raise ValueError("pointCloud must have rows of 7 numbers")
        number = int(fields["frameNum"])
        if not 0 <= number < 2**32:
            raise ValueError("frameNum is out of range")
        tracks = [row[1:3] for row in fields.get("trackData") or ()]
        places = np.array(tracks, np.float32).reshape(-1, 2) if tracks else None
        stamp_s = float(entries[index].get("timestamp") or "nan") / 1000
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        fault = f"no {error}" if isinstance(error, KeyError) else str(error)[:100]
        raise InputError(
            f"{path}, entry {index + 1} of 'data': is not a frame ({fault}). Correct or delete it."
        ) from error
    return _LoggedFrame(number, stamp_s, points[:, :_COLUMNS], index == len(entries) - 1, places)


def _move_to_sensor_frame(
    xyz: np.ndarray, lengths: np.ndarray, is_last: np.ndarray, mounting: Mounting
) -> list[str]:
    """The display moves points into the room in place, but a file is saved before its last is."""
    owner = np.repeat(np.arange(len(lengths)), lengths)
    with np.errstate(all="ignore"):
        moved = mounting.to_sensor(xyz)
        fits_as_is, fits_moved = (
            np.bincount(owner, _is_off_grid(points), len(lengths)) == 0 for points in (xyz, moved)
        )
    is_shown = fits_as_is != fits_moved
    if is_shown.sum() < np.count_nonzero(lengths) / 2:  # Other kinds of point fit only by chance.
        is_shown[:] = False
    votes = fits_moved[is_shown & ~is_last]
    as_a_rule = ~is_last & (votes.sum() >= len(votes) / 2)
    in_room = np.where(is_shown, fits_moved, as_a_rule)
    xyz[in_room[owner]] = moved[in_room[owner]]
    notes = []
    if count := np.count_nonzero(lengths[in_room]):
        notes.append(f"{count:,} frames were in the room's axes, and are moved to the sensor's.")
    if count := np.count_nonzero(lengths[~is_shown]):
        notes.append(f"The axes of {count:,} frames are inferred from their places in the files.")
    return notes


def _is_off_grid(xyz: np.ndarray) -> np.ndarray:
    x, y, z = xyz.T
    steps = np.array([np.arctan2(x, y), np.arctan2(z, np.hypot(x, y))]) / _ANGLE_STEP
    return (np.abs(steps - np.round(steps)) > 0.02).any(axis=0)
