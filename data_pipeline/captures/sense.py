"""The check of physical sense that every capture and every stream passes through."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from data_pipeline.captures import intensity
from data_pipeline.captures.assemble import within_limits
from data_pipeline.captures.convention import Convention
from data_pipeline.captures.faults import CLEAR, FEWEST_POINTS, Known, find_faults
from data_pipeline.captures.sample import Sample
from data_pipeline.captures.ti_cfg import read_cfg
from data_pipeline.errors import InputError
from data_pipeline.io.spool import column, count, mapped, sampled
from data_pipeline.options import SENSOR_AXES, Options
from data_pipeline.records import Recording

NATIVE_FORMATS = ("w2b_recording", "ti_packets", "ti_visualizer")
_LOOKS = (3, 6, 12, 24, 48, 96, 192)  # A stream is judged after so many frames with points.
_STEP_REMEDY = (
    "Give x right, y ahead and z up in metres, and Doppler in m/s, positive away; "
    "`data_pipeline.read` converts a file. If the frames are right, call `reset(as_is=True)` first."
)


def corrected(recording: Recording, options: Options) -> Recording:
    """In w2b's axes and units, with a note on each correction. Refuses what is in doubt."""
    step_mps = read_cfg(options.cfg).doppler_step_mps if options.cfg else None
    convention = Convention.stated(options, step_mps, recording.read_axes or SENSOR_AXES)
    known = Known(
        options, convention, recording.mounting, step_mps, recording.format in NATIVE_FORMATS
    )
    faults = list(find_faults(Sample.of(recording), known))
    if doubts := [f"{fault.cause} {fault.remedy}" for fault in faults if not fault.note]:
        raise InputError(
            f"{recording.name}: {' '.join(doubts)} If the file is right as it is, give --as_is."
        )
    for fault in faults:
        convention = replace(convention, **fault.guess)
    notes = (*recording.notes, *(f"{fault.cause} {fault.note}" for fault in faults))
    return _without_damage(_converted(replace(recording, notes=notes), convention))


def _converted(recording: Recording, convention: Convention) -> Recording:
    channels = convention.kept(recording.channels)
    return replace(
        recording,
        points=mapped(lambda rows: convention.apply(rows, recording.channels), recording.points),
        channels=channels,
        intensity=recording.intensity if "intensity" in channels else None,
        tracks=recording.tracks if convention.axes == convention.read_axes else {},
        read_axes=None,
    )


def _without_damage(recording: Recording) -> Recording:
    points, lengths = within_limits(recording.points, recording.channels, recording.lengths)
    losses = dict(recording.losses)
    if invalid := len(recording.points) - len(points):
        losses["invalid points"] = losses.get("invalid points", 0) + invalid
    if recording.intensity == "db":
        snr = column(points, at := recording.channels.index("intensity"))
        most = intensity.most_that_is_sound(snr)
        if most < np.inf and (wild := count(lambda values: np.abs(values) > most, snr)):
            points = mapped(partial(_tamed, at, most, np.median(sampled(snr))), points)
            losses["damaged intensities"] = wild
    return replace(recording, points=points, lengths=lengths, losses=losses)


def _tamed(at: int, most: float, usual: float, points: np.ndarray) -> np.ndarray:
    points = points.copy()
    points[np.abs(points[:, at]) > most, at] = usual
    return points


class StreamCheck:
    """Frames that have gone by cannot be corrected, so a fault ends the stream."""

    def __init__(self, source: str, channels: Sequence[str], known: Known) -> None:
        self._source, self._channels, self._known = source, channels, known
        self._is_board = known.is_native
        self._looks: Sequence[int] = () if known.options.as_is else _LOOKS
        self._clouds: list[np.ndarray] = []
        self._times: list[float] = []
        self._refusal = ""

    def add(self, points: np.ndarray, time_s: float) -> None:
        if self._looks and len(points) and not self._refusal:
            self._clouds.append(points)
            self._times.append(time_s)
            if len(self._clouds) in self._looks:
                self._judge()
        if self._refusal:
            raise InputError(self._refusal)

    def _judge(self) -> None:
        time_s = np.repeat(self._times, [len(cloud) for cloud in self._clouds])
        sample = Sample(np.concatenate(self._clouds), time_s, self._channels)
        found = find_faults(sample, self._known) if len(sample.xyz) >= FEWEST_POINTS else ()
        if faults := [fault for fault in found if fault.remedy]:
            causes = " ".join(fault.cause for fault in faults)
            remedies = " ".join(fault.remedy for fault in faults)
            remedy = f"{remedies} If it is right as it is, give --as_is."
            self._refusal = f"{self._source}: {causes} {remedy if self._is_board else _STEP_REMEDY}"
        elif sample.has_speeds and sample.agreement > CLEAR and len(self._clouds) >= _LOOKS[-2]:
            self._looks, self._clouds = (), []  # Someone has moved, and all is well.
        elif len(self._clouds) == _LOOKS[-1]:
            # Over hours, chance alone would meet the milder tests.
            self._known = replace(self._known, is_native=True)
            self._looks, self._clouds, self._times = _LOOKS[-1:], [], []
