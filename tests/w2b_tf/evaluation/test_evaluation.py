import base64
import re

import numpy as np
import pytest
from scipy.spatial import procrustes
from scipy.spatial.transform import Rotation
from scipy.stats import spearmanr

import w2b_tf
from data_pipeline.simulate.dataset import simulate_dataset
from data_pipeline.store.points import Store
from tests.support import STAGES, copy_run, w2b
from tests.support.made_up_runs import plot_texts, table_rows
from w2b_tf.evaluation.evaluate import evaluate
from w2b_tf.evaluation.pose.metrics import Errors, bone_errors, jitter, procrustes_align
from w2b_tf.evaluation.pose.text import format_report
from w2b_tf.evaluation.scores import scored
from w2b_tf.families.pose.data import PoseData
from w2b_tf.models.grouping import group
from w2b_tf.training.loading import load_model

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


def test_procrustes_leaves_scipys_disparity_unless_that_mirrors():
    turned = 1.7 * Rotation.from_rotvec([1, 2, 0.5]).apply(POSES[0, 0] + POSES[1, 0] / 5) + 3
    true, size = POSES[0, :1], ((POSES[0, 0] - POSES[0, 0].mean(0)) ** 2).sum()

    def disparity(pose):
        return (Errors.between(pose[None], true, ALL[:1]).procrustes ** 2).sum() / 1e6 / size

    assert disparity(turned) == pytest.approx(procrustes(true[0], turned)[2])
    assert procrustes(true[0], true[0] * [-1, 1, 1])[2] < 1e-12
    assert disparity(true[0] * [-1, 1, 1]) > 0.3


def test_a_mirrored_pose_worked_by_hand():
    # Joints at 0 and at ±0.1 on x, ±0.2 on y and ±0.3 on z. No turn betters leaving x swapped, and
    # the best scale is then (9 + 4 - 1) / (9 + 4 + 1) = 6/7.
    true = np.concatenate([[[0, 0, 0]], np.diag([0.1, 0.2, 0.3]), -np.diag([0.1, 0.2, 0.3])])[None]
    scores = Errors.between(true * [-1, 1, 1], true, np.ones((1, 7), bool)).overall()
    aligned = 2 * (100 * 13 / 7 + 200 / 7 + 300 / 7) / 7
    assert scores == pytest.approx(
        {"mpjpe_mm": 400 / 7, "root_mm": 0, "root_aligned_mm": 400 / 7, "pa_mpjpe_mm": aligned}
    )


def test_bone_errors_worked_by_hand():
    true = np.array([[[0, 0, 0], [0, 0, 0.5], [0.3, 0, 0.5]]] * 2)
    # The first bone is turned and 100 mm short, and the second is 200 mm long.
    predicted = np.array([[[1, 1, 0], [1.4, 1, 0], [1.4, 1.3, 0.4]]] * 2)
    valid = np.array([[True, True, True], [True, True, False]])
    errors = bone_errors(predicted, true, valid, [(0, 1), (1, 2)])
    assert errors.mean() == pytest.approx((100 + 200 + 100) / 3)


def test_jitter_worked_by_hand():
    steady = np.arange(6)[:, None, None] * [[0.1, 0.2, 0]]
    valid, follows = np.ones((6, 1), bool), np.arange(6) > 0
    assert jitter(steady, valid, follows).mean() == pytest.approx(0, abs=1e-9)
    steady[2] += [0, 0.003, 0.004]
    assert jitter(steady, valid, follows).mean() == pytest.approx((5 + 10 + 5 + 0) / 4)
    assert jitter(steady, valid, follows & (np.arange(6) != 2)).mean() == pytest.approx(5 / 2)
    assert jitter(steady, np.arange(6)[:, None] != 2, follows).counts.tolist() == [0, 0, 0, 0, 1, 0]
    assert jitter(steady[:2], valid[:2], follows[:2]).mean() is None


def test_invalid_joints_do_not_count():
    valid = ALL & (np.arange(19) < 12)
    masked = Errors.between(POSES[0], POSES[1], valid).overall()
    assert masked == pytest.approx(Errors.between(*POSES[:, :, :12], ALL[:, :12]).overall())


@pytest.fixture(scope="module")
def run(trained, tmp_path_factory):
    return copy_run(trained, tmp_path_factory.mktemp("scored") / "run")


