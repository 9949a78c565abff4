"""Calls TF Serving's REST API. Unlike its gRPC stubs, that needs no TensorFlow."""

import http.client
from typing import Any
from urllib.parse import quote, urlsplit

import numpy as np
from pydantic_core import from_json, to_json  # Fast, and they take NaN as TF Serving does.

from data_pipeline.errors import InputError
from data_pipeline.windows import Arrays
from w2b_tf.inference.card import Card
from w2b_tf.inference.export import CARD_INPUT, MODEL_NAME, card_as, parse_card

TIMEOUT_S = 10
MOST_REPLY_BYTES = 16 << 20
_DTYPES: dict[str, type] = {"valid": bool, "codes": np.int32}


class UnavailableError(InputError):
    """The server, or the version, is not there just now."""


class Client:
    """One connection to one model. It is always direct: `http_proxy` and the like are not read."""

    def __init__(self, server: str) -> None:
        """`server` is `[http[s]://]HOST[:PORT][/v1/models/NAME]`."""
        try:
            parts = urlsplit(server if "://" in server else f"http://{server}")
            host = parts.hostname
            if parts.scheme not in ("http", "https") or not host or parts.username:
                raise ValueError(server)
            if "://" not in server and not parts.port:
                parts = parts._replace(netloc=f"{parts.netloc}:8501")
            secure = parts.scheme == "https"
            kind = http.client.HTTPSConnection if secure else http.client.HTTPConnection
            port = parts.port or kind.default_port
            self._connection = kind(host, port, timeout=TIMEOUT_S)
        except (ValueError, http.client.InvalidURL):
            raise InputError(
                "--server must be the REST address that `w2b serve` prints, with no login, such as "
                f"http://127.0.0.1:8501/v1/models/{MODEL_NAME}."
            ) from None
        self._path = quote(parts.path.rstrip("/"), safe="/%")
        if "/v1/models/" not in self._path:
            self._path += f"/v1/models/{MODEL_NAME}"
        self.url = f"{parts.scheme}://{parts.netloc}{self._path}"

    def versions(self) -> list[int]:
        """Those that are being served, newest first."""
        try:
            statuses = self._call("", "model_version_status")
            ready = [int(each["version"]) for each in statuses if each["state"] == "AVAILABLE"]
        except (TypeError, KeyError):
            raise self._stranger() from None
        if not ready:
            raise UnavailableError(f"{self.url}: has no version ready. See the server's log.")
        return sorted(ready, reverse=True)

    def card(self, version: int) -> Card:
        request = {"signature_name": "card", "inputs": {CARD_INPUT: [0]}}
        (text,) = self._call(f"/versions/{version}:predict", "outputs", request)
        return card_as(Card, parse_card(text, self.url), self.url)

    def predict(self, version: int, signature: str, inputs: Arrays) -> Arrays:
        columns = {name: values.tolist() for name, values in with_a_point(inputs).items()}
        request = {"signature_name": signature, "inputs": columns}
        outputs = self._call(f"/versions/{version}:predict", "outputs", request)
        return {name: np.array(rows, _DTYPES.get(name, "f")) for name, rows in outputs.items()}

    def _call(self, suffix: str, key: str, request: dict[str, Any] | None = None) -> Any:
        status, text = self._exchange(suffix, to_json(request) if request else None)
        try:
            found = from_json(text)[key if status == 200 else "error"]
        except (ValueError, TypeError, KeyError):
            if status < 500:
                raise self._stranger() from None
            found = "no server behind it answered"  # A load balancer's own page.
        if status == 200:
            return found
        said = f"{self.url}: status {status} ({str(found)[:300].rstrip('.')!r})."
        if status == 404:
            raise UnavailableError(f"{said} End --server with /v1/models/ and the model's name.")
        if status == 429 or status >= 500:
            raise UnavailableError(f"{said} See the server's log.")
        if request and request["signature_name"] == "card":
            said += " Serve a new `w2b export`: clients need its `card` signature."
        raise InputError(said)

    def _exchange(self, suffix: str, body: bytes | None) -> tuple[int, bytes]:
        headers = {"Content-Type": "application/json"} if body else {}
        try:
            self._connection.request("POST" if body else "GET", self._path + suffix, body, headers)
            response = self._connection.getresponse()
            text = response.read(MOST_REPLY_BYTES)
            if response.length or not response.isclosed():
                raise http.client.IncompleteRead(b"")
            return response.status, text
        except (OSError, UnicodeError, http.client.HTTPException) as error:
            self._connection.close()
            cause = getattr(error, "strerror", None) or type(error).__name__
            raise UnavailableError(
                f"{self.url}: no answer ({cause}). Start `w2b serve`, and give --server its REST "
                "address (port 8501 by default), not its gRPC one."
            ) from None

    def _stranger(self) -> InputError:
        return InputError(f"{self.url}: does not answer as TF Serving does. Check --server.")


def with_a_point(inputs: Arrays) -> Arrays:
    """TF Serving fails a whole batch that has an empty tensor, so that gets a row of padding."""
    if "points" not in inputs or inputs["points"].size:
        return inputs
    *outer, _, channels = inputs["points"].shape
    return inputs | {"points": np.zeros((*outer, 1, channels), np.float32)}
