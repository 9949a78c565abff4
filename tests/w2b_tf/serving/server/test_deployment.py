"""What the stock server is given: the files of an export, and the command that starts it."""

import re
import socket

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import (
    descriptor_pb2,
    descriptor_pool,
    message_factory,
    text_format,
    wrappers_pb2,
)
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from tests.support import ROOT, contents, servers, w2b
from tests.support.servers import free_ports
from w2b_tf.inference.export import SHIPPED
from w2b_tf.serving.server import configs
from w2b_tf.serving.server.ports import ServerPorts

WARM_UP = "assets.extra/tf_serving_warmup_requests"


def batching_parameters():
    """The message of TF Serving's `session_bundle_config.proto`, which its wheel leaves out."""
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(wrappers_pb2.DESCRIPTOR.serialized_pb)
    counts = "max_batch_size", "batch_timeout_micros", "max_enqueued_batches", "num_batch_threads"
    fields = [
        {"name": name, "number": number, "type_name": ".google.protobuf.Int64Value"}
        for number, name in enumerate(counts, start=1)
    ]
    fields.append({"name": "pad_variable_length_inputs", "number": 7, "type": "TYPE_BOOL"})
    pool.Add(
        descriptor_pb2.FileDescriptorProto(
            name="batching.proto",
            dependency=[wrappers_pb2.DESCRIPTOR.name],
            message_type=[{"name": "BatchingParameters", "field": fields}],
        )
    )
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("BatchingParameters"))()


def warm_up_requests(version):
    records = tf.data.TFRecordDataset(str(version / WARM_UP)).as_numpy_iterator()
    return [PredictionLog.FromString(record).predict_log.request for record in records]


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shipped")
    assert w2b(f"export --out {folder}") == 0
    return folder


def test_with_no_run_the_shipped_model_is_exported_ready_to_serve(shipped):
    assert contents(shipped / "1") == contents(SHIPPED / "1")
    assert (shipped / "request.json").is_file()
    assert "card" in [r.model_spec.signature_name for r in warm_up_requests(shipped / "1")]
    stored = b"".join(contents(shipped).values())
    assert len(stored) < 8e6
    assert not re.search(rb"(?<!\w)/(home|root|tmp|Users)/|site-packages", stored)


def test_the_configuration_parses_and_matches_the_compose_file(shipped):
    models = text_format.Parse((shipped / "models.config").read_text(), ModelServerConfig())
    (model,) = models.model_config_list.config
    assert (model.name, model.model_version_policy.latest.num_versions) == ("w2b", 2)
    batching = text_format.Parse((shipped / "batching.config").read_text(), batching_parameters())
    assert batching.pad_variable_length_inputs

    compose = (ROOT / "tools/compose.yaml").read_text()
    assert f"target: {model.base_path}\n" in compose
    for name in ("models.config", "batching.config"):
        assert f"_file={model.base_path}/{name}\n" in compose


def test_any_folder_name_survives_the_configuration():
    name = '/a "b" \\ é\n'
    models = text_format.Parse(configs.models_text("w2b", name), ModelServerConfig())
    assert models.model_config_list.config[0].base_path == name


def test_the_warm_up_runs_every_signature(first, reference):
    requests = warm_up_requests(first)
    assert sorted(r.model_spec.signature_name for r in requests) == sorted(reference.signatures)
    for request in requests:
        inputs = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
        outputs = reference.signatures[request.model_spec.signature_name](**inputs)
        assert all(outputs.get("valid", [True]))


@pytest.mark.parametrize("signature", ["serving_default", "step", "card"])
def test_requests_batch_by_the_stock_servers_rules(first, reference, signature):
    """It pads each tensor with its own first value, joins the rows, and splits the outputs."""
    (request,) = [r for r in warm_up_requests(first) if r.model_spec.signature_name == signature]
    whole = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
    each = [dict(whole) for _ in range(3)]
    for inputs, size, length in zip(each, (3, 8, 1), (3, 8, 0), strict=True):
        if "points" in inputs:
            inputs["points"] = inputs["points"][..., :size, :] + np.float32(0.3)
            inputs["lengths"] = np.full_like(inputs["lengths"], length)

    def padded(values, like):
        widths = [(0, most - size) for most, size in zip(like.shape, values.shape, strict=True)]
        return np.pad(values, widths, constant_values=values.flat[0])

    call = reference.signatures[signature]
    together = call(
        **{k: np.concatenate([padded(i[k], v) for i in each]) for k, v in whole.items()}
    )
    for row, inputs in enumerate(each):
        for name, alone in call(**inputs).items():
            assert len(together[name]) == 3
            assert together[name][row].numpy() == pytest.approx(alone[0].numpy(), abs=1e-5)


@pytest.mark.parametrize("everywhere", [False, True])
def test_the_binary_gets_ports_of_its_own_only_if_asked(
    folder, tmp_path, monkeypatch, capsys, everywhere
):
    servers.install_binary(monkeypatch, tmp_path, f'echo "$@" > "{tmp_path}/flags"; exit 3')
    monkeypatch.setattr(ServerPorts, "check", lambda self: None)
    (folder / "batching.config").write_text("# edited")
    grpc, rest = free_ports()
    host = "--host 0.0.0.0" if everywhere else ""

    assert w2b(f"serve {folder} --port {grpc} --rest_api_port {rest} {host}") == 1

    assert "tensorflow_model_server stopped with status 3" in capsys.readouterr().err
    flags = dict(flag.split("=") for flag in (tmp_path / "flags").read_text().split())
    ports = int(flags["--port"]), int(flags["--rest_api_port"])
    assert ports == ((grpc, rest) if everywhere else (0, 0))
    assert flags["--batching_parameters_file"] == str(folder / "batching.config")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("{folder} --port {used} --rest_api_port 0", "already in use. Choose another --port"),
        ("{folder} --port 0 --rest_api_port {used}", "Choose another --rest_api_port"),
        ("{folder} --port {used} --rest_api_port {used}", "must differ"),
        ("{folder} --port 70000", "1 to 65535"),
        ("{folder} --host=", "--host is empty"),
        ("{folder} --model_name a/b", "letters, digits"),
        ("{folder}/1", "Give the folder that holds the versions"),
        ("{folder}/none", "no such folder"),
    ],
)
def test_serve_refuses_at_once_with_the_remedy(first, capsys, line, words):
    with socket.create_server(("127.0.0.1", 0)) as used:
        assert w2b("serve " + line.format(folder=first.parent, used=used.getsockname()[1])) == 1
    assert words in capsys.readouterr().err
