"""The short Python API, as users call it: with strings for paths."""

import json
import os
import pkgutil
import random
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import w2b_tf
from data_pipeline.captures import point_csv
from data_pipeline.mounting import Mounting
from data_pipeline.simulate.scenes import simulate_activity
from data_pipeline.simulate.settings import Radar
from data_pipeline.skeletons import MARS_19
from tests.support import ROOT, w2b

# Every Python name that the release's manual shows.
RELEASED = {
    "data_pipeline": "read channels mounting",
    "data_pipeline.captures": "recorded_file.Reader ti_points.decode ti_stream.PacketParser",
    "data_pipeline.datasets": "mmfi.read",
    "data_pipeline.heatmaps": "mmvr_files.read_recording scaling.log_maps",
    "data_pipeline.options": "Options",
    "data_pipeline.preparation": "write_store",
    "data_pipeline.records": "TI_CHANNELS Dataset Frame Pending Piece Poses Recording",
    "data_pipeline.signal": "capture.open_capture maps.Mapper",
    "data_pipeline.simulate.scenes": "Radar simulate_activity simulate_scenes",
    "data_pipeline.skeletons": "SMPL_22 Skeleton",
    "data_pipeline.tracking.tracker": "Tracker",
    "w2b_tf": "cli.main.main connect load ops.gather ops.numpy viz.viewer.Viewer",
    "w2b_tf.evaluation": "costs.costs evaluate.evaluate scores.scored",
    "w2b_tf.inference": "decoding.decode outputs.angles",
    "w2b_tf.serving": "export.export",
    "w2b_tf.training": "request.make_request run.Run train.train",
}


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    path = tmp_path_factory.mktemp("api") / "jacks.csv"
    point_csv.write(path, simulate_activity("jumping_jack", 6, Radar(), MARS_19, 1))
    return str(path)


@pytest.mark.parametrize("package", RELEASED)
def test_every_released_name_still_imports(package):
    for name in RELEASED[package].split():
        assert pkgutil.resolve_name(f"{package}.{name}")


def test_the_model_on_its_data_set_gives_the_evaluations_error(trained):
    run, errors = str(trained.folder), []
    model = w2b_tf.load_model(run)
    for inputs, labels in w2b_tf.dataset(run, "test", batch=50):
        errors.extend(np.linalg.norm(model(inputs)["joints"] - labels["joints"], axis=-1))
    report = w2b_tf.evaluate(run)
    assert len(errors) == report["frames"]
    assert 1000 * np.mean(errors) == pytest.approx(report["mpjpe_mm"], rel=1e-4)


def test_training_leaves_the_callers_random_numbers_alone(simulated, tmp_path):
    def draws(between):
        keras.utils.set_random_seed(7)
        between()
        legacy = np.random.rand()  # noqa: NPY002
        return random.random(), legacy, float(tf.random.uniform([])), float(keras.random.normal(()))

    def train():
        settings = {"max_steps": 2, "input.channels": ["x", "y", "z"], "input.frames": 1}
        run = w2b_tf.train(str(simulated), "mars_cnn", run=str(tmp_path / "run"), settings=settings)
        assert (run.result("regression").steps, run.plan.recipe.input.channels) == (2, tuple("xyz"))

    assert draws(train) == draws(lambda: None)


def test_people_have_named_joints_and_are_the_lines_of_live(capture, capsys):
    assert w2b(f"live {capture} --speed inf --runtime litert --height 1.3 --tilt 5") == 0
    lines = [json.loads(line)["people"] for line in capsys.readouterr().out.splitlines()]
    estimator = w2b_tf.load(runtime="litert", height=1.3, tilt=5)
    for seen in (
        estimator.predict(capture),
        w2b_tf.live(capture, estimator=estimator, speed=1e9, every_frame=True),
    ):
        found = [people for _, people in seen]
        assert [[person.to_dict() for person in people] for people in found] == lines
    (person,) = found[-1]
    assert person.mounting == Mounting(1.3, 5)
    assert person.joint("left_wrist").tolist() == person.joints[6].tolist()
    with pytest.raises(KeyError, match="left_wrist"):
        person.joint("LeftWrist")


def test_the_app_sees_hands_go_up_and_prints_nothing_else(capture):
    script = ROOT / "docs/examples/raised_hands.py"
    plain = {k: v for k, v in os.environ.items() if not k.startswith("TF_")} | {"PYTHONPATH": ROOT}
    done = subprocess.run(
        [sys.executable, script, capture], capture_output=True, text=True, env=plain
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("came") == 1
    assert done.stdout.count("raised a hand") >= 2


def test_an_export_is_read_once(capture, tmp_path, monkeypatch):
    reads, read = [], Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: reads.append(path.name) or read(path))
    assert w2b(f"predict {capture} --out {tmp_path / 'poses.csv'} --runtime litert") == 0
    assert reads.count("w2b.json") == 1
