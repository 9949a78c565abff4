"""Publishes live results to an MQTT broker. docs/live.md describes the topics."""

import os
import secrets
import socket
import ssl
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import unquote, urlsplit

import orjson
from absl import logging
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from data_pipeline.errors import InputError
from w2b_tf.inference.person import Person

USERNAME, PASSWORD = "W2B_MQTT_USERNAME", "W2B_MQTT_PASSWORD"
KEEPALIVE_S = 10  # A broker gives a silent client up after one and a half times this.
REPEAT_S = 10.0  # Corrects the will of an earlier connection, if the broker sends it late.
SILENCE_S = 5.0
RETRY_S = 1.0
MAX_WAITING = 1000
_TICK_S = 0.1
_CLOSING_S = 2.0
_PORTS = {"mqtt": 1883, "mqtts": 8883}

Presence = dict[str, Any]
# The will replaces the presence message itself, so that no `present` outlives its sender.
_OFFLINE: Presence = {"online": False, "present": None, "count": None, "postures": []}


@dataclass(frozen=True)
class Broker:
    scheme: str
    host: str
    port: int
    topic: str
    username: str | None = field(repr=False)
    password: str | None = field(repr=False)

    @classmethod
    def at(cls, url: str) -> Self:
        """No message repeats the address as it was given, since it may hold a password."""
        try:
            parts = urlsplit(url)
            host, port = parts.hostname or "", _PORTS[parts.scheme]
            port = port if parts.port is None else parts.port
            is_sound = bool(host.encode("idna") and port) and "@" not in parts.path
        except (KeyError, ValueError):
            is_sound = False
        if not is_sound or {"?", "#"} & set(url):
            raise InputError(
                "--mqtt takes mqtt://HOST[:PORT][/TOPIC], or mqtts:// for TLS, with no ? or #. "
                f"Put a user name and a password in {USERNAME} and {PASSWORD}."
            )
        topic = unquote(parts.path).strip("/") or "w2b"
        if {"+", "#"} & set(topic) or topic[0] == "$" or not topic.isprintable():
            raise InputError(
                "--mqtt: a topic cannot start with $, or hold +, # or a control character. "
                "Give one such as mqtt://HOST/w2b/bedroom."
            )
        username = unquote(parts.username or "") or os.environ.get(USERNAME) or None
        password = unquote(parts.password or "") or os.environ.get(PASSWORD) or None
        if password and not username:
            raise InputError(f"--mqtt: a password needs a user name. Put it in {USERNAME}.")
        return cls(parts.scheme, host, port, topic, username, password)

    def __str__(self) -> str:
        return f"{self.scheme}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


class Publisher:
    """Talks to the broker on a thread of its own, so that `publish` never waits.

    Entering raises an InputError unless the broker accepts a connection. After that, a lost broker
    is tried again for as long as it takes, and the frames in between are dropped.
    """

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._people_topic = f"{broker.topic}/people"
        self._presence_topic = f"{broker.topic}/presence"
        self._waiting: deque[tuple[str, Presence]] = deque(maxlen=MAX_WAITING)
        self._wake, self._closing = threading.Event(), threading.Event()
        # One ID for all connections, so that a new one makes the broker drop a dead one at once.
        self._id = f"w2b{secrets.token_hex(8)}"
        self._thread = threading.Thread(target=self._keep_publishing, daemon=True)

    def __enter__(self) -> Self:
        self._client = self._connect()
        logging.info("Publishing to %s, under %s/.", self._broker, self._broker.topic)
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self._wake.set()
        self._thread.join(_CLOSING_S)

    def publish(self, line: str, people: Sequence[Person]) -> None:
        """`line` is the frame's JSON."""
        presence = {
            "online": True,
            "present": bool(people),
            "count": len(people),
            "postures": [person.posture for person in people],
        }
        self._waiting.append((line, presence))
        self._wake.set()

    def _connect(self) -> Client:
        broker, verdicts = self._broker, []
        client = Client(CallbackAPIVersion.VERSION2, self._id, reconnect_on_failure=False)
        client.on_connect = lambda _, __, ___, verdict, ____: verdicts.append(verdict)
        client.username_pw_set(broker.username, broker.password)
        will = orjson.dumps(_OFFLINE | {"unix_time_s": None})
        client.will_set(self._presence_topic, will, qos=1, retain=True)
        if broker.scheme == "mqtts":
            client.tls_set_context(ssl.create_default_context())
        try:
            client.connect(broker.host, broker.port, KEEPALIVE_S)
        except OSError as error:
            raise InputError(f"{broker}: {_why_not(error)}") from error
        while not verdicts and _tend(client):
            time.sleep(0.01)
        if not verdicts:
            raise InputError(
                f"{broker}: does not answer as an MQTT broker. Check the port, and whether it "
                "takes mqtt:// or mqtts://."
            )
        if verdicts[0].is_failure:
            raise InputError(
                f"{broker}: refused the connection ({str(verdicts[0]).lower()}). Put a user name "
                f"and a password that it accepts in {USERNAME} and {PASSWORD}."
            )
        return client

    def _keep_publishing(self) -> None:
        while True:
            with suppress(OSError):
                self._publish_until_lost()
            if self._closing.is_set():
                return
            logging.warning("%s: the broker is gone. Trying again until it is back.", self._broker)
            if not self._reconnect():
                return
            self._waiting.clear()
            logging.info("The broker is back.")

    def _reconnect(self) -> bool:
        causes = set()
        while not self._closing.wait(RETRY_S):
            try:
                self._client = self._connect()
            except InputError as error:
                if str(error) not in causes:
                    causes.add(str(error))
                    logging.warning("%s", error)
            else:
                return True
        return False

    def _publish_until_lost(self) -> None:
        client, presence, sent = self._client, _OFFLINE, None
        frame_s = sent_s = time.monotonic()
        while _tend(client):
            self._wake.clear()
            is_closing, now_s, line = self._closing.is_set(), time.monotonic(), None
            # The client's own queue has no bound, so it gets nothing more while it holds anything.
            if client.want_write():
                time.sleep(_TICK_S)
                continue
            if self._waiting:
                (line, presence), frame_s = self._waiting.popleft(), now_s
                client.publish(self._people_topic, line)
            elif is_closing or now_s > frame_s + SILENCE_S:
                presence = _OFFLINE
            if presence != sent or now_s > sent_s + REPEAT_S:
                message = orjson.dumps(presence | {"unix_time_s": round(time.time(), 3)})
                client.publish(self._presence_topic, message, retain=True)
                sent, sent_s = presence, now_s
            if line is None and is_closing:
                client.disconnect()
                return
            if line is None:
                self._wake.wait(_TICK_S)


def _tend(client: Client) -> bool:
    """Reads, writes and pings without waiting. False once the connection is lost."""
    return not (client.loop_read() or client.loop_write() or client.loop_misc())


def _why_not(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"its certificate is not trusted ({error.verify_message.rstrip('.')}). Use the host "
            "name that it was issued for. If your own authority signed it, set SSL_CERT_FILE to "
            "that authority's certificate."
        )
    if isinstance(error, ssl.SSLError | ConnectionResetError):
        return "does not complete a TLS handshake. Check the port, or use mqtt:// if it has no TLS."
    if isinstance(error, socket.gaierror):
        return "no such host is known. Check its name."
    return (
        f"cannot be reached ({str(error.strerror or error).lower()}). Check the host and the port, "
        "and that the broker is running."
    )
