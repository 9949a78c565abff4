"""Plays a TI board on two pseudo-terminals, from TI's descriptions and with none of w2b's code.

`python -m tests.support.played_board` plays a simulated person until Ctrl-C, and prints the ports.
"""

import argparse
import itertools
import math
import os
import select
import signal
import struct
import tempfile
import termios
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


class Firmware(NamedTuple):
    platform: str | None  # None has no `version` command.
    sdk: tuple[int, int]
    chip: int
    commands: dict[str, int]
    band_ghz: tuple[int, int]
    slope: int  # The steepest, in MHz/us.
    memory_kb: int


FIRMWARE = {
    "iwr6843isk": Firmware("xWR68xx", (3, 6), 0x6843, _SDK36 | {"bpmCfg": 4}, (60, 64), 250, 768),
    "iwr6843aop": Firmware(
        "xWR68xx_AOP", (3, 6), 0x6843, _SDK36 | {"bpmCfg": 4}, (60, 64), 250, 768
    ),
    "iwr1843": Firmware("xWR18xx", (3, 6), 0x1843, _SDK36, (77, 81), 100, 1024),
    "iwr1443": Firmware("xWR14xx", (2, 1), 0x1443, _SDK2, (77, 81), 100, 256),
}
OLDER_AOP = FIRMWARE["iwr6843aop"]._replace(platform="xWR64xx", sdk=(3, 4), commands=_SDK34)


def broken_limits(firmware, lines):
    """`lines` has the rows of numbers of each command."""
    _, ghz, idle, adc_start, ramp, _, _, slope, _, samples, ksps, _, _, gain = lines["profileCfg"][
        0
    ]
    first, last, loops, _, period_ms, *_ = lines["frameCfg"][-1]
    chirps, cells, bins = last - first + 1, _power_of_two(samples), _power_of_two(loops)
    low, high = firmware.band_ghz
    detectors = [row[1:] if firmware.sdk >= (3, 0) else row for row in lines["cfarCfg"]]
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


def _power_of_two(count):
    return 2 ** math.ceil(math.log2(count))


class PlayedBoard:
    """Sends `clouds`, of rows x, y, z, Doppler and dB, once it has been set up and started.

    A cloud may also be the bytes to send, or None for a frame that gets lost on the way. They come
    as fast as the host reads them, unless `is_paced`. `fault` is one of `flashing`, `mute data`,
    `crash at start` and `lossy commands`.
    """

    def __init__(self, folder, clouds=(), firmware="iwr1843", is_paced=False, fault=None):
        self.firmware = FIRMWARE.get(firmware) if isinstance(firmware, str) else firmware
        self.command_port, self.data_port = str(folder / "command"), str(folder / "data")
        self.flags = f"--command_port {self.command_port} --data_port {self.data_port}"
        self.clouds, self.is_paced, self.fault = iter(clouds), is_paced, fault
        self.data_speed = termios.B921600
        self.heard = []  # Every line.
        self.sent = 0
        self.on_last_byte = lambda number: None
        self._threads = []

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
            if is_deaf or termios.tcgetattr(self._command)[5] != termios.B115200:
                continue
            for line in map(bytes.decode, lines):
                if self.fault == "lossy commands":
                    line = line.replace("5000", "500")
                self.heard.append(line)
                reply = f"{line}\n{self._answer(line.split())}"
                prompt = "" if self._has_crashed else "mmwDemo:/>"
                self._write(self._command, (reply.replace("\n", "\n\r") + prompt).encode())

    def _answer(self, words):
        firmware = self.firmware
        if not words or words[0].startswith("%"):
            return "Skipped\n" if words else ""
        command, *numbers = words
        if command == "version" and firmware.platform:
            sdk = "{:02}.{:02}.00.04".format(*firmware.sdk)
            return f"{'Platform':24}: {firmware.platform}\n{'mmWave SDK Version':24}: {sdk}\nDone\n"
        if command == "sensorStop":
            was_running, self.is_running = self.is_running, False
            return "Done\n" if was_running else "Ignored: Sensor is already stopped\nDone\n"
        if command == "flushCfg":
            self._lines = {}
            return "Done\n"
        if command == "sensorStart":
            return self._start()
        if command not in firmware.commands:
            return f"'{command}' is not recognized as a CLI command\n"
        if len(numbers) != firmware.commands[command]:
            return "Error: Invalid usage of the CLI command\nError -1\n"
        self._lines.setdefault(command, []).append([float(number) for number in numbers])
        return "Done\n"

    def _start(self):
        if self.is_running:
            return "Ignored: Sensor is already started\nDone\n"
        if set(self.firmware.commands) - set(self._lines) - {"sensorPosition"}:
            return (
                "Error: Full configuration must be provided before sensor can be started the "
                "first time\nError -1\n"
            )
        opened_with = [self._lines[name] for name in ("channelCfg", "adcCfg", "lowPower")]
        if self.fault == "crash at start" or self._opened_with not in (None, opened_with):
            self._has_crashed = True
            return "Exception: ./mss/mmw_cli.c, line 288.\n"
        if broken_limits(self.firmware, self._lines):
            return "Error -1\n"
        self._opened_with = opened_with
        _, ghz, idle, _, ramp, *_ = self._lines["profileCfg"][0]
        first, last, loops, _, period_ms, *_ = self._lines["frameCfg"][-1]
        self._doppler_step = 3e8 / (2e3 * ghz * (idle + ramp) * (last - first + 1) * loops)
        self._has_snr = self._lines["guiMonitor"][-1][-6] == 1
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
            if termios.tcgetattr(self._data)[5] != self.data_speed:
                data = bytes(byte | 0x80 for byte in data)
            self._write(self._data, data[:-1])
            self.on_last_byte(self._number)
            self._write(self._data, data[-1:])
            self.sent += 1

    def _packet(self, cloud):
        major, minor = self.firmware.sdk
        header = {
            "version": major << 24 | minor << 16 | 4,
            "platform": 0xA0000 | self.firmware.chip,
        }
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

    def _write(self, descriptor, data):
        """Waits for the host as long as there is reason to, where a real board would lose bytes."""
        while data and not self._unplugged.is_set():
            if select.select([], [descriptor], [], 0.05)[1]:
                data = data[os.write(descriptor, data) :]
            elif not self.is_running:
                return


def simulated_clouds():
    """20 s of one person's squats, as a radar like the shipped model's would see them."""
    from data_pipeline.simulate.scenes import simulate_activity
    from data_pipeline.simulate.settings import Radar
    from data_pipeline.skeletons import MARS_19

    return [
        [[*row[:4], 20 * math.log10(max(row[4], 1))] for row in frame.points.tolist()]
        for frame in simulate_activity("squat", 20, Radar(), MARS_19, seed=0)
    ]


def main():
    parser = argparse.ArgumentParser(
        prog="python -m tests.support.played_board", description=__doc__
    )
    parser.add_argument("--board", choices=FIRMWARE, default="iwr1843")
    firmware = parser.parse_args().board
    clouds = itertools.cycle(simulated_clouds())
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
