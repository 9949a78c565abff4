"""Servers for the tests, each on ports of its own, and plain ways to call them."""

import asyncio
import http.client
import json
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from typing import NamedTuple

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis.predict_pb2 import PredictRequest

from tests.support import ROOT
from w2b_tf.serving.server.embedded import embedded
from w2b_tf.serving.server.rest import serve_rest
from w2b_tf.serving.server.rpc import serve_grpc

PATIENCE_S = 180
MODEL = "/v1/models/w2b"
STORED = ROOT / "tests/stored/format1/model"


class Server(NamedTuple):
    folder: object
    grpc_port: int
    rest_port: int

    @property
    def url(self):
        return f"http://127.0.0.1:{self.rest_port}"

    def rest(self, path, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.rest_port, timeout=PATIENCE_S)
        data = json.dumps(body, default=np.ndarray.tolist) if isinstance(body, dict) else body
        try:
            connection.request("GET" if body is None else "POST", path, data, headers or {})
            response = connection.getresponse()
            return response.status, json.loads(response.read())
        finally:
            connection.close()

    def channel(self):
        return grpc.insecure_channel(f"127.0.0.1:{self.grpc_port}", [("grpc.enable_http_proxy", 0)])

    def states(self):
        try:
            entries = self.rest(MODEL)[1].get("model_version_status", [])
        except ConnectionError:
            return {}
        return {int(entry["version"]): entry["state"] for entry in entries}

    def add(self, number, source, spoil=lambda path: None):
        draft = shutil.copytree(source, self.folder / ".draft")
        spoil(draft)
        draft.rename(self.folder / str(number))

    def wait_for(self, number, state="AVAILABLE"):
        wait_until(lambda: self.states().get(number) == state)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def in_thread(folder, backend=embedded, ports=None):
    server = Server(folder, *(ports or free_ports()))
    started, stop = threading.Event(), threading.Event()

    async def serve():
        async with (
            backend(folder, "w2b") as model,
            serve_grpc(model, f"127.0.0.1:{server.grpc_port}"),
            serve_rest(model, "127.0.0.1", server.rest_port),
        ):
            started.set()
            await asyncio.to_thread(stop.wait)

    thread = threading.Thread(target=asyncio.run, args=[serve()], daemon=True)
    thread.start()
    try:
        wait_until(lambda: started.is_set() or not thread.is_alive())
        yield server
    finally:
        stop.set()
        thread.join()


@contextmanager
def as_command(folder, *flags):
    server = Server(folder, *free_ports())
    ports = f"--port={server.grpc_port}", f"--rest_api_port={server.rest_port}"
    command = [sys.executable, "-m", "w2b_tf", "serve", folder, *ports, *flags]
    with subprocess.Popen(command, cwd=ROOT) as process:
        try:
            wait_until(lambda: process.poll() is not None or server.states().get(1) == "AVAILABLE")
            yield server
        finally:
            process.terminate()
    assert process.returncode == 0


def predict_request(inputs, signature="", name="w2b", version=None):
    request = PredictRequest(inputs={k: tf.make_tensor_proto(v) for k, v in inputs.items()})
    request.model_spec.name, request.model_spec.signature_name = name, signature
    if version is not None:
        request.model_spec.version.value = version
    return request


def windows(rows, points=6, seed=0):
    """For the tiny streaming models, whose window is four frames of four channels."""
    rng = np.random.default_rng(seed)
    return {
        "points": rng.normal((0, 2, 0, 0), 0.3, (rows, 4, points, 4)).astype("f"),
        "lengths": rng.integers(1, points + 1, (rows, 4), np.int32),
        "time_s": np.tile(np.float32([-0.3, -0.2, -0.1, 0]), (rows, 1)),
    }


def install_binary(monkeypatch, folder, script):
    """Puts a shell script first on PATH, as `tensorflow_model_server`."""
    binary = folder / "tensorflow_model_server"
    binary.write_text(f"#!/bin/sh\n{script}\n")
    binary.chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=":")


def free_ports() -> tuple[int, int]:
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        return a.getsockname()[1], b.getsockname()[1]
