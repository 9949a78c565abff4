"""What users have stored must keep opening. Each folder here was written by the release that began
its format, from simulated data, and is never made again. The figures are that release's."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import data_pipeline
import w2b_tf
from data_pipeline.mounting import Mounting
from data_pipeline.store.heatmaps import HeatmapStore
from w2b_tf.evaluation.evaluate import evaluate
from w2b_tf.inference.runtimes import RUNTIMES
from w2b_tf.training.request import make_request
from w2b_tf.training.run import Run
from w2b_tf.training.train import train

FORMAT_1 = Path(__file__).parent / "format1"
FIGURES = {
    "run": {"mpjpe_mm": 367.26},
    "stream_run": {"mpjpe_mm": 252.61, "pa_mpjpe_mm": 160.83},
    "baseline_run": {"mpjpe_mm": 348.75, "pa_mpjpe_mm": 98.58},
    "heatmap_run": {"box_ap": 20.20, "joint_ap": 4.65, "two_class_iou": 45.41},
}


@pytest.mark.parametrize("name", FIGURES)
def test_a_stored_run_and_its_data_score_as_they_did(name):
    report = evaluate(Run(FORMAT_1 / name))
    assert {key: report[key] for key in FIGURES[name]} == pytest.approx(FIGURES[name], abs=0.1)


@pytest.mark.parametrize("name", FIGURES)
def test_a_stored_run_is_not_trained_again(name, tmp_path):
    copy = shutil.copytree(FORMAT_1 / name, tmp_path / name)
    run = train(make_request(copy))
    stored = {folder.name for folder in (FORMAT_1 / name / "stages").iterdir()}
    assert set(run.plan.stage_keys().values()) == stored


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_stored_export_predicts_as_it_did(runtime):
    estimator = w2b_tf.load(FORMAT_1 / "model", runtime)
    (person,) = estimator.step([[0.1, 2.4, 0.2, 0.356, 20], [0, 2.5, -0.3, 0, 9]], 0)
    np.testing.assert_allclose(person.joints[15], [0.0604, 2.4954, 0.0685], atol=1e-4)


def test_a_stored_heatmap_export_predicts_as_it_did():
    maps = HeatmapStore(FORMAT_1 / "heatmap_run" / "simulated").maps(0)
    people = w2b_tf.load(FORMAT_1 / "heatmap_model").step(maps, 0)
    np.testing.assert_allclose(people.scores[:2], [0.3974, 0.3263], atol=1e-3)
    np.testing.assert_allclose(people.boxes[0], [190.06, 195.72, 285.75, 412.30], atol=0.1)


def test_a_stored_recording_reads_as_it_did():
    recording = data_pipeline.read(FORMAT_1 / "recording.w2b")
    assert recording.lengths.tolist() == [i * 3 % 7 for i in range(20)]
    sums = [8.6758, 114.0625, 1.8516, -10.68, 1398]
    np.testing.assert_allclose(recording.points.sum(axis=0), sums, atol=1e-3)
    assert (recording.time_s[-1], recording.mounting) == (pytest.approx(1.9), Mounting(2, 15))
