"""What the readers of ROS data share: the axes, and frames from one-point `RadarScan` messages."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from data_pipeline.captures import clock, intensity
from data_pipeline.captures.assemble import assemble, settings_of
from data_pipeline.captures.timeline import frame_times
from data_pipeline.io.spool import Array, count, mapped, put_aside, run_starts
from data_pipeline.options import METRES, ROS_AXES, Options
from data_pipeline.records import Recording

SCAN_FIELDS = ("point_id", "x", "y", "z", "velocity", "intensity")
_MAX_GAP_IN_A_FRAME_S = 0.01


def from_scans(
    path: Path,
    fields: Mapping[str, Array],
    stamps: Array,
    options: Options,
    losses: Mapping[str, int] | None = None,
) -> Recording:
    lengths, firsts = _frames(fields["point_id"], stamps)
    return from_clouds(path, fields, lengths, np.arange(len(lengths)), firsts, options, losses)


def _frames(point_ids: Array, stamps: Array) -> tuple[Array, np.ndarray]:
    """Their lengths and stamps."""

    # The driver drops points outside its field of view, so a frame need not start at point 0.
    def is_new(steps: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        return (steps <= 0) | ((steps > 1) & (gaps > _MAX_GAP_IN_A_FRAME_S))

    starts = run_starts(is_new, point_ids, stamps)
    return put_aside(np.diff(starts, append=len(stamps))), stamps[starts]


def from_clouds(
    path: Path,
    fields: Mapping[str, Array],
    lengths: Array,
    numbers: np.ndarray,
    stamps: np.ndarray,
    options: Options,
    losses: Mapping[str, int] | None = None,
) -> Recording:
    """`fields` have ROS's axes: x ahead, y left."""
    metres = METRES[options.unit or "m"]
    columns = {"x": mapped(lambda left: 0 - left, fields["y"]), "y": fields["x"], "z": fields["z"]}
    columns = {name: mapped(lambda own: own * metres, each) for name, each in columns.items()}
    if "velocity" in fields:
        columns["doppler"] = fields["velocity"]
    kind, notes = None, []
    if "snr_db" in fields:
        columns["intensity"], kind = intensity.convert(fields["snr_db"], options.intensity or "db")
    elif "intensity" in fields and count(np.asarray, fields["intensity"]):
        scale = options.intensity or intensity.infer_scale(fields["intensity"])
        columns["intensity"], kind = intensity.convert(fields["intensity"], scale)
        notes = [] if options.intensity else [intensity.note_on(scale)]
    elif "intensity" in fields and len(fields["x"]):
        notes = ["Intensity is left out: the driver wrote 0 for every point."]

    settings = settings_of(options)
    # Drivers publish nothing for an empty frame, which only the stamps show.
    times = frame_times(path, numbers, stamps, settings.frame_rate, options, counted=False)
    times = times or clock.assumed(numbers, "The messages have no usable clock")
    recording = assemble(
        path, columns, lengths, numbers, times, settings, intensity=kind, losses=losses, notes=notes
    )
    return replace(recording, read_axes=ROS_AXES)
