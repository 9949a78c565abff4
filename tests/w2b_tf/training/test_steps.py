from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import softmax

from data_pipeline.loading.batching import distributed
from data_pipeline.simulate.heatmaps.scenes import simulate_rooms
from data_pipeline.store.points import Store
from tests.support import STAGES, make_model, ops_reference, stage_of
from tests.support.probe import assert_shared_out, probe
from tests.w2b_tf.families.heatmap.test_stages import FACTS, stored, tiny
from w2b_tf.families.pose.data import PoseData
from w2b_tf.families.wave2body.radar_stage import choose_hidden
from w2b_tf.training import hardware
from w2b_tf.training.distributed.workers import Workers
from w2b_tf.training.input_pipeline import make_pipeline
from w2b_tf.training.loading import load_model
from w2b_tf.training.steps import StepFunctions
from w2b_tf.training.tracing import optimised_for

NO_DROPOUT = [f"model.{part}.dropout=0" for part in ("radar", "body", "translator")]
NO_AUGMENTATION = [f"translator.{name}=0" for name in ("scale", "shift_m", "point_dropout")]


@pytest.fixture(scope="session")
def two_replicas():
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


@pytest.fixture(scope="module")
def rooms(tmp_path_factory):
    return stored(simulate_rooms(1, clip_frames=8), tmp_path_factory.mktemp("rooms"))


@pytest.fixture
def make_stage(trained, simulated, monkeypatch):
    plan = trained.plan

    def make(name, *settings):
        if name == "radar_tokenizer":  # Without attention, no shown patch would reach the loss.
            settings += ("model.radar.layers=1",)
        recipe = plan.recipe.changed(*NO_DROPOUT, *settings)
        monkeypatch.setattr(trained, "plan", replace(plan, recipe=recipe))
        data = PoseData(Store(simulated), "cross_subject")
        with hardware.precision_scope(hardware.precision(recipe.runtime)):
            return stage_of(name, load_model(trained), data, recipe)

    return make


@optimised_for(steps=4)
def take_steps(make_stage, name, count, strategy=None, xla=False, settings=()):
    """The weights before and after, and each step's losses and gradient norm."""
    strategy = strategy or tf.distribute.get_strategy()
    with strategy.scope():
        stage = make_stage(name, f"{name}.clip_norm=0.01", *settings)
        step = StepFunctions(stage, strategy, xla).training(encoded=False)
    before = {w.path: w.numpy() for w in stage.model.weights}
    batches = make_pipeline(stage, stage.examples("train"), True, 0).shuffled
    figures = []
    for i, batch in enumerate(distributed(strategy, 16, partial(batches, 16, 0, range(count)))):
        measures, norm = step(batch, tf.constant(i), tf.fill([len(stage.rates)], 1e-3))
        figures.append([norm, *(total / weight for total, weight in measures.losses.values())])
    return before, {w.path: w.numpy() for w in stage.model.weights}, np.array(figures)


@pytest.fixture(scope="module")
def plain_steps():
    return {}


@pytest.fixture
def plainly(make_stage, plain_steps):
    """A stage's four steps on one replica, in float32 and without XLA, taken only once."""

    def steps(name):
        if name not in plain_steps:
            plain_steps[name] = take_steps(make_stage, name, 4)
        return plain_steps[name]

    return steps


def assert_same_training(found, expected):
    np.testing.assert_allclose(found[2], expected[2], rtol=1e-3)
    for name, values in expected[1].items():
        # A key's bias has no true gradient, so Adam magnifies its rounding noise.
        if not name.endswith("key/bias"):
            np.testing.assert_allclose(found[1][name], values, atol=1e-4, err_msg=name)


@pytest.mark.parametrize(
    ("name", "trains"),
    [
        ("radar_tokenizer", {"radar_tokenizer", "radar_decoder"}),
        ("body_tokenizer", {"body_tokenizer"}),
        ("translator", {"translator"}),
        ("localization", {"radar_tokenizer", "translator", "localizer"}),
    ],
)
def test_two_replicas_equal_one_and_frozen_parts_keep_every_bit(
    make_stage, plainly, two_replicas, name, trains
):
    one = plainly(name)
    two = take_steps(make_stage, name, 4, two_replicas)
    assert_same_training(two, one)
    for before, after, _ in (one, two):
        changed = {k.split("/")[0] for k in before if before[k].tobytes() != after[k].tobytes()}
        assert changed == trains


@pytest.mark.parametrize(
    ("name", "stage"),
    [
        ("rfpose", "pose"),
        ("rfmask", "detector"),
        *(("two_view_detr", s) for s in ("detector", "masks")),
    ],
)
def test_two_replicas_equal_one_on_heatmaps(two_replicas, rooms, name, stage):
    def make(stage, *settings):
        recipe = tiny(name, f"{stage}.gain=0", *settings)
        model = make_model(recipe, FACTS)
        return stage_of(stage, model, rooms, recipe)

    one, two = (take_steps(make, stage, 2, strategy) for strategy in (None, two_replicas))
    assert_same_training(two, one)


def test_replicas_share_out_examples_and_draw_their_own_numbers(two_replicas, tmp_path):
    assert_shared_out(probe(Workers(two_replicas), tmp_path))


