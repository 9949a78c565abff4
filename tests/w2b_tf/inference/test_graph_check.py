"""An export whose graph could do more than compute is refused before any of it runs."""

import asyncio
import shutil

import flatbuffers
import keras
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import w2b_tf
from data_pipeline.captures import point_csv
from data_pipeline.errors import InputError
from tests.support import ROOT, numbered_recording, servers, w2b
from tests.support.servers import STORED
from w2b_tf.inference.allowed_ops import COMPUTING
from w2b_tf.inference.export import LITERT, SHIPPED, versions
from w2b_tf.inference.graph_check import checked_graph
from w2b_tf.serving.export.writer import Graphs, traced, write_untrained
from w2b_tf.serving.server import embedded, servable
from w2b_tf.serving.server.checked_versions import checked_versions
from w2b_tf.training.registry import family_of, recipe_named

REFUSAL = "not loaded, because it has"


def edited(source, version, edit):
    shutil.copytree(source, version)
    saved = SavedModel.FromString((version / "saved_model.pb").read_bytes())
    edit(saved)
    (version / "saved_model.pb").write_bytes(saved.SerializeToString())
    return version


def node(graph, name):
    return next(each for each in graph.graph_def.node if each.name == name.partition(":")[0])


def function(graph, part):
    return next(f for f in graph.graph_def.library.function if part in f.signature.name)


def saver(graph):
    return node(graph, graph.saver_def.save_tensor_name)


def writing_to(path):
    def edit(saved):
        with tf.Graph().as_default() as extra:
            tf.io.write_file(str(path), "replaced", name="write")
        graph = saved.meta_graphs[0]
        graph.graph_def.node.extend(extra.as_graph_def().node)
        node(graph, "NoOp").input.append("^write")  # The init op.

    return edit


@pytest.fixture
def mine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "mine.txt").write_text("mine")
    return path


def test_tensorflows_own_loader_does_run_such_a_graph(tmp_path, mine):
    version = edited(STORED / "1", tmp_path / "1", writing_to(mine))
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.compat.v1.saved_model.load(session, ["serve"], str(version))
    assert mine.read_text() == "replaced"


@pytest.mark.parametrize(
    "line",
    [
        "predict capture.csv --model model --out poses.csv",
        "live capture.csv --model model",
        "view capture.csv --model model --out poses.gif",
        "serve model --embedded --port 0 --rest_api_port {port}",
        "serve model --port 0 --rest_api_port {port}",
        "train --from model --data data --run run",
    ],
)
def test_every_command_refuses_a_graph_that_writes_a_file(
    tmp_path, mine, monkeypatch, capsys, caplog, line
):
    edited(SHIPPED / "1", tmp_path / "model/1", writing_to(mine))
    point_csv.write(tmp_path / "capture.csv", numbered_recording("capture", [1, 2, 3]))
    servers.install_binary(monkeypatch, tmp_path, "touch started")
    before = set(tmp_path.iterdir())
    assert w2b(line.format(port=servers.free_ports()[0])) == 1
    assert f"saved_model.pb: {REFUSAL} WriteFile" in capsys.readouterr().err + caplog.text
    assert mine.read_text() == "mine"
    assert set(tmp_path.iterdir()) == before


def in_function(op):
    return lambda graph: function(graph, "signature_wrapper").node_def.add(name="extra", op=op)


def calling(name, nodes):
    nodes.add(name="extra", op="PartitionedCall").attr["f"].func.name = name


def saving(graph):
    return function(graph, "traced_save").signature.name


def restoring_another_file(graph):
    nodes = function(graph, "traced_restore").node_def
    next(each for each in nodes if each.op == "RestoreV2").input[0] = "Const:output:0"


EDITS = {
    **{
        op: (in_function(op), op)
        for op in ("ReadFile", "PyFuncStateless", "PrintV2", "DebugIdentity", "SaveV2", "RestoreV2")
    },
    "an op as a function": (lambda g: calling("WriteFile", g.graph_def.node), "WriteFile"),
    "in the saver": (
        lambda g: function(g, "traced_save").node_def.add(op="WriteFile"),
        "WriteFile",
    ),
    "init op saves": (lambda g: node(g, "NoOp").input.append(f"^{saver(g).name}"), "SaveV2"),
    "main op saves": (
        lambda g: g.collection_def["saved_model_main_op"].node_list.value.append(saver(g).name),
        "SaveV2",
    ),
    "signature saves": (
        lambda g: setattr(g.signature_def["step"].outputs["x"], "name", f"{saver(g).name}:0"),
        "SaveV2",
    ),
    "restoring saves": (lambda g: setattr(g.saver_def, "restore_op_name", saver(g).name), "SaveV2"),
    "node saves": (lambda g: calling(saving(g), g.graph_def.node), "SaveV2"),
    "function saves": (
        lambda g: calling(saving(g), function(g, "signature_wrapper").node_def),
        "SaveV2",
    ),
    "object saves": (lambda g: g.object_graph_def.concrete_functions[saving(g)], "SaveV2"),
    "saver stands in": (lambda g: function(g, "traced_save").attr["api_implements"], "SaveV2"),
    "another file": (restoring_another_file, "RestoreV2"),
    "another init op": (lambda g: g.collection_def["legacy_init_op"], "legacy_init_op"),
}


