"""What a radar was set to, from its `.cfg` or from mmWave Studio's `.mmwave.json`."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from data_pipeline.captures import ti_cfg
from data_pipeline.captures.paths import require_size
from data_pipeline.errors import InputError
from data_pipeline.signal.layout import CHIP_RECEIVERS, CHIP_TRANSMITTERS
from data_pipeline.signal.radar import BOARDS, SAMPLINGS, Chirps

MAX_CHIRPS = 512  # In a loop: the size of the chips' table.
# Not xWR68xx_AOP, which an ODS calls itself too.
_PLATFORMS = {
    "xwr14xx": "iwr1443",
    "xwr16xx": "iwr1642",
    "xwr18xx": "iwr1843",
}
_PROFILE_KEYS = (
    *("startFreqConst_GHz", "idleTimeConst_usec", "adcStartTimeConst_usec", "rampEndTime_usec"),
    *("freqSlopeConst_MHz_usec", "numAdcSamples", "digOutSampleRate"),
)
_VARIATION_KEYS = ("startFreqVar_MHz", "freqSlopeVar_KHz_usec", "idleTimeVar_usec")


@dataclass(frozen=True)
class RawSettings:
    path: Path
    chirps: Chirps
    frames: int  # 0 if the radar ran until it was stopped.
    bits: int
    q_first: bool
    lanes: int | None  # None where the file does not say.
    board: str | None
    knows_order: bool = False  # Whether `q_first` is beyond doubt.


class _Chirp(NamedTuple):
    first: int
    last: int
    profile: int
    varies: bool
    transmitters: int  # A bit each.


def read_settings(path: Path) -> RawSettings:
    return _read_studio(path) if path.suffix.lower() == ".json" else _read_cfg(path)


def _read_cfg(path: Path) -> RawSettings:
    text = ti_cfg.read_cfg_text(path)
    commands = ti_cfg.read_commands(text.splitlines(), str(path))
    needed = ("channelCfg", "profileCfg", "chirpCfg", "frameCfg")
    if missing := [name for name in needed if name not in commands]:
        raise InputError(
            f"{path}: has no {' or '.join(missing)} line. Give the whole .cfg that the radar ran. "
            "Subframes and the low-power boards (xWRL) are not supported."
        )
    first, last, loops, frames = map(int, commands["frameCfg"][-1][:4])
    bits, sampling = map(int, commands.get("adcCfg", [[2, 1]])[-1][:2])
    chirps = _chirps(
        path,
        {int(row[0]): [*row[1:5], row[7], *row[9:11]] for row in commands["profileCfg"]},
        [
            _Chirp(int(row[0]), int(row[1]), int(row[2]), any(row[3:6]), int(row[7]))
            for row in commands["chirpCfg"]
        ],
        range(first, last + 1),
        loops,
        ti_cfg.parse_cfg(text.splitlines(), str(path)).frame_rate or 0.0,
        int(commands["channelCfg"][-1][0]),
        sampling,
    )
    # Later SDKs put a subframe first, so count from the end: swap, interleave, threshold.
    swap, interleave = ["", "", *ti_cfg.arguments_of("adcbufcfg", text.casefold())[:-1]][-2:]
    lanes = {"0": 4, "1": 2}.get(interleave)
    board = _board_in(path, text)
    return RawSettings(path, chirps, frames, _bits(path, bits), swap == "1", lanes, board)


def _board_in(path: Path, text: str) -> str | None:
    """The Demo Visualizer's comment names the chip, and w2b's own files the board."""
    platform = re.search(r"platform\s*:\s*(\w+)", text.casefold())
    letters = re.sub(r"[\W_]", "", text.casefold()).replace("iskods", "ods")
    if re.search("wr18(43|xx)aop", letters):
        raise InputError(f"{path}: is for an xWR1843AOP, whose antennas w2b does not know.")
    named = [name for name in BOARDS if name in letters and name != "cascade"]
    return _PLATFORMS.get(platform[1] if platform else "", named[0] if len(named) == 1 else None)


def _read_studio(path: Path) -> RawSettings:
    remedy = "Give the .mmwave.json that mmWave Studio exports, and not its .setup.json."
    require_size(path, path.stat().st_size, 16 * ti_cfg.MAX_BYTES, remedy)
    try:
        return _from_studio(path, json.loads(path.read_bytes()))
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path}: has no {error}. {remedy}") from error
    except (ValueError, TypeError, IndexError, AttributeError, ArithmeticError) as error:
        raise InputError(f"{path}: cut off or damaged ({error}). {remedy}") from error


def _from_studio(path: Path, root: dict[str, Any]) -> RawSettings:
    devices = sorted(root["mmWaveDevices"], key=lambda device: device.get("mmWaveDeviceId", 0))
    if len(devices) not in (1, 4):
        raise InputError(f"{path}: has {len(devices)} chips. w2b reads one, or a cascade of four.")
    configs = [device["rfConfig"] for device in devices]
    frame, adc = configs[0]["rlFrameCfg_t"], configs[0].get("rlAdcOutCfg_t", {}).get("fmt", {})
    profiles = [entry["rlProfileCfg_t"] for entry in configs[0]["rlProfiles"]]
    table, receivers = [], 0
    for chip, config in enumerate(configs):
        receivers |= _whole(config["rlChanCfg_t"]["rxChannelEn"]) << chip * CHIP_RECEIVERS
        for row in (entry["rlChirpCfg_t"] for entry in config["rlChirps"]):
            span = _whole(row["chirpStartIdx"]), _whole(row["chirpEndIdx"])
            varies = any(float(row.get(key, 0)) for key in _VARIATION_KEYS)
            fired = _whole(row["txEnable"]) << chip * CHIP_TRANSMITTERS
            table.append(_Chirp(*span, _whole(row.get("profileId", 0)), varies, fired))
    chirps = _chirps(
        path,
        {_whole(p.get("profileId", 0)): [float(p[key]) for key in _PROFILE_KEYS] for p in profiles},
        table,
        range(_whole(frame["chirpStartIdx"]), _whole(frame["chirpEndIdx"]) + 1),
        _whole(frame["numLoops"]),
        1000 / float(frame["framePeriodicity_msec"]),
        receivers,
        _whole(adc.get("b2AdcOutFmt", 1)),
    )
    link = devices[0].get("rawDataCaptureConfig", {})
    lanes = _whole(link.get("rlDevLaneEnable_t", {}).get("laneEn", 0)).bit_count()
    board = "cascade" if len(devices) == 4 else root.get("board")
    return RawSettings(
        path,
        chirps,
        _whole(frame["numFrames"]),
        _bits(path, _whole(adc.get("b2AdcBits", 2))),
        _whole(link.get("rlDevDataFmtCfg_t", {}).get("iqSwapSel", 0)) == 1,
        lanes if lanes in (2, 4) else None,
        board if board in BOARDS else None,
        knows_order=board in BOARDS,
    )


def _whole(value: float | str) -> int:
    """Studio writes masks as text, such as "0xF"."""
    return int(value, 0) if isinstance(value, str) else int(value)


def _bits(path: Path, code: int) -> int:
    if code not in range(3):
        raise InputError(f"{path}: the ADC's bits are coded {code}. Use 0, 1 or 2 (12, 14, 16).")
    return 12 + 2 * code


def _chirps(
    path: Path,
    profiles: Mapping[int, Sequence[float]],
    table: Sequence[_Chirp],
    loop: range,
    loops: int,
    frame_rate: float,
    receivers: int,
    sampling: int,
) -> Chirps:
    def require(condition: object, fault: str) -> None:
        if not condition:
            raise InputError(f"{path}: {fault}. Give the settings that the radar ran.")

    require(0 < loop.stop - loop.start <= MAX_CHIRPS, f"a loop must have 1 to {MAX_CHIRPS} chirps")
    fired, used = [], set()
    for number in loop:
        rows = [row for row in table if row.first <= number <= row.last]
        fired.append(sum({row.transmitters for row in rows}))
        used |= {row.profile for row in rows}
        require(fired[-1] > 0, f"chirp {number} of the frame has no transmitter")
        require(not any(row.varies for row in rows), "chirps that vary are not supported")
    require(len(used) == 1, "frames that mix profiles are not supported")
    require(used <= set(profiles), f"profile {min(used)} is not defined")
    # Transmitters that fire together in a loop's only chirp act as one.
    require(
        len(loop) == 1 or all(mask.bit_count() == 1 for mask in fired),
        "transmitters must take turns: firing several at once (BPM, DDM) is not supported",
    )
    require(sampling in range(len(SAMPLINGS)), "the ADC's format must be real or complex")
    require(0 < receivers < 1 << 16, "no receiver is on")
    start, idle, adc_start, ramp, slope, samples, rate = profiles[used.pop()]
    require(
        all(0 < value < 1e10 for value in (start, ramp, slope, rate, loops, frame_rate))
        and all(0 <= value < 1e10 for value in (idle, adc_start)),
        "its frequencies, times and counts must be positive",
    )
    require(16 <= samples <= 8192, f"a chirp must have 16 to 8,192 samples, not {samples:g}")
    return Chirps(
        start_hz=start * 1e9,
        slope_hz_per_s=slope * 1e12,
        samples=int(samples),
        sample_rate_hz=rate * 1e3,
        idle_s=idle / 1e6,
        adc_start_s=adc_start / 1e6,
        ramp_s=ramp / 1e6,
        loops=loops,
        frame_rate=frame_rate,
        transmitters=tuple(mask.bit_length() - 1 for mask in fired),
        receivers=tuple(i for i in range(receivers.bit_length()) if receivers >> i & 1),
        sampling=SAMPLINGS[sampling],
    )
