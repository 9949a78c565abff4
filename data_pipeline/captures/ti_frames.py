"""Frames from a board's chunks, each as soon as it is whole.

`live` and the reader of recordings both come through here, and nothing looks ahead, so the same
chunks give the same frames at the same times.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from data_pipeline.captures.assemble import CaptureSettings, valid_points
from data_pipeline.captures.recorded_file import Chunk
from data_pipeline.captures.ti_cfg import arguments_of
from data_pipeline.captures.ti_points import decode, firmware_tracks
from data_pipeline.captures.ti_stream import Packet, PacketParser
from data_pipeline.channels import Channels
from data_pipeline.records import TI_CHANNELS, Frame

_SLACK_S = 2.0  # How far the counter may leap ahead of the host's clock and still be believed.


class Packed(NamedTuple):
    """A frame that is not yet decoded, since many are decoded faster together."""

    number: int
    time_s: float
    packets: list[Packet]

    @property
    def tracks(self) -> np.ndarray | None:
        return firmware_tracks(self.packets[-1])


class FrameClock:
    """Counts the radar's frame periods, which unlike the host's times have no jitter.

    The host's clock stands in across a restart, and where a frame number cannot be right.
    """

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._periods = 0
        self._number: int | None = None
        self._host_s: float | None = None
        self._backlog_s = 0.0  # How late the host has been in reading frames.

    def restart(self) -> None:
        self._number = None

    def time_of(self, number: int, host_s: float) -> float:
        if self._host_s is not None:
            waited_s = host_s - self._host_s
            step = 0 if self._number is None else number - self._number
            if not (step == 1 or 0 < step / self._rate <= waited_s + self._backlog_s + _SLACK_S):
                step = max(1, round(waited_s * self._rate))
            self._backlog_s = max(0.0, self._backlog_s + waited_s - step / self._rate)
            self._periods += step
        self._number, self._host_s = number, host_s
        return self._periods / self._rate


class Framer:
    def __init__(self, cfg: str, settings: CaptureSettings) -> None:
        assert settings.frame_rate
        self.parser = PacketParser()
        self._clock = FrameClock(settings.frame_rate)
        self._doppler_step_mps = settings.doppler_step_mps
        self._subframes = _subframes(cfg)
        selection = arguments_of("guiMonitor", cfg)
        self._has_snr = not (len(selection) == 7 and selection[1] == "2")
        self._is_fixed_point: bool | None = None
        self._open: Packed | None = None
        self._host_s = 0.0

    @property
    def channels(self) -> Channels:
        """Known once there has been a frame, even an empty one."""
        if self._is_fixed_point:
            absent = "" if self._doppler_step_mps else "doppler"
            return Channels(tuple(name for name in TI_CHANNELS if name != absent), "linear")
        return Channels(TI_CHANNELS, "db") if self._has_snr else Channels(TI_CHANNELS[:4], None)

    def feed(self, chunk: Chunk) -> list[Packed]:
        if not chunk.data:
            return self.finish()
        self._host_s = chunk.host_s
        return self._joined(self.parser.feed(chunk.data))

    def finish(self) -> list[Packed]:
        """Ends a run of the sensor. Another may follow."""
        frames = self._joined(self.parser.finish()) + self._close()
        self._clock.restart()
        return frames

    def columns(self, frames: Sequence[Packed]) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Each channel's values, and how many of them each frame has."""
        points, lengths, _ = decode([p for f in frames for p in f.packets], self._doppler_step_mps)
        points[np.isnan(points[:, 4]), 4] = 0
        starts = np.cumsum([0] + [len(frame.packets) for frame in frames[:-1]])
        columns = {name: points[:, TI_CHANNELS.index(name)] for name in self.channels.names}
        return columns, np.add.reduceat(lengths, starts)

    def unpack(self, frame: Packed) -> Frame:
        points, _ = valid_points(*self.columns([frame]))
        return Frame(frame.number, frame.time_s, points).with_tracks(frame.tracks)

    def _joined(self, packets: list[Packet]) -> list[Packed]:
        frames = []
        for packet in packets:
            if self._is_fixed_point is None:
                self._is_fixed_point = packet.version >> 24 < 3
            if self._open and not _continues(self._open.packets[-1], packet):
                frames += self._close()
            if self._open is None:
                time_s = self._clock.time_of(packet.number, self._host_s)
                self._open = Packed(packet.number, time_s, [])
            self._open.packets.append(packet)
            if packet.subframe >= self._subframes - 1:
                frames += self._close()
        return frames

    def _close(self) -> list[Packed]:
        frame, self._open = self._open, None
        return [frame] if frame else []


def _continues(last: Packet, packet: Packet) -> bool:
    return packet.number == last.number and packet.subframe > last.subframe


def _subframes(cfg: str) -> int:
    is_advanced = arguments_of("dfeDataOutputMode", cfg) == ["3"]
    count = "".join(arguments_of("advFrameCfg", cfg)[:1])
    return int(count) if is_advanced and count.isdecimal() else 1
