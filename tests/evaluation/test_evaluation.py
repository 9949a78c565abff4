import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import w2b_tf
from data_pipeline.simulate.dataset import simulate_dataset
from w2b_tf.evaluation.evaluate import evaluate
from w2b_tf.evaluation.metrics import Errors, procrustes_align

POSES = np.random.default_rng(0).normal(size=(2, 5, 19, 3))
ALL = np.ones((5, 19), bool)


def test_a_shift_counts_only_before_alignment():
    scores = Errors.between(POSES[0] + [0.03, 0.04, 0], POSES[0], ALL).overall()
    expected = {"mpjpe_mm": 50, "root_mm": 50, "root_aligned_mm": 0, "pa_mpjpe_mm": 0}
    assert scores == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("predicted", [POSES[1], POSES[0] * [-1, 1, 1]], ids=["other", "mirrored"])
def test_procrustes_matches_scipy(predicted):
    aligned = procrustes_align(predicted, POSES[0], ALL)
    for ours, source, true in zip(aligned, predicted, POSES[0], strict=True):
        source, target = source - source.mean(0), true - true.mean(0)
        turned = Rotation.align_vectors(target, source)[0].apply(source)
        scale = (turned * target).sum() / (turned**2).sum()
        np.testing.assert_allclose(ours, scale * turned + true.mean(0), atol=1e-9)


def test_invalid_joints_do_not_count():
    valid = ALL & (np.arange(19) < 12)
    masked = Errors.between(POSES[0], POSES[1], valid).overall()
    assert masked == pytest.approx(Errors.between(*POSES[:, :, :12], ALL[:, :12]).overall())


def test_the_report_agrees_with_the_export_run_frame_by_frame(trained, exported):
    recordings = simulate_dataset(people=4, frames=21).recordings
    mean_pose = np.concatenate([r.poses.joints[:, 0] for r in recordings[:10]]).mean(axis=0)
    true = np.array([r.poses.joints[:, 0] for r in recordings[15:]])
    estimator = w2b_tf.load(exported)
    predicted = [[people[0].joints for _, people in estimator.predict(r)] for r in recordings[15:]]
    errors, baseline = (1000 * np.linalg.norm(p - true, axis=-1) for p in (predicted, mean_pose))

    report = evaluate(trained)

    assert (report["frames"], report["simulated"]) == (105, True)
    for found, expected in [
        (report["mpjpe_mm"], errors.mean()),
        (report["root_mm"], errors[..., 0].mean()),
        (report["per_action"]["squat"]["mpjpe_mm"], errors[2].mean()),
        (report["per_joint"]["left_wrist"]["mpjpe_mm"], errors[..., 20].mean()),
        (report["mean_pose"]["mpjpe_mm"], baseline.mean()),
        (report["per_action"]["squat"]["mean_pose"]["mpjpe_mm"], baseline[2].mean()),
    ]:
        assert found == pytest.approx(expected, abs=0.1)


def test_the_stored_weights_are_those_that_validation_chose(trained):
    chosen = trained.result("localization").validation
    report = evaluate(trained, "validation")
    for key in ("mpjpe_mm", "root_mm", "root_aligned_mm"):
        assert report[key] == pytest.approx(chosen[key], abs=0.1)
