import math
import threading
import time

import numpy as np
import pytest

from data_pipeline.boards.pacing import MAX_WAITING, Inbox, replayed
from data_pipeline.records import Frame
from tests.support.live import wait_until


def frames(count, made=None):
    for number in range(count):
        if made is not None:
            made.append(number)
        yield Frame(number, number / 10, np.zeros((0, 5)))


def test_a_late_consumer_gets_only_the_newest_frame():
    made = []

    def source():
        yield from frames(50)
        made.append("all")

    with Inbox(source(), threading.Event(), max_lag_s=0.05) as inbox:
        wait_until(lambda: made)
        time.sleep(0.06)
        assert [frame.number for frame in inbox] == [49]
    assert inbox.dropped == 49


def test_frames_that_come_in_a_bunch_but_in_time_are_kept():
    with Inbox(frames(50), threading.Event(), max_lag_s=600) as inbox:
        assert [frame.number for frame in inbox] == list(range(50))


def test_keeping_every_frame_holds_the_source_back_and_can_be_left():
    made = []
    with Inbox(frames(MAX_WAITING + 50, made), threading.Event(), math.inf) as inbox:
        wait_until(lambda: len(made) >= MAX_WAITING)
        time.sleep(0.05)
        assert len(made) == MAX_WAITING
        assert next(iter(inbox)).number == 0


def test_a_failure_of_the_source_comes_after_its_frames():
    def source():
        yield from frames(2)
        raise OSError("gone")

    got = []
    with pytest.raises(OSError, match="gone"), Inbox(source(), threading.Event(), 600) as inbox:
        got.extend(inbox)
    assert len(got) == 2


def test_a_replay_gives_no_frame_before_its_time():
    began = time.monotonic()
    times = [time.monotonic() - began for _ in replayed(frames(5), 2, threading.Event())]
    assert (np.array(times) >= np.arange(5) / 20 - 1e-3).all()
