"""Plays a TI board on two pseudo-terminals, from TI's descriptions and with none of w2b's code.

`python -m tests.support.played_board` plays a simulated person until Ctrl-C, and prints the ports.
"""

import argparse
import fcntl
import itertools
import math
import os
import select
import signal
import struct
import tempfile
import threading
import time
import tty
from pathlib import Path
from typing import NamedTuple

from tests.support import wire

# Each command that must be given, and how many numbers it takes.
_RADIO = {
    "dfeDataOutputMode": 1,
    "channelCfg": 3,
    "adcCfg": 2,
    "profileCfg": 14,
    "chirpCfg": 8,
    "frameCfg": 7,
    "lowPower": 2,
    "compRangeBiasAndRxChanPhase": 25,
    "measureRangeBiasAndRxChanPhase": 3,
    "CQRxSatMonitor": 5,
    "CQSigImgMonitor": 3,
    "analogMonitor": 2,
}
_DETECTION = {
    "adcbufCfg": 4,
    "guiMonitor": 6,
    "multiObjBeamForming": 2,
    "clutterRemoval": 1,
    "calibDcRangeSig": 4,
}
_SDK2 = _RADIO | _DETECTION | {"cfarCfg": 7, "peakGrouping": 5}
_SDK34 = (
    _RADIO
    | {name: count + 1 for name, count in _DETECTION.items()}  # A subframe comes first.
    | {"cfarCfg": 9, "cfarFovCfg": 4, "aoaFovCfg": 5, "extendedMaxVelocity": 2, "lvdsStreamCfg": 4}
)
_SDK36 = _SDK34 | {"calibData": 3}
_SDK36_60 = _SDK36 | {"bpmCfg": 4}
_TRACKING = {name: _SDK34[name] for name in [*list(_RADIO)[:8], "adcbufCfg"]} | {
    "dynamicRACfarCfg": 14,
    "staticRACfarCfg": 14,
    "dynamicRangeAngleCfg": 5,
    "dynamic2DAngleCfg": 9,
    "staticRangeAngleCfg": 4,
    "antGeometry0": 12,
    "antGeometry1": 12,
    "antPhaseRot": 12,
    "fovCfg": 3,
    "staticBoundaryBox": 6,
    "boundaryBox": 6,
    "presenceBoundaryBox": 6,
    "sensorPosition": 3,
    "gatingParam": 5,
    "stateParam": 6,
    "allocationParam": 6,
    "maxAcceleration": 3,
    "trackingCfg": 7,
}
_LOW_POWER = {
    "channelCfg": 3,
    "chirpComnCfg": 7,
    "chirpTimingCfg": 5,
    "frameCfg": 6,
    "aoaFovCfg": 4,
    "clutterRemoval": 1,
    "adcLogging": 1,
    "lowPowerCfg": 1,
    "factoryCalibCfg": 5,
}
_XWRL6432 = _LOW_POWER | {
    "antGeometryCfg": 14,
    "compRangeBiasAndRxChanPhase": 13,
    "guiMonitor": 11,
    "sigProcChainCfg": 8,
    "cfarCfg": 12,
    "rangeSelCfg": 2,
    "baudRate": 1,
}
_XWRL6844 = _LOW_POWER | {
    "guiMonitor": 6,
    "cfarProcCfg": 8,
    "cfarFovCfg": 3,
    "aoaProcCfg": 2,
    "antGeometryTX": 8,
    "antGeometryRX": 8,
    "antGeometryDist": 2,
    "compRangeBiasAndRxChanPhase": 33,
    "runtimeCalibCfg": 1,
    "baudRate": 1,  # In some builds.
}
_INVALID = "Error: Invalid usage of the CLI command\nError -1\n"
_TCGETS2 = 0x802C542A  # Unlike tcgetattr, it tells rates that have no name.


class Firmware(NamedTuple):
    platform: str | None  # None has no `version` command.
    sdk: tuple[int, int]
    chip: int
    commands: dict[str, int]
    band_ghz: tuple[int, int]
    slope: int  # The steepest, in MHz/us.
    memory_kb: int
    signs: str = "++++"  # Of the board's receivers. With any others, its angles are wrong.
    has_one_port: bool = False

    @property
    def is_low_power(self):
        return "chirpComnCfg" in self.commands

    @property
    def is_tracker(self):
        return "trackingCfg" in self.commands


