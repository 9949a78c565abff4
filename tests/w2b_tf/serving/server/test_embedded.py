"""What the embedded server does beyond the contract: limits, batching, and damaged versions."""

import asyncio
import gzip
import json
import shutil
import socket

import grpc
import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from data_pipeline.errors import InputError
from tests.support import cut_off, servers
from tests.support.servers import MODEL, predict_request, wait_until, windows
from w2b_tf.serving.server import embedded, rest
from w2b_tf.serving.server.api import MOST_BYTES, RequestError
from w2b_tf.serving.server.batcher import Batcher
from w2b_tf.serving.server.embedded import Embedded

PREDICT, INPUTS = f"{MODEL}:predict", windows(1)


@pytest.fixture(scope="module")
def server(first):
    with servers.in_thread(first.parent) as started:
        yield started


def with_input(**changes):
    return {"inputs": INPUTS | changes}


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        pytest.param(b" " * (MOST_BYTES + 1), 413, "4,194,304 bytes", id="large"),
        pytest.param([b" " * MOST_BYTES, b" "], 413, "4,194,304 bytes", id="chunked"),
        pytest.param(b"[" * 100_000, 400, "not JSON", id="deep"),
        (b"\xff\xfe", 400, "not JSON"),
        (b"", 400, "not JSON"),
        ({"inputs": [1]}, 400, "must be named"),
        ({"instances": [{"points": 1}, 2]}, 400, "same inputs"),
        ({"inputs": {}, "signature_name": "__saved_model_init_op"}, 400, "signatures are"),
        (with_input(points=json.loads("[" * 90 + "]" * 90)), 400, "points: must hold only"),
        (with_input(points=INPUTS["points"][..., :3]), 400, "[any, 4, any, 4], not [1, 4, 6, 3]"),
        (with_input(points=None), 400, "points: must hold only"),
        (with_input(points=3), 400, "points: its shape"),
        (with_input(points=[]), 400, "points: has 0 rows"),
        (with_input(points=["x" * 100_000] + [0] * 100_000), 400, "points: must hold only"),
        (with_input(lengths=[[1.5] * 4]), 400, "int32"),
        (with_input(lengths=[[True] * 4]), 400, "int32"),
        (with_input(lengths=[[2**40] * 4]), 400, "too large"),
    ],
)
def test_a_bad_body_is_refused_with_its_cause(server, body, status, words):
    code, answer = server.rest(PREDICT, body)
    assert code == status
    assert words in answer["error"]
    assert server.rest(PREDICT, with_input())[0] == 200


def test_the_limit_is_on_the_unpacked_body(server):
    packed = {"Content-Encoding": "gzip"}
    good = json.dumps(with_input(), default=np.ndarray.tolist).encode()
    bodies = gzip.compress(good), gzip.compress(good + b" " * MOST_BYTES), good
    assert [server.rest(PREDICT, body, packed)[0] for body in bodies] == [200, 413, 400]


@pytest.mark.parametrize(("path", "status"), [("/", 404), (PREDICT, 405)])
def test_another_call_is_told_the_right_ones(server, path, status):
    code, answer = server.rest(path)
    assert code == status
    assert ":predict" in answer["error"]


@pytest.mark.parametrize(
    "change", [{"points": [[[]] * 4], "lengths": [[0] * 4]}, {"points": [[[[1e300] * 4] * 6] * 4]}]
)
def test_clouds_that_json_cannot_shape_or_float32_cannot_hold_are_not_valid(server, change):
    assert server.rest(PREDICT, with_input(**change))[1]["outputs"]["valid"] == [False]


def test_stalled_clients_are_counted_and_then_dropped(server, monkeypatch):
    monkeypatch.setattr(rest, "MOST_AT_ONCE", 1)
    head = f"POST {PREDICT} HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n".encode()
    with socket.create_connection(("127.0.0.1", server.rest_port)) as stalled:
        stalled.sendall(head)
        wait_until(lambda: server.rest(MODEL)[0] == 503)
    wait_until(lambda: server.rest(MODEL)[0] == 200)
    monkeypatch.setattr(rest, "BODY_TIMEOUT_S", 0.01)
    with socket.create_connection(("127.0.0.1", server.rest_port)) as stalled:
        stalled.sendall(head)
        assert b" 408 " in stalled.recv(100)


def declaring(shape, **values):
    request = predict_request(INPUTS)
    tensor = request.inputs["points"]
    dims = [{"size": size} for size in shape]
    tensor.CopyFrom(type(tensor)(dtype=tensor.dtype, tensor_shape={"dim": dims}, **values))
    return request.SerializeToString()


