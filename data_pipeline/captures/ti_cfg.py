"""TI's `.cfg` files: the commands that set a radar up, one a line."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from data_pipeline.captures.paths import require_size
from data_pipeline.errors import InputError
from data_pipeline.mounting import Mounting

MAX_BYTES = 1 << 20
_LIGHT_MPS = 3e8  # As TI's firmware rounds it.
# The commands that matter, and the fewest arguments that each has.
_ARGUMENTS = {
    "adcCfg": 2,
    "channelCfg": 2,
    "chirpCfg": 8,
    "clutterRemoval": 1,
    "frameCfg": 6,
    "profileCfg": 11,
    "sensorPosition": 3,
    "sigProcChainCfg": 2,
    "subFrameCfg": 10,
}
_SPELLINGS = {name.casefold(): name for name in _ARGUMENTS}

Commands = dict[str, list[list[float]]]


@dataclass(frozen=True)
class TiConfig:
    """None stands for a value that the file does not determine."""

    frame_rate: float | None = None
    range_step_m: float | None = None
    range_resolution_m: float | None = None
    max_range_m: float | None = None
    doppler_step_mps: float | None = None
    max_speed_mps: float | None = None
    receivers: int | None = None
    transmitters: int | None = None  # Those that a frame uses.
    has_elevation: bool | None = None
    clutter_removal: bool | None = None
    mounting: Mounting | None = None
    elevation_steps: int | None = None  # Of a low-power board's angle FFT.

    @property
    def flat_cause(self) -> str | None:
        """Why the points would all have one height, if it is not for want of antennas."""
        if self.elevation_steps is None or (self.transmitters or 0) < 2:
            return None
        return (
            "Both transmitters are on, so the likely cause (unconfirmed) is the .cfg's "
            f"sigProcChainCfg, whose 2nd number gives elevation {self.elevation_steps} steps. "
            f"Make it {max(8, 2 * self.elevation_steps)} or more, and record again."
        )


def read_cfg(path: Path) -> TiConfig:
    config = parse_cfg(read_cfg_text(path).splitlines(), str(path))
    if config == TiConfig():
        raise InputError(
            f"{path}: has no frameCfg, channelCfg or sensorPosition line. "
            "Give the .cfg that the radar ran, as UTF-8 text."
        )
    return config


def read_cfg_text(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path of the .cfg.")
    require_size(path, path.stat().st_size, MAX_BYTES, "Give the radar's .cfg file.")
    # Commands are ASCII, so whatever a comment is written in does no harm.
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if text.lstrip().startswith("{"):
        raise InputError(
            f"{path}: is JSON, as pymmw writes it, and not TI's list of commands. "
            "Give a .cfg from TI's Demo Visualizer or toolbox, or the rate with --frame_rate."
        )
    return text


def words_of(line: str) -> list[str]:
    """The command and its arguments, or nothing for a comment."""
    command = re.split(r"[%#]|//", line)[0].rpartition(":/>")[2]  # After any console's prompt.
    # A spreadsheet's separator follows the command's name. Any other comma may be a decimal one.
    separator = re.match(r'[\s"]*(?:[A-Za-z]\w*"?)?([,;])', command)
    blanks = rf'["{separator[1] if separator else ""}]|;\s*$'
    return re.sub(blanks, " ", command).replace("\N{MINUS SIGN}", "-").split()


def arguments_of(command: str, text: str) -> list[str]:
    """Those of the last line with this command, which is the one that counts."""
    lines = map(words_of, reversed(text.splitlines()))
    return next((w[1:] for w in lines if w and w[0].casefold() == command.casefold()), [])


def parse_cfg(lines: Iterable[str], source: str) -> TiConfig:
    lines = list(lines)
    commands = read_commands(lines, source)
    last = {name: rows[-1] for name, rows in commands.items()}
    config = TiConfig(frame_rate=_frame_rate(commands))
    if "clutterRemoval" in last:
        config = replace(config, clutter_removal=last["clutterRemoval"][-1] == 1)
    if "sigProcChainCfg" in last:
        config = replace(config, elevation_steps=int(last["sigProcChainCfg"][1]))
    if "sensorPosition" in last:
        height, azimuth, tilt = last["sensorPosition"][-3:]  # Low-power boards put x and y first.
        config = replace(config, mounting=Mounting(height, tilt, azimuth))
    chirps = _chirps_of_a_frame(commands)
    profiles = {row[0]: row for row in commands.get("profileCfg", [])}
    used = {chirp[2] for chirp in chirps} or set(profiles)
    profile = profiles.get(used.pop()) if len(used) == 1 else None
    if profile:
        config = _with_resolutions(config, profile, last)
    if "channelCfg" in last:
        mask = 0
        for chirp in chirps:
            mask |= int(chirp[7])
        mask = mask or int(last["channelCfg"][1])
        if mask > 15:  # The xWRL6844 has two bits for each transmitter.
            mask = (mask | mask >> 1) & 0x55
        config = replace(
            config,
            receivers=int(last["channelCfg"][0]).bit_count(),
            transmitters=mask.bit_count(),
            has_elevation=_has_elevation(mask, profile[1], lines) if profile else None,
        )
    return config


def read_commands(lines: list[str], source: str) -> Commands:
    commands: Commands = {}
    for line, text in enumerate(lines, start=1):
        words = words_of(text)
        name = _SPELLINGS.get(words[0].casefold()) if words else None
        if name is None:
            continue
        try:
            values = [float(word) for word in words[1:]]
        except ValueError:
            values = []
        if len(values) < _ARGUMENTS[name] or not _is_valid(name, values):
            raise InputError(
                f"{source}, line {line}: {text.strip()[:80]!r} is not a valid {name}, which takes "
                f"{_ARGUMENTS[name]} or more numbers. Correct the line, or copy the file again."
            )
        commands.setdefault(name, []).append(values)
    return commands


def _is_valid(name: str, values: list[float]) -> bool:
    divisors = {"profileCfg": (1, 4, 7, 9, 10), "frameCfg": (2, 4), "subFrameCfg": (9,)}
    if name == "profileCfg" and values[2] < 0:
        return False
    if name == "frameCfg" and len(values) > 6 and (values[1] < values[0] or values[-3] < 1e-3):
        return False
    return all(abs(value) < 1e10 for value in values) and all(
        values[i] >= 1e-3 for i in divisors.get(name, ())
    )


def _frame_rate(commands: Commands) -> float | None:
    if "frameCfg" in commands:
        frame = commands["frameCfg"][-1]
        return 1000 / frame[5 if len(frame) == 8 else 4]  # The eighth is a sample count, put fifth.
    periods = {row[0]: row[9] for row in commands.get("subFrameCfg", [])}
    return 1000 / sum(periods.values()) if periods else None


def _chirps_of_a_frame(commands: Commands) -> list[list[float]]:
    first, last = commands["frameCfg"][-1][:2] if "frameCfg" in commands else (0, math.inf)
    return [row for row in commands.get("chirpCfg", []) if row[0] <= last and row[1] >= first]


def _with_resolutions(
    config: TiConfig, profile: list[float], last: dict[str, list[float]]
) -> TiConfig:
    start_hz, chirp_s = profile[1] * 1e9, (profile[2] + profile[4]) * 1e-6
    slope, samples, sample_rate = profile[7] * 1e12, profile[9], profile[10] * 1e3
    span = _LIGHT_MPS * sample_rate / (2 * slope)
    is_one_sided = "adcCfg" in last and last["adcCfg"][1] != 1  # Real samples, or complex 2x.
    config = replace(
        config,
        range_step_m=span / _fft_size(samples),
        range_resolution_m=span / samples,
        max_range_m=span / 2 if is_one_sided else span,
    )
    if len(last.get("frameCfg", ())) < 7:
        return config
    first_chirp, last_chirp, loops = last["frameCfg"][:3]
    top = _LIGHT_MPS / (4 * start_hz * chirp_s * (last_chirp - first_chirp + 1))
    return replace(config, max_speed_mps=top, doppler_step_mps=2 * top / _fft_size(loops))


def _fft_size(count: float) -> int:
    return 1 << (math.ceil(count) - 1).bit_length()


def _has_elevation(mask: int, start_ghz: float, lines: list[str]) -> bool | None:
    """It depends on the board's antennas, which only the Demo Visualizer's comment names."""
    platform = "".join(line for line in lines if "platform:" in line.casefold()).casefold()
    if mask.bit_count() >= 3 or "aop" in platform or "ods" in platform:
        return True
    if "16xx" in platform:
        return False
    if mask in (1, 4, 5) and (platform or start_ghz > 70):  # The second transmitter is raised.
        return False
    return None
