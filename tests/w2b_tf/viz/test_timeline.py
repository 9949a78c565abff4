import weakref

from tests.support.posed import frame
from w2b_tf.viz.moments import Moment
from w2b_tf.viz.timeline import LIVE_FRAMES, Timeline


def test_a_clip_plays_by_its_own_clock_shortens_pauses_and_loops():
    timeline = Timeline([Moment.of(frame(i), []) for i in (0, 1, 4, 900, 901)])
    waits_s = (0.04, 0.02, 0.1, 0.05, 0.9, 0.1, 0.05, 0.1)
    assert [timeline.advance(s).position for s in waits_s] == [0, 1, 1, 2, 2, 3, 4, 0]


def test_stepping_pauses_and_stops_at_the_ends():
    timeline = Timeline([Moment.of(frame(i), []) for i in range(3)])
    positions = []
    for frames in (-1, 1, 1, 1, -1):
        timeline.step(frames)
        positions.append(timeline.advance(5).position)
    assert positions == [0, 1, 2, 2, 1]


def test_live_follows_the_newest_and_forgets_the_oldest():
    timeline = Timeline()
    assert timeline.advance(1) is None
    timeline.add(Moment.of(frame(0), []))
    oldest = weakref.ref(timeline.advance(0).moment.points)
    for i in range(1, LIVE_FRAMES + 10):
        timeline.add(Moment.of(frame(i), []))
    assert oldest() is None
    assert timeline.advance(0)[:3] == (10, LIVE_FRAMES + 9, LIVE_FRAMES + 9)

    timeline.go_to(11)
    shown = []
    for i in range(3):
        shown.append(timeline.advance(1).moment.number)
        timeline.add(Moment.of(frame(i), []))
    assert shown == [111, 111, 112]
