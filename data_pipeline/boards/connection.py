"""One connection to a board, from opening its ports to closing them."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import serial

from data_pipeline.boards import dialogue
from data_pipeline.boards.dialogue import COMMAND_BAUD, RESET
from data_pipeline.boards.ports import PORT_ERRORS, SerialPorts, open_port, read_waiting
from data_pipeline.boards.script import Script
from data_pipeline.captures.ti_stream import PacketParser
from data_pipeline.errors import InputError

SILENCE_S = 3.0  # Or five frames, if that is longer.


class Connection:
    """Every failure is an InputError that names its cause."""

    def __init__(self, ports: SerialPorts, may_swap: bool) -> None:
        self._is_started = False
        self.ports = ports
        with ExitStack() as opened, self._plugged():
            self._command = opened.enter_context(open_port(ports.command, COMMAND_BAUD))
            self._data = opened.enter_context(open_port(ports.data, COMMAND_BAUD))
            self.identity = dialogue.identity_in(self._greet(may_swap))
            self._opened = opened.pop_all()

    def _greet(self, may_swap: bool) -> dialogue.Reply:
        command, data, serial_number = self.ports
        if (reply := dialogue.greet(self._command)).verdict:
            return reply
        if (other := dialogue.greet(self._data)).verdict:
            if not may_swap:
                raise InputError(
                    f"The ports are swapped: {data} takes commands, and {command} does not. "
                    f"Give --command_port {data} --data_port {command}."
                )
            self._command, self._data = self._data, self._command
            self.ports = SerialPorts(data, command, serial_number)
            return other
        if reply.is_echoed or reply.text or other.text:
            raise InputError(
                f"{command} and {data}: something comes, but no answer to a command. The firmware "
                f"has crashed, or is not one of TI's demos. {RESET}"
            )
        raise InputError(
            f"{command} and {data}: neither answers. The board is probably in flashing mode: set "
            "its SOP jumpers or switches to functional mode, and press reset. If they are set, "
            "check its power, that it has been flashed, and that these are its ports."
        )

    def run(self, script: Script, data_baud: int) -> Iterator[tuple[bytes, bool]]:
        """Starts the sensor. Gives what comes, or nothing at times, and whether packets have."""
        with self._plugged():
            for line in script.settings:
                dialogue.send(self._command, line, script)
            _set_baud(self._data, data_baud)
            self._data.reset_input_buffer()  # It may hold frames of the settings before.
            self._is_started = True
            dialogue.send(self._command, script.start, script)

            patience_s = max(SILENCE_S, 5 / (script.config.frame_rate or 1))
            parser, has_packets, useless_bytes = PacketParser(), False, 0
            deadline = time.monotonic() + patience_s
            while True:
                is_late = time.monotonic() > deadline
                data = read_waiting(self._data)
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
                "crashed, as it does when a frame has more than the port can carry."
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
            if self._is_started:
                self._is_started = False
                dialogue.ask(self._command, "sensorStop", dialogue.GREETING_S)

    @contextmanager
    def _plugged(self) -> Iterator[None]:
        try:
            yield
        except PORT_ERRORS as error:
            raise InputError(
                f"{self.ports.command}: the board is gone. Its cable is out, its supply is too "
                "weak, or another program is reading its ports."
            ) from error


def _set_baud(port: serial.Serial, baud: int) -> None:
    try:
        port.baudrate = baud
    except (ValueError, OverflowError) as error:
        raise InputError(f"{port.name}: cannot run at {baud} baud. Give --data_baud.") from error
