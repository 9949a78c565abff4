"""Start a TI board and record what it sends, until Ctrl-C."""

import dataclasses
import threading
import time
from argparse import ArgumentParser, Namespace
from itertools import islice
from pathlib import Path

from absl import logging

from data_pipeline.errors import InputError
from data_pipeline.options import Options
from w2b_tf.cli.flags.boards import add_board_flags, open_board, until_interrupted


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="FILE", help="by default named by the time")
    parser.add_argument("--cfg", type=Path, metavar="FILE", help="to send in place of w2b's own")
    for field in dataclasses.fields(Options):
        if field.name in ("height", "tilt"):
            parser.add_argument(f"--{field.name}", **field.metadata["argument"])
    add_board_flags(parser)


def run(flags: Namespace) -> None:
    from tqdm import tqdm

    out = flags.out or Path(time.strftime("radar-%Y%m%d-%H%M%S.w2b"))
    count = points = 0
    with until_interrupted(), open_board(flags, out) as board:
        frames = islice(board.frames(threading.Event(), flags.seconds), flags.frames)
        with tqdm(total=flags.frames, unit=" frames", disable=None, leave=False, delay=2) as bar:
            for frame in frames:
                count, points = count + 1, points + len(frame.points)
                if count == 1:
                    logging.info("Recording to %s. Ctrl-C ends it.", out)
                bar.set_postfix_str(f"{len(frame.points)} points", refresh=False)
                bar.update()
    if not count:
        raise InputError("Stopped before the first frame.")
    print(f"Wrote {out}: {count:,} frames, with {points / count:.1f} points a frame.")
    if not points:
        print("Every frame is empty. With clutterRemoval on, only what moves gives points.")
