"""Print poses as JSON Lines, from a TI board or from a capture replayed in real time."""

import math
import sys
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack, closing, redirect_stdout
from pathlib import Path

from data_pipeline.errors import InputError
from data_pipeline.formats import read_and_describe
from w2b_tf.cli.flags.boards import BOARD_FLAGS, add_board_flags, open_board, until_interrupted
from w2b_tf.cli.flags.estimating import add_model_flags, add_output_flags, load_estimator
from w2b_tf.cli.flags.reading import add_reading_flags, positive, reading_options
from w2b_tf.viz.local_server import DEFAULT_PORT, check_viewer

_CAPTURE_FLAGS = ("speed", "frame_rate", "unit", "columns", "intensity", "topic")


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "capture", type=Path, nargs="?", metavar="CAPTURE", help="to replay; by default a board"
    )
    add_output_flags(parser)
    parser.add_argument("--view", action="store_true", help="also show it in a browser")
    parser.add_argument(
        "--view_port", type=int, default=DEFAULT_PORT, metavar="N", help="of that page"
    )
    parser.add_argument(
        "--mqtt",
        metavar="URL",
        help="also publish to mqtt://HOST[:PORT][/TOPIC], or mqtts:// for TLS; a login goes in "
        "W2B_MQTT_USERNAME and W2B_MQTT_PASSWORD",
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
    from w2b_tf.inference.live import LiveSource, follow, keep_pipe_short
    from w2b_tf.inference.outputs.json_lines import frame_line

    lines, keeps_all = sys.stdout, flags.every_frame or flags.speed == math.inf
    # Whatever else is printed, by a library too, must not get among the lines.
    with until_interrupted(), redirect_stdout(sys.stderr), ExitStack() as stack:
        publisher = None
        if flags.mqtt is not None:
            from w2b_tf.inference.mqtt import Broker, Publisher

            publisher = stack.enter_context(Publisher(Broker.at(flags.mqtt)))
        if flags.capture:
            recording = read_and_describe(flags.capture, reading_options(flags))
            source = LiveSource.replay(recording, flags.speed or 1.0, flags.seconds)
        else:
            board = stack.enter_context(open_board(flags, flags.record))
            source = LiveSource.of_board(board, flags.seconds)
        estimator, viewer = load_estimator(flags), None
        if flags.view:
            from w2b_tf.viz.viewer import Viewer

            viewer = Viewer(estimator.card.skeleton, source.mounting, flags.view_port)
            stack.enter_context(viewer)
        if not keeps_all:
            keep_pipe_short(lines)
        seen = follow(estimator, source, keeps_all, flags.frames)
        for frame, people in stack.enter_context(closing(seen)):
            given = [person.in_room() for person in people] if flags.room else people
            unix_time_s = round(frame.unix_time_s, 6)
            line = frame_line(estimator.card, frame, given, flags.angles, unix_time_s=unix_time_s)
            lines.write(line + "\n")
            lines.flush()
            if publisher:
                publisher.publish(line, people)
            if viewer:
                viewer.show(frame, people)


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
