"""Frames in real time: a capture at its own pace, and the newest frame for a slow consumer."""

import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Self

from absl import logging

from data_pipeline.records import Frame

MAX_LAG_S = 0.2
MAX_WAITING = 1000
LONG_GAP_S = 3.0
SHORT_PAUSE_S = 1.0


class LiveFrame(Frame):
    """A frame, and when it arrived by the system's clock."""

    unix_time_s: float

    @classmethod
    def of(cls, frame: Frame, unix_time_s: float) -> Self:
        live = cls(*frame)
        live.tracks, live.unix_time_s = frame.tracks, unix_time_s
        return live


def replayed(frames: Iterable[Frame], speed: float, stop: threading.Event) -> Iterator[LiveFrame]:
    """`frames` start at time 0. They keep their times, but a long gap is not waited out."""
    began_s, last_s = time.monotonic(), 0.0
    for frame in frames:
        gap_s, last_s = frame.time_s - last_s, frame.time_s
        if gap_s > LONG_GAP_S:
            logging.info("The capture has a gap of %.1f s, which is cut to a short pause.", gap_s)
            began_s -= (gap_s - SHORT_PAUSE_S) / speed
        if stop.wait(min(began_s + frame.time_s / speed - time.monotonic(), threading.TIMEOUT_MAX)):
            return
        yield LiveFrame.of(frame, time.time())


class Inbox:
    """Takes frames in on a thread of its own, so that a slow consumer never holds up the source.

    Once a frame has waited `max_lag_s`, all but the newest are dropped. The source has to end soon
    after `stop` is set, which leaving the context does.
    """

    def __init__(
        self, source: Iterable[LiveFrame], stop: threading.Event, max_lag_s: float
    ) -> None:
        self.dropped = 0
        self._stop, self._max_lag_s = stop, max_lag_s
        self._waiting: deque[tuple[float, LiveFrame]] = deque()
        self._changed = threading.Condition()
        self._is_ended = False
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._take_in, args=(source,), daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._changed:
            self._stop.set()
            self._changed.notify()
        self._thread.join()

    def __iter__(self) -> Iterator[LiveFrame]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._is_ended)
                if not self._waiting:
                    break
                self._drop_stale()
                _, frame = self._waiting.popleft()
                self._changed.notify()
            yield frame
        if self._failure:
            raise self._failure

    def _take_in(self, source: Iterable[LiveFrame]) -> None:
        try:
            for frame in source:
                with self._changed:
                    self._waiting.append((time.monotonic(), frame))
                    self._drop_stale()
                    self._changed.notify()
                    self._changed.wait_for(
                        lambda: len(self._waiting) < MAX_WAITING or self._stop.is_set()
                    )
        except Exception as error:
            self._failure = error
        finally:
            with self._changed:
                self._is_ended = True
                self._changed.notify()

    def _drop_stale(self) -> None:
        if time.monotonic() - self._waiting[0][0] > self._max_lag_s:
            while len(self._waiting) > 1:
                self._waiting.popleft()
                self.dropped += 1
