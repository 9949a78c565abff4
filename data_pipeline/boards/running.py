"""A board that is already streaming, and cannot be given new settings without a reset."""

import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import serial

from data_pipeline.boards.ports import read_waiting
from data_pipeline.boards.script import Line, Script
from data_pipeline.captures.ti_cfg import parse_cfg
from data_pipeline.captures.ti_stream import Packet, PacketParser

LISTEN_S = 0.6
MEASURE_S = 2.0


class Running(NamedTuple):
    """What its packets tell of its settings."""

    period_ms: int
    has_snr: bool

    def fits(self, script: Script) -> bool:
        return abs(self.period_ms * (script.config.frame_rate or 0) / 1000 - 1) < 0.05

    def as_script(self) -> Script:
        """Enough to read its frames by, with nothing to send."""
        lines = ["% Only what the packets showed.", f"frameCfg 0 0 1 0 {self.period_ms} 1 0"]
        lines += [] if self.has_snr else ["guiMonitor -1 2 0 0 0 0 0"]
        name = "unknown settings"
        return Script(Path(name), "\n".join(lines), parse_cfg(lines, name), [], Line(name, ""))


def overhear(port: serial.Serial) -> Running | None:
    port.reset_input_buffer()
    if not list(_arrivals(port, LISTEN_S)):  # These may have waited in a buffer, so are not timed.
        return None
    arrivals = list(_arrivals(port, MEASURE_S))
    periods = [
        (later_s - first_s) / (later.number - first.number)
        for (first_s, first), (later_s, later) in zip(
            arrivals, arrivals[len(arrivals) // 2 :], strict=False
        )
        if later.number > first.number
    ]
    if not periods:
        return None
    sides = [side for _, packet in arrivals for kind, _, side in packet.clouds if kind == "float"]
    return Running(max(1, round(1000 * statistics.median(periods))), any(sides) or not sides)


def _arrivals(port: serial.Serial, seconds: float) -> Iterator[tuple[float, Packet]]:
    parser, end_s = PacketParser(), time.monotonic() + seconds
    while time.monotonic() < end_s:
        for packet in parser.feed(read_waiting(port)):
            yield time.monotonic(), packet
