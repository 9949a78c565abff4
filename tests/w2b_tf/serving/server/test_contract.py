"""What TF Serving's REST guide (`api_rest.md`) and `apis/*.proto` promise, asked of each server.

The real binary is tried wherever it is on PATH. Its own ports open on every interface.
"""

import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis import get_model_metadata_pb2 as metadata_pb2
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest, ModelVersionStatus
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from tests.support import ROOT, cut_off, servers
from tests.support.servers import MODEL, predict_request, wait_until, windows
from w2b_tf.serving.server.stock import BINARY, relayed

FLAGS = {"embedded": ["--embedded"]}
if shutil.which(BINARY):
    FLAGS |= {"binary": ["--host=0.0.0.0"], "binary behind the relay": []}
PREDICT, INPUTS = f"{MODEL}:predict", windows(2)


@pytest.fixture(scope="module", params=[*FLAGS, "stand-in behind the relay"])
def server(request, first, tmp_path_factory):
    folder = shutil.copytree(first, tmp_path_factory.mktemp('a "quoted" é') / "1").parent
    with pytest.MonkeyPatch.context() as monkeypatch:
        if request.param in FLAGS:
            starting = servers.as_command(folder, *FLAGS[request.param])
        else:
            script = f'cd "{ROOT}"; exec "{sys.executable}" -m tests.support.stand_in "$@"'
            servers.install_binary(monkeypatch, tmp_path_factory.mktemp("bin"), script)
            starting = servers.in_thread(folder, relayed)
        with starting as started:
            yield started


@pytest.fixture
def channel(server):
    with server.channel() as opened:
        yield opened


@pytest.fixture
def stub(channel):
    return PredictionServiceStub(channel)


@pytest.fixture(scope="module")
def expected(reference):
    return reference.signatures["serving_default"](**INPUTS)


def same(found, expected):
    assert set(found) == set(expected)
    for name, values in expected.items():
        assert np.shape(found[name]) == values.shape
        np.testing.assert_allclose(found[name], values, atol=1e-5)


def arrays(response):
    return {name: tf.make_ndarray(tensor) for name, tensor in response.outputs.items()}


def code_of(call, request):
    with pytest.raises(grpc.RpcError) as caught:
        call(request)
    assert caught.value.details()
    return caught.value.code().name


@pytest.mark.skipif("binary" not in FLAGS, reason="tensorflow_model_server is not on PATH")
def test_the_binary_on_path_is_tf_serving():
    assert b"TensorFlow ModelServer" in subprocess.check_output([BINARY, "--version"])


@pytest.mark.parametrize("path", [MODEL, f"{MODEL}/versions/1"])
def test_rest_status(server, path):
    code, body = server.rest(path)
    fine = {"error_code": "OK", "error_message": ""}
    assert code == 200
    assert {"version": "1", "state": "AVAILABLE", "status": fine} in body["model_version_status"]


def test_rest_metadata(server):
    code, body = server.rest(f"{MODEL}/versions/1/metadata")
    assert (code, body["model_spec"]) == (
        200,
        {"name": "w2b", "signature_name": "", "version": "1"},
    )
    points = body["metadata"]["signature_def"]["signature_def"]["step"]["inputs"]["points"]
    assert points["dtype"] == "DT_FLOAT"
    assert [dim["size"] for dim in points["tensor_shape"]["dim"]] == ["-1", "-1", "4"]


@pytest.mark.parametrize("path", [PREDICT, f"{MODEL}/versions/1:predict"])
def test_columns_are_answered_in_columns(server, expected, path):
    code, body = server.rest(path, {"inputs": INPUTS})
    assert (code, list(body)) == (200, ["outputs"])
    same(body["outputs"], expected)


def test_rows_are_answered_in_rows(server, expected):
    instances = [{name: values[i] for name, values in INPUTS.items()} for i in range(2)]
    _, body = server.rest(PREDICT, {"instances": instances})
    assert len(body["predictions"]) == 2
    for i, row in enumerate(body["predictions"]):
        same(row, {name: values[i] for name, values in expected.items()})


@pytest.mark.parametrize(("key", "answer"), [("inputs", "outputs"), ("instances", "predictions")])
def test_a_lone_input_and_a_lone_output_go_unnamed(server, first, key, answer):
    _, body = server.rest(PREDICT, {"signature_name": "card", key: [0, 0]})
    assert body == {answer: [(first / "assets.extra/w2b.json").read_text()] * 2}


def test_the_exported_request_works(server, first):
    _, body = server.rest(PREDICT, (first / "assets.extra/request.json").read_bytes())
    assert body["outputs"]["valid"] == [True]


