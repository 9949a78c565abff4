"""A .cfg file as the lines to send to a board."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from data_pipeline.captures.ti_cfg import TiConfig, arguments_of, read_cfg, read_cfg_text, words_of
from data_pipeline.errors import InputError

DATA_BAUD = 921_600
_ADDED = {"sensorStop", "flushCfg", "sensorStart"}


class Line(NamedTuple):
    place: str
    text: str


@dataclass(frozen=True)
class Script:
    path: Path
    text: str
    config: TiConfig
    settings: list[Line]  # All that goes before `start`.
    start: Line
    data_baud: int


def read_script(path: Path) -> Script:
    """Whatever the file has of them, the board is first stopped and cleared, and last started."""
    config, text = read_cfg(path), read_cfg_text(path)
    if not config.frame_rate:
        raise InputError(f"{path}: has no frameCfg line. Give the radar's whole .cfg.")
    settings = [Line(str(path), "sensorStop"), Line(str(path), "flushCfg")]
    start = Line(str(path), "sensorStart")
    for number, words in enumerate(map(words_of, text.splitlines()), start=1):
        line = Line(f"{path}, line {number}", " ".join(words))
        if fault := words and _fault(words):
            raise InputError(f"{line.place}: {line.text[:80]!r} {fault}")
        if words and words[0] not in _ADDED:
            settings.append(line)
        elif words[:1] == ["sensorStart"]:
            start = Line(line.place, "sensorStart")  # With a 0, it would refuse new settings.
    baud = "".join(arguments_of("configDataPort", text)[:1])
    return Script(path, text, config, settings, start, int(baud) if baud.isdecimal() else DATA_BAUD)


def _fault(words: list[str]) -> str | None:
    """Lines that a board cannot take, or that it takes and then sends nothing of use."""
    command, *arguments = words
    if not all(word.isascii() and word.isprintable() for word in words):
        return "has a character that the board cannot read. Type the line again."
    if command == "frameCfg" and len(arguments) == 7:
        if float(arguments[3]) != 0:
            return "stops the radar after some frames. Make its 4th number 0, and use --frames."
        if float(arguments[5]) == 2:
            return "makes the radar wait for a pulse on a pin. Make its 6th number 1."
    if command == "guiMonitor" and len(arguments) in (6, 7) and arguments[-6] == "0":
        return f"turns the points off. Make its {'1st' if len(arguments) == 6 else '2nd'} number 1."
    return None
