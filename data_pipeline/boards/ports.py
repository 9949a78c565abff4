"""Finds and opens a board's serial ports. No other port is ever opened."""

import errno
import grp
import os
import termios
from collections import defaultdict
from typing import NamedTuple

import serial
from serial.tools import list_ports

from data_pipeline.errors import InputError

USB_IDS = {(0x0451, 0xBEF3), (0x10C4, 0xEA70)}  # The XDS110 and CP2105 bridges on TI's boards.
POLL_S = 0.05
# What a port raises once its cable is out. pyserial's own exception is an OSError.
PORT_ERRORS = (OSError, termios.error)
NAME_THEM = "--command_port and --data_port"


class SerialPorts(NamedTuple):
    command: str
    data: str  # The same, on a board with one port.
    serial_number: str | None = None  # Tells the same board again, whatever its ports are called.


def find_ports(
    command: str | None, data: str | None, serial_number: str | None = None
) -> SerialPorts:
    """A port that is not named is looked for by its USB id."""
    if command and data:
        real = os.path.realpath(command)
        number = next((pair.serial_number for pair in _plugged_in() if real in pair[:2]), None)
        return SerialPorts(command, command if real == os.path.realpath(data) else data, number)
    boards = [pair for pair in _plugged_in() if serial_number in (None, pair.serial_number)]
    if named := command or data:
        for first, second, number in boards:
            if other := {first: second, second: first}.get(os.path.realpath(named)):
                return SerialPorts(command or other, data or other, number)
        if command:
            return SerialPorts(command, command)
        raise InputError(f"{named}: is not a port of a TI board on USB. Give both {NAME_THEM}.")
    if not boards:
        raise InputError(
            "No TI board is on USB. Check its power, and that the cable carries data and is in "
            f"the board's XDS110 or UART socket. For another adapter, give {NAME_THEM}."
        )
    if len(boards) > 1:
        choices = ", or ".join(f"--command_port {pair.command}" for pair in boards)
        raise InputError(f"{len(boards)} devices on USB may be TI boards. Choose one: {choices}.")
    return boards[0]


def _plugged_in() -> list[SerialPorts]:
    devices = defaultdict(list)
    for port in list_ports.comports():
        if (port.vid, port.pid) in USB_IDS:
            socket, _, interface = (port.location or "").partition(":")
            devices[socket, port.serial_number].append((interface, port.device))
    # The command port is usually on the bridge's first interface.
    pairs = [(sorted(ports), number) for (_, number), ports in devices.items() if len(ports) == 2]
    return sorted(SerialPorts(first, second, number) for ((_, first), (_, second)), number in pairs)


def open_port(name: str, baud: int) -> serial.Serial:
    try:
        return serial.Serial(name, baud, timeout=POLL_S, write_timeout=2, exclusive=True)
    except (*PORT_ERRORS, ValueError) as error:
        raise InputError(f"{name}: {_why_not(name, error)}") from error


def _why_not(name: str, error: Exception) -> str:
    number = getattr(error, "errno", None)
    if number in (errno.EACCES, errno.EPERM):
        return (
            f"no permission to open it. Run `sudo usermod -aG {_group_of(name)} $USER`, then log "
            "out and in again."
        )
    if number in (errno.EBUSY, errno.EWOULDBLOCK):
        return (
            "is busy. Close the program that has it open: another w2b, TI's visualizer or a "
            "terminal. ModemManager also holds a new port for some seconds."
        )
    if number == errno.ENOENT:
        return "no such port. Check the name and the cable."
    return f"cannot be used as a serial port ({error}). Check the name and the cable."


def _group_of(name: str) -> str:
    try:
        group = os.stat(name).st_gid
        return grp.getgrgid(group).gr_name if group else "dialout"  # Nobody should join root's.
    except (OSError, KeyError):
        return "dialout"


def set_baud(port: serial.Serial, baud: int) -> None:
    try:
        port.baudrate = baud
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"{port.name}: cannot run at {baud} baud. Lower the rate in the .cfg or --data_baud."
        ) from error


def read_waiting(port: serial.Serial) -> bytes:
    """Returns as soon as there is anything, or with nothing after POLL_S."""
    first = port.read(1)
    return first + port.read(port.in_waiting) if first else b""