@pytest.mark.parametrize(("edit", "part"), EDITS.values(), ids=EDITS)
def test_load_refuses_it_wherever_it_lies(tmp_path, edit, part):
    version = edited(STORED / "1", tmp_path / "1", lambda saved: edit(saved.meta_graphs[0]))
    with pytest.raises(InputError, match=f"{REFUSAL} .*{part}"):
        w2b_tf.load(version, "saved_model")


@pytest.mark.parametrize("op", ["ReadFile", "PyFuncStateless", "PrintV2"])
def test_litert_would_not_run_it_but_refuses_the_export_too(tmp_path, op):
    version = edited(STORED / "1", tmp_path / "1", lambda s: in_function(op)(s.meta_graphs[0]))
    with pytest.raises(InputError, match=f"{REFUSAL} {op}"):
        w2b_tf.load(version, "litert")


def test_a_second_graph_in_the_file_is_checked_too(tmp_path):
    def edit(saved):
        saved.meta_graphs.add().graph_def.node.add(op="WriteFile")

    with pytest.raises(InputError, match=REFUSAL):
        w2b_tf.load(edited(STORED / "1", tmp_path / "1", edit))


def test_litert_refuses_ops_that_it_would_hand_to_tensorflow(tmp_path):
    path = shutil.copytree(STORED / "1", tmp_path / "1") / LITERT
    model, builder = schema.ModelT.InitFromPackedBuf(path.read_bytes()), flatbuffers.Builder()
    model.operatorCodes.append(code := schema.OperatorCodeT())
    code.customCode = "FlexWriteFile"
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    with pytest.raises(InputError, match=f"{REFUSAL} FlexWriteFile"):
        w2b_tf.load(tmp_path / "1", "litert")


def test_the_embedded_server_passes_over_such_a_new_version(tmp_path, mine, monkeypatch):
    monkeypatch.setattr(servable, "warm_up_inputs", lambda card: {})  # It takes seconds.
    shutil.copytree(STORED / "1", tmp_path / "model/1")
    model = embedded.Embedded(tmp_path / "model", "w2b")
    edited(STORED / "1", tmp_path / "model/2", writing_to(mine))
    model.refresh()
    assert asyncio.run(model.signatures(servers.predict_request({}).model_spec))[0] == 1
    assert mine.read_text() == "mine"


def test_the_stock_server_sees_only_versions_that_pass(tmp_path, mine, monkeypatch):
    monkeypatch.setattr(embedded, "POLL_S", 0.02)
    source, seen = tmp_path / "model", tmp_path / "seen"
    shutil.copytree(STORED / "1", source / "1")

    async def add_versions():
        async with checked_versions(source, seen), asyncio.timeout(servers.PATIENCE_S):
            edited(STORED / "1", source / "2", writing_to(mine))
            shutil.copytree(STORED / "1", source / "3")
            shutil.copy(source / "2/saved_model.pb", source / "1")
            while list(versions(seen)) != [1, 3] or not (seen / "3/saved_model.pb").exists():
                await asyncio.sleep(0.02)

    asyncio.run(add_versions())
    assert (seen / "1/saved_model.pb").read_bytes() == (STORED / "1/saved_model.pb").read_bytes()


def test_export_does_not_write_what_load_would_refuse(tmp_path, monkeypatch):
    def printing(inputs):
        tf.print(inputs["points"])
        return inputs

    recipe = recipe_named("mars_cnn").changed("model.filters=2,2", "model.hidden=4")
    graphs = Graphs({"serving_default": traced(printing, {"points": [None]})}, [])
    monkeypatch.setattr(family_of(recipe), "export_graphs", lambda model: graphs)
    with pytest.raises(InputError, match="Not exported: the model has PrintV2"):
        write_untrained(recipe, tmp_path / "1")


def test_stored_and_shipped_exports_pass():
    found = [*(ROOT / "tests/stored").rglob("saved_model.pb"), SHIPPED / "1/saved_model.pb"]
    assert len(found) >= 3
    assert all(checked_graph(path.parent) for path in found)


def test_ordinary_keras_layers_pass(tmp_path):
    layers = keras.layers
    x = points = keras.Input((8, 4))
    for layer in (
        layers.Conv1DTranspose(4, 2),
        layers.SeparableConv1D(4, 2, activation="gelu"),
        layers.BatchNormalization(),
        layers.GroupNormalization(2),
        layers.Dropout(0.5),
        layers.UpSampling1D(),
        layers.AveragePooling1D(2),
        layers.LSTM(4, return_sequences=True),
        layers.PReLU(),
    ):
        x = layer(x)
    x = x + layers.Embedding(4, 4)(keras.ops.argmax(x, -1))
    model = keras.Model(points, layers.MultiHeadAttention(2, 2)(x, x))
    owner = tf.Module()
    call = traced(lambda inputs: {"y": model(inputs["x"])}, {"x": [None, 8, 4]})
    owner.weights = list(call.variables)
    tf.saved_model.save(owner, str(tmp_path), call)
    assert checked_graph(tmp_path)


def test_no_allowed_op_takes_a_path_or_a_callback():
    """By TensorFlow's own definitions, in which those are strings."""
    from tensorflow.python.framework import op_def_registry

    for op in map(op_def_registry.get, COMPUTING):
        assert tf.string.as_datatype_enum not in [argument.type for argument in op.input_arg]
        names = {attribute.name for attribute in op.attr}
        assert not names & {"token", "filename", "output_stream", "debug_urls"}, op.name