@pytest.mark.parametrize(
    ("data", "code", "words"),
    [
        (declaring([1, 4, 10**10, 4], float_val=[1]), "INVALID_ARGUMENT", "1,048,576 values"),
        (declaring([1, 4, -1, 4]), "INVALID_ARGUMENT", "its shape"),
        (declaring([1, 4, 1, 4], tensor_content=b"123"), "INVALID_ARGUMENT", "do not fit"),
        (declaring([1, 4, 1, 4], float_val=[1] * 17), "INVALID_ARGUMENT", "do not fit"),
        (declaring([1], tensor_content=bytes(MOST_BYTES)), "RESOURCE_EXHAUSTED", "4194304"),
        (b"\xff\xff", "INVALID_ARGUMENT", "not a tensorflow.serving.PredictRequest"),
    ],
    ids=["vast", "negative", "cut off", "too many", "large", "no message"],
)
def test_a_bad_grpc_request_is_refused_with_its_cause(server, data, code, words):
    with server.channel() as channel:
        with pytest.raises(grpc.RpcError) as caught:
            channel.unary_unary("/tensorflow.serving.PredictionService/Predict")(data)
        assert caught.value.code().name == code
        assert words in caught.value.details()
        assert PredictionServiceStub(channel).Predict(predict_request(INPUTS)).outputs


def batched(run, each):
    async def all_at_once():
        batcher = Batcher()
        calls = (batcher(run, "serving_default", inputs) for inputs in each)
        return await asyncio.gather(*calls, return_exceptions=True)

    return asyncio.run(all_at_once())


def test_unequal_clouds_run_as_one_batch_and_padding_changes_nothing(first):
    servable, shapes = embedded.Servable(first), []
    each = [
        windows(rows, points, seed=points) for rows, points in ((1, 2), (2, 40), (1, 9), (1, 3))
    ]
    each[3]["lengths"][0, 0] = 4  # Past its own cloud, but not past the padding.

    def run(signature, inputs):
        shapes.append(inputs["points"].shape)
        return servable.run(signature, inputs)

    answers = batched(run, each)
    assert shapes == [(5, 4, 40, 4)]
    assert [answer["valid"].tolist() for answer in answers] == [[True], [True] * 2, [True], [False]]
    for inputs, answer in zip(each, answers, strict=True):
        alone = servable.run("serving_default", inputs)
        np.testing.assert_allclose(answer["joints"], alone["joints"], atol=1e-5)


def test_padding_cannot_multiply_the_work_and_a_fault_stays_with_its_request():
    shapes = []

    def run(signature, inputs):
        shapes.append(inputs["points"].shape[::2])
        if (inputs["lengths"] < 0).any():
            raise RequestError("refused")
        return {"lengths": inputs["lengths"]}

    each = [windows(1, 60_000), windows(100, 1), windows(30, 1), windows(2, 1)]
    each[3]["lengths"][:] = -1
    answers = batched(run, each)
    assert shapes == [(1, 60_000), (102, 1), (100, 1), (2, 1), (30, 1)]
    assert [len(answer["lengths"]) for answer in answers[:3]] == [1, 100, 30]
    assert isinstance(answers[3], RequestError)


def with_nan_weights(version):
    prefix = str(version / "variables" / "variables")
    reader = tf.train.load_checkpoint(prefix)
    kinds = reader.get_variable_to_dtype_map()
    values = {name: reader.get_tensor(name) for name in kinds}
    values |= {name: values[name] * np.nan for name in kinds if kinds[name] == tf.float32}
    names, slices = list(values), [""] * len(values)
    tensors = [tf.constant(values[name], kinds[name]) for name in names]
    tf.raw_ops.SaveV2(prefix=prefix, tensor_names=names, shape_and_slices=slices, tensors=tensors)


def test_damaged_versions_are_passed_over_until_they_are_mended(folder, first):
    weights = "variables/variables.data-00000-of-00001"
    with servers.in_thread(folder) as server:
        server.add(2, first, lambda path: cut_off(path / weights))
        server.add(3, first, with_nan_weights)
        (folder / "4").mkdir()
        wait_until(lambda: server.states() == {1: "AVAILABLE", 2: "END", 3: "END", 4: "END"})
        (entry,) = server.rest(f"{MODEL}/versions/3")[1]["model_version_status"]
        assert "no valid pose" in entry["status"]["error_message"]
        assert server.rest(f"{MODEL}/versions/3:predict", with_input())[0] == 404
        assert server.rest(PREDICT, with_input())[1]["outputs"]["valid"] == [True]

        shutil.copy(first / weights, folder / "2" / weights)
        server.wait_for(2)
        shutil.rmtree(folder / "2")
        server.wait_for(2, "END")


def test_the_last_version_goes_on_serving_if_its_folder_is_deleted(folder):
    model = Embedded(folder, "w2b")
    shutil.rmtree(folder)
    model.refresh()
    assert asyncio.run(model.signatures(predict_request({}).model_spec))[0] == 1
    with pytest.raises(InputError, match="no version that loads"):
        Embedded(folder, "w2b")
