"""A real Mosquitto on loopback, and a subscriber to it."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.support.live import wait_until


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    return found or pytest.skip(f"needs {name}")


class Mosquitto:
    """`port` is open to all. With `login`, `secure_port` takes that alone, and only over TLS."""

    def __init__(self, folder, login=None):
        self.port, self.secure_port = free_port(), free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.certificate, self._settings = folder / "certificate.pem", folder / "mosquitto.conf"
        lines = [f"user {getpass.getuser()}", "per_listener_settings true", "log_dest none"]
        lines += [f"listener {self.port} 127.0.0.1", "allow_anonymous true"]
        if login:
            key, passwords = folder / "key.pem", folder / "passwords"
            command = [_program("mosquitto_passwd"), "-c", "-b", passwords, *login]
            subprocess.run(command, check=True)
            request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
            request += f" -addext subjectAltName=IP:127.0.0.1 -keyout {key} -out {self.certificate}"
            subprocess.run([_program("openssl"), *request.split()], check=True, capture_output=True)
            lines += [f"listener {self.secure_port} 127.0.0.1", f"password_file {passwords}"]
            lines += [f"certfile {self.certificate}", f"keyfile {key}"]
        self._settings.write_text("\n".join(lines) + "\n")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.kill()

    def start(self):
        """With nothing retained."""
        self.process = subprocess.Popen([_program("mosquitto"), "-c", self._settings])
        wait_until(self._listens)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _listens(self):
        assert self.process.poll() is None, "Mosquitto has ended"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    @contextmanager
    def subscribed(self, topic):
        """Yields a list that grows by each message."""
        messages, is_subscribed = [], threading.Event()
        client = Client(CallbackAPIVersion.VERSION2)
        client.on_subscribe = lambda *_: is_subscribed.set()
        client.on_message = lambda _, __, message: messages.append(message)
        client.connect("127.0.0.1", self.port)
        client.subscribe(topic)
        client.loop_start()
        try:
            wait_until(is_subscribed.is_set)
            yield messages
        finally:
            client.disconnect()
            client.loop_stop()

    def retained(self, topic="w2b/presence"):
        """What someone who subscribes now is told first, or None if that was not retained."""
        with self.subscribed(topic) as messages:
            wait_until(lambda: messages)
        return json.loads(messages[0].payload) if messages[0].retain else None
