"""What needs a trained streaming model: its stages, its scores and its export."""

import json
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

import w2b_tf
from data_pipeline.mounting import LEVEL_HEIGHT_M, Mounting
from data_pipeline.preparation import write_store
from data_pipeline.records import XYZ, Dataset, Piece
from data_pipeline.simulate.dataset import simulate_recording
from data_pipeline.simulate.scenes import simulate_activity
from data_pipeline.simulate.settings import Radar
from data_pipeline.skeletons import MARS_19
from data_pipeline.store.points import Store
from tests.support import TINY_STREAM, copy_run, stage_of, stage_weights, w2b
from tests.support.speed import with_grappler
from w2b_tf.families.stream.data import StreamData
from w2b_tf.families.stream.prediction import predict
from w2b_tf.families.stream.presets import STREAM
from w2b_tf.inference.export import Export
from w2b_tf.inference.runtimes import RUNTIMES, load_runtime
from w2b_tf.models.frames import cap_frames
from w2b_tf.training.loading import load_model
from w2b_tf.training.registry import family_of
from w2b_tf.training.request import make_request
from w2b_tf.training.train import train

SCENE = simulate_recording(50, "march", 12)


@pytest.fixture(scope="module")
def model(stream_run):
    return load_model(stream_run)


@pytest.fixture(scope="module")
def data(simulated):
    return StreamData(Store(simulated), "cross_subject")


def test_each_stage_keeps_only_what_it_trains(stream_run):
    kept = {
        stage: {name.split("/")[0] for name in stage_weights(stream_run, stage)}
        for stage in stream_run.plan.recipe.stages()
    }
    assert kept == {
        "radar_tokenizer": {"radar_tokenizer", "radar_decoder"},
        "body_tokenizer": {"body_tokenizer"},
        "translator": {"radar_tokenizer", "translator"},
        "localization": {"radar_tokenizer", "translator", "localizer"},
        "calibration": {"calibration"},
    }


def test_a_stage_on_anothers_model_and_steps_equals_one_trained_alone_with_a_head_start(
    stream_run, tmp_path, monkeypatch
):
    alone = copy_run(stream_run, tmp_path / "run", without=["calibration"])
    monkeypatch.setattr("w2b_tf.families.stream.data.POOLED_FRAMES", 0)
    with with_grappler():
        assert w2b(f"train --run {alone.folder}") == 0
    runs = alone, stream_run
    np.testing.assert_equal(*(stage_weights(run, "calibration") for run in runs))
    np.testing.assert_equal(*(run.result("calibration").validation for run in runs))


def test_calibration_takes_localizations_steps_unless_a_setting_changes_them(
    stream_run, model, data
):
    def shares(setting):
        recipe = stream_run.plan.recipe.changed(f"calibration.{setting}")
        ours, earlier = (stage_of(n, model, data, recipe) for n in ("calibration", "localization"))
        return ours.has_steps_of(earlier)

    assert shares("steps=7")
    assert not any(map(shares, ("pose_weight=2", "clip_norm=2", "optimizer=adamw")))


def test_calibration_measures_a_training_person_whom_its_twin_never_sees(stream_run, data):
    stage = stage_of("calibration", load_model(stream_run), data, stream_run.plan.recipe)
    held_out, trained_on = stage.examples("validation"), stage.examples("train")
    newest = [held_out.places(i)[0][-1] for i in range(len(held_out))]
    assert {data.store.entry_at(position).subject for position in newest} == {"person1"}
    assert len(trained_on) == 5 * 21  # Person 0's frames. Persons 2 and 3 validate and test.

    twin = stage.model
    twin.localizer.radius.steps[-1].bias.assign(np.full(22, -20.0))  # No radius of its own.
    widening = stage.kept_weights({})["calibration/stranger_m"]
    batch = {k: tf.constant(v) for k, v in held_out.load(np.arange(len(held_out))).items()}
    batch = stage.prepare({**batch, "weight": tf.ones(len(held_out))}, [0, 0], training=False)
    errors = np.linalg.norm(stage.predict(batch)["joints"] - batch["joints"], axis=-1)
    errors = errors[batch["joint_weights"].numpy()[..., 0] > 0]
    np.testing.assert_allclose(widening, np.quantile(errors, 0.9, axis=0) * 0.75**0.5, rtol=0.01)


def stage_with(stream_run, model, data, *settings):
    stage = stage_of("translator", model, data, stream_run.plan.recipe.changed(*settings))
    examples = stage.examples("validation").load(np.arange(8))
    return stage, {k: tf.constant(v) for k, v in examples.items()} | {"weight": tf.ones(8)}


