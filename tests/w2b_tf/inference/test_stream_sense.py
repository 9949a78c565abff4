from dataclasses import replace

import numpy as np
import pytest

import w2b_tf
from data_pipeline.errors import InputError
from data_pipeline.mounting import Mounting
from data_pipeline.simulate.scenes import simulate_activity
from data_pipeline.simulate.settings import Radar
from data_pipeline.skeletons import MARS_19

WALK = simulate_activity("pace", 6, Radar(), MARS_19, 0)


@pytest.fixture(scope="module")
def estimator():
    return w2b_tf.load(runtime="litert")


def run(estimator, recording, change=lambda points: points, **settings):
    estimator.reset(**settings)
    return [estimator.step(change(frame.points[:, :4]), frame.time_s) for frame in recording]


@pytest.mark.parametrize(
    ("change", "cause", "frames"),
    [
        (lambda points: points[:, [0, 2, 1, 3]], "z that seems to point ahead", 3),
        (lambda points: points * (100, 100, 100, 1), "not in metres", 3),
        (lambda points: points * (1, 1, 1, 100), "faster than any person", 3),
        (lambda points: points * (1, 1, 1, -1), "positive for what comes nearer", 48),
    ],
)
def test_frames_that_make_no_sense_are_refused_soon(estimator, change, cause, frames):
    with pytest.raises(InputError, match=f"The stream: .*{cause}.*as_is=True"):
        run(estimator, [frame for frame in WALK if len(frame.points)][:frames], change)
    with pytest.raises(InputError, match=cause):  # Catching it does not make them right.
        estimator.step(np.zeros((0, 4)), 99)
    assert len(run(estimator, WALK, change, as_is=True)) == len(WALK)


@pytest.mark.parametrize(
    ("activity", "mounting"),
    [("pace", Mounting(2.9, 90)), ("walk", Mounting(2.2, 30)), ("lie_down", Mounting(0.95))],
)
def test_a_sound_stream_is_never_stopped(estimator, activity, mounting):
    run(estimator, simulate_activity(activity, 8, Radar(mounting=mounting), MARS_19, 0))


def test_nor_is_one_of_false_alarms_or_with_no_doppler(estimator):
    rng = np.random.default_rng(0)
    estimator.reset()
    for i in range(400):
        estimator.step(rng.uniform((-5, 0, -2, -4), (5, 6, 2, 4), (rng.poisson(2), 4)), i / 10)
    assert any(run(estimator, WALK, lambda points: points * (1, 1, 1, 0)))


def test_a_model_with_no_tracker_refuses_a_flat_cloud(exported):
    flat = replace(WALK, points=WALK.points * np.float32([1, 1, 0, 1, 1]))
    estimator = w2b_tf.load(exported)
    assert not estimator.card.tracked
    with pytest.raises(InputError, match="The cloud is flat"):
        list(estimator.predict(flat))
