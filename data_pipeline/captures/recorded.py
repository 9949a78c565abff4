"""Reads what `w2b record` wrote."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from data_pipeline.captures.assemble import assemble, settings_of
from data_pipeline.captures.clock import FrameTimes
from data_pipeline.captures.paths import require_size
from data_pipeline.captures.recorded_file import Reader
from data_pipeline.captures.ti_cfg import parse_cfg
from data_pipeline.captures.ti_frames import Framer, Packed
from data_pipeline.captures.ti_packets import MAX_BYTES
from data_pipeline.captures.ti_points import in_batches
from data_pipeline.errors import InputError
from data_pipeline.options import Options
from data_pipeline.records import Recording


def read(path: Path, options: Options) -> Recording:
    require_size(path, path.stat().st_size, MAX_BYTES, "Record in parts, with --seconds.")
    reader = Reader(path)
    setup = reader.setup
    config = parse_cfg(setup.cfg.splitlines(), f"{path}: its {setup.cfg_name}")
    settings = settings_of(options, replace(config, mounting=setup.mounting))
    if not settings.frame_rate:
        raise InputError(f"{path}: its {setup.cfg_name} has no frameCfg line. Give --frame_rate.")
    framer = Framer(setup.cfg, settings)
    parts, numbers, times, tracks = [], [], [], []
    for frames in in_batches(_frames(reader, framer)):
        parts.append(framer.columns(frames))
        numbers += [frame.number for frame in frames]
        tracks += [frame.tracks for frame in frames]
        times += [frame.time_s for frame in frames]
    if not parts:
        raise InputError(f"{path}: ends before its first whole frame. Record again.")

    notes = [f"Recorded from {setup.board}, with {setup.cfg_name}."]
    if reader.cut_off_bytes:
        notes.append(
            f"The last {reader.cut_off_bytes:,} bytes are unfinished, as after a power cut, and "
            "are left out."
        )
    names, intensity = framer.channels
    return assemble(
        path,
        {name: np.concatenate([columns[name] for columns, _ in parts]) for name in names},
        np.concatenate([lengths for _, lengths in parts]),
        np.array(numbers),
        FrameTimes(np.array(times), settings.frame_rate),
        settings,
        intensity=intensity,
        losses={**framer.parser.losses, "damaged bytes of the file": reader.damaged_bytes},
        notes=notes,
        tracks=tracks,
    )


def _frames(reader: Reader, framer: Framer) -> Iterator[Packed]:
    for chunk in reader:
        yield from framer.feed(chunk)
    yield from framer.finish()