FIRMWARE = {
    "iwr6843isk": Firmware("xWR68xx", (3, 6), 0x6843, _SDK36_60, (60, 64), 250, 768),
    "iwr6843aop": Firmware("xWR68xx_AOP", (3, 6), 0x6843, _SDK36_60, (60, 64), 250, 768, "+-+-"),
    "iwr6843ods": Firmware("xWR68xx_AOP", (3, 6), 0x6843, _SDK36_60, (60, 64), 250, 768, "+--+"),
    "iwr1843": Firmware("xWR18xx", (3, 6), 0x1843, _SDK36, (77, 81), 100, 1024),
    "iwr1443": Firmware("xWR14xx", (2, 1), 0x1443, _SDK2, (77, 81), 100, 256),
    "iwrl6432": Firmware("XWRL6432", (5, 5), 0x6432, _XWRL6432, (57, 63.9), 400, 256, "", True),
    "iwrl6844": Firmware("XWRL684x", (6, 1), 0x6844, _XWRL6844, (57, 64), 400, 512, ""),
}
# One build of 3D People Tracking serves all three boards.
TRACKERS = {
    name: board._replace(platform="xWR68xx", sdk=(3, 5), commands=_TRACKING)
    for name, board in FIRMWARE.items()
    if board.chip == 0x6843
}
OLDER_AOP = FIRMWARE["iwr6843aop"]._replace(platform="xWR64xx", sdk=(3, 4), commands=_SDK34)


def broken_limits(firmware, lines):
    """`lines` has the rows of numbers of each command."""
    if firmware.is_low_power:
        return _broken_low_power_limits(firmware, lines)
    _, ghz, idle, adc_start, ramp, _, _, slope, _, samples, ksps, _, _, gain = lines["profileCfg"][
        0
    ]
    first, last, loops, _, period_ms, *_ = lines["frameCfg"][-1]
    chirps, cells, bins = last - first + 1, _power_of_two(samples), _power_of_two(loops)
    low, high = firmware.band_ghz
    detectors = [row[1:] if firmware.sdk >= (3, 0) else row for row in lines.get("cfarCfg", [])]
    limits = {
        "band": low <= ghz and ghz + slope * ramp / 1000 <= high,
        "slope": 0 < slope <= firmware.slope,
        "sample rate": 2000 <= ksps <= 9375,
        "samples": 64 <= samples <= 1024 and adc_start + 1000 * samples / ksps <= ramp,
        "chirp time": idle + ramp >= 15,
        "gain": int(gain) % 2 == 0 and 30 <= int(gain) % 64 <= 48,
        "loops": 1 <= loops <= 255 and loops % 2 == 0,
        "frame time": chirps * loops * (idle + ramp) + 300 <= 1000 * period_ms <= 1_342_000,
        "memory": cells * (loops * chirps * 4 * 4 + bins * 2) <= 1024 * firmware.memory_kb,
        "detector": all(2 * (row[2] + row[3]) < (bins if row[0] else cells) for row in detectors),
    }
    return [name for name, holds in limits.items() if not holds]


def _broken_low_power_limits(firmware, lines):
    divider, _, _, samples, _, ramp, _ = lines["chirpComnCfg"][-1]
    idle, skipped, _, slope, ghz = lines["chirpTimingCfg"][-1]
    chirps, _, burst_us, bursts, period_ms, _ = lines["frameCfg"][-1]
    clock_mhz, receivers = (100, 3) if firmware.chip == 0x6432 else (200, 4)
    low, high = firmware.band_ghz
    limits = {
        "band": low <= ghz and ghz + slope * ramp / 1000 <= high,
        "samples": skipped <= 63 and (skipped + samples) * divider / clock_mhz <= ramp,
        "burst time": chirps * (idle + ramp) + 115 <= burst_us,
        "frame time": bursts * burst_us <= 1000 * period_ms,
        "memory": samples / 2 * chirps * bursts * receivers * 4 <= 1024 * firmware.memory_kb,
    }
    return [name for name, holds in limits.items() if not holds]


