"""TF Serving's REST API: Predict, model status and model metadata."""

import asyncio
import ipaddress
import logging
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from typing import Any

import numpy as np
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from google.protobuf.json_format import MessageToDict
from grpc import StatusCode
from pydantic_core import from_json, to_json  # Fast, and they take NaN as TF Serving does.
from tensorflow_serving.apis.model_pb2 import ModelSpec

from w2b_tf.serving.server import tensors
from w2b_tf.serving.server.api import (
    MOST_AT_ONCE,
    MOST_BYTES,
    Backend,
    Message,
    RequestError,
    find_signature,
)
from w2b_tf.serving.server.connections import Connections

BODY_TIMEOUT_S = 30
_STATUS = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.FAILED_PRECONDITION: 400,
    StatusCode.NOT_FOUND: 404,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.UNAVAILABLE: 503,
    StatusCode.DEADLINE_EXCEEDED: 504,
}
_MODEL = "/v1/models/{name:[^/:]+}"
_PATHS = (_MODEL, _MODEL + "/versions/{version:[0-9]{1,18}}", _MODEL + "/labels/{label:[^/:]+}")


@asynccontextmanager
async def serve_rest(backend: Backend, host: str, port: int) -> AsyncIterator[None]:
    calls, connections = _Calls(backend), Connections()
    middlewares: list[Middleware] = [connections.in_use, calls.guard]
    if await _is_loopback(host):
        middlewares.append(_only_from_here(host))
    app = web.Application(client_max_size=MOST_BYTES, middlewares=middlewares)
    for path in _PATHS:
        app.router.add_get(path, calls.status)
        app.router.add_get(f"{path}/metadata", calls.metadata)
        app.router.add_post(f"{path}:predict", calls.predict)
    runner = web.AppRunner(app, shutdown_timeout=5)
    await runner.setup()
    try:
        with closing(await connections.listen(runner, host, port)):
            yield
    finally:
        await runner.cleanup()


async def _is_loopback(host: str) -> bool:
    found = await asyncio.get_running_loop().getaddrinfo(host, None)
    return all(ipaddress.ip_address(address[0]).is_loopback for *_, address in found)


def _only_from_here(host: str) -> Middleware:
    """Any web page can post to loopback, and read the answer once its own name leads there."""
    names = rf"localhost|127(\.\d+){{3}}|\[::1\]|{re.escape(host)}"
    # nginx sends its upstream's name, with no port, and the manual's upstream is `w2b`.
    here = re.compile(rf"w2b|(https?://)?({names})(:\d+)?", re.IGNORECASE | re.ASCII)

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        for header in ("Host", "Origin"):
            if not all(map(here.fullmatch, request.headers.getall(header, ()))):
                await _read(request)  # Or a client that is still sending may miss the answer.
                return _error(
                    403,
                    f"The {header} is not this computer. Call localhost or 127.0.0.1, or start "
                    "`w2b serve` with the --host that others are to call.",
                )
        return await handler(request)

    return check


class _Calls:
    def __init__(self, backend: Backend) -> None:
        self._backend, self._in_progress = backend, 0

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Limits the requests in progress, and turns each fault into `{"error": ...}`."""
        self._in_progress += 1
        try:
            if self._in_progress > MOST_AT_ONCE:
                return _error(503, f"{MOST_AT_ONCE} requests are in progress. Try again.")
            return await handler(request)
        except RequestError as error:
            return _error(_STATUS.get(error.code, 500), str(error))
        except web.HTTPRequestEntityTooLarge:
            return _error(413, f"The request is over {MOST_BYTES:,} bytes. Send fewer rows.")
        except web.HTTPException as error:
            calls = "GET /v1/models/NAME, GET .../metadata and POST ...:predict"
            return _error(error.status, f"{error.reason}. The calls are {calls}.")
        except TimeoutError:
            return _error(408, f"The body did not arrive within {BODY_TIMEOUT_S} s.")
        except (web.RequestPayloadError, ConnectionError):
            return _error(400, "The body is cut off, or not in its Content-Encoding.")
        except Exception:
            logging.exception("A request failed.")
            return _error(500, "The server failed. Its log has the cause.")
        finally:
            self._in_progress -= 1

    async def status(self, request: web.Request) -> web.Response:
        return _reply(_fields(await self._backend.status(_spec(request))))

    async def metadata(self, request: web.Request) -> web.Response:
        spec = _spec(request)
        spec.version.value, signatures = await self._backend.signatures(spec)
        by_name = {name: _fields(signature) for name, signature in signatures.items()}
        metadata = {"signature_def": {"signature_def": by_name}}
        return _reply({"model_spec": _fields(spec), "metadata": metadata})

    async def predict(self, request: web.Request) -> web.Response:
        spec, body = _spec(request), await _body(request)
        spec.signature_name = body.get("signature_name", "")
        signature = await find_signature(self._backend, spec)
        given = body["inputs"] if "inputs" in body else _columns(body["instances"])
        if not isinstance(given, dict):
            if len(signature.inputs) > 1:
                raise RequestError(f"The inputs must be named: {sorted(signature.inputs)}.")
            given = dict.fromkeys(signature.inputs, given)
        inputs = tensors.read_inputs(given, signature, tensors.from_json)
        _, outputs = await self._backend.run(spec, inputs)

        columns = {name: _listed(values) for name, values in outputs.items()}
        key = "outputs" if "inputs" in body else "predictions"
        if len(columns) == 1:
            return _reply({key: columns.popitem()[1]})
        if "inputs" in body:
            return _reply({key: columns})
        rows = zip(*columns.values(), strict=True)
        return _reply({key: [dict(zip(columns, row, strict=True)) for row in rows]})


def _spec(request: web.Request) -> Message:
    parts = request.match_info
    spec = ModelSpec(name=parts["name"], version_label=parts.get("label"))
    if "version" in parts:
        spec.version.value = int(parts["version"])
    return spec


async def _read(request: web.Request) -> bytes:
    if (request.content_length or 0) > MOST_BYTES:
        raise web.HTTPRequestEntityTooLarge(MOST_BYTES, request.content_length or 0)
    async with asyncio.timeout(BODY_TIMEOUT_S):
        return await request.read()


async def _body(request: web.Request) -> dict[str, Any]:
    text = await _read(request)
    try:
        body = from_json(text.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise RequestError(f"The body is not JSON in UTF-8: {error}.") from None
    if not isinstance(body, dict) or ("inputs" in body) == ("instances" in body):
        raise RequestError('The body must be an object with either "inputs" or "instances".')
    if not isinstance(body.get("signature_name", ""), str):
        raise RequestError('"signature_name" must be a string.')
    return body


def _columns(instances: Any) -> Any:
    if not isinstance(instances, list) or not instances:
        raise RequestError('"instances" must be a list with at least one row.')
    if not isinstance(instances[0], dict):
        return instances
    if not all(isinstance(row, dict) and row.keys() == instances[0].keys() for row in instances):
        raise RequestError('Every row of "instances" must name the same inputs.')
    return {name: [row[name] for row in instances] for name in instances[0]}


def _listed(values: np.ndarray) -> list:
    return [text.decode() for text in values] if values.dtype == object else values.tolist()


def _fields(message: Message) -> dict[str, Any]:
    return MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )


def _reply(body: dict[str, Any], status: int = 200) -> web.Response:
    return web.Response(body=to_json(body), status=status, content_type="application/json")


def _error(status: int, message: str) -> web.Response:
    return _reply({"error": message}, status)
