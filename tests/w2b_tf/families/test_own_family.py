"""A family from outside the package, in the one file that the manual shows."""

import re
import runpy

import numpy as np
import pytest

import w2b_tf
from data_pipeline.errors import InputError
from data_pipeline.store.points import read_prepared
from tests.support import ROOT, servers, w2b
from w2b_tf.training import registry
from w2b_tf.training.run import Run


@pytest.fixture
def own_family(monkeypatch):
    known = dict(registry._families())
    monkeypatch.setattr(registry, "_families", lambda: known)
    runpy.run_path(ROOT / "docs/examples/own_family.py")
    return known


def test_it_trains_is_scored_studied_exported_and_served(own_family, simulated, tmp_path, capsys):
    flags = "--recipe pointnet --set max_steps=60 --set width=16 --seed 0 --skip-costs"
    assert w2b(f"study --data {simulated} --out {tmp_path / 'study'} {flags}") == 0
    run = tmp_path / "study/runs/pointnet-cross_subject-0"
    fitted = w2b_tf.evaluate(run, "train")
    assert fitted["mpjpe_mm"] < 0.7 * fitted["mean_pose"]["mpjpe_mm"]
    version = w2b_tf.export(run, tmp_path / "model")

    test = Run(run).open_data().source("test").pieces[0].recording
    take = read_prepared(simulated, test)
    inputs, _ = next(iter(w2b_tf.dataset(run, batch=len(take))))
    expected = w2b_tf.load_model(run)(inputs)["joints"]

    del own_family["pointnet"]  # An export needs none of its code.
    with servers.in_thread(version.parent) as server:
        for estimator in (w2b_tf.load(version), w2b_tf.connect(f"127.0.0.1:{server.rest_port}")):
            joints = [people[0].joints for _, people in estimator.predict(take)]
            np.testing.assert_allclose(joints, expected, atol=1e-4)
    capsys.readouterr()
    assert w2b(f"evaluate {run}") == 1
    assert "family 'pointnet', which is not registered" in capsys.readouterr().err


def test_a_preset_cannot_take_anothers_name(own_family):
    family = own_family["pointnet"]
    family.presets = {"small": family.presets["pointnet"]}
    with pytest.raises(InputError, match="already a recipe 'small'"):
        registry.register(family)


def test_no_code_outside_the_families_names_one():
    names = (
        "Recipe|StreamRecipe|BaselineRecipe|HeatmapRecipe|Wave2Body|Stream|Baseline|HeatmapModel"
    )
    asking = re.compile(rf"isinstance\(.*\b({names})\b|(family|task)(\.name)? (==|!=|is) [\"A-Z]")
    sources = [p for p in (ROOT / "w2b_tf").rglob("*.py") if "families" not in p.parts]
    assert len(sources) > 100
    assert [path.name for path in sources if asking.search(path.read_text())] == []
