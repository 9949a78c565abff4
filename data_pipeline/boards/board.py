"""A board as a source of frames: set up, recorded if wanted, and found again when it is lost."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from absl import logging

from data_pipeline.boards import presets
from data_pipeline.boards.connection import Connection
from data_pipeline.boards.ports import find_ports
from data_pipeline.boards.script import read_script
from data_pipeline.captures.assemble import settings_of
from data_pipeline.captures.recorded_file import Chunk, Setup, Writer
from data_pipeline.captures.ti_frames import Framer
from data_pipeline.errors import InputError
from data_pipeline.mounting import LEVEL_HEIGHT_M
from data_pipeline.options import Options
from data_pipeline.records import Frame

RETRY_S = 0.5


@dataclass(frozen=True)
class Choice:
    """What the user says of the board. The rest is found out."""

    command_port: str | None = None
    data_port: str | None = None
    board: str | None = None
    data_baud: int | None = None


class Board:
    """Making one finds and questions the board. The sensor runs only while `frames` does."""

    def __init__(self, choice: Choice, options: Options) -> None:
        if options.cfg and choice.board:
            raise InputError("--board chooses one of w2b's own .cfg files. Give it or --cfg.")
        script = read_script(options.cfg) if options.cfg else None
        self._choice = choice
        self._writer: Writer | None = None
        self._connection = self._connect(None)
        self.ports, self.identity = self._connection.ports, self._connection.identity
        try:
            self.script = script or read_script(self._own_cfg())
            self.settings = settings_of(replace(options, cfg=None), self.script.config)
        except BaseException:
            self.close()
            raise
        self.framer = Framer(self.script.text, self.settings)
        self._unix_offset_s = time.time() - time.monotonic()

    def _connect(self, serial_number: str | None) -> Connection:
        named = (self._choice.command_port, self._choice.data_port)
        return Connection(find_ports(*named, serial_number), may_swap=not any(named))

    def _own_cfg(self) -> Path:
        name = presets.choose(self.identity, self.ports.command, self._choice.board)
        if name == "iwr6843isk" and not self._choice.board:
            logging.warning(
                "The firmware is for the ISK's antennas, so the board is taken to be an ISK. On an "
                "AOP or ODS board, flash its own firmware, or the angles will be wrong. "
                "--board iwr6843isk silences this."
            )
        return presets.path_of(name)

    def record_to(self, path: Path, overwrite: bool) -> None:
        script = self.script
        setup = Setup(str(self.identity), script.path.name, script.text, self.settings.mounting)
        self._writer = Writer(path, setup, overwrite)

    def frames(self, stop: threading.Event, seconds: float = math.inf) -> Iterator[Frame]:
        """Until `stop`, or `seconds` after the first. Only a failure before the first is raised."""
        for chunk in self._chunks(stop, seconds):
            if self._writer:
                self._writer.write(chunk)
            yield from map(self.framer.unpack, self.framer.feed(chunk))
        yield from map(self.framer.unpack, self.framer.finish())

    def _chunks(self, stop: threading.Event, seconds: float) -> Iterator[Chunk]:
        end_s, trouble = None, None

        def is_over() -> bool:
            return stop.is_set() or (end_s is not None and time.monotonic() >= end_s)

        while not is_over():
            try:
                if trouble:
                    self._reconnect()
                for chunks in self._run():
                    if chunks and trouble:
                        logging.info("The board is back, on %s.", self._connection.ports.command)
                        trouble = None
                    if chunks and end_s is None:
                        end_s = time.monotonic() + seconds
                    yield from chunks
                    if is_over():
                        return
            except InputError as error:
                if end_s is None:
                    raise
                if str(error) != trouble:
                    logging.warning("%s Trying again until it is back.", trouble := str(error))
                self._connection.close()
                stop.wait(RETRY_S)

    def _run(self) -> Iterator[list[Chunk]]:
        """One run of the sensor. Its chunks are held back until there is a packet in them."""
        baud = self._choice.data_baud or self.script.data_baud
        held = [self._stamped(b"")]
        for data, has_packets in self._connection.run(self.script, baud):
            if data:
                held.append(self._stamped(data))
            yield held if has_packets else []
            if has_packets:
                held = []

    def _stamped(self, data: bytes) -> Chunk:
        return Chunk(self._unix_offset_s + time.monotonic(), data)

    def _reconnect(self) -> None:
        self._connection = self._connect(self.ports.serial_number)
        if self._connection.identity != self.identity:
            raise InputError(
                f"{self._connection.ports.command}: is now {self._connection.identity}, and not "
                f"{self.identity}."
            )

    def close(self) -> None:
        try:
            self._connection.close()
        finally:
            if self._writer:
                self._writer.close()


@contextmanager
def connected(
    choice: Choice, options: Options, out: Path | None, overwrite: bool
) -> Iterator[Board]:
    """With `out`, whatever the board sends is recorded there."""

    if out and out.exists() and not out.is_file():
        raise InputError(f"{out}: is not a file. Name the recording, as in {out / 'walk.w2b'}.")
    if out and out.exists() and not overwrite:
        raise InputError(f"{out}: already exists. Choose another name, or add --overwrite.")
    with closing(Board(choice, options)) as board:
        command, data, _ = board.ports
        logging.info("Found %s on %s and %s.", board.identity, command, data)
        logging.info("Its settings are %s.", board.script.path)
        if board.settings.mounting is None:
            logging.info(
                "It is taken to be level and %g m above the floor. If not, give --height and "
                "--tilt.",
                LEVEL_HEIGHT_M,
            )
        if out:
            board.record_to(out, overwrite)
        try:
            yield board
        finally:
            for what, count in board.framer.parser.losses.items():
                logging.warning("%s: %s: %d.", data, what, count)
