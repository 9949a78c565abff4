"""The `replay_<n>.json` files of TI's Industrial Visualizer: one of them, or a folder."""

from collections.abc import Iterator
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from data_pipeline.captures import clock, intensity, timeline
from data_pipeline.captures.assemble import assemble, settings_of
from data_pipeline.captures.firmware_tracks import by_time, track_blocks
from data_pipeline.captures.paths import REPLAY_PIECES, in_turn, joined_pieces
from data_pipeline.captures.ti_cfg import TiConfig, parse_cfg
from data_pipeline.captures.ti_points import in_batches
from data_pipeline.errors import InputError
from data_pipeline.io import json_stream, spool
from data_pipeline.io.spool import Array
from data_pipeline.io.text import text_blocks
from data_pipeline.mounting import Mounting
from data_pipeline.options import Options
from data_pipeline.records import TI_CHANNELS, Recording

_ANGLE_STEP = 0.01  # Radians, in compressed spherical points.
_COLUMNS = 6  # x, y, z, Doppler, SNR, noise.


class _LoggedFrame(NamedTuple):
    number: int
    stamp_s: float
    points: np.ndarray
    tracks: np.ndarray | None
    is_last_of_file: bool = False


_END = _LoggedFrame(0, 0.0, np.empty(0), None)


def read(path: Path, options: Options) -> Recording:
    files, losses = joined_pieces(path, REPLAY_PIECES, b'"frameData"')
    logged, configs, damaged = spool.Spool(), set(), 0
    for file in in_turn(files):
        its_config, its_damaged = _load(file, logged)
        configs.add(its_config)
        if len(configs) > 1:
            raise InputError(
                f"{file}: has another cfg than {Path(files[0]).name}. Move it elsewhere."
            )
        damaged += its_damaged
    if not (found := logged.finish()):
        raise InputError(f"{path}: holds no frame without an error. Record it again.")

    [config], lengths, points = configs, found["lengths"], found.pop("points")
    notes: list[str] = []
    if config.mounting and config.mounting != Mounting(0.0):
        is_last = np.asarray(found["is_last"])
        points, notes = _in_sensor_frame(points, np.asarray(lengths), is_last, config.mounting)
    stamps = np.asarray(found["stamps"])
    kept = timeline.arrange(np.asarray(found["numbers"]), stamps, lengths, points)
    points, stamps = kept.of_points(points), kept.of_each(stamps)
    columns = {name: spool.column(points, i) for i, name in enumerate(TI_CHANNELS)}
    # Only compressed spherical points, whose SNR is a ratio, come with no noise.
    has_snr, has_noise = (spool.count(np.asarray, spool.column(points, i)) for i in (4, 5))
    scale = options.intensity or ("db" if has_noise else "ratio")
    columns["intensity"], kind = intensity.convert(columns["intensity"], scale)
    if len(points) and not has_snr:
        del columns["intensity"]
        notes.append("Intensity is left out: SNR is 0 for every point.")
    elif scale == "ratio" and not options.intensity:
        notes.append(intensity.note_on(scale))

    settings = settings_of(options, config)
    times = timeline.frame_times(path, kept.numbers, stamps, settings.frame_rate, options)
    times = times or clock.assumed(kept.numbers, "The file has no frameCfg and no usable clock")
    return assemble(
        path,
        columns,
        kept.lengths,
        kept.numbers,
        times,
        settings,
        intensity=kind,
        losses={"damaged frames": damaged, **kept.losses, **losses},
        notes=notes + kept.notes,
        tracks=by_time(found, times.time_s, kept.places),
    )


