"""Print poses as JSON Lines, from a TI board or from a capture replayed in real time."""

import math
import sys
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, redirect_stdout
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

from data_pipeline.boards.pacing import MAX_LAG_S, Inbox, replayed
from data_pipeline.channels import Channels
from data_pipeline.errors import InputError
from data_pipeline.mounting import Mounting
from data_pipeline.records import Frame
from w2b_tf.cli.commands.predict import read_and_describe
from w2b_tf.cli.flags.boards import (
    BOARD_FLAGS,
    add_board_flags,
    connected,
    positive,
    until_interrupted,
)
from w2b_tf.cli.flags.estimating import add_model_flags, load_estimator
from w2b_tf.cli.flags.reading import add_reading_flags
from w2b_tf.viz.local_server import DEFAULT_PORT, check_viewer

_CAPTURE_FLAGS = ("speed", "frame_rate", "unit", "columns", "intensity", "topic")


class _Source(NamedTuple):
    name: str
    frames: Iterator[Frame]
    frame_rate: float | None
    mounting: Mounting | None
    channels: Callable[[], Channels]  # A board's are known only from its first frame on.


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "capture", type=Path, nargs="?", metavar="CAPTURE", help="to replay; by default a board"
    )
    parser.add_argument("--angles", action="store_true", help="add joint angles, in degrees")
    parser.add_argument("--view", action="store_true", help="also show it in a browser")
    parser.add_argument(
        "--view_port", type=int, default=DEFAULT_PORT, metavar="N", help="of that page"
    )
    parser.add_argument("--record", type=Path, metavar="FILE", help="also record the board")
    parser.add_argument(
        "--every_frame", action="store_true", help="fall behind sooner than drop a frame"
    )
    parser.add_argument(
        "--speed",
        type=positive(float),
        metavar="FACTOR",
        help="of a replay; inf gives every frame as fast as it can",
    )
    add_model_flags(parser)
    add_board_flags(parser)
    add_reading_flags(parser, "capture")


def run(flags: Namespace) -> None:
    _check(flags)
    from w2b_tf.inference.live import Remarks, keep_pipe_short, warm_up
    from w2b_tf.inference.outputs.json_lines import frame_line

    lines, stop = sys.stdout, threading.Event()
    keeps_all = flags.every_frame or flags.speed == math.inf
    # Whatever else is printed, by a library too, must not get among the lines.
    with until_interrupted(), redirect_stdout(sys.stderr), ExitStack() as stack:
        source = _replay(flags, stop) if flags.capture else _board(flags, stop, stack)
        estimator = load_estimator(flags)
        warm_up(estimator)
        viewer = None
        if flags.view:
            from w2b_tf.viz.viewer import Viewer

            viewer = Viewer(estimator.card.skeleton, source.mounting, flags.view_port)
            stack.enter_context(viewer)
        if not keeps_all:
            keep_pipe_short(lines)
        frames = islice(source.frames, flags.frames)
        inbox = stack.enter_context(Inbox(frames, stop, math.inf if keeps_all else MAX_LAG_S))
        remarks = None
        for frame in inbox:
            if remarks is None:
                stream = (source.frame_rate, source.channels(), source.mounting, source.name)
                estimator.reset(*stream)
                remarks = Remarks(estimator.card, *stream)
                stack.callback(remarks.conclude)
            people = estimator.step(frame.points, frame.time_s, frame.tracks)
            lines.write(frame_line(estimator.card, frame, people, flags.angles) + "\n")
            lines.flush()
            if viewer:
                viewer.show(frame, people)
            remarks.add(frame, bool(people), inbox.dropped)


def _check(flags: Namespace) -> None:
    if flags.view:
        check_viewer(flags.view_port)
    if flags.capture and flags.capture.is_char_device():
        raise InputError(
            f"{flags.capture}: is a port, not a capture. Give --command_port and --data_port."
        )
    for name in (*BOARD_FLAGS, "record") if flags.capture else _CAPTURE_FLAGS:
        if getattr(flags, name) is not None:
            other = "a board" if flags.capture else "replaying a capture"
            raise InputError(f"--{name} is only for {other}. Leave it out.")


def _replay(flags: Namespace, stop: threading.Event) -> _Source:
    recording = read_and_describe(flags.capture, flags)
    frames = takewhile(lambda frame: frame.time_s < flags.seconds, recording)
    return _Source(
        recording.name,
        replayed(frames, flags.speed or 1.0, stop),
        recording.frame_rate,
        recording.mounting,
        lambda: Channels(recording.channels, recording.intensity),
    )


def _board(flags: Namespace, stop: threading.Event, stack: ExitStack) -> _Source:
    board = stack.enter_context(connected(flags, flags.record))
    return _Source(
        board.ports.data,
        board.frames(stop, flags.seconds),
        board.settings.frame_rate,
        board.settings.mounting,
        lambda: board.framer.channels,
    )