@pytest.fixture(scope="module")
def report(run):
    return scored(run).summary


def test_the_report_agrees_with_the_export_run_frame_by_frame(report, exported):
    recordings = simulate_dataset(people=4, frames=21).recordings
    mean_pose = np.concatenate([r.poses.joints[:, 0] for r in recordings[:10]]).mean(axis=0)
    true = np.array([r.poses.joints[:, 0] for r in recordings[15:]])
    estimator = w2b_tf.load(exported)
    predicted = [[people[0].joints for _, people in estimator.predict(r)] for r in recordings[15:]]
    errors, baseline = (1000 * np.linalg.norm(p - true, axis=-1) for p in (predicted, mean_pose))

    shakes = 1000 * np.linalg.norm(np.diff(predicted, 2, axis=1), axis=-1)

    assert (report["frames"], report["simulated"]) == (105, True)
    for found, expected in [
        (report["mpjpe_mm"], errors.mean()),
        (report["root_mm"], errors[..., 0].mean()),
        (report["per_action"]["squat"]["mpjpe_mm"], errors[2].mean()),
        (report["per_joint"]["left_wrist"]["mpjpe_mm"], errors[..., 20].mean()),
        (report["jitter_mm"], shakes.mean()),
        (report["examples"][-1]["mpjpe_mm"], errors.mean(axis=-1).max()),
        (report["mean_pose"]["mpjpe_mm"], baseline.mean()),
        (report["per_action"]["squat"]["mean_pose"]["mpjpe_mm"], baseline[2].mean()),
    ]:
        assert found == pytest.approx(expected, abs=0.1)


def test_token_recall_is_that_of_the_translator_before_localization(report, trained, simulated):
    model = load_model(trained, STAGES[:3])
    windows = PoseData(Store(simulated), "cross_subject").windows(model.spec.input, "test")
    batch = windows.load(np.arange(len(windows)))
    outputs, body = model(group(model.spec, batch)), model.body_tokenizer
    pose = batch["joints"] - batch["joints"][:, :1]
    books = np.repeat([book.codes.numpy() for book in body.codebooks], body.config.slots, axis=0)
    ours, true = (
        np.linalg.norm(np.asarray(embeddings)[:, :, None] - books, axis=-1)
        for embeddings in (outputs["embeddings"], body.encode(pose))
    )
    nearer = (ours < np.take_along_axis(ours, true.argmin(axis=-1)[..., None], -1)).sum(axis=-1)
    errors = np.linalg.norm(outputs["pose"] - pose, axis=-1).mean(axis=1)

    tokens = report["tokens"]
    for k in (1, 3, 5):
        paired, top = tokens["recall"]["paired"], f"top{k}"
        assert paired[top] == pytest.approx(np.mean(nearer < k), abs=1e-3)  # Near ties may flip.
        assert paired["per_part"]["spine"][top] == pytest.approx(
            np.mean(nearer[:, 10:14] < k), abs=3e-3
        )
    # Of so few codes, the nearest five miss nothing, which leaves nothing to correlate.
    expected = spearmanr((nearer >= 1).mean(axis=1), errors).statistic
    assert tokens["spearman"]["top1"] == pytest.approx(expected, abs=0.02)
    assert tokens["recall"]["other_subject"] is None  # One simulated person is tested.
    assert tokens["recall"]["other_action"]["frames"] == 105
    assert "no other-subject control" in format_report(report)


def test_the_runs_page_shows_its_token_recall(report, run):
    assert w2b(f"report {run.folder} --skip-costs") == 0

    page, paired = (run.folder / "report.html").read_text(), report["tokens"]["recall"]["paired"]
    figures = [f"{100 * paired[top]:.1f}" for top in ("top1", "top3", "top5")]
    assert ["small", "the frame's own, %", *figures] in table_rows(page)
    assert "There is no other-subject control" in page
    plot = re.search(r'base64,([^"]*)" alt="Token recall', page)[1]
    assert set(figures) <= set(plot_texts(base64.b64decode(plot)))


def test_the_stored_weights_are_those_that_validation_chose(trained):
    chosen = trained.result("localization").validation
    report = evaluate(trained, "validation")
    for key in ("mpjpe_mm", "root_mm", "root_aligned_mm"):
        assert report[key] == pytest.approx(chosen[key], abs=0.1)
