"""`w2b train --from MODEL --unlabelled DATA`."""

import contextlib
import io
import re
from dataclasses import replace

import numpy as np
import pytest

import w2b_tf
from data_pipeline.preparation import write_store
from data_pipeline.records import XYZ, Dataset, Piece
from data_pipeline.simulate.scenes import simulate_activity
from data_pipeline.simulate.settings import Radar
from data_pipeline.skeletons import MARS_19
from tests.support import w2b
from tests.support.recordings import part
from w2b_tf.training.request import make_request
from w2b_tf.training.run import Run

# A radar with no Doppler. Its labels are wrong, and would do harm if they were used.
SCENE = simulate_activity("wave", 30, Radar(), MARS_19, 3)
CAPTURE = replace(
    SCENE,
    points=SCENE.points[:, :3],
    channels=XYZ,
    intensity=None,
    poses=replace(SCENE.poses, joints=SCENE.poses.joints + np.float32([0, 0, 5])),
)


@pytest.fixture(scope="module")
def captures(tmp_path_factory):
    write_store(Dataset([CAPTURE]), folder := tmp_path_factory.mktemp("captures"), "capture")
    return folder


@pytest.fixture(scope="module")
def adapted(captures, tmp_path_factory):
    run, printed = tmp_path_factory.mktemp("adapted"), io.StringIO()
    settings = "--set tuning.steps=40 --set tuning.batch=8 --set simulated_minutes=1"
    with contextlib.redirect_stdout(printed):
        assert w2b(f"train --from shipped --unlabelled {captures} --run {run} {settings}") == 0
    return Run(run), printed.getvalue()


def joints(estimator, flip=1):
    seen = estimator.predict(replace(CAPTURE, points=CAPTURE.points * np.float32([flip, 1, 1])))
    return np.array([people[0].joints for frame, people in seen if frame.number >= 100])


def mirror_gap(estimator):
    gap = joints(estimator) - joints(estimator, -1)[:, list(MARS_19.mirror)] * (-1, 1, 1)
    return np.linalg.norm(gap - gap[:, :1], axis=-1).mean()


def test_mirror_images_come_to_agree_and_the_person_stays_in_place(adapted, tmp_path):
    old, new = w2b_tf.load(), w2b_tf.load(w2b_tf.export(adapted[0], tmp_path))
    assert mirror_gap(new) < 0.9 * mirror_gap(old)
    assert np.linalg.norm((joints(new) - joints(old))[:, 0], axis=-1).mean() < 0.06
    assert replace(new.card, fingerprint="", recipe="", training=None) == replace(
        old.card, fingerprint="", recipe="", training=None
    )


def test_it_says_what_it_changed(adapted):
    printed = adapted[1]
    before, after = map(int, re.findall(r"^(?:before|after) +(\d+)", printed, re.MULTILINE))
    assert after < before
    assert re.search(r"Adapted to [23]\d\d unlabelled frames", printed)


def test_the_run_alone_says_how_to_go_on(adapted):
    run, request = adapted[0], make_request(adapted[0].folder)
    assert (request.recipe, request.simulate) == (run.plan.recipe, False)
    assert len(request.extra["unlabelled"]) == 1


def test_the_advice_for_data_with_no_labels_works(tmp_path, capsys):
    write_store(Dataset([replace(CAPTURE, poses=None)]), tmp_path / "bare", "capture")
    assert w2b(f"train --from shipped --data {tmp_path}/bare --run {tmp_path}/run") == 1
    assert "--unlabelled" in capsys.readouterr().err
    assert make_request(tmp_path / "run", start_from="shipped", unlabelled=tmp_path / "bare")


def test_a_radar_with_no_doppler_can_be_tuned_with_labels_too(tmp_path):
    pieces = [Piece(CAPTURE.name, 0, 100)]
    split = {"train": pieces, "validation": [Piece(CAPTURE.name, 100, 200)], "test": []}
    write_store(Dataset([CAPTURE], {"time": split}), tmp_path / "data", "paired")
    settings = {"max_steps": 2, "simulated_minutes": 0}
    run = w2b_tf.train(
        tmp_path / "data", run=tmp_path / "run", start_from="shipped", settings=settings
    )
    assert run.finished("tuning")


def test_too_little_and_a_model_that_cannot_adapt_are_refused(captures, trained, tmp_path, capsys):
    write_store(Dataset([part(CAPTURE, 0, 50)]), tmp_path / "short", "capture")
    line = f"train --from shipped --unlabelled {tmp_path}/short --set max_steps=2"
    assert w2b(f"{line} --run {tmp_path}/a") == 1
    assert "Record a few minutes" in capsys.readouterr().err
    assert w2b(f"train --from {trained.folder} --unlabelled {captures} --run {tmp_path}/b") == 1
    assert "cannot adapt without labels" in capsys.readouterr().err
