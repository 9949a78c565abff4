"""The server among silent clients, failing requests and other sites' pages."""

import asyncio
import logging
import socket
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress

import pytest
from tensorflow_serving.apis.get_model_status_pb2 import (
    GetModelStatusRequest,
    GetModelStatusResponse,
)
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub

from tests.support import servers
from tests.support.servers import MODEL, wait_until
from w2b_tf.serving.server import connections, main, rpc
from w2b_tf.serving.server.ports import ServerPorts


class StatusOnly:
    async def status(self, spec):
        if spec.name != "w2b":
            raise RuntimeError("a fault of the server's")
        return GetModelStatusResponse(model_version_status=[{"version": 1, "state": "AVAILABLE"}])


@asynccontextmanager
async def status_only(folder, name):
    yield StatusOnly()


@contextmanager
def silent(port, count=1):
    with ExitStack() as stack:
        address = ("127.0.0.1", port)
        yield [stack.enter_context(socket.create_connection(address)) for _ in range(count)]


def is_dropped(client):
    with suppress(BlockingIOError):
        with suppress(ConnectionError):
            while client.recv(4096, socket.MSG_DONTWAIT):
                pass
        return True
    return False


@pytest.fixture(autouse=True)
def _little_patience(monkeypatch):
    monkeypatch.setattr(servers, "PATIENCE_S", 20)


@pytest.fixture(scope="module")
def server():
    with servers.in_thread(None, status_only) as started:
        yield started


@pytest.mark.parametrize("sent", [b"", b"GET / HT", b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"])
def test_a_client_with_no_request_in_progress_is_dropped(server, monkeypatch, sent):
    monkeypatch.setattr(connections, "IDLE_S", 0.05)
    with silent(server.rest_port) as (client,):
        client.sendall(sent)
        wait_until(lambda: is_dropped(client))


def test_silent_clients_make_way_for_one_with_a_request(monkeypatch):
    monkeypatch.setattr(connections, "most_connections", lambda: 16)
    with servers.in_thread(None, status_only) as server, silent(server.rest_port, 50) as clients:
        assert server.rest(MODEL)[0] == 200
        wait_until(lambda: sum(map(is_dropped, clients)) == 50 - 15)


def test_grpc_bounds_and_drops_silent_clients(monkeypatch):
    monkeypatch.setattr(rpc, "most_connections", lambda: 4)
    monkeypatch.setattr(rpc, "HANDSHAKE_S", 1)
    with servers.in_thread(None, status_only) as server, silent(server.grpc_port, 10) as clients:
        # A client that is let in is sent the server's settings.
        assert sum(bool(client.recv(1)) for client in clients) <= 5
        wait_until(lambda: all(map(is_dropped, clients)))
        with server.channel() as channel:
            request = GetModelStatusRequest(model_spec={"name": "w2b"})
            assert ModelServiceStub(channel).GetModelStatus(request, 20, wait_for_ready=True)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "LocalHost:9000"}, 200),
        ({"Host": "[::1]:8501", "Origin": "http://localhost:3000"}, 200),
        ({"Host": "w2b"}, 200),
        ({"Host": "w2b:8501"}, 403),
        ({"Host": "example.com:8501"}, 403),
        ({"Host": "127.0.0.1.example.com"}, 403),
        ({"Origin": "https://example.com"}, 403),
        ({"Origin": "http://localhost.example.com"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_on_loopback_only_this_computers_names_are_answered(server, headers, status):
    assert server.rest(MODEL, headers=headers)[0] == status
    assert (server.rest(f"{MODEL}:predict", b"{}", headers)[0] == 403) == (status == 403)


def test_a_fault_that_clients_repeat_is_logged_once(monkeypatch, caplog):
    port = servers.free_ports()[0]

    async def serve_and_call(*_):
        async with main.serve_rest(StatusOnly(), "127.0.0.1", port):
            for _ in range(5):
                call = servers.Server(None, 0, port).rest
                assert (await asyncio.to_thread(call, "/v1/models/other"))[0] == 500

    monkeypatch.setattr(main, "_serve", serve_and_call)
    monkeypatch.setattr(main.gc, "freeze", lambda: None)
    main.serve(None, "w2b", ServerPorts("127.0.0.1", 0, port), use_stock=False)
    assert [record.levelno for record in caplog.records] == [logging.ERROR]
