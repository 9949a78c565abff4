"""Reads what `w2b record` wrote."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from data_pipeline.captures.assemble import assemble, settings_of
from data_pipeline.captures.clock import FrameTimes
from data_pipeline.captures.firmware_tracks import by_time, track_blocks
from data_pipeline.captures.recorded_file import BLOCK_HEADER_BYTES, Reader
from data_pipeline.captures.ti_cfg import parse_cfg
from data_pipeline.captures.ti_frames import Framer, Packed
from data_pipeline.captures.ti_points import in_batches
from data_pipeline.errors import InputError
from data_pipeline.io.progress import reading
from data_pipeline.io.spool import Spool
from data_pipeline.options import Options
from data_pipeline.records import Recording


def read(path: Path, options: Options) -> Recording:
    reader = Reader(path)
    setup = reader.setup
    config = parse_cfg(setup.cfg.splitlines(), f"{path}: its {setup.cfg_name}")
    settings = settings_of(options, replace(config, mounting=setup.mounting))
    if not settings.frame_rate:
        raise InputError(f"{path}: its {setup.cfg_name} has no frameCfg line. Give --frame_rate.")
    framer = Framer(setup.cfg, settings)
    spool = Spool()
    for frames in in_batches(_frames(reader, framer, path.stat().st_size)):
        columns, lengths = framer.columns(frames)
        numbers, times, _ = zip(*frames, strict=True)
        spool.add(**columns, lengths=lengths, numbers=np.array(numbers), times=np.array(times))
        spool.add(**track_blocks([frame.tracks for frame in frames]))
    if not (found := spool.finish()):
        raise InputError(f"{path}: ends before its first whole frame. Record again.")

    notes = [f"Recorded from {setup.board}, with {setup.cfg_name}."]
    if reader.cut_off_bytes:
        notes.append(
            f"The last {reader.cut_off_bytes:,} bytes are unfinished, as after a power cut, and "
            "are left out."
        )
    names, intensity = framer.channels
    time_s = np.asarray(found["times"])
    return assemble(
        path,
        {name: found[name] for name in names},
        np.asarray(found["lengths"]),
        np.asarray(found["numbers"]),
        FrameTimes(time_s, settings.frame_rate),
        settings,
        intensity=intensity,
        losses={**framer.parser.losses, "damaged bytes of the file": reader.damaged_bytes},
        notes=notes,
        tracks=by_time(found, time_s),
    )


def _frames(reader: Reader, framer: Framer, size: int) -> Iterator[Packed]:
    for chunk in reading(reader, size, lambda chunk: BLOCK_HEADER_BYTES + len(chunk.data)):
        yield from framer.feed(chunk)
    yield from framer.finish()
