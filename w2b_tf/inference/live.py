"""What running in real time needs beside an estimator."""

import fcntl
import math
import time
from contextlib import suppress
from typing import TextIO

import numpy as np
from absl import logging

from data_pipeline.channels import Channels
from data_pipeline.mounting import Mounting
from data_pipeline.records import Frame, Recording
from data_pipeline.store import summary
from w2b_tf.inference.card import Card
from w2b_tf.inference.estimator import Estimator

JUDGED_FRAMES = 100
_FEWEST_JUDGED = 30
_REMINDER_S = 30.0


def warm_up(estimator: Estimator) -> None:
    """Spends a model's slow first calls on a made-up walker, before they can cost frames."""
    card, rng = estimator.card, np.random.default_rng(0)
    estimator.reset()
    for i in range(12):
        points = np.ones((24, len(card.channels)))
        points[:, :3] = rng.normal((0.1 * i, 2, 0), (0.1, 0.1, 0.4), (len(points), 3))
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
