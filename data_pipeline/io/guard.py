"""What a running command may not replace: its inputs, and what another has written meanwhile."""

import functools
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from data_pipeline.errors import InputError

_State = tuple[int, int, int] | None  # Of a file; None if there is none.


@dataclass
class _Command:
    inputs: list[Path]
    outputs: dict[Path, _State] = field(default_factory=dict)  # As the command last saw each.
    replacing: set[Path] = field(default_factory=set)  # Those that it has no cause to read.
    read: set[str | bytes] = field(default_factory=set)


_running: list[_Command] = []


@contextmanager
def guarded(inputs: Iterable[Path], outputs: Iterable[Path]) -> Iterator[None]:
    """For as long as a command runs."""
    _running.append(command := _Command(list(inputs)))
    try:
        for target in outputs:
            _refuse_input(target, command.inputs)
            command.outputs[target.resolve()] = _state(target)
            if target.is_file():
                _watch_reads()
        yield
    finally:
        _running.pop()


def claim(target: Path) -> None:
    """The command means to write `target` afresh."""
    for command in _running:
        _refuse_input(target, command.inputs)
        if command.outputs.setdefault(target.resolve(), _state(target)):
            command.replacing.add(target.resolve())
            _watch_reads()


def require_replaceable(target: Path) -> None:
    for command in _running:
        if target in command.outputs and command.outputs[target] != _state(target):
            raise written_meanwhile(target)
        if target in command.replacing:
            _refuse_input(target, map(os.fsdecode, command.read.copy()))


def note_written(target: Path) -> None:
    for command in _running:
        if target in command.outputs:
            command.outputs[target] = _state(target)
            command.replacing.discard(target)


def written_meanwhile(target: Path) -> InputError:
    return InputError(
        f"{target}: another command wrote it while this one ran, and that is kept. Run this one "
        "again, with another --out."
    )


@functools.cache
def _watch_reads() -> None:
    """Readers find files that no flag names, such as a capture's other pieces and its .cfg."""

    def note(event: str, details: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(details[0], int):
            for command in _running:
                command.read.add(os.fspath(details[0]))

    sys.addaudithook(note)


def _refuse_input(target: Path, inputs: Iterable[str | Path]) -> None:
    if not target.is_file():
        return
    for path in inputs:
        with suppress(OSError):
            if target.samefile(path):
                raise InputError(
                    f"{target}: is the capture itself, or another input of this command, which "
                    "--overwrite never replaces. Choose another name for the output."
                )


def _state(path: Path) -> _State:
    if not path.is_file():
        return None
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns
