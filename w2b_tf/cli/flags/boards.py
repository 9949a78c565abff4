"""What `record` and `live` share: the flags that choose a board, and running one."""

import math
import signal
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from data_pipeline.boards.presets import PRESETS
from w2b_tf.cli.flags.reading import positive, reading_options

if TYPE_CHECKING:
    from data_pipeline.boards.board import Board

BOARD_FLAGS = ("command_port", "data_port", "board", "data_baud")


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
    group.add_argument("--data_port", metavar="PORT", help="such as /dev/ttyACM1, if it has two")
    group.add_argument(
        "--board",
        choices=PRESETS,
        type=str.lower,
        help="which it is, if its firmware does not tell",
    )
    group.add_argument(
        "--data_baud", type=positive(int), metavar="N", help="if it is not the firmware's usual"
    )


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


def open_board(flags: Namespace, out: Path | None) -> AbstractContextManager["Board"]:
    from data_pipeline.boards.board import Choice, connected

    choice = Choice(**{name: getattr(flags, name) for name in BOARD_FLAGS})
    return connected(choice, reading_options(flags), out, flags.overwrite)
