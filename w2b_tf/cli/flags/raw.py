"""The flags that say what a raw capture is, for `process` and `calibrate`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from absl import logging

from data_pipeline.signal.radar import BOARDS

if TYPE_CHECKING:
    from data_pipeline.signal.capture import RawCapture

CAPTURE_HELP = "a DCA1000's adc_data.bin, its parts' folder or its .pcap, or a cascade's folder"
FLIPS = ("x", "z", "xz")


def add_raw_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("what a raw capture does not say").add_argument
    add(
        "--cfg",
        type=Path,
        metavar="FILE",
        help=".cfg or .mmwave.json; by default the one beside it",
    )
    add("--board", choices=BOARDS, metavar="NAME", help=f"its antennas: {', '.join(BOARDS)}")
    add("--lanes", type=int, choices=(2, 4), help="of a DCA1000's file; by default the board's")
    add("--iq_order", choices=("iq", "qi"), help="by default the settings'")
    add("--partial", action="store_true", help="read the whole frames of a file of the wrong size")


def open_raw(path: Path, flags: Namespace, cfg: Path | None, flip: str | None = None) -> RawCapture:
    """Says what was assumed."""
    from data_pipeline.signal.capture import RawOptions, open_capture

    options = RawOptions(cfg, flags.board, flags.lanes, flags.iq_order, flip, flags.partial)
    capture = open_capture(path, options)
    for note in capture.notes:
        logging.info("%s: %s", path, note)
    return capture