def _load(path: Path, logged: spool.Spool) -> tuple[TiConfig, int]:
    """Adds its frames to `logged`, and counts the damaged ones."""
    lines, damaged = None, None
    try:
        with path.open(encoding="utf-8-sig") as file:
            for name, value in json_stream.members(text_blocks(file, by_lines=False), "data"):
                if isinstance(value, Iterator):
                    damaged = sum(_add(batch, logged) for batch in in_batches(_frames(path, value)))
                elif name == "cfg":
                    lines = value
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path}: is cut off, or not JSON in UTF-8 ({error}). Copy it again, or remove it."
        ) from error
    if damaged is None:
        raise InputError(
            f"{path}: has no list named 'data'. Give a replay_<n>.json from TI's Industrial "
            "Visualizer, or their folder."
        )
    if not (isinstance(lines, list) and all(isinstance(line, str) for line in lines)):
        raise InputError(
            f"{path}: has no list of lines named 'cfg', so the axes of its points are unknown. "
            "Give the file as the visualizer wrote it."
        )
    return parse_cfg(lines, f"{path}: cfg"), damaged


def _frames(path: Path, entries: Iterator[Any]) -> Iterator[_LoggedFrame | None]:
    frames = (_frame(path, index, entry) for index, entry in enumerate(entries))
    for frame, following in pairwise(chain(frames, [_END])):
        yield frame._replace(is_last_of_file=True) if frame and following is _END else frame


def _add(batch: list[_LoggedFrame | None], logged: spool.Spool) -> int:
    """Gives the number that are damaged."""
    if frames := list(filter(None, batch)):
        numbers, stamps, clouds, tracks, is_last = zip(*frames, strict=True)
        logged.add(points=np.concatenate(clouds), lengths=np.array(list(map(len, clouds))))
        logged.add(numbers=np.array(numbers), stamps=np.array(stamps), is_last=np.array(is_last))
        logged.add(**track_blocks(tracks))
    return len(batch) - len(frames)


def _frame(path: Path, index: int, entry: Any) -> _LoggedFrame | None:
    """None for a packet that the visualizer could not parse."""
    try:
        fields = entry["frameData"]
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
        stamp_s = float(entry.get("timestamp") or "nan") / 1000
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        fault = f"no {error}" if isinstance(error, KeyError) else str(error)[:100]
        raise InputError(
            f"{path}, entry {index + 1} of 'data': is not a frame ({fault}). Correct or delete it."
        ) from error
    return _LoggedFrame(number, stamp_s, points[:, :_COLUMNS], places)


def _in_sensor_frame(
    points: Array, lengths: np.ndarray, is_last: np.ndarray, mounting: Mounting
) -> tuple[Array, list[str]]:
    """The display moves points into the room in place, but a file is saved before its last is."""
    with np.errstate(all="ignore"):
        xyz = spool.mapped(lambda rows: rows[:, :3], points)
        fits_as_is, fits_moved = (
            spool.sums(spool.mapped(_is_off_grid, own), lengths) == 0
            for own in (xyz, spool.mapped(mounting.to_sensor, xyz))
        )
    is_shown = fits_as_is != fits_moved
    if is_shown.sum() < np.count_nonzero(lengths) / 2:  # Other kinds of point fit only by chance.
        is_shown[:] = False
    votes = fits_moved[is_shown & ~is_last]
    as_a_rule = ~is_last & (votes.sum() >= len(votes) / 2)
    in_room = np.where(is_shown, fits_moved, as_a_rule)

    def moved() -> Iterator[np.ndarray]:
        for frames, rows in spool.groups(lengths):
            own, is_moved = points[rows].copy(), np.repeat(in_room[frames], lengths[frames])
            own[is_moved, :3] = mounting.to_sensor(own[is_moved, :3])
            yield own

    notes = []
    if count := np.count_nonzero(lengths[in_room]):
        notes.append(f"{count:,} frames were in the room's axes, and are moved to the sensor's.")
    if count := np.count_nonzero(lengths[~is_shown]):
        notes.append(f"The axes of {count:,} frames are inferred from their places in the files.")
    with np.errstate(all="ignore"):
        return spool.spooled(moved()), notes


def _is_off_grid(xyz: np.ndarray) -> np.ndarray:
    x, y, z = xyz.T
    steps = np.array([np.arctan2(x, y), np.arctan2(z, np.hypot(x, y))]) / _ANGLE_STEP
    return (np.abs(steps - np.round(steps)) > 0.02).any(axis=0)
