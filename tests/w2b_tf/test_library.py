import re

import keras
import numpy as np
import pytest

import w2b_tf
from data_pipeline.errors import InputError
from data_pipeline.simulate.dataset import simulate_dataset
from data_pipeline.store.points import Store
from tests.support import ROOT, TINY, facts, stage_weights
from w2b_tf.families.pose.data import PoseData
from w2b_tf.families.pose.scoring import predict
from w2b_tf.families.wave2body import presets
from w2b_tf.training.families import make_model
from w2b_tf.training.train import load_model


def test_the_guide_trains_and_exports_its_own_encoder_on_its_own_data(tmp_path, monkeypatch):
    (tmp_path / "takes").mkdir()
    for i, take in enumerate(simulate_dataset(people=4, frames=21).recordings[:4]):
        arrays = {"points": take.points, "lengths": take.lengths, "joints": take.poses.joints[:, 0]}
        np.savez(tmp_path / f"takes/{i}.npz", **arrays)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(presets.RECIPES, "small", presets.SMALL.changed(*TINY))
    script = {}
    guide = (ROOT / "docs/library.md").read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", guide, re.DOTALL)), script)

    run = script["run"]
    first = make_model(run.plan.spec, run.plan.seed).radar_tokenizer.encoder.mix.kernel
    assert not np.allclose(stage_weights(run, "radar_tokenizer")[first.path], first.numpy())
    data = PoseData(Store(run.data_folder()), "by_take")
    expected = predict(load_model(run), data, "test")
    for runtime in ("saved_model", "litert"):
        frames = w2b_tf.load("models/mine", runtime).predict(script["takes"][-1])
        joints = [people[0].joints for _, people in frames]
        np.testing.assert_allclose(joints, expected.joints, atol=1e-4)


def test_an_encoder_that_is_unknown_or_of_the_wrong_shape_is_named():
    def build(name):
        recipe = presets.SMALL.changed(*TINY, f"model.radar.encoder={name}")
        return make_model(recipe.spec(facts(attributes=2)))

    with pytest.raises(InputError, match="no Keras layer is registered as 'os>system'"):
        build("os>system")
    scope = keras.saving.custom_object_scope({"Unpooled": keras.layers.Dense})
    with scope, pytest.raises(InputError, match=r"must give 64 values a patch.*\(4, 64\)"):
        build("Unpooled")
