"""What `record` and `live` share: the flags that choose a board, and running one."""

import math
import signal
import threading
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from absl import logging

from data_pipeline.boards.presets import PRESETS
from data_pipeline.errors import InputError
from data_pipeline.mounting import LEVEL_HEIGHT_M
from w2b_tf.cli.flags.reading import reading_options

if TYPE_CHECKING:
    from data_pipeline.boards.board import Board

BOARD_FLAGS = ("command_port", "data_port", "board", "data_baud")


def positive(kind: type) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not (value := kind(text)) > 0:
            raise ArgumentTypeError(f"must be positive, not {text}")
        return value

    return number


def add_board_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--seconds", type=positive(float), default=math.inf, metavar="S", help="end after this long"
    )
    parser.add_argument("--frames", type=positive(int), metavar="N", help="end after this many")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing recording")
    group = parser.add_argument_group(
        "a board", "By default the one on USB. It is sent --cfg, or else w2b's own .cfg for it."
    )
    group.add_argument("--command_port", metavar="PORT", help="such as /dev/ttyACM0")
    group.add_argument("--data_port", metavar="PORT", help="such as /dev/ttyACM1")
    group.add_argument("--board", choices=PRESETS, type=str.lower, help="which of w2b's .cfg files")
    group.add_argument(
        "--data_baud", type=positive(int), metavar="N", help="if the firmware's is not 921600"
    )


@contextmanager
def connected(flags: Namespace, out: Path | None) -> Iterator["Board"]:
    """With `out`, whatever the board sends is recorded there."""
    from data_pipeline.boards.board import Board, Choice

    if out and out.exists() and not out.is_file():
        raise InputError(f"{out}: is not a file. Name the recording, as in {out / 'walk.w2b'}.")
    if out and out.exists() and not flags.overwrite:
        raise InputError(f"{out}: already exists. Choose another name, or add --overwrite.")
    choice = Choice(**{name: getattr(flags, name) for name in BOARD_FLAGS})
    with closing(Board(choice, reading_options(flags))) as board:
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
            board.record_to(out, flags.overwrite)
        try:
            yield board
        finally:
            for what, count in board.framer.parser.losses.items():
                logging.warning("%s: %s: %d.", data, what, count)


@contextmanager
def until_interrupted() -> Iterator[None]:
    """Ctrl-C, `kill` or a closed terminal ends the block in good order, stopping the sensor."""
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        for number in (signal.SIGTERM, signal.SIGHUP):
            is_ours = signal.getsignal(number) == signal.SIG_DFL  # Not so under nohup.
            if is_ours and threading.current_thread() is threading.main_thread():
                signal.signal(number, signal.default_int_handler)
                stack.callback(signal.signal, number, signal.SIG_DFL)
        yield
