from dataclasses import replace

import numpy as np
import pytest

import w2b_tf
from data_pipeline.errors import InputError
from data_pipeline.simulate.dataset import simulate_recording

SCENE = simulate_recording(50, "march", 6)
CLOUDS = [frame.points for frame in SCENE]


@pytest.fixture(scope="module")
def estimator(exported):
    return w2b_tf.load(exported.parent)


def last_joints(estimator, clouds, times):
    estimator.reset()
    return [estimator.step(cloud, time) for cloud, time in zip(clouds, times, strict=True)][-1][
        0
    ].joints


@pytest.mark.parametrize(("time_s", "remembers"), [(0.5, True), (0.6, False), (-0.1, False)])
def test_a_gap_clears_the_window(estimator, time_s, remembers):
    after_another = last_joints(estimator, CLOUDS[:2], [0, time_s])
    alone = last_joints(estimator, CLOUDS[1:2], [0])
    assert np.array_equal(after_another, alone) != remembers


def test_nobody_is_seen_once_the_window_is_empty(estimator):
    estimator.reset()
    clouds = [CLOUDS[0], [], [], [], [[30, 30, 0, 0, 9]]]
    assert [len(estimator.step(cloud, i / 10)) for i, cloud in enumerate(clouds)] == [1, 1, 1, 0, 0]


def test_channels_are_found_by_name(estimator):
    order = [0, 1, 2, 4, 3]
    swapped = replace(
        SCENE, points=SCENE.points[:, order], channels=tuple(SCENE.channels[i] for i in order)
    )
    a, b = ([people[0].joints for _, people in estimator.predict(r)] for r in (SCENE, swapped))
    np.testing.assert_array_equal(a, b)


def test_input_that_the_model_cannot_read_is_refused(estimator):
    with pytest.raises(InputError, match="no doppler or intensity channel"):
        estimator.predict(replace(SCENE, points=SCENE.points[:, :3], channels=("x", "y", "z")))
    with pytest.raises(InputError, match="needs columns"):
        estimator.step(np.zeros((5, 3)), 0)


def test_decibels_are_converted_for_a_model_of_linear_intensity(estimator, caplog):
    points = SCENE.points.copy()
    points[:, 4] = 10 * np.log10(points[:, 4])
    a, b = (
        [people[0].joints for _, people in estimator.predict(r)]
        for r in (SCENE, replace(SCENE, points=points, intensity="db"))
    )
    np.testing.assert_allclose(a, b, atol=1e-4)
    assert caplog.text.count("converted to linear") == 1
