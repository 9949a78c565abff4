"""Raw captures made without the product's code: echoes from time of flight, and bytes by index."""

import json
import struct
from dataclasses import dataclass

import numpy as np

C = 299_792_458.0
CHIPS = ("master", "slave1", "slave2", "slave3")

# (x, z) of every transmitter-receiver pair in half wavelengths, and its sign, as TI's .cfg files
# list them in antGeometry0, antGeometry1 and antPhaseRot.
_ISK = ("0 -1 -2 -3 -2 -3 -4 -5 -4 -5 -6 -7", "-1 -1 -1 -1 0 0 0 0 -1 -1 -1 -1", "1 " * 12)
_GEOMETRY = {
    "iwr1443": _ISK,
    "iwr1843": _ISK,
    "iwr6843isk": _ISK,
    "iwr1642": ("0 -1 -2 -3 -4 -5 -6 -7", "0 " * 8, "1 " * 8),
    "iwr6843aop": (
        "-1 -1 0 0 -3 -3 -2 -2 -1 -1 0 0",
        "-1 0 -1 0 -3 -2 -3 -2 -3 -2 -3 -2",
        "1 -1 " * 6,
    ),
    "iwr6843ods": (
        "0 0 -1 -1 -2 -2 -3 -3 -2 -2 -3 -3",
        "0 -1 -1 0 0 -1 -1 0 -2 -3 -3 -2",
        "1 -1 -1 1 " * 3,
    ),
}
_CASCADE_TX = ([11, 10, 9, 32, 28, 24, 20, 16, 12, 8, 4, 0], [6, 4, 1] + [0] * 9)
_CASCADE_RX = [11, 12, 13, 14, 50, 51, 52, 53, 46, 47, 48, 49, 0, 1, 2, 3]