def _baud_of(terminal):
    return struct.unpack_from("I", fcntl.ioctl(terminal, _TCGETS2, bytes(44)), 40)[0]


def _garbled(data):
    return bytes(byte | 0x80 for byte in data)


def _power_of_two(count):
    return 2 ** math.ceil(math.log2(count))


class PlayedBoard:
    """Sends `clouds`, of rows x, y, z, Doppler and dB, once it has been set up and started.

    A cloud may also be the bytes to send, or None for a frame that gets lost on the way. They come
    as fast as the host reads them, unless `is_paced`. `fault` is one of `flashing`, `mute data`,
    `crash at start`, `lossy commands` and `deaf once started`.
    """

    def __init__(self, folder, clouds=(), firmware="iwr1843", is_paced=False, fault=None):
        self.firmware = FIRMWARE.get(firmware) if isinstance(firmware, str) else firmware
        self.command_port, self.data_port = str(folder / "command"), str(folder / "data")
        self.flags = f"--command_port {self.command_port} --data_port {self.data_port}"
        self.clouds, self.is_paced, self.fault = iter(clouds), is_paced, fault
        self.data_baud = 1_250_000 if self.firmware.is_low_power else 921_600
        self.heard = []  # Every line.
        self.sent = 0
        self.on_last_byte = lambda number: None
        self._threads, self._writing = [], threading.Lock()

    def __enter__(self):
        return self.plug_in()

    def __exit__(self, *exception):
        self.unplug()

    def plug_in(self):
        self.reset()
        self._unplugged = threading.Event()
        self._terminals = [os.openpty(), os.openpty()]
        (self._command, _), (self._data, _) = self._terminals
        for (ours, theirs), name in zip(self._terminals, self._names, strict=True):
            tty.setraw(theirs)
            os.set_blocking(ours, False)
            os.symlink(os.ttyname(theirs), name)
        self._threads = [threading.Thread(target=f, daemon=True) for f in (self._talk, self._send)]
        for thread in self._threads:
            thread.start()
        return self

    def unplug(self):
        if not self._threads:
            return
        self._unplugged.set()
        while self._threads:
            self._threads.pop().join()
        for name in self._names:
            os.unlink(name)
        for descriptor in itertools.chain(*self._terminals):
            os.close(descriptor)

    def reset(self):
        """The button, which leaves USB connected."""
        self.is_running = self._has_crashed = False
        self._lines, self._opened_with, self._number = {}, None, 0
        self._command_baud = 115_200

    def set_up(self, text):
        """As another program would have, before w2b runs."""
        for words in map(str.split, text.splitlines()):
            assert "Error" not in self._answer(words), words

    @property
    def _names(self):
        return self.command_port, self.data_port

    def _talk(self):
        pending = b""
        while not self._unplugged.is_set():
            if not select.select([self._command], [], [], 0.05)[0]:
                continue
            *lines, pending = (pending + os.read(self._command, 4096)).split(b"\n")
            is_deaf = self.fault == "flashing" or self._has_crashed
            is_deaf |= self.fault == "deaf once started" and self.is_running
            if is_deaf or _baud_of(self._command) != self._command_baud:
                continue
            for line in map(bytes.decode, lines):
                if self.fault == "lossy commands":
                    line = line.replace("5000", "500")
                self.heard.append(line)
                self._say(f"{line}\n")
                with self._writing:  # On one port, `Done` comes ahead of the first packet.
                    reply = self._answer(line.split())
                    self._say(reply + ("" if self._has_crashed else "mmwDemo:/>"))

    def _say(self, text):
        data = text.replace("\n", "\n\r").encode()
        is_heard = _baud_of(self._command) == self._command_baud
        self._write(self._command, data if is_heard else _garbled(data))

    def _answer(self, words):
        firmware = self.firmware
        if not words or words[0].startswith("%"):
            return "Skipped\n" if words else ""
        command, *numbers = words
        if command == "version" and firmware.platform:
            sdk = "{:02}.{:02}.00.04".format(*firmware.sdk)
            return f"{'Platform':24}: {firmware.platform}\n{'mmWave SDK Version':24}: {sdk}\nDone\n"
        counts = {"sensorStop": 1, "sensorStart": 4} if firmware.is_low_power else {}
        if counts.get(command, len(numbers)) != len(numbers):
            return _INVALID
        if command == "sensorStop" and firmware.is_low_power:
            self.is_running, self._lines = False, {}
            return "Done\n"
        if command == "sensorStop":
            was_running, self.is_running = self.is_running, False
            return "Done\n" if was_running else "Ignored: Sensor is already stopped\nDone\n"
        if command == "flushCfg" and not firmware.is_low_power:
            self._lines = {}
            return "Done\n"
        if command == "sensorStart":
            return self._start()
        if command not in firmware.commands:
            return f"'{command}' is not recognized as a CLI command\n"
        if len(numbers) != firmware.commands[command]:
            return _INVALID
        if command == "baudRate":
            setattr(self, "_command_baud" if firmware.has_one_port else "data_baud", int(*numbers))
        row = [float.fromhex(number) if "x" in number else float(number) for number in numbers]
        self._lines.setdefault(command, []).append(row)
        return "Done\n"

    def _start(self):
        if self.is_running:
            return "Ignored: Sensor is already started\nDone\n"
        if set(self.firmware.commands) - set(self._lines) - {"sensorPosition", "baudRate"}:
            return (
                "Error: Full configuration must be provided before sensor can be started the "
                "first time\nError -1\n"
            )
        lines, firmware = self._lines, self.firmware
        opened_with = [lines.get(name) for name in ("channelCfg", "adcCfg", "lowPower")]
        if firmware.is_tracker and self._opened_with:
            self._has_crashed = True
            return ""
        if self.fault == "crash at start" or self._opened_with not in (None, opened_with):
            self._has_crashed = True
            return "Exception: ./mss/mmw_cli.c, line 288.\n"
        if broken_limits(firmware, lines):
            return "Error -1\n"
        first, last, loops, _, period_ms, *_ = lines["frameCfg"][-1]
        self._has_right_signs = True
        if not firmware.is_low_power:
            self._opened_with = opened_with
            _, ghz, idle, _, ramp, *_ = lines["profileCfg"][0]
            self._chirps_s = (idle + ramp) * (last - first + 1) * loops / 1e6
            self._doppler_step = 0.3 / (2 * ghz * self._chirps_s)
            self._has_snr = firmware.is_tracker or lines["guiMonitor"][-1][-6] == 1
            signs = lines.get("antPhaseRot", [lines["compRangeBiasAndRxChanPhase"][-1][1::2]])[-1]
            self._has_right_signs = "".join("+-"[sign < 0] for sign in signs) == firmware.signs * 3
        self._selection = lines.get("guiMonitor", [None])[-1]
        self._period_s, self._due_s = period_ms / 1000, time.monotonic()
        self.is_running = True
        return "Debug: Init Calibration Status = 0x1ffe\nDone\n"

    def _send(self):
        while not self._unplugged.is_set():
            cloud = next(self.clouds, ...) if self.is_running and self.fault != "mute data" else ...
            if cloud is ...:
                self._unplugged.wait(0.01)
                continue
            self._number += 1
            if self.is_paced:
                self._due_s += self._period_s
                self._unplugged.wait(self._due_s - time.monotonic())
            if cloud is None:
                continue
            data = cloud if isinstance(cloud, bytes) else self._packet(cloud)
            port, baud = self._data, self.data_baud
            if self.firmware.has_one_port:
                port, baud = self._command, self._command_baud
            if _baud_of(port) != baud:
                data = _garbled(data)
            with self._writing:
                self._write(port, data[:-1])
                self.on_last_byte(self._number)
                self._write(port, data[-1:])
            self.sent += 1
            if self.firmware.sdk[0] == 3 and not self.firmware.is_tracker:
                self._halt_if_late(10 * len(data) / baud)

    def _halt_if_late(self, sending_s):
        if self._chirps_s + sending_s > self._period_s:
            self.is_running, self._has_crashed = False, True

    def _packet(self, cloud):
        if not self._has_right_signs:
            cloud = [[z, y, x, *rest] for x, y, z, *rest in cloud]
        major, minor = self.firmware.sdk
        header = {
            "version": major << 24 | minor << 16 | 4,
            "platform": 0xA0000 | self.firmware.chip,
        }
        if self.firmware.is_low_power:
            return self._low_power_packet(cloud, header)
        if self.firmware.is_tracker:
            return wire.packet(self._number, [(1020, _spherical(cloud))] * bool(cloud), **header)
        if major >= 3 and self._has_snr:
            return wire.floats(self._number, cloud, **header)
        if major >= 3:
            payload = wire.rows("<4f", [row[:4] for row in cloud])
        else:
            rows = [
                (0, round(speed / self._doppler_step), round(db), *(round(512 * a) for a in xyz))
                for *xyz, speed, db in cloud
            ]
            payload = struct.pack("<HH", len(cloud), 9) + wire.rows("<HhH3h", rows)
            header["tail"] = (len(cloud), int(bool(rows)))
        return wire.packet(self._number, [(1, payload)] if len(cloud) else [], **header)

    def _low_power_packet(self, cloud, header):
        """With no records, not even a header is sent."""
        records = []
        if cloud and self._selection[0] == 1:
            side = wire.rows("<hh", [(round(10 * row[4]), 0) for row in cloud])
            records = [(1, wire.rows("<4f", [row[:4] for row in cloud])), (7, side)]
        elif cloud:
            units = (1 / 512, 1 / 512, 1 / 512, 0.001, 0.25)
            rows = [(*(round(a / b) for a, b in zip(row, units, strict=True)), 0) for row in cloud]
            prefix = struct.pack("<4fHH", *units[2:], 1, len(cloud), 0)
            records = [(301, prefix + wire.rows("<4hBB", rows))]
        records += [(306, bytes(24))] * int(self._selection[5])
        tail = (len(cloud), len(records), 0xFFFFFFFF)
        return wire.packet(self._number, records, tail=tail, **header) if records else b""

    def _write(self, descriptor, data):
        """Waits for the host as long as there is reason to, where a real board would lose bytes."""
        while data and not self._unplugged.is_set():
            if select.select([], [descriptor], [], 0.05)[1]:
                data = data[os.write(descriptor, data) :]
            elif not self.is_running:
                return


