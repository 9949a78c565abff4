"""`w2b train --from`."""

import contextlib
import io
import shutil
import signal
from dataclasses import replace

import numpy as np
import pytest

import w2b_tf
from data_pipeline.errors import InputError
from data_pipeline.preparation import write_store
from data_pipeline.records import Dataset, Piece
from data_pipeline.simulate.dataset import simulate_recording
from tests.support import contents, cut_off, numbered_recording, w2b
from w2b_tf.evaluation.evaluate import evaluate
from w2b_tf.inference.card import Card
from w2b_tf.inference.export import Export
from w2b_tf.models.weights import named_arrays
from w2b_tf.serving.export import export
from w2b_tf.training import run as runs
from w2b_tf.training.finetune.starting_model import StartingModel
from w2b_tf.training.finetune.weights import copy_starting_model, load_starting_model
from w2b_tf.training.loading import load_model
from w2b_tf.training.loop import Loop
from w2b_tf.training.request import make_request
from w2b_tf.training.run import Run
from w2b_tf.training.train import train

SHORT = ["tuning.steps=40", "tuning.batch=8", "tuning.rate=0.01", "tuning.validations=1"]
PERSON = simulate_recording(77, "march", 160)
# Their camera stood lower and behind, so the labels are far from where the model puts joints.
GAP = np.float32([0, 0.3, 0.4])
ROOM = replace(PERSON, poses=replace(PERSON.poses, joints=PERSON.poses.joints + GAP))


def prepared(folder, recording=ROOM):
    cuts = {"train": (0, 0.5), "validation": (0.5, 0.75), "test": (0.75, 1)}
    split = {
        subset: [Piece(recording.name, *(int(share * len(recording)) for share in shares))]
        for subset, shares in cuts.items()
    }
    write_store(Dataset([recording], {"time": split}), folder, "paired")
    return folder


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    return prepared(tmp_path_factory.mktemp("room"))


@pytest.fixture(scope="module")
def tuned(stream_export, room, tmp_path_factory):
    """Stopped halfway, and finished after its starting model was deleted. With what it printed."""
    folder = tmp_path_factory.mktemp("tuned")
    model, run = shutil.copytree(stream_export, folder / "model"), folder / "run"
    step, printed = Loop._step, io.StringIO()

    def stopping(loop, *arguments):
        if loop.progress.step == 20:
            signal.raise_signal(signal.SIGINT)
        return step(loop, *arguments)

    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(printed):
        patch.setattr(Loop, "_step", stopping)  # Starting afresh would stop there again.
        settings = " ".join(f"--set {setting}" for setting in SHORT)
        assert w2b(f"train --from {model} --data {room} --run {run} {settings}") == 130
        shutil.rmtree(model)
        assert w2b(f"train --run {run}") == 0
    return Run(run), printed.getvalue()


def test_it_reports_the_old_and_the_new_models_errors_on_the_test_frames(tuned):
    run, printed = tuned
    before, shifted, after = (
        float(line[16:26]) for line in printed.splitlines() if line.startswith(("before", "after"))
    )
    assert "on 40 test frames" in printed
    assert after < before / 2
    assert shifted < before / 2  # The gap is a constant.
    assert after == pytest.approx(evaluate(run)["mpjpe_mm"], abs=0.06)


def test_an_export_gives_back_the_weights_of_its_run(tuned, stream_run):
    original = named_arrays(load_model(stream_run).weights)
    started = named_arrays(load_starting_model(tuned[0]).weights)
    for name in (name for name in original if not name.startswith("radar_decoder")):
        np.testing.assert_array_equal(started[name], original[name], name)


def test_an_export_holds_no_weight_twice_and_no_path(stream_export, stream_run):
    with np.load(stream_export / "assets.extra/origin.npz") as kept:
        assert {name.split("/")[0] for name in kept} == {"body_tokenizer"}
    record = (stream_export / "assets.extra/origin.json").read_text()
    assert str(stream_run.folder.parent) not in record