@dataclass(frozen=True)
class Sensor:
    board: str = "iwr1843"
    tx: tuple = (0, 2, 1)
    rx: tuple = (0, 1, 2, 3)
    lanes: int = 2
    q_first: bool = False
    real: bool = False
    bits: int = 16
    loops: int = 16
    samples: int = 64
    ghz: float = 77
    slope: float = 50  # MHz/us
    ksps: float = 2000
    idle: float = 5  # us
    ramp: float = 40
    period: float = 100  # ms

    @property
    def wavelength(self):
        return C / (self.ghz * 1e9 + self.slope * 1e6 * (6 + 500 * self.samples / self.ksps))

    @property
    def range_cell(self):
        return C * self.ksps * 1e3 / (2 * self.slope * 1e12 * self.samples)

    @property
    def doppler_cell(self):
        return self.wavelength / (2e-6 * (self.idle + self.ramp) * len(self.tx) * self.loops)

    def antennas(self):
        """[slot, receiver] each: metres right and up of the array's middle, and the sign."""
        if self.board == "cascade":
            x = np.add.outer(_CASCADE_TX[0], _CASCADE_RX) - 42.5
            z, sign, half = np.add.outer(_CASCADE_TX[1], [0] * 16), 1 + 0 * x, C / 76.8e9 / 2
        else:
            x, z, sign = (np.array(t.split(), float).reshape(-1, 4) for t in _GEOMETRY[self.board])
            half = self.wavelength / 2
        used = np.ix_(self.tx, self.rx)
        return x[used] * half, z[used] * half, sign[used]

    def echoes(self, reflectors, noise=2.0, seed=0, extra_m=0.0):
        """[loop, slot, receiver, sample] from rows of x, y, z, receding speed and amplitude.

        `extra_m`, [slot, receiver], lengthens each channel's path.
        """
        x, z, sign = (values[..., None] for values in self.antennas())
        shape = (self.loops, len(self.tx), len(self.rx), self.samples)
        in_ramp = 6e-6 + np.arange(self.samples) / (self.ksps * 1e3)
        hertz = self.ghz * 1e9 + self.slope * 1e12 * in_ramp
        time = np.arange(shape[0] * shape[1]).reshape(*shape[:2], 1, 1) * (self.idle + self.ramp)
        total = np.random.default_rng(seed).normal(0, noise, (*shape, 2)) @ [1, 1j]
        for *place, speed, amplitude in reflectors:
            metres = np.linalg.norm(place)
            path = 2 * metres - (x * place[0] + z * place[2]) / metres
            path = path + np.asarray(extra_m)[..., None]
            still = amplitude * sign * np.exp(2j * np.pi * hertz * path / C)
            total += still * np.exp(2j * np.pi * hertz * 2e-6 * speed * time / C)
        return total

    def frame_bytes(self, samples):
        """Of one chip. Every value is put at the index that TI's description gives it."""
        loops, slots, receivers, count = samples.shape
        chirp, r, n = np.ogrid[: loops * slots, :receivers, :count]
        parts = [samples.real] if self.real else [samples.real, samples.imag]
        width = len(parts)
        size = (receivers if self.lanes == 2 else 4) * count * width
        words = np.zeros(loops * slots * size, "<u2")
        for k, part in enumerate(parts[::-1] if self.q_first else parts):
            if self.board == "cascade":
                index = (4 * n + r) * width + k
            elif self.lanes == 4:
                index = 4 * width * n + 4 * k + np.array(self.rx)[r]
            else:
                index = r * count * width + n // 2 * 2 * width + 2 * k + n % 2
            values = np.rint(part).astype(int).reshape(-1, receivers, count)
            words[chirp * size + index] = values % 2**self.bits
        return words.tobytes()

    def write(self, folder, frames, settings="cfg", stated_frames=0):
        """Gives the path that a user would."""
        folder.mkdir(parents=True, exist_ok=True)
        if self.board == "cascade":
            self.write_set(folder, frames, 0)
        else:
            (folder / "adc_data.bin").write_bytes(b"".join(map(self.frame_bytes, frames)))
        if settings == "json" or self.board == "cascade":
            (folder / "take.mmwave.json").write_text(json.dumps(self.studio(stated_frames)))
        else:
            (folder / "radar.cfg").write_text(self.cfg(stated_frames))
        return folder if self.board == "cascade" else folder / "adc_data.bin"

    def write_set(self, folder, frames, number, slack=0):
        for i, chip in enumerate(CHIPS):
            data = b"".join(self.frame_bytes(frame[:, :, 4 * i : 4 * i + 4]) for frame in frames)
            (folder / f"{chip}_{number:04d}_data.bin").write_bytes(data + bytes(slack))
            index = struct.pack("<IIIIQ", 7, 1, 0, len(frames), len(data)) + bytes(48 * len(frames))
            (folder / f"{chip}_{number:04d}_idx.bin").write_bytes(index)

    def cfg(self, frames=0):
        lines = [
            f"% {self.board.upper()}",
            f"channelCfg {sum(1 << r for r in self.rx)} {sum(1 << t for t in self.tx)} 0",
            f"adcCfg {(self.bits - 12) // 2} {int(not self.real)}",
            f"adcbufCfg -1 {int(self.real)} {int(self.q_first)} {int(self.lanes == 2)} 1",
            f"profileCfg 0 {self.ghz} {self.idle} 6 {self.ramp} 0 0 {self.slope} 1 {self.samples} "
            f"{self.ksps} 0 0 30",
            *(f"chirpCfg {i} {i} 0 0 0 0 0 {1 << t}" for i, t in enumerate(self.tx)),
            f"frameCfg 0 {len(self.tx) - 1} {self.loops} {frames} {self.period} 1 0",
        ]
        return "\n".join(lines) + "\n"

    def studio(self, frames=0):
        profile = {
            "profileId": 0,
            "startFreqConst_GHz": self.ghz,
            "idleTimeConst_usec": self.idle,
            "adcStartTimeConst_usec": 6.0,
            "rampEndTime_usec": self.ramp,
            "freqSlopeConst_MHz_usec": self.slope,
            "numAdcSamples": self.samples,
            "digOutSampleRate": self.ksps,
        }
        frame = {"chirpEndIdx": len(self.tx) - 1, "chirpStartIdx": 0, "numLoops": self.loops}
        frame |= {"numFrames": frames, "framePeriodicity_msec": self.period}
        adc = {"b2AdcBits": (self.bits - 12) // 2, "b2AdcOutFmt": int(not self.real)}
        devices = []
        for chip in range(4 if self.board == "cascade" else 1):
            masks = [1 << t % 3 if t // 3 == chip else 0 for t in self.tx]
            chirps = [
                {"chirpStartIdx": i, "chirpEndIdx": i, "profileId": 0, "txEnable": f"0x{mask:X}"}
                for i, mask in enumerate(masks)
            ]
            config = {
                "rlChanCfg_t": {"rxChannelEn": f"0x{sum(1 << r for r in self.rx if r < 4):X}"},
                "rlAdcOutCfg_t": {"fmt": adc},
                "rlProfiles": [{"rlProfileCfg_t": profile}],
                "rlChirps": [{"rlChirpCfg_t": chirp} for chirp in chirps],
                "rlFrameCfg_t": frame,
            }
            link = {"rlDevDataFmtCfg_t": {"iqSwapSel": int(self.q_first)}}
            if self.board != "cascade":
                link["rlDevLaneEnable_t"] = {"laneEn": "0xF" if self.lanes == 4 else "0x3"}
            devices += [{"mmWaveDeviceId": chip, "rfConfig": config, "rawDataCaptureConfig": link}]
        return {"mmWaveDevices": devices}


CASCADE = Sensor("cascade", tuple(range(11, -1, -1)), tuple(range(16)), lanes=0, loops=8)


def at(metres, degrees, speed=0.0, amplitude=100.0, up_degrees=0.0):
    right, up = np.sin(np.radians([degrees, up_degrees]))
    return (*metres * np.array([right, np.sqrt(1 - right**2 - up**2), up]), speed, amplitude)


def brightest(folder, number, key):
    """Metres across and ahead, by MMVR's extents."""
    with np.load(folder / f"{number:05d}_radar.npz") as file:
        row, column = np.unravel_index(np.nanargmax(file[key]), (256, 128))
    left = {"hm_hori": -1, "hm_vert": -2}[key]
    return left + 5 * (column + 0.5) / 128, 8 - 8 * (row + 0.5) / 256