def test_only_simulated_people_get_the_extra_change_of_height(stream_run, model, data):
    changes = ("variation.share=1", "variation.scale=0", "variation.simulated_height_m=0.3")
    stage, batch = stage_with(stream_run, model, data, *changes)
    batch["simulated"] = tf.range(8) < 4
    varied = stage.prepare(batch, tf.constant([0, 1]), training=True)
    lifts = np.abs(varied["joints"][:, -1, 0, 2] - batch["joints"][:, -1, 0, 2])
    assert 0.1 < lifts[:4].max() <= 0.3
    np.testing.assert_allclose(lifts[4:], 0, atol=1e-5)


def test_the_bone_loss_is_the_mean_gap_to_the_true_lengths(stream_run, model, data):
    stage, batch = stage_with(stream_run, model, data, "translator.bone_weight=1")
    batch = stage.prepare(batch, [0, 0], training=False)
    (parents, children), joints = np.array(data.skeleton.bones).T, batch["joints"].numpy()
    true = np.linalg.norm(joints[:, :, children] - joints[:, :, parents], axis=-1)
    gaps = np.abs(stage.predict(batch)["frame_lengths"].numpy() - true)
    total, count = stage.measure(batch, training=False).losses["bones"]
    known = batch["joint_weights"].numpy().all(axis=-1)
    assert float(total / count) == pytest.approx(gaps[known].mean(), rel=1e-4)


def striding(stream_run, model, data, predicted_lead, true_lead):
    """The legs' losses, for someone whose left leg is so far ahead in each of four frames."""
    stage, _ = stage_with(stream_run, model, data, "translator.stride_weight=1")

    def poses(leads):
        joints = np.tile(SCENE.poses.joints[0, 0] * (1, 0, 1), (1, 4, 1, 1)).astype("f")
        joints[0, :, data.skeleton.parts[0][1:], 1] -= leads
        return tf.constant(joints)

    losses = stage._leg_losses(poses(predicted_lead), poses(true_lead), tf.ones([1, 4]))
    return [float(total / count) for total, count in (losses["stride"], losses["rhythm"])]


def test_the_rhythm_loss_forgives_swapped_legs_but_not_a_limp(stream_run, model, data):
    steps = np.array([0.4, -0.4, 0.4, -0.4])
    for found, expected in ((steps, [0, 0]), (-steps, [0.6, 0]), (abs(steps), [0.3, 0.4])):
        assert striding(stream_run, model, data, found, steps) == pytest.approx(expected, abs=1e-3)


def test_labels_with_no_place_say_nothing_of_the_root(stream_run, model, data):
    stage = stage_of("localization", model, data, stream_run.plan.recipe)
    _, raw = stage_with(stream_run, model, data)

    def loss(placed, shift_m):
        batch = raw | {"placed": tf.fill([8], placed), "joints": raw["joints"] + shift_m}
        total, count = stage.measure(stage.prepare(batch, [0, 0], False), False).losses["joints"]
        return float(total / count)

    assert loss(False, 2.0) == pytest.approx(loss(False, 0.0), abs=1e-5)
    assert loss(True, 2.0) > loss(True, 0.0) + 2


def test_anywhere_mixes_in_other_radars_and_keeps_its_long_stages(simulated, tmp_path):
    plain = replace(SCENE, points=SCENE.points[:, :3], channels=XYZ, intensity=None)
    write_store(Dataset([plain], root_aligned=True), tmp_path / "labelled", "test")
    write_store(Dataset([replace(SCENE, poses=None)]), tmp_path / "upright", "test")
    stages = ("translator", "localization", "calibration")
    settings = [*TINY_STREAM, *(f"{s}.{v}" for s in stages for v in ("frames=4", "steps=3"))]
    extra = {kind: [tmp_path / kind] for kind in ("labelled", "upright")}
    run = train(make_request(tmp_path / "run", simulated, None, "anywhere", settings, **extra))

    keys, without = run.plan.stage_keys(), replace(run.plan, labelled=(), upright=()).stage_keys()
    assert [s for s in keys if keys[s] != without[s]] == ["localization", "calibration"]
    mixture = stage_of("localization", load_model(run), run.open_data(), run.plan.recipe).examples(
        "train"
    )
    batch = mixture.load(np.arange(len(mixture)))
    assert [np.mean(~batch["placed"]), batch["unlabelled"].mean()] == pytest.approx(
        [0.28, 0.04], abs=0.01
    )
    assert not batch["joint_valid"][batch["unlabelled"]].any()
    assert not batch["points"][~batch["placed"]][..., 3].any()


def test_evaluation_scores_every_frame_as_the_exported_step_would(model, data, stream_export):
    scored = predict(model, data, "test")
    pieces = data.source("test").pieces
    assert scored.positions.tolist() == data.store.all_positions(pieces).tolist()

    sequences = data.sequences(model.spec.input, data.source("test"))
    step, state = load_runtime("saved_model", Export.read(stream_export)), zero_state(model, 1)
    for i in range(pieces[0].stop):
        frame = sequences.load(np.array([i]))
        newest = {name: frame[name][:, -1] for name in ("points", "lengths", "elapsed_s")}
        result = step(newest | state)
        state = {name: result[name] for name in state}
    np.testing.assert_allclose(result["joints"][0], scored.joints[i], atol=1e-4)
    np.testing.assert_allclose(result["radius"][0], scored.radius[i], atol=1e-4)