def test_the_tuned_export_has_the_new_rooms_card_and_radius(tuned, stream_export, room, tmp_path):
    run, _ = tuned
    version = export(run, tmp_path / "model")
    card, old = Export.read(version).card_as(Card), Export.read(stream_export).card_as(Card)
    assert card.recipe == "stream+tuning"
    assert card.training.points_per_frame == pytest.approx(ROOM.lengths[:80:4].mean(), abs=0.06)
    assert card.training != old.training
    assert evaluate(run, "validation")["radius"]["coverage"] >= 0.85
    margins = [m.calibration.stranger.numpy() for m in (load_starting_model(run), load_model(run))]
    assert (margins[1] >= margins[0]).all()

    people = [p for _, p in w2b_tf.load(version, runtime="litert").predict(ROOM)]
    gaps = [
        p[0].joints - true for p, true in zip(people, ROOM.poses.joints[:, 0], strict=True) if p
    ]
    assert np.linalg.norm(np.mean(gaps, axis=(0, 1))) < 0.2
    assert make_request(tmp_path / "again", room, start_from=version).recipe_name == card.recipe


def test_a_window_model_is_tuned_too_and_learns_where_the_new_labels_are(trained, room, tmp_path):
    before = contents(trained.folder)
    run = train(make_request(tmp_path, room, settings=SHORT, start_from=trained.folder))
    assert list(run.plan.recipe.stages()) == ["tuning"]
    assert run.result("tuning").validation["root_mm"] < 250
    assert len({each.plan.recipe.input.crop_box(each.plan.facts) for each in (run, trained)}) == 2
    assert contents(trained.folder) == before


def test_the_label_offset_is_measured_again(stream_run, tmp_path):
    joints = PERSON.poses.joints + np.float32([0.3, 0, 0])
    data = prepared(tmp_path / "data", replace(PERSON, poses=replace(PERSON.poses, joints=joints)))
    request = make_request(tmp_path / "run", data, start_from=stream_run.folder)
    facts, old = train(replace(request, stages=())).plan.facts, stream_run.plan.facts
    assert facts.label_offset_m == pytest.approx(0.3, abs=0.05)
    assert (facts.bone_lengths, facts.attribute_scales) == (old.bone_lengths, old.attribute_scales)


def test_data_that_does_not_fit_the_model_is_refused(stream_export, tmp_path):
    bare = replace(ROOM, points=ROOM.points[:, :3], channels=tuple("xyz"), intensity=None)
    for name, recording, cause in (
        ("a", numbered_recording("other", range(8)), "mars19 skeleton, and the model smpl22"),
        ("b", bare, "no doppler channel"),
        ("c", replace(ROOM, poses=None), "needs points with labels"),
    ):
        data = prepared(tmp_path / name, recording)
        with pytest.raises(InputError, match=cause):
            make_request(tmp_path / "run", data, start_from=stream_export)


def test_flags_that_would_change_the_model_or_another_run_are_refused(stream_run, room, tmp_path):
    usual = {"run": tmp_path / "run", "data": room, "start_from": stream_run.folder}
    for change, cause in (
        ({"settings": ["model.translator.width=8"]}, "keeps the model as it is"),
        ({"settings": ["tuning.steps=none"]}, "either epochs or steps"),
        ({"recipe": "small"}, "Leave out --recipe"),
        ({"data": None}, "needs --data"),
        ({"unlabelled": "captures"}, "Give one of the two"),
        ({"start_from": room}, "not a model"),
        ({"run": stream_run.folder, "data": None}, "trained from nothing"),
    ):
        with pytest.raises(InputError, match=cause):
            make_request(**usual | change)


def test_another_or_a_damaged_starting_model_is_refused(tuned, trained, stream_export, tmp_path):
    with pytest.raises(InputError, match="started from another model"):
        copy_starting_model(StartingModel.find(trained.folder), tuned[0].folder)
    model = shutil.copytree(stream_export, tmp_path / "model")
    cut_off(next(model.glob("variables/*.data*")))
    with pytest.raises(InputError, match="variables: missing, cut off or changed"):
        copy_starting_model(StartingModel.find(model), tmp_path / "run")
    assert not (tmp_path / "run" / runs.START).exists()
