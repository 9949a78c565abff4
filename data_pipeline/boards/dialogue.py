"""The text dialogue on a board's command port: an echo, messages, `Done` or an error, a prompt."""

import re
import time
from typing import NamedTuple

import serial

from data_pipeline.boards import presets
from data_pipeline.boards.ports import read_waiting, set_baud
from data_pipeline.boards.presets import Identity
from data_pipeline.boards.script import Line, Script
from data_pipeline.captures.ti_stream import MAGIC
from data_pipeline.errors import InputError

COMMAND_BAUD = 115_200
GREETING_S = 1.0
REPLY_S = 5.0  # `sensorStart` calibrates the radio first.
RESET = "Press the board's reset button, or unplug it, and try again."
_PROMPT_S = 0.2
_CHARACTER_S = 0.001
_MOST_BYTES = 1 << 17  # On a board with one port, packets come among the words.
_PROMPT = re.compile(r"\w*:/>")
_VERDICT = re.compile(r"^(Done|Error -?\d+|.*not recognized.*|Exception.*) *\n", re.MULTILINE)


class Reply(NamedTuple):
    text: str  # Without the echo.
    verdict: str | None  # None if the board never finished.
    is_echoed: bool
    stream: bytes  # All that was read from the first packet on, if one came on this port.

    @property
    def is_unknown(self) -> bool:
        return "not recognized" in (self.verdict or "")


def ask(port: serial.Serial, line: str, patience_s: float) -> Reply:
    port.reset_input_buffer()
    _write(port, f"{line}\n".encode())
    # A verdict ahead of the echo is a late one on an earlier line.
    whole = re.compile(rf"{re.escape(line)}[\s\S]*{_VERDICT.pattern}", re.MULTILINE)
    data = _read_until(port, whole, patience_s)
    before, echo, after = _decoded(data).partition(line)
    text = after if echo else before
    verdict = _VERDICT.search(text)
    # The firmware loses what is sent before it has written its prompt.
    if verdict and not _PROMPT.search(text, verdict.end()):
        data += _read_until(port, _PROMPT, _PROMPT_S)
    _, magic, rest = data.partition(MAGIC)
    return Reply(text, verdict[1] if verdict else None, bool(echo), magic + rest)


def _write(port: serial.Serial, data: bytes) -> None:
    if port.baudrate <= COMMAND_BAUD:
        port.write(data)
        return
    for byte in data:  # Any faster, and the firmware loses characters.
        time.sleep(_CHARACTER_S)
        port.write(bytes([byte]))


def _read_until(port: serial.Serial, pattern: re.Pattern[str], seconds: float) -> bytes:
    data, deadline = b"", time.monotonic() + seconds
    while True:
        is_late = time.monotonic() > deadline  # Before reading, lest a busy host miss a reply.
        data = data[-_MOST_BYTES:] + read_waiting(port)
        if is_late or pattern.search(_decoded(data)):
            return data


def _decoded(data: bytes) -> str:
    return data.decode("ascii", "replace").replace("\r", "\n")


def quoted(text: str) -> str:
    """On one line, and with nothing that a terminal would act on."""
    words = re.sub(r"[^ -~]", " ", _PROMPT.sub("", text)).split()
    return f'"{" ".join(words)[:300]}"'


def unasked(port: serial.Serial) -> str:
    """What the board has said since its last reply, as firmware does when it crashes."""
    said = quoted(_decoded(port.read(port.in_waiting)))
    return f"The board said {said}. " if len(said) > 2 else ""


def greet(port: serial.Serial) -> Reply:
    """Asks twice, since half a line from another program or a reset's banner spoils the first."""
    reply = ask(port, "version", GREETING_S)
    if reply.verdict == "Done" and reply.is_echoed:
        return reply
    return ask(port, "version", GREETING_S)


