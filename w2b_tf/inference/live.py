"""Runs an estimator in real time, on a board or on a capture that is replayed."""

import fcntl
import math
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from itertools import islice, takewhile
from typing import NamedTuple, TextIO

import numpy as np
from absl import logging

from data_pipeline.boards.board import Board
from data_pipeline.boards.pacing import MAX_LAG_S, Inbox, LiveFrame, replayed
from data_pipeline.captures.convention import Convention
from data_pipeline.captures.faults import Known
from data_pipeline.captures.sense import StreamCheck
from data_pipeline.channels import Channels
from data_pipeline.errors import InputError
from data_pipeline.mounting import Mounting
from data_pipeline.records import Frame, Recording
from data_pipeline.store import summary
from w2b_tf.inference.card import Card
from w2b_tf.inference.estimator import Estimator
from w2b_tf.inference.person import Person

JUDGED_FRAMES = 100
_FEWEST_JUDGED = 30
_REMINDER_S = 30.0


class LiveSource(NamedTuple):
    name: str
    frames: Iterator[LiveFrame]
    frame_rate: float | None
    mounting: Mounting | None
    channels: Callable[[], Channels]  # A board's are known only from its first frame on.
    stop: threading.Event
    checked: Callable[[Iterable[LiveFrame]], Iterator[LiveFrame]] = iter

    @classmethod
    def replay(cls, recording: Recording, speed: float, seconds: float) -> "LiveSource":
        stop, channels = threading.Event(), Channels(recording.channels, recording.intensity)
        frames = replayed(takewhile(lambda frame: frame.time_s < seconds, recording), speed, stop)
        rate, mounting = recording.frame_rate, recording.mounting
        return cls(recording.name, frames, rate, mounting, lambda: channels, stop)

    @classmethod
    def of_board(cls, board: Board, seconds: float) -> "LiveSource":
        stop, rate, mounting = threading.Event(), board.settings.frame_rate, board.settings.mounting
        options = board.settings.options
        if options.doppler_unit:
            raise InputError("--doppler_unit is only for replaying a capture. Leave it out.")
        known = Known(options, Convention.stated(options, None), mounting, is_native=True)

        def channels() -> Channels:
            names, intensity = board.framer.channels
            kept = known.convention.kept(names)
            return Channels(kept, intensity if "intensity" in kept else None)

        frames, checked = board.frames(stop, seconds), partial(_checked, board, known)
        return cls(board.ports.data, frames, rate, mounting, channels, stop, checked)


def _checked(board: Board, known: Known, frames: Iterable[LiveFrame]) -> Iterator[LiveFrame]:
    """With the flags applied, as a recording of them would be read."""
    convention, check = known.convention, None
    for frame in frames:
        names = board.framer.channels.names
        tracks = frame.tracks if convention.axes == convention.read_axes else None
        converted = frame._replace(points=convention.apply(frame.points, names))
        yield LiveFrame.of(converted.with_tracks(tracks), frame.unix_time_s)
        # Now and then this takes tens of milliseconds, so it comes after the frame's result.
        check = check or StreamCheck(board.ports.data, names, known)
        check.add(frame.points, frame.time_s)


def follow(
    estimator: Estimator, source: LiveSource, every_frame: bool, most: int | None = None
) -> Generator[tuple[LiveFrame, list[Person]], None, None]:
    """Closing it stops the source. Unless `every_frame`, it drops frames to keep up."""
    warm_up(estimator)
    frames, lag_s = islice(source.frames, most), math.inf if every_frame else MAX_LAG_S
    with Inbox(frames, source.stop, lag_s) as inbox, ExitStack() as stack:
        remarks = None
        for frame in source.checked(inbox):
            if remarks is None:
                stream = (source.frame_rate, source.channels(), source.mounting, source.name)
                estimator.reset(*stream, as_is=True)  # The source has done the checking.
                remarks = Remarks(estimator.card, *stream)
                stack.callback(remarks.conclude)
            people = estimator.step(frame.points, frame.time_s, frame.tracks)
            yield frame, people
            remarks.add(frame, bool(people), inbox.dropped)


def warm_up(estimator: Estimator) -> None:
    """Spends a model's slow first calls on a made-up walker, before they can cost frames."""
    estimator.reset(as_is=True)
    for i in range(12):
        points = estimator.card.example_cloud(24)
        points[:, 0] += 0.1 * i
        estimator.step(points, 0.1 * i)
    estimator.reset()


def keep_pipe_short(stream: TextIO) -> None:
    """Or else a slow reader has seconds of lines ahead of it before any frame is dropped."""
    with suppress(AttributeError, OSError, ValueError):  # Only a pipe, and only on Linux.
        fcntl.fcntl(stream.fileno(), fcntl.F_SETPIPE_SZ, 4096)


class Remarks:
    """Tells the user what is amiss with a stream while it runs, and sums it up at its end."""

    def __init__(
        self,
        card: Card,
        frame_rate: float | None,
        channels: Channels,
        mounting: Mounting | None,
        source: str,
    ) -> None:
        self._card, self._channels, self._mounting, self._source = card, channels, mounting, source
        self._frame_rate = frame_rate or card.frame_rate
        self._first: list[Frame] = []
        self._frames = self._with_people = self._dropped = 0
        self._reminded_s = -math.inf

    def add(self, frame: Frame, has_people: bool, dropped: int) -> None:
        self._frames += 1
        self._with_people += has_people
        if self._frames <= JUDGED_FRAMES:
            self._first.append(frame)
        if self._frames == JUDGED_FRAMES:
            self._judge()
        if dropped > self._dropped and time.monotonic() > self._reminded_s + _REMINDER_S:
            self._reminded_s = time.monotonic()
            logging.warning(
                "Frames are being dropped to keep up: the model, or whatever reads these lines, is "
                "slower than the radar. --every_frame keeps them all."
            )
        self._dropped = dropped

    def conclude(self) -> None:
        if _FEWEST_JUDGED <= self._frames < JUDGED_FRAMES:
            self._judge()
        counts = f"{self._frames:,} frames, {self._with_people:,} with a pose"
        logging.info("Printed %s, and dropped %s.", counts, f"{self._dropped:,}")

    def _judge(self) -> None:
        numbers, times, clouds = zip(*self._first, strict=True)
        start = Recording(
            name=self._source,
            points=np.concatenate(clouds),
            lengths=np.array([len(cloud) for cloud in clouds]),
            frame_numbers=np.array(numbers),
            time_s=np.array(times),
            channels=tuple(self._channels.names),
            frame_rate=self._frame_rate,
            intensity=self._channels.intensity,
            mounting=self._mounting,
        )
        for sentence in summary.of_recording(start)["warnings"]:
            logging.warning("%s", sentence)
        self._card.warn_of_differences(start)
        if not self._with_people and self._card.tracked:
            logging.warning("Nobody so far. A person has to move to be told from furniture.")