@pytest.mark.parametrize(
    ("name", "devices"),
    [("radar_tokenizer", 1), ("radar_tokenizer", 2), ("body_tokenizer", 1), ("localization", 1)],
)
def test_a_step_with_xla_forced_on_equals_one_without(
    make_stage, plainly, two_replicas, name, devices
):
    strategy = two_replicas if devices == 2 else None
    compiled = take_steps(make_stage, name, 1, strategy, xla=True)
    np.testing.assert_allclose(compiled[2], plainly(name)[2][:1], rtol=1e-3)


@pytest.mark.parametrize("name", [name for name in STAGES if name != "translator"])
def test_a_mixed_precision_step_is_close_to_float32(make_stage, plainly, name):
    full = plainly(name)[2][:1]
    mixed = take_steps(make_stage, name, 1, settings=["runtime.precision=bfloat16"])[2]
    assert not np.array_equal(mixed, full)
    np.testing.assert_allclose(mixed[:, 1:], full[:, 1:], rtol=0.1)


def first_batch(stage):
    feed = make_pipeline(stage, stage.examples("train"), False, 0)
    return next(iter(feed.ordered(4)))


def test_the_radar_loss_is_equation_2_and_uses_the_native_op(make_stage):
    stage = make_stage("radar_tokenizer")
    batch = first_batch(stage)
    hidden = batch["hidden"].numpy()
    rebuilt, real = stage._rebuild(batch, False).numpy()[hidden], batch["patches"].numpy()[hidden]
    measure = tf.function(stage.measure, autograph=False).get_concrete_function(batch, False)
    losses = {
        k: float(total / weight) for k, (total, weight) in measure(batch, False).losses.items()
    }

    chamfer = np.mean(list(map(ops_reference.chamfer, rebuilt[..., :3], real[..., :3])))
    assert losses["chamfer"] == pytest.approx(chamfer, rel=1e-4)
    assert losses["attributes"] == pytest.approx(np.mean((rebuilt - real)[..., 3:] ** 2), rel=1e-4)
    assert "W2b>Chamfer" in {op.type for op in measure.graph.get_operations()}

    peeking = {**batch, "patches": tf.where(hidden[..., None, None], 9.0, batch["patches"])}
    np.testing.assert_array_equal(stage._rebuild(peeking, False).numpy()[hidden], rebuilt)


def test_the_final_losses_are_equations_6_and_9(make_stage):
    stage = make_stage("localization", "localization.joint_loss=squared")
    batch = first_batch(stage)
    outputs, joints = stage.model(batch), batch["joints"].numpy()
    pose = joints - joints[:, :1]
    expected = {
        "embedding": outputs["embeddings"] - stage.model.body_tokenizer.encode(pose),
        "pose": outputs["pose"] - pose,
        "root": outputs["root"] - joints[:, 0],
        "joints": outputs["joints"] - joints,
    }
    for name, (total, weight) in stage.measure(stage.encode_frozen(batch), False).losses.items():
        assert float(total / weight) == pytest.approx(
            np.mean(np.square(expected.pop(name))), rel=1e-4
        )
    assert not expected


def test_sixty_percent_of_present_patches_are_hidden_and_at_least_one():
    present = np.arange(96) < np.array([[96], [10], [1], [0]])
    hidden = choose_hidden(present, 0.6, tf.constant([0, 1])).numpy()
    assert hidden.sum(axis=1).tolist() == [58, 6, 1, 0]
    assert not (hidden & ~present).any()


def test_frozen_outputs_are_kept_only_where_they_would_repeat(make_stage):
    def feed(*settings, cache_bytes=1e9):
        stage = make_stage("translator", *settings)
        return stage, make_pipeline(stage, stage.examples("train"), True, cache_bytes)

    assert not feed()[1].encoded
    (stage, kept), (_, too_big) = feed(*NO_AUGMENTATION), feed(*NO_AUGMENTATION, cache_bytes=1e3)
    assert kept.encoded
    assert not too_big.encoded
    cached, live = (next(iter(f.shuffled(16, 0, range(13, 14)))) for f in (kept, too_big))
    for name in ("tokens", "targets", "joints"):
        np.testing.assert_allclose(cached[name], stage.encode_frozen(live)[name], atol=1e-5)
    assert not feed(*NO_AUGMENTATION, "input.max_points=20")[1].encoded


def test_soft_decoding_mixes_codes_by_their_distance(make_stage):
    stage = make_stage("translator", "translator.soft_temperature=0.05")
    body = stage.model.body_tokenizer
    predicted = stage._predict(stage.encode_frozen(first_batch(stage)), training=False)
    mixes = []
    for book, part in zip(body.codebooks, body.by_part(predicted["embeddings"]), strict=True):
        codes = book.codes.numpy()
        distances = np.square(part.numpy()[:, :, None] - codes).sum(axis=-1)
        mixes.append(softmax(-distances / 0.05, axis=-1) @ codes)
    expected = body.decode(np.concatenate(mixes, axis=1))
    np.testing.assert_allclose(predicted["pose"], expected, atol=1e-4)
    assert not np.allclose(expected, body.decode(body.quantize(predicted["embeddings"])[0]))