def identify(port: serial.Serial, reply: Reply) -> Identity:
    """`reply` is that to `greet`."""
    platform = re.search(r"Platform *: *(\w+)", reply.text, re.ASCII)
    sdk = re.search(r"SDK Version *: *(\d+)\.(\d+)", reply.text)
    name, is_tracker = platform[1] if platform else None, False
    if name == "xWR68xx":  # As the out-of-box demo is. Without its numbers, this sets nothing.
        probe = ask(port, "dynamicRACfarCfg", REPLY_S)
        is_tracker = bool(probe.verdict) and not probe.is_unknown
    return Identity(name, (int(sdk[1]), int(sdk[2])) if sdk else None, is_tracker)


def change_baud(port: serial.Serial, line: Line, script: Script) -> bool:
    """Sends a `baudRate` line, and says whether this port took the rate, or the data port did."""
    before, reply = port.baudrate, ask(port, line.text, _PROMPT_S)  # `Done` may be at the new rate.
    if reply.verdict not in (None, "Done"):
        _check(port, line, script, reply)
    set_baud(port, int(line.text.split()[1]))
    if greet(port).verdict:
        return True
    set_baud(port, before)
    if greet(port).verdict:
        return False
    raise InputError(
        f"{line.place}: the board stopped answering at `{line.text}`. The adapter may not run "
        f"at that rate. {RESET}"
    )


def send(port: serial.Serial, line: Line, script: Script) -> Reply:
    """Raises unless the board took the line as it was written."""
    reply = ask(port, line.text, REPLY_S)
    if reply.verdict or not (line is script.start and reply.stream):  # Packets may hide `Done`.
        _check(port, line, script, reply)
    return reply


def _check(port: serial.Serial, line: Line, script: Script, reply: Reply) -> None:
    command, is_ours = line.text.split()[0], script.path.parent == presets.FOLDER
    if reply.verdict is None or reply.verdict.startswith("Exception"):
        said = f" after saying {quoted(reply.text)}" if reply.text.strip() else ""
        is_reopened = line is script.start and not script.is_low_power
        cause = " Changing channelCfg, adcCfg or lowPower does that." * is_reopened
        raise InputError(
            f"{line.place}: the board stopped answering at `{line.text}`{said}.{cause} {RESET}"
        )
    if not reply.is_echoed:
        raise InputError(
            f"{line.place}: `{line.text}` reached the board garbled, as {quoted(reply.text)}. "
            f"Close any other program that uses {port.name}, or try another cable."
        )
    if reply.is_unknown and is_ours and command in presets.NEWER_COMMANDS:
        return
    if reply.verdict != "Done" or re.search(r"^Error", reply.text, re.MULTILINE):
        raise InputError(
            f"{line.place}: the board rejected `{line.text}`: {quoted(reply.text)}. "
            + _remedy(reply, command, script, is_ours)
        )
    if "Ignored" in reply.text and command != "sensorStop":
        raise InputError(
            f"{line.place}: the board did not take `{line.text}`: {quoted(reply.text)}. Correct "
            "the line if it is wrong, or else press the board's reset button."
        )


def _remedy(reply: Reply, command: str, script: Script, is_ours: bool) -> str:
    if is_ours:
        return (
            "This .cfg is for the firmware that its second line names. Flash that, or give the "
            ".cfg of the board's own firmware with --cfg."
        )
    if reply.is_unknown:
        return "Its firmware has no such command: check the spelling, or use a .cfg made for it."
    if command != "sensorStart":
        return "Check the line's numbers, and that the file was made for this board's SDK."
    if "configuration" not in reply.text.casefold():
        return "The chirps may be outside the chip's band, or too much for its memory."
    sent = {line.text.split()[0] for line in script.settings}
    usual = {"calibData": "`calibData 0 0 0`", "bpmCfg": "on an xWR68xx `bpmCfg -1 0 0 1`"}
    lacking = " and ".join(text for name, text in usual.items() if name not in sent)
    hint = f" SDK 3.5 and 3.6 need {lacking}." if lacking else ""
    return f"The file lacks a line that this firmware requires.{hint}"
