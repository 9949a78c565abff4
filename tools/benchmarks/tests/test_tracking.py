from dataclasses import replace

import numpy as np

from data_pipeline.simulate.dataset import simulate_recording
from data_pipeline.simulate.motion import ACTIONS
from tests.support.recordings import moved, overlaid
from tools.benchmarks.tracking import score

ACTION = next(iter(ACTIONS))


def test_an_overlay_holds_both_clouds_and_both_people():
    a, b = simulate_recording(0, ACTION, 6), simulate_recording(1, ACTION, 4)
    both = overlaid(a, b, 1.5, -0.5)
    for frame, first, second in zip(both, list(a)[:4], b, strict=True):
        shifted = second.points + np.float32((1.5, -0.5, 0, 0, 0))
        assert np.array_equal(frame.points, np.concatenate([first.points, shifted]))
    assert np.array_equal(both.poses.joints[:, 0], a.poses.joints[:4, 0])
    assert np.allclose(both.poses.joints[:, 1], b.poses.joints[:, 0] + (1.5, -0.5, 0))


def test_a_track_far_from_the_label_scores_as_a_false_person():
    recording = simulate_recording(0, ACTION, 20)
    right = score(recording)
    wrong = score(replace(recording, poses=moved(recording, 2, 0).poses))
    assert (right["false"], wrong["found"]) == (0, 0)
    assert wrong["false"] == right["found"] > 0
