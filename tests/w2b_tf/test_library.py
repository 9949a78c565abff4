import re

import keras
import numpy as np
import pytest

import w2b_tf
from data_pipeline.errors import InputError
from data_pipeline.simulate.dataset import simulate_dataset
from data_pipeline.store.points import Store
from tests.support import ROOT, TINY, TINY_STREAM, facts, make_model, stage_weights, w2b
from w2b_tf.families.pose.data import PoseData
from w2b_tf.families.wave2body import presets
from w2b_tf.inference.export import Export
from w2b_tf.inference.runtimes import RUNTIMES, load_runtime
from w2b_tf.training.loading import load_model
from w2b_tf.training.run import Run


def test_the_guide_trains_and_exports_its_own_encoder_on_its_own_data(tmp_path, monkeypatch):
    (tmp_path / "takes").mkdir()
    for i, take in enumerate(simulate_dataset(people=4, frames=21).recordings[:4]):
        arrays = {"points": take.points, "lengths": take.lengths, "joints": take.poses.joints[:, 0]}
        np.savez(tmp_path / f"takes/{i}.npz", **arrays)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(presets.PRESETS, "small", presets.SMALL.changed(*TINY))
    script = {}
    guide = (ROOT / "docs/library.md").read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", guide, re.DOTALL)), script)

    run = script["run"]
    first = load_model(run, ()).radar_tokenizer.encoder.mix.kernel
    assert not np.allclose(stage_weights(run, "radar_tokenizer")[first.path], first.numpy())
    data = PoseData(Store(run.data_folder()), "by_take")
    expected = run.plan.family.predict(load_model(run), data, "test")
    for runtime in ("saved_model", "litert"):
        frames = w2b_tf.load("models/mine", runtime).predict(script["takes"][-1])
        joints = [people[0].joints for _, people in frames]
        np.testing.assert_allclose(joints, expected.joints, atol=1e-4)


def test_an_encoder_that_is_unknown_or_of_the_wrong_shape_is_named():
    def build(name):
        recipe = presets.SMALL.changed(*TINY, f"model.radar.encoder={name}")
        return make_model(recipe, facts(attributes=2))

    with pytest.raises(InputError, match="no Keras layer is registered as 'os>system'"):
        build("os>system")
    scope = keras.saving.custom_object_scope({"Unpooled": keras.layers.Dense})
    with scope, pytest.raises(InputError, match=r"must give 64 values a patch.*\(4, 64\)"):
        build("Unpooled")


class MeanEncoder(keras.Layer):
    def __init__(self, width, **kwargs):
        super().__init__(**kwargs)
        self.each = keras.layers.Dense(width, activation="relu", name="each")

    def call(self, sets):
        return keras.ops.mean(self.each(sets), axis=1)


def test_a_study_trains_an_encoder_of_the_users_in_the_streaming_model(simulated, tmp_path):
    settings = (*TINY_STREAM, "max_steps=2", "model.radar.encoder=Mean")
    flags = f"--recipe stream --seed 0 --skip-costs {' '.join(f'--set {s}' for s in settings)}"
    with keras.saving.custom_object_scope({"Mean": MeanEncoder}):
        assert w2b(f"study --data {simulated} --out {tmp_path / 'study'} {flags}") == 0
        run = Run(tmp_path / "study/runs/stream-cross_subject-0")
        first, model = load_model(run, ()), load_model(run)
        version = w2b_tf.export(run, tmp_path / "model")
    assert not np.allclose(*(m.radar_tokenizer.encoder.each.kernel for m in (first, model)))

    export = Export.read(version)
    frame = export.card.example_inputs(points=5)["step"]
    points = {"points": frame["points"][:, None], "present": np.ones((1, 1, 5), "f")}
    expected = model(points | {"elapsed_s": frame["elapsed_s"][:, None]})["joints"][:, 0]
    for runtime in RUNTIMES:  # They pad the frame, and the model here does not.
        np.testing.assert_allclose(
            load_runtime(runtime, export)(frame)["joints"], expected, atol=1e-4
        )
