import numpy as np
import pytest
from PIL import Image, ImageSequence

from data_pipeline.mounting import Mounting
from data_pipeline.records import Frame
from data_pipeline.skeletons import MARS_19
from tests.support.posed import frame, person, pose
from w2b_tf.viz.animation import write_animation
from w2b_tf.viz.moments import Clip, Moment

ORANGE, GREEN, BLUE = (217, 95, 2), (27, 158, 119), (31, 120, 180)


def drawn(path, clip):
    write_animation(path, clip)
    with Image.open(path) as gif:
        return [
            (np.array(f.convert("RGB")), f.info["duration"]) for f in ImageSequence.Iterator(gif)
        ]


def pixels_of(colour, image):
    return int((image == colour).all(axis=-1).sum())


def test_whoever_comes_later_has_their_own_colour_and_nothing_is_left_behind(tmp_path):
    visitor = person(1, at=(3, 5, 0))
    moments = [
        Moment.of(frame(0), []),
        Moment.of(frame(1, [(0, 2, 0, 0, 0)]), [person(0), visitor]),
        Moment.of(frame(2), [visitor._replace(state="held")]),
    ]
    empty, both, held = (i for i, _ in drawn(tmp_path / "a.gif", Clip("a", moments, MARS_19)))
    assert pixels_of(ORANGE, both) > 100 + pixels_of(ORANGE, empty)
    assert pixels_of(ORANGE, held) == pixels_of(ORANGE, empty)  # The key.
    assert [pixels_of(GREEN, image) > 100 for image in (empty, both, held)] == [False, True, False]
    assert [pixels_of(BLUE, image) > 0 for image in (empty, both, held)] == [False, True, False]


def test_a_fast_recording_is_thinned_and_keeps_its_pace(tmp_path):
    nothing = np.zeros((0, 0))
    moments = [Moment.of(Frame(i, i / 90, nothing), [], pose()[None]) for i in range(46)]
    clip = Clip("a", moments, None, MARS_19, has_radar=False)
    durations = [duration for _, duration in drawn(tmp_path / "a.gif", clip)]
    assert (len(durations), sum(durations[:-1])) == (10, 500)


def test_a_tilted_radar_is_levelled(tmp_path):
    def picture(mounting):
        joints = mounting.to_sensor(pose(at=(0, 2, 1)))
        moment = Moment.of(frame(0), [person()._replace(joints=joints)])
        return drawn(tmp_path / "a.gif", Clip("a", [moment], MARS_19, mounting=mounting))[0][0]

    assert np.mean(picture(Mounting(2.5, 40)) != picture(Mounting(1))) < 0.001


@pytest.mark.filterwarnings("error")
def test_an_empty_room_with_any_name_is_drawn(tmp_path):
    clip = Clip("$\\frac{$ 雷达\n\udcff" * 20, [Moment.of(frame(0), [])], None)
    assert len(drawn(tmp_path / "a.gif", clip)) == 1