def _spherical(cloud):
    units, rows = (0.01, 0.01, 0.00028, 0.00025, 0.04), []
    for x, y, z, speed, db in cloud:
        distance = math.hypot(x, y, z)
        row = (math.asin(z / distance), math.atan2(x, y), speed, distance, 10 ** (db / 10))
        rows.append([min(round(a / b), 65535) for a, b in zip(row, units, strict=True)])
    return struct.pack("<5f", *units) + wire.rows("<bbhHH", rows)


def simulated_clouds(frame_rate=10.0):
    """20 s of one person's squats, as a radar like the shipped model's would see them."""
    from data_pipeline.simulate.scenes import simulate_activity
    from data_pipeline.simulate.settings import Radar
    from data_pipeline.skeletons import MARS_19

    return [
        [[*row[:4], 20 * math.log10(max(row[4], 1))] for row in frame.points.tolist()]
        for frame in simulate_activity("squat", 20, Radar(frame_rate), MARS_19, seed=0)
    ]


def main():
    parser = argparse.ArgumentParser(
        prog="python -m tests.support.played_board", description=__doc__
    )
    parser.add_argument("--board", choices=FIRMWARE, default="iwr1843")
    firmware = parser.parse_args().board
    period_ms = 140 if FIRMWARE[firmware].sdk[0] == 3 else 100  # As in w2b's own .cfg.
    clouds = itertools.cycle(simulated_clouds(1000 / period_ms))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        tempfile.TemporaryDirectory(prefix="board-") as folder,
        PlayedBoard(Path(folder), clouds, firmware, is_paced=True) as board,
    ):
        print(board.flags, flush=True)
        try:
            threading.Event().wait()
        except KeyboardInterrupt:
            return


if __name__ == "__main__":
    main()
