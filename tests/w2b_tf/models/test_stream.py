from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf

from data_pipeline.skeletons import MARS_19
from tests.support import TINY_STREAM, facts
from w2b_tf.families.stream.presets import ANYWHERE
from w2b_tf.layers.memory import TimedGru, running_mean
from w2b_tf.models.bones import with_lengths
from w2b_tf.models.frames import pack_frames
from w2b_tf.models.stream.network import Stream

RNG = np.random.default_rng(0)
FACTS = replace(facts(attributes=1, origin=(0, 2, 0)), bone_lengths=(0.2,) * 18)


@pytest.fixture(scope="module")
def model():
    return Stream(ANYWHERE.changed(*TINY_STREAM).spec(FACTS))


def frames(count=6):
    rng = np.random.default_rng(1)
    present = np.arange(10) < rng.integers(1, 11, (3, count, 1))
    points = rng.normal((0, 2, 0, 0), 0.3, (3, count, 10, 4)) * present[..., None]
    elapsed_s = rng.uniform(0.03, 0.2, (3, count))
    return {
        k: v.astype("f")
        for k, v in {"points": points, "present": present, "elapsed_s": elapsed_s}.items()
    }


def test_over_one_period_the_memory_is_keras_own_gru():
    tokens, memory = RNG.normal(size=(2, 5, 3)).astype("f"), RNG.normal(size=(2, 4)).astype("f")
    ours, theirs = TimedGru(4), keras.layers.GRU(4, return_sequences=True)
    found = ours(tokens, np.ones((2, 5), "f"), memory)
    theirs.build(tokens.shape)
    biases = np.stack([ours.from_input.bias, ours.from_memory.bias])
    theirs.set_weights([ours.from_input.kernel, ours.from_memory.kernel, biases])
    np.testing.assert_allclose(
        found, theirs(tokens, initial_state=[tf.constant(memory)]), atol=1e-5
    )


def test_two_half_periods_of_the_same_input_are_one_whole():
    gru, token, memory = TimedGru(4), RNG.normal(size=(1, 1, 3)).astype("f"), np.ones((1, 4), "f")
    gru(token, np.ones((1, 1), "f"), memory)
    gru.from_memory.kernel.assign(np.zeros((4, 12)))
    halves = gru(token.repeat(2, axis=1), np.full((1, 2), 0.5, "f"), memory)
    np.testing.assert_allclose(
        halves[:, 1], gru(token, np.ones((1, 1), "f"), memory)[:, 0], atol=1e-6
    )


def test_the_memorys_own_gradient_is_the_automatic_one():
    gru = TimedGru(4)
    tokens, memory = (tf.constant(RNG.normal(size=s), "float32") for s in [(2, 5, 3), (2, 4)])
    periods, weights = RNG.choice([0, 0.3, 1, 2], (2, 5)).astype("f"), RNG.normal(size=(2, 5, 4))

    def gradients(looped):
        with tf.GradientTape() as tape:
            tape.watch([tokens, memory])
            loss = tf.reduce_sum(gru(tokens, periods, memory, looped=looped) * weights)
        return tape.gradient(loss, [tokens, memory, *(w.value for w in gru.trainable_weights)])

    expected = gradients(False)
    for found in (tf.function(gradients)(True), gradients(True)):
        for own, automatic in zip(found, expected, strict=True):
            np.testing.assert_allclose(own, automatic, atol=1e-5)


def test_packed_points_give_the_same_joints_and_gradients_as_padded_ones(model):
    given, results = frames(), []
    given["present"][1, 2] = given["present"][2, -1] = 0
    for inputs in (given, pack_frames(given)):
        with tf.GradientTape() as tape:
            joints = model(inputs)["joints"]
        results.append([joints, *tape.gradient(joints, model.radar_tokenizer.trainable_weights)])
    for padded, packed in zip(*results, strict=True):
        np.testing.assert_allclose(packed, padded, atol=1e-4, rtol=1e-4)


def test_hints_in_the_state_count_as_hints_for_each_frame(model):
    hints = np.float32([[1, 1, 0.5]] * 3)
    from_state = model(frames() | {"state_scene": hints})
    from_frames = model(frames() | {"hints": hints[:, None].repeat(6, axis=1)})
    np.testing.assert_allclose(from_state["joints"], from_frames["joints"], atol=1e-6)
    np.testing.assert_array_equal(from_state["state_scene"], hints)
    assert np.abs(from_state["joints"] - model(frames())["joints"]).max() > 1e-4


def test_the_running_mean_follows_its_recurrence():
    values, weights, fading = (RNG.uniform(size=s).astype("f") for s in [(1, 7, 2), (1, 7), (1, 7)])
    means, state = running_mean(values, weights, fading, np.float32([[5, 6, 2]]))
    mean, total = np.array([5, 6]), 2
    for i in range(7):
        total *= np.exp(-fading[0, i])
        mean = (mean * total + weights[0, i] * values[0, i]) / (total + weights[0, i])
        total += weights[0, i]
        np.testing.assert_allclose(means[0, i], mean, rtol=1e-5)
    np.testing.assert_allclose(state[0], [*mean, total], rtol=1e-5)


def test_new_lengths_leave_every_bone_its_direction():
    pose, lengths = RNG.normal(size=(2, 19, 3)).astype("f"), RNG.uniform(0.1, 0.5, 18).astype("f")
    changed = np.asarray(with_lengths(MARS_19, pose, lengths))
    for (parent, joint), length in zip(MARS_19.bones, lengths, strict=True):
        bone = pose[:, joint] - pose[:, parent]
        expected = length * bone / np.linalg.norm(bone, axis=1, keepdims=True)
        np.testing.assert_allclose(changed[:, joint] - changed[:, parent], expected, atol=1e-5)
    assert not changed[:, 0].any()


def test_stepping_frame_by_frame_equals_the_sequence(model):
    given, state = frames(), {}
    whole = model(given)
    for i in range(6):
        step = model({name: values[:, i : i + 1] for name, values in given.items()} | state)
        state = {name: step[name] for name in model.spec.state_widths}
        np.testing.assert_allclose(step["joints"][:, 0], whole["joints"][:, i], atol=1e-4)


def test_a_later_frame_changes_nothing_earlier(model):
    changed = frames()
    changed["points"][:, 4:] *= 1.3
    a, b = (model(given)["joints"].numpy() for given in (frames(), changed))
    assert (a == b).all(axis=(0, 2, 3)).tolist() == [True] * 4 + [False] * 2


def test_empty_frames_hold_the_pose(model):
    given = frames()
    given["present"][:, 3:] = given["points"][:, 3:] = 0
    joints = model(given)["joints"]
    np.testing.assert_allclose(joints[:, 5], joints[:, 2], atol=1e-6)


def test_anywhere_ignores_the_place(model):
    moved = frames()
    moved["points"] = (moved["points"] + np.float32([1, 1.5, 0, 0])) * moved["present"][..., None]
    found = model(moved)["joints"] - (1, 1.5, 0)
    np.testing.assert_allclose(found, model(frames())["joints"], atol=1e-4)


def test_the_pose_comes_through_the_codes(model):
    before = model(frames())["pose"].numpy()
    book = model.body_tokenizer.codebooks[0].codes
    kept = book.numpy()
    book.assign(np.ones_like(kept))
    moved = np.abs(model(frames())["pose"] - before).max(axis=(0, 1, 3)) > 1e-5
    book.assign(kept)
    assert np.flatnonzero(moved).tolist() == list(MARS_19.parts[0])


def test_the_config_rebuilds_it(model):
    assert Stream.from_config(model.get_config()).spec == model.spec