def test_the_report_says_how_often_the_radius_holds(stream_run, model, data, capsys):
    assert w2b(f"evaluate {stream_run.folder} --json") == 0
    scored = predict(model, data, "test")
    errors = np.linalg.norm(scored.joints - data.store.labels(scored.positions)[0], axis=-1)
    radius = json.loads(capsys.readouterr().out)["radius"]
    assert radius["coverage"] == pytest.approx(np.mean(errors <= scored.radius), abs=1e-3)


def zero_state(model, batch):
    return {name: np.zeros((batch, width), "f") for name, width in model.spec.state_widths.items()}


def windows(batch):
    """Of the model's four frames, some over its cap of 24 points and some empty."""
    rng = np.random.default_rng(0)
    points = (rng.normal(0, 0.3, (batch, 4, 40, 4)) + np.array([0, 2, 0, 0])).astype("f")
    lengths = rng.choice([0, 3, 24, 40], (batch, 4)).astype("i")
    lengths[:, 2] = 30
    points[np.arange(40) >= lengths[..., None]] = np.nan
    return points, lengths, np.tile(np.float32([0, 0.1, 0.05, 0.2]), (batch, 1))


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_stepping_equals_keras_and_the_window_signature(model, stream_export, runtime):
    points, lengths, elapsed_s = windows(6)
    raw = {"points": tf.constant(points), "lengths": lengths, "elapsed_s": elapsed_s}
    frames = cap_frames(raw, 24)
    expected = model({name: frames[name] for name in ("points", "present", "elapsed_s")})

    step, state = load_runtime(runtime, Export.read(stream_export)), zero_state(model, 6)
    for i in range(4):
        frame = {"points": points[:, i], "lengths": lengths[:, i], "elapsed_s": elapsed_s[:, i]}
        result = step(frame | state)
        state = {name: result[name] for name in state}
        assert result["valid"].tolist() == lengths[:, : i + 1].any(axis=1).tolist()

    time_s = elapsed_s.cumsum(axis=1) - elapsed_s.sum(axis=1, keepdims=True)
    saved = tf.saved_model.load(str(stream_export))
    whole = saved.signatures["serving_default"](points=points, lengths=lengths, time_s=time_s)
    for name in ("joints", "radius"):
        np.testing.assert_allclose(result[name], expected[name][:, -1], atol=1e-4)
        np.testing.assert_allclose(whole[name], expected[name][:, -1], atol=1e-4)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_bad_frame_is_invalid_and_spares_the_state_and_the_batch(model, stream_export, runtime):
    points, lengths, elapsed_s = (values[:, 2].copy() for values in windows(5))
    step = load_runtime(runtime, Export.read(stream_export))
    frame = {"points": points, "lengths": lengths, "elapsed_s": elapsed_s}
    first = step(frame | zero_state(model, 5))
    state = {name: first[name] for name in model.spec.state_widths}
    points[1, 0, 3], lengths[2], lengths[3], elapsed_s[4] = np.inf, 41, -1, np.nan

    second = step(frame | state)

    assert second["valid"].tolist() == [True, False, False, False, False]
    assert not second["joints"][1:].any()
    for name, before in state.items():
        np.testing.assert_allclose(second[name][1:], before[1:], atol=1e-6)


def test_a_later_frame_never_changes_an_earlier_pose(stream_export):
    estimator, points = w2b_tf.load(stream_export), SCENE.points.copy()
    points[SCENE.lengths[:8].sum() :, 0] += 0.2
    a, b = (
        [[p.joints.tolist() for p in people] for _, people in estimator.predict(scene)]
        for scene in (SCENE, replace(SCENE, points=points))
    )
    assert a[7]
    assert [x == y for x, y in zip(a, b, strict=True)] == [True] * 8 + [False] * 4


def test_the_origin_is_in_the_frame_that_the_model_sees(tmp_path):
    wall = Mounting(2.2, 25)
    take = simulate_activity("squat", 3, Radar(mounting=wall), MARS_19, 1)
    write_store(Dataset([take], {"s": {"train": [Piece(take.name, 0, 30)]}}), tmp_path / "d", "x")
    statistics, _ = family_of(STREAM).find_statistics(
        StreamData(Store(tmp_path / "d"), "s"), STREAM
    )
    above_floor = wall.to_room(take.poses.joints[:, 0, 0]).mean(axis=0)
    np.testing.assert_allclose(statistics.origin, above_floor - (0, 0, LEVEL_HEIGHT_M), atol=2e-3)
