"""A board as a source of frames: set up, recorded if wanted, and found again when it is lost."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from absl import logging

from data_pipeline.boards import memory, presets
from data_pipeline.boards.connection import Connection
from data_pipeline.boards.dialogue import RESET
from data_pipeline.boards.pacing import LiveFrame
from data_pipeline.boards.ports import SerialPorts, find_ports
from data_pipeline.boards.running import Running
from data_pipeline.boards.script import Script, read_script, safe_period_ms
from data_pipeline.captures.assemble import settings_of
from data_pipeline.captures.recorded_file import Chunk, Setup, Writer
from data_pipeline.captures.ti_frames import Framer, Packed
from data_pipeline.errors import InputError
from data_pipeline.mounting import LEVEL_HEIGHT_M
from data_pipeline.options import Options

RETRY_S = 0.5


@dataclass(frozen=True)
class Choice:
    """What the user says of the board. The rest is found out."""

    command_port: str | None = None
    data_port: str | None = None
    board: str | None = None
    data_baud: int | None = None


class Board:
    """Making one finds and questions the board. `frames` starts the sensor, if it has to."""

    def __init__(self, choice: Choice, options: Options) -> None:
        if options.cfg and choice.board:
            raise InputError("--board chooses one of w2b's own .cfg files. Give it or --cfg.")
        script = read_script(options.cfg, options) if options.cfg else None
        self._choice = choice
        self._writer: Writer | None = None
        self._connection = self._connect(None)
        self._serial_number, self.identity = self.ports.serial_number, self._connection.identity
        self._last_sent = memory.path_of(self._serial_number, "last.cfg")
        try:
            if running := self._connection.running:
                self.script = self._running_script(running, script, options)
            else:
                self.script = script or self._own_script(options)
                self._note_overflow()
            self.settings = settings_of(replace(options, cfg=None), self.script.config)
        except BaseException:
            self.close()
            raise
        self.framer = Framer(self.script.text, self.settings)
        self._unix_offset_s = time.time() - time.monotonic()

    @property
    def ports(self) -> SerialPorts:
        return self._connection.ports

    def _connect(self, serial_number: str | None) -> Connection:
        named = (self._choice.command_port, self._choice.data_port)
        ports = find_ports(*named, serial_number)
        return Connection(ports, may_swap=not any(named), data_baud=self._choice.data_baud)

    def _own_script(self, options: Options) -> Script:
        # By firmware too, since one carrier board takes several boards of antennas in turn.
        answer = memory.path_of(self._serial_number, f"{self.identity._replace(sdk=None)}.txt")
        named = self._choice.board
        if not named and (recalled := memory.recall(answer).strip()) in presets.PRESETS:
            logging.info("It is an %s, as you said before. --board changes that.", recalled)
            named = recalled
        name = presets.choose(self.identity, self.ports.command, named)
        if named:
            memory.keep(answer, name)
        return read_script(presets.path_of(name, self.identity.is_tracker), options)

    def _running_script(self, running: Running, given: Script | None, options: Options) -> Script:
        """Refuses settings that were asked for, if there is any sign that it runs with others."""
        wanted = self._own_script(options) if self._choice.board else given
        last = None
        with suppress(InputError):
            last = read_script(self._last_sent, options) if self._last_sent else None
        if wanted and not (running.fits(wanted) and (last or wanted).commands == wanted.commands):
            raise InputError(
                f"{self.ports.command}: is already streaming, a frame every {running.period_ms} "
                f"ms, with other settings than {wanted.path}, and takes no new ones. {RESET} Or "
                "leave out --cfg and --board, to take it as it is."
            )
        logging.info(
            "It is already streaming, a frame every %d ms, and is taken as it is. To give it new "
            "settings, press reset first.",
            running.period_ms,
        )
        return wanted or (last if last and running.fits(last) else running.as_script())

    def _note_overflow(self) -> None:
        script = self.script
        safe_ms = safe_period_ms(script, self._choice.data_baud or script.data_baud)
        if safe_ms > round(1000 / (script.config.frame_rate or 1)):
            logging.warning(
                "%s: a frame with many points will not fit on the port in time, and the firmware "
                "then halts until a reset. To rule that out, make frameCfg's 5th number %d, "
                "and have guiMonitor send only the points.",
                script.path,
                safe_ms,
            )

    def record_to(self, path: Path, overwrite: bool) -> None:
        script = self.script
        setup = Setup(str(self.identity), script.path.name, script.text, self.settings.mounting)
        self._writer = Writer(path, setup, overwrite)

    def frames(self, stop: threading.Event, seconds: float = math.inf) -> Iterator[LiveFrame]:
        """Until `stop`, or `seconds` after the first. Only a failure before the first is raised."""
        for chunk in self._chunks(stop, seconds):
            # Not the chunk's own time: a computer with no battery has its clock set after boot.
            unix_time_s = time.time()
            if self._writer:
                self._writer.write(chunk)
            yield from self._unpacked(self.framer.feed(chunk), unix_time_s)
        yield from self._unpacked(self.framer.finish(), time.time())

    def _unpacked(self, frames: list[Packed], unix_time_s: float) -> list[LiveFrame]:
        return [LiveFrame.of(self.framer.unpack(frame), unix_time_s) for frame in frames]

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
                        logging.info("The board is back, on %s.", self.ports.command)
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
        if self.script.settings and not self._connection.running:
            memory.keep(self._last_sent, self.script.text)
        held = [self._stamped(b"")]
        for data, has_packets in self._connection.run(self.script):
            if data:
                held.append(self._stamped(data))
            yield held if has_packets else []
            if has_packets:
                held = []

    def _stamped(self, data: bytes) -> Chunk:
        return Chunk(self._unix_offset_s + time.monotonic(), data)

    def _reconnect(self) -> None:
        self._connection = self._connect(self._serial_number)
        identity, running = self._connection.identity, self._connection.running
        if identity.platform and self.identity.platform and identity != self.identity:
            raise InputError(f"{self.ports.command}: is now {identity}, and not {self.identity}.")
        if running and not running.fits(self.script):
            raise InputError(f"{self.ports.command}: now runs with other settings. Press reset.")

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
    if out and options.cfg and out.exists() and options.cfg.exists() and out.samefile(options.cfg):
        raise InputError(f"{out}: is the .cfg itself. Choose another name for the recording.")
    if out and out.exists() and not out.is_file():
        raise InputError(f"{out}: is not a file. Name the recording, as in {out / 'walk.w2b'}.")
    if out and out.exists() and not overwrite:
        raise InputError(f"{out}: already exists. Choose another name, or add --overwrite.")
    with closing(Board(choice, options)) as board:
        command, data, _ = board.ports
        logging.info("Found %s on %s.", board.identity, " and ".join(sorted({command, data})))
        if board.script.settings:
            logging.info("Its settings are %s.", board.script.path)
        if board.identity.is_tracker:
            logging.info("It is left streaming at the end, since it would not start again.")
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
