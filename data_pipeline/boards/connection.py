"""One connection to a board, from opening its ports to closing them."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import serial

from data_pipeline.boards import dialogue
from data_pipeline.boards.dialogue import COMMAND_BAUD, RESET
from data_pipeline.boards.ports import (
    NAME_THEM,
    PORT_ERRORS,
    SerialPorts,
    open_port,
    read_waiting,
    set_baud,
)
from data_pipeline.boards.presets import Identity
from data_pipeline.boards.running import Running, overhear
from data_pipeline.boards.script import DATA_BAUD, LOW_POWER_BAUD, Script
from data_pipeline.captures.ti_stream import PacketParser
from data_pipeline.errors import InputError

SILENCE_S = 3.0  # Or five frames, if that is longer.
STOPPING_S = 0.3
_ONE_CONFIGURATION = (
    "3D People Tracking takes one configuration for each reset, so press reset before trying again."
)


class Connection:
    """Every failure is an InputError that names its cause."""

    def __init__(self, ports: SerialPorts, may_swap: bool, data_baud: int | None) -> None:
        self._stop: str | None = None
        self.ports, self.identity = ports, Identity()
        self.running: Running | None = None  # If it is streaming, and has to be taken as it is.
        self._data_baud = data_baud
        with ExitStack() as opened, self._plugged():
            self._command = self._data = opened.enter_context(
                open_port(ports.command, COMMAND_BAUD)
            )
            if ports.data != ports.command:
                self._data = opened.enter_context(open_port(ports.data, COMMAND_BAUD))
            if reply := self._greet(may_swap):
                self._identify(reply)
            self._opened = opened.pop_all()

    def _greet(self, may_swap: bool) -> dialogue.Reply | None:
        """None from a board that only streams."""
        command, data, serial_number = self.ports
        if (reply := dialogue.greet(self._command)).verdict:
            return reply
        with suppress(InputError):  # A low-power board keeps the rate that it was last given.
            set_baud(self._command, LOW_POWER_BAUD)
            if (fast := dialogue.greet(self._command)).verdict:
                return fast
        set_baud(self._command, COMMAND_BAUD)
        other = reply if data == command else dialogue.greet(self._data)
        if other.verdict:
            if not may_swap:
                raise InputError(
                    f"The ports are swapped: {data} takes commands, and {command} does not. "
                    f"Give --command_port {data} --data_port {command}."
                )
            self._command, self._data = self._data, self._command
            self.ports = SerialPorts(data, command, serial_number)
            return other
        if self._overhear(self._data, self._data_baud or DATA_BAUD, LOW_POWER_BAUD):
            return None
        if self._overhear(self._command, LOW_POWER_BAUD, COMMAND_BAUD):
            self._use_one_port()
            return None
        names, silence = (f"{command} and {data}", "neither answers")
        if data == command:
            names, silence = command, "does not answer"
        if reply.is_echoed or reply.text or other.text:
            raise InputError(
                f"{names}: something comes, but no answer to a command. The firmware has crashed, "
                f"or is not one of TI's demos. {RESET}"
            )
        raise InputError(
            f"{names}: {silence}. Press reset, in case its firmware has halted. If that does not "
            "help, the board is probably in flashing mode: set its SOP jumpers or switches to "
            "functional mode, and press reset again. If they are set, check its power, that it "
            "has been flashed, and that these are its ports."
        )

    def _identify(self, reply: dialogue.Reply) -> None:
        self.identity = identity = dialogue.identify(self._command, reply)
        if identity.is_low_power and "432" in str(identity.platform):
            self._use_one_port()  # Its bridge has a second, on which nothing comes.
        if self._data is self._command and identity.platform and not identity.is_low_power:
            raise InputError(
                f"{self.ports.command}: cannot serve as both ports of {identity}, which has one "
                f"for commands and one for data. Give both {NAME_THEM}."
            )
        if identity.is_tracker:
            self._overhear(self._data, self._data_baud or DATA_BAUD)

    def _overhear(self, port: serial.Serial, *bauds: int) -> bool:
        for baud in bauds:
            with suppress(InputError):
                set_baud(port, baud)
                self.running = overhear(port)
            if self.running:
                return True
        return False

    def _use_one_port(self) -> None:
        self._data, self.ports = self._command, self.ports._replace(data=self.ports.command)

    def _start(self, script: Script) -> bytes:
        """Gives any packets that came with the last reply."""
        if not script.settings:
            raise InputError(
                f"{self.ports.command}: has stopped streaming, and w2b does not know its settings. "
                "Start it as before, or run w2b again."
            )
        if self.identity.platform and self.identity.is_low_power != script.is_low_power:
            raise InputError(
                f"{script.path}: is for {'a' if script.is_low_power else 'no'} low-power board "
                f"(xWRL), and this is {self.identity}. Leave --cfg out, or give one made for it."
            )
        stop = script.settings[0].text
        if script.is_low_power:  # It first ends its frame, and a packet may spoil this reply.
            dialogue.ask(self._command, stop, STOPPING_S)
            time.sleep(STOPPING_S)
        for line in script.settings:
            if not line.text.startswith("baudRate "):
                dialogue.send(self._command, line, script)
            elif dialogue.change_baud(self._command, line, script):
                self._use_one_port()
        if self._data is not self._command:
            set_baud(self._data, self._data_baud or script.data_baud)
            self._data.reset_input_buffer()  # It may hold frames of the settings before.
        self._stop = None if self.identity.is_tracker else stop  # It would not start again.
        return dialogue.send(self._command, script.start, script).stream

    def run(self, script: Script) -> Iterator[tuple[bytes, bool]]:
        """Starts the sensor. Gives what comes, or nothing at times, and whether packets have."""
        with self._plugged(), self._advising_reset():
            if self.running:
                self._data.reset_input_buffer()
            early = b"" if self.running else self._start(script)
            patience_s = max(SILENCE_S, 5 / (script.config.frame_rate or 1))
            parser, has_packets, useless_bytes = PacketParser(), False, 0
            deadline = time.monotonic() + patience_s
            while True:
                is_late = time.monotonic() > deadline
                data, early = early or read_waiting(self._data), b""
                useless_bytes += len(data)
                if parser.feed(data):
                    has_packets, useless_bytes = True, 0
                    deadline = time.monotonic() + patience_s
                elif is_late:
                    raise InputError(self._why_no_packets(has_packets, useless_bytes, patience_s))
                yield data, has_packets

    def _why_no_packets(self, had_some: bool, useless_bytes: int, waited_s: float) -> str:
        name, said = self.ports.data, dialogue.unasked(self._command)
        if had_some:
            return (
                f"{name}: no packet for {waited_s:g} s. {said}The board was reset, or its firmware "
                "crashed, as it does when a frame has more than the port can carry. After a crash, "
                "press reset."
            )
        if useless_bytes > 100:  # Some firmware sends a few bytes as it starts.
            return (
                f"{name}: the sensor started and {useless_bytes:,} bytes came, but no packet. "
                f"{said}The port probably does not run at {self._data.baudrate} baud: reset the "
                "board, or give the firmware's rate with --data_baud."
            )
        return (
            f"{name}: the sensor started, but nothing arrived in {waited_s:g} s. {said}Check that "
            "this is the board's data port, that its supply is strong enough to transmit, and "
            "that the firmware is the one for its antennas. Then reset it."
        )

    def close(self) -> None:
        with self._opened, suppress(*PORT_ERRORS):
            stop, self._stop = self._stop, None
            if stop:
                dialogue.ask(self._command, stop, dialogue.GREETING_S)

    @contextmanager
    def _advising_reset(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if not self.identity.is_tracker or self.running:
                raise
            raise InputError(f"{error} {_ONE_CONFIGURATION}") from error

    @contextmanager
    def _plugged(self) -> Iterator[None]:
        try:
            yield
        except PORT_ERRORS as error:
            raise InputError(
                f"{self.ports.command}: the board is gone. Its cable is out, its supply is too "
                "weak, or another program is reading its ports."
            ) from error