def test_empty_and_non_finite_clouds_are_not_valid(server, stub):
    inputs = windows(4)
    inputs["lengths"][0] = 0
    inputs["points"][1, 3, 0, 0], inputs["points"][2, 0, 0, 3] = np.nan, -np.inf
    by_rest = server.rest(PREDICT, {"inputs": inputs})[1]["outputs"]
    for found in (by_rest, arrays(stub.Predict(predict_request(inputs)))):
        assert list(found["valid"]) == [False, False, False, True]
        assert not np.any(found["joints"][:3])


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/v1/models/other", None, 404),
        ("/v1/models/other:predict", {"inputs": INPUTS}, 404),
        (f"{MODEL}/versions/77", None, 404),
        (f"{MODEL}/versions/77:predict", {"inputs": INPUTS}, 404),
        (f"{MODEL}/labels/none:predict", {"inputs": INPUTS}, 400),
        (PREDICT, '{"inputs": ', 400),
        (PREDICT, "[]", 400),
        (PREDICT, {}, 400),
        (PREDICT, {"inputs": INPUTS, "instances": []}, 400),
        (PREDICT, {"instances": []}, 400),
        (PREDICT, {"inputs": INPUTS, "signature_name": "other"}, 400),
        (PREDICT, {"inputs": INPUTS, "signature_name": 3}, 400),
        (PREDICT, {"inputs": {"points": INPUTS["points"]}}, 400),
        (PREDICT, {"inputs": INPUTS | {"lengths": [["a"] * 4] * 2}}, 400),
        (PREDICT, {"inputs": INPUTS | {"lengths": [[1] * 4, [1]]}}, 400),
        (PREDICT, {"inputs": INPUTS | {"lengths": [[1] * 4]}}, 400),
        (PREDICT, {"inputs": windows(129, points=1)}, 400),
    ],
)
def test_rest_errors_are_json_and_the_server_goes_on(server, path, body, status):
    code, answer = server.rest(path, body)
    assert (code, list(answer)) == (status, ["error"])
    assert server.rest(PREDICT, {"inputs": INPUTS})[0] == 200


def test_grpc_predict(stub, expected):
    response = stub.Predict(predict_request(INPUTS, version=1))
    same(arrays(response), expected)
    assert len(response.outputs["joints"].float_val) == 2 * 22 * 3
    spec = response.model_spec
    assert (spec.name, spec.version.value, spec.signature_name) == ("w2b", 1, "serving_default")


def test_grpc_output_filter_and_signature_name(stub):
    request = predict_request(INPUTS, "body_tokens")
    request.output_filter.append("codes")
    assert list(stub.Predict(request).outputs) == ["codes"]
    request.output_filter.append("other")
    assert code_of(stub.Predict, request) == "INVALID_ARGUMENT"


def test_grpc_status_and_metadata(channel, stub):
    spec = {"name": "w2b", "version": {"value": 1}}
    response = ModelServiceStub(channel).GetModelStatus(GetModelStatusRequest(model_spec=spec))
    (entry,) = response.model_version_status
    assert (entry.version, entry.state) == (1, ModelVersionStatus.AVAILABLE)

    request, found = (
        metadata_pb2.GetModelMetadataRequest(model_spec=spec),
        metadata_pb2.SignatureDefMap(),
    )
    assert code_of(stub.GetModelMetadata, request) == "INVALID_ARGUMENT"
    request.metadata_field.append("signature_def")
    assert stub.GetModelMetadata(request).metadata["signature_def"].Unpack(found)
    assert set(found.signature_def["serving_default"].inputs) == set(INPUTS)


@pytest.mark.parametrize(
    ("request_", "code"),
    [
        (predict_request(INPUTS, name="other"), "NOT_FOUND"),
        (predict_request(INPUTS, version=77), "NOT_FOUND"),
        (predict_request(INPUTS, "other"), "FAILED_PRECONDITION"),
        (predict_request({"points": INPUTS["points"]}), "INVALID_ARGUMENT"),
        (predict_request(INPUTS | {"time_s": np.zeros((2, 4))}), "INVALID_ARGUMENT"),
    ],
)
def test_grpc_errors(stub, request_, code):
    assert code_of(stub.Predict, request_) == code


def test_unequal_clouds_sent_at_once_get_their_own_answers(stub, reference):
    each = [windows(1 + i % 2, points=1 + 5 * i, seed=i) for i in range(12)]
    calls = [stub.Predict.future(predict_request(inputs)) for inputs in each]
    for inputs, call in zip(each, calls, strict=True):
        same(arrays(call.result()), reference.signatures["serving_default"](**inputs))


def test_a_new_version_takes_over_with_no_failure_and_a_broken_one_does_not(server, stub, first):
    answered = []

    def call_until_done():
        while not adding.done():
            time.sleep(0.02)
            assert server.rest(PREDICT, {"inputs": INPUTS})[0] == 200
            answered.append(stub.Predict(predict_request(INPUTS)).model_spec.version.value)

    def add():
        wait_until(lambda: answered)
        server.add(2, first)
        wait_until(lambda: 2 in answered)
        server.add(3, first, lambda path: cut_off(path / "saved_model.pb"))
        wait_until(lambda: 3 in server.states())

    with ThreadPoolExecutor(1) as pool:
        adding = pool.submit(add)
        call_until_done()
    adding.result()
    assert answered == sorted(answered)
    assert set(answered) == {1, 2}
    assert server.states()[3] != "AVAILABLE"
    assert stub.Predict(predict_request(INPUTS)).model_spec.version.value == 2
    assert server.rest(f"{MODEL}/metadata")[1]["model_spec"]["version"] == "2"
