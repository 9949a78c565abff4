import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from data_pipeline.store.points import Store
from tests.support import ROOT, TINY, contents, w2b
from w2b_tf.families.pose.data import PoseData
from w2b_tf.inference.export import LITERT, Export
from w2b_tf.inference.runtimes import load_runtime
from w2b_tf.models.grouping import group
from w2b_tf.serving import export as exporter
from w2b_tf.serving.export.writer import Graphs, traced, write_untrained
from w2b_tf.training.loading import load_model
from w2b_tf.training.registry import family_of, recipe_named


@pytest.fixture(scope="module")
def windows(trained, simulated):
    data = PoseData(Store(simulated), "cross_subject")
    batch = data.windows(trained.plan.recipe.input, "test").load(np.arange(0, 105, 5))
    return {name: batch[name] for name in ("points", "lengths", "time_s")}


@pytest.fixture(scope="module")
def keras_outputs(trained, windows):
    model = load_model(trained)
    return model(group(model.spec, windows))


@pytest.fixture(scope="module")
def saved(exported):
    return tf.saved_model.load(str(exported))


def test_tensorflows_cpp_loader_gets_the_keras_joints(exported, windows, keras_outputs):
    bazel = shutil.which("bazel") or shutil.which("bazel", path=ROOT / ".venv/bin")
    if not bazel:
        pytest.skip("no Bazel to build the C++ program with")
    command = [bazel, "run", "//tests/w2b_tf/serving/export:run_saved_model", "--", exported]
    numbers = " ".join(str(value) for values in windows.values() for value in values.ravel())
    result = subprocess.run(
        [*command, *map(str, windows["points"].shape)],
        input=numbers,
        cwd=ROOT,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    joints = np.array(result.stdout.split(), float).reshape(-1, 22, 3)
    assert np.linalg.norm(joints - keras_outputs["joints"], axis=-1).max() < 1e-4


def test_the_export_has_stock_ops_only_and_no_body_encoder(trained, exported):
    graph = SavedModel.FromString((exported / "saved_model.pb").read_bytes()).meta_graphs[0]
    functions = graph.graph_def.library.function
    used = {node.op for function in functions for node in function.node_def}
    assert "TopKV2" in used
    assert not [op for op in used if "W2b" in op or "PyFunc" in op]
    served = (data for path, data in contents(exported).items() if path.stem != "origin")
    stored = b"".join(served)
    body = load_model(trained).body_tokenizer
    for mlp, kept in ((body.decoders[0], True), (body.encoders[0], False)):
        assert (mlp.steps[1].bias.numpy().tobytes() in stored) == kept


def test_the_export_can_be_trained_on_and_names_no_folder_of_this_machine(trained, exported):
    assert (exported / "assets.extra" / "origin.json").is_file()
    stored = b"".join(contents(exported.parent).values())
    for folder in (ROOT, sys.prefix, exported.parent.parent, trained.folder):
        assert str(folder).encode() not in stored


def test_body_tokens_are_the_keras_codes(saved, windows, keras_outputs):
    found = saved.signatures["body_tokens"](**windows)
    np.testing.assert_array_equal(found["codes"], keras_outputs["ids"])


def test_padding_and_bad_neighbours_change_nothing(saved, windows, keras_outputs):
    points = np.pad(windows["points"][:3], [(0, 0), (0, 0), (0, 9), (0, 0)], constant_values=np.nan)
    lengths = windows["lengths"][:3].copy()
    lengths[0], points[1, -1, 0, 0] = 0, np.inf
    call = saved.signatures["serving_default"]
    found = call(points=points, lengths=lengths, time_s=windows["time_s"][:3])
    assert found["valid"].numpy().tolist() == [False, False, True]
    np.testing.assert_array_equal(found["joints"][:2], 0)
    np.testing.assert_allclose(found["joints"][2], keras_outputs["joints"][2], atol=1e-5)


def test_the_example_request_works(saved, exported):
    request = json.loads((exported.parent / "request.json").read_text())
    call = saved.signatures[request["signature_name"]]
    types = call.structured_input_signature[1]
    found = call(**{k: tf.constant(v, types[k].dtype) for k, v in request["inputs"].items()})
    assert found["valid"].numpy().tolist() == [True]
    assert found["joints"].shape == (1, 22, 3)


@pytest.mark.parametrize(
    ("runtime", "unwanted"), [("saved_model", "w2b_tf.ops"), (None, "tensorflow")]
)
def test_loading_imports_no_model_code(exported, runtime, unwanted):
    script = f"""
import sys, w2b_tf
print(len(w2b_tf.load({str(exported.parent)!r}, {runtime!r}).step([[0, 2.4, 0, 0, 20]], 0.0)))
print([name for name in sys.modules if name.startswith(("w2b_tf.models", {unwanted!r}))])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1\n[]\n"


def test_int8_is_smaller_and_keeps_close_to_float32(
    trained, exported, windows, keras_outputs, tmp_path
):
    assert w2b(f"export {trained.folder} --out {tmp_path} --int8") == 0

    export = Export.read(tmp_path)
    assert export.card.int8
    assert (export.version / LITERT).stat().st_size < 0.6 * (exported / LITERT).stat().st_size
    network = load_runtime("litert", export)
    joints = network(windows)["joints"]
    assert 0 < np.median(np.linalg.norm(joints - keras_outputs["joints"], axis=-1)) < 0.01
    alone = network({name: values[3:4] for name, values in windows.items()})["joints"]
    np.testing.assert_allclose(alone[0], joints[3], atol=1e-6)


@pytest.mark.parametrize(
    ("run", "words"),
    [("", "--int8 needs a RUN"), (ROOT / "tests/stored/format1/baseline_run", "Leave out --int8")],
)
def test_int8_is_refused_where_it_would_change_nothing(run, words, tmp_path, capsys):
    assert w2b(f"export {run} --out {tmp_path / 'model'} --int8") == 1
    assert words in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_model_that_litert_lacks_an_op_for_still_exports(tmp_path, monkeypatch, caplog, capfd):
    recipe = recipe_named("small").changed(*TINY)
    graph = traced(lambda x: {"y": tf.math.digamma(x["x"])}, {"x": [1]})
    signature = traced(lambda x: {"y": x["x"] + 1}, {"x": [1]})
    graphs = Graphs({"body_tokens": signature}, [], [graph])
    monkeypatch.setattr(family_of(recipe), "export_graphs", lambda model: graphs)

    write_untrained(recipe, tmp_path)

    export = Export.read(tmp_path)
    assert export.card.runtimes == ("saved_model",)
    assert load_runtime("saved_model", export)({"x": np.ones(1, np.float32)})["y"] == 2
    assert "cannot take Digamma, so this export runs only with TensorFlow" in caplog.text
    assert "tf.Digamma" not in capfd.readouterr().err


def test_versions_are_added_whole_and_nothing_is_replaced(trained, exported, tmp_path, monkeypatch):
    folder = shutil.copytree(exported.parent, tmp_path / "model")
    (folder / "1").rename(folder / "9")
    for name in ("request.json", "models.config", "batching.config"):
        (folder / name).write_text("edited")
    before = contents(folder)

    def fail_half_way(owner, draft, signatures):
        shutil.copytree(exported, draft, dirs_exist_ok=True)
        raise OSError("disk full")

    monkeypatch.setattr("tensorflow.saved_model.save", fail_half_way)
    with pytest.raises(OSError, match="disk full"):
        exporter.export(trained, folder)
    assert contents(folder) == before

    monkeypatch.undo()
    assert exporter.export(trained, folder) == folder / "10"
    assert before.items() <= contents(folder).items()
