"""A .cfg file as the lines to send to a board."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from data_pipeline.boards.presets import FOLDER
from data_pipeline.captures.ti_cfg import TiConfig, arguments_of, read_cfg, read_cfg_text, words_of
from data_pipeline.errors import InputError
from data_pipeline.mounting import LEVEL_HEIGHT_M, Mounting
from data_pipeline.options import Options

DATA_BAUD = 921_600
LOW_POWER_BAUD = 1_250_000
_ADDED = {"sensorStop", "flushCfg", "sensorStart"}
_MOST_POINTS = 500  # In a frame of SDK 3's out-of-box demo. No command lowers it.
_BUSY_MS = 30  # Allowed for a frame's chirps and their processing, which come before the sending.


class Line(NamedTuple):
    place: str
    text: str


@dataclass(frozen=True)
class Script:
    path: Path
    text: str
    config: TiConfig
    settings: list[Line]  # All that goes before `start`. The first one stops the sensor.
    start: Line
    data_baud: int = DATA_BAUD
    is_low_power: bool = False

    @property
    def commands(self) -> list[str]:
        return [line.text for line in self.settings]


def read_script(path: Path, options: Options) -> Script:
    """Whatever the file has of them, the board is first stopped and cleared, and last started."""
    config, text = read_cfg(path), read_cfg_text(path)
    if not config.frame_rate:
        raise InputError(f"{path}: has no frameCfg line. Give the radar's whole .cfg.")
    is_low_power = len(arguments_of("frameCfg", text)) == 6
    first = ["sensorStop 0"] if is_low_power else ["sensorStop", "flushCfg"]
    settings = [Line(str(path), command) for command in first]
    start = Line(str(path), "sensorStart 0 0 0 0" if is_low_power else "sensorStart")
    for number, words in _numbered_commands(text):
        place, command = f"{path}, line {number}", words[0]
        if fault := _fault(words, is_low_power):
            raise InputError(f"{place}: {' '.join(words)[:80]!r} {fault}")
        if command == "guiMonitor" and is_low_power and len(words) > 6:
            words[6] = "1"  # Statistics. With nothing to send it is silent, as a lost board is.
        if command == "trackingCfg" and not (is_low_power or config.mounting):
            at = options.mounting() or Mounting(LEVEL_HEIGHT_M)
            settings.append(Line(place, f"sensorPosition {at.height_m:g} 0 {at.tilt_degrees:g}"))
        if command not in _ADDED:
            settings.append(Line(place, " ".join(words)))
        elif command == "sensorStart":  # SDK 3 takes a 0 after it as "keep the old settings".
            start = Line(place, " ".join(words) if is_low_power and words[4:] else start.text)
    stated = "".join(arguments_of("baudRate" if is_low_power else "configDataPort", text)[:1])
    baud = int(stated) if stated.isdecimal() else LOW_POWER_BAUD if is_low_power else DATA_BAUD
    return Script(path, text, config, settings, start, baud, is_low_power)


def _numbered_commands(text: str) -> Iterator[tuple[int, list[str]]]:
    """Without any title, and in the letter case that the firmware insists on."""
    ours = (line for path in FOLDER.glob("*.cfg") for line in path.read_text().splitlines())
    names = [words[0] for words in map(words_of, ours) if words]
    spellings = {name.casefold(): name for name in (*names, "sensorPosition", "configDataPort")}
    has_begun = False
    for number, words in enumerate(map(words_of, text.splitlines()), start=1):
        if not words:
            continue
        known = spellings.get(words[0].casefold())
        is_prose = any(word.isalpha() for word in words[1:])
        if has_begun := has_begun or bool(known) or not is_prose:
            yield number, [known or words[0], *words[1:]]


def safe_period_ms(script: Script, baud: int) -> int:
    """SDK 3's out-of-box demo halts if it is still sending a frame when the next one starts."""
    selection = arguments_of("guiMonitor", script.text)
    if script.is_low_power or len(selection) != 7:
        return 0
    size = 64 + _MOST_POINTS * (16 if selection[1] == "2" else 20)
    return math.ceil(size * 10_000 / baud + _BUSY_MS)


def _fault(words: list[str], is_low_power: bool) -> str | None:
    """Lines that a board cannot take, or that it takes and then sends nothing of use."""
    command, *arguments = words
    if not all(word.isascii() and word.isprintable() for word in words):
        return "has a character that the board cannot read. Type the line again."
    if command == "frameCfg" and len(arguments) in (6, 7):
        count, place = (arguments[5], "6th") if is_low_power else (arguments[3], "4th")
        if float(count) != 0:
            return f"stops the radar after some frames. Make its {place} number 0; use --frames."
        if float(arguments[5]) == 2:
            return "makes the radar wait for a pulse on a pin. Make its 6th number 1."
    if command == "guiMonitor" and (len(arguments) in (6, 7) or (is_low_power and arguments)):
        at = int(len(arguments) == 7 and not is_low_power)  # A subframe comes first.
        if arguments[at] == "0":
            return f"turns the points off. Make its {('1st', '2nd')[at]} number 1."
    if command in ("baudRate", "configDataPort"):
        rate = "".join(arguments[:1])
        if not (rate.isdecimal() and int(rate)):
            return "is not a baud rate. Give a whole number."
    return None
