"""`w2b live --mqtt`, against a real Mosquitto."""

import itertools
import json
import re
import signal
import socketserver
import threading
import time
import tracemalloc
from contextlib import contextmanager
from itertools import groupby

import jinja2
import numpy as np
import pytest

from data_pipeline.errors import InputError
from tests.support import ROOT, w2b
from tests.support.live import started, wait_until
from tests.support.mosquitto import Mosquitto, free_port
from tests.support.played_board import simulated_clouds
from w2b_tf.inference import mqtt
from w2b_tf.inference.mqtt import Broker, Publisher
from w2b_tf.inference.person import Person

CLOUDS = simulated_clouds()[:40]
SITTER = Person(1, "tracked", np.zeros((19, 3)), posture="sitting")
SECRET = "s3:cr/et"


@pytest.fixture(autouse=True)
def no_login(monkeypatch):
    for name in (mqtt.USERNAME, mqtt.PASSWORD, "SSL_CERT_FILE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as running:
        yield running


def presence_is(broker, **expected):
    return lambda: expected.items() <= (broker.retained() or {}).items()


def test_each_line_is_published_and_presence_follows_the_people(broker, plug_in, capsys):
    board = plug_in([[]] * 3 + CLOUDS)
    with broker.subscribed("#") as messages:
        assert w2b(f"live {board.flags} --frames 43 --every_frame --mqtt {broker.url}/my/hall") == 0
        wait_until(lambda: len(messages) > 44 and b'"online":false' in messages[-1].payload)
    lines = capsys.readouterr().out.splitlines()
    assert [m.payload.decode() for m in messages if m.topic == "my/hall/people"] == lines
    presence = [json.loads(m.payload) for m in messages if m.topic == "my/hall/presence"]
    postures = [[person["posture"] for person in json.loads(line)["people"]] for line in lines]
    told = (message["postures"] for message in presence if message["online"])
    assert [key for key, _ in groupby(told)] == [key for key, _ in groupby(postures)]
    states = groupby((m["online"], m["present"], m["count"]) for m in presence)
    offline = (False, None, None)
    assert [key for key, _ in states] == [offline, (True, False, 0), (True, True, 1), offline]
    assert len(presence) < 15, "presence is not sent with every frame"
    with broker.subscribed("#") as retained:
        assert broker.retained("my/hall/presence") == presence[-1]
    assert "my/hall/people" not in [message.topic for message in retained]


def test_nobody_stays_present_after_a_crash(broker, plug_in):
    board = plug_in(itertools.cycle(CLOUDS), is_paced=True)
    with started(f"live {board.flags} --every_frame --mqtt {broker.url}") as process:
        wait_until(presence_is(broker, present=True))
        process.kill()
        wait_until(presence_is(broker, online=False, present=None, count=None))


def test_presence_is_offline_while_no_frames_come(broker, monkeypatch):
    with Publisher(Broker.at(broker.url)) as publisher:
        monkeypatch.setattr(mqtt, "SILENCE_S", 600)
        publisher.publish("{}", [SITTER, SITTER])
        wait_until(presence_is(broker, online=True, count=2, postures=["sitting"] * 2))
        monkeypatch.setattr(mqtt, "SILENCE_S", 0.1)
        wait_until(presence_is(broker, online=False, present=None))


def test_presence_is_repeated_with_the_time(broker, monkeypatch):
    monkeypatch.setattr(mqtt, "REPEAT_S", 0.05)
    began = time.time()
    with broker.subscribed("w2b/presence") as messages, Publisher(Broker.at(broker.url)):
        wait_until(lambda: len(messages) >= 3)
    times = [json.loads(message.payload)["unix_time_s"] for message in messages[:3]]
    assert began - 0.001 <= times[0] < times[1] < times[2] <= time.time()


def test_it_outlives_a_restart_of_the_broker_and_sends_no_old_frames(broker, said):
    with Publisher(Broker.at(broker.url)) as publisher:
        publisher.publish("{}", [SITTER])
        wait_until(presence_is(broker, present=True))
        broker.kill()
        wait_until(lambda: "cannot be reached" in said())
        for _ in range(3):
            publisher.publish('"old"', [])
        broker.start()
        with broker.subscribed("w2b/people") as messages:
            wait_until(lambda: "The broker is back" in said())
            publisher.publish('"new"', [SITTER])
            wait_until(lambda: messages)
        assert [message.payload for message in messages] == [b'"new"']
        wait_until(presence_is(broker, present=True))


def test_a_broker_that_stalls_neither_holds_it_up_nor_makes_it_grow(broker):
    with Publisher(Broker.at(broker.url)) as publisher:
        broker.process.send_signal(signal.SIGSTOP)
        tracemalloc.start()
        try:
            for _ in range(30):  # 60 MB, at a pace that the client could take.
                for i in range(mqtt.MAX_WAITING):
                    publisher.publish(f"{i:2000}", [])
                time.sleep(0.05)
            held_mb = tracemalloc.get_traced_memory()[0] / 1e6
        finally:
            tracemalloc.stop()
        assert held_mb < 4
        broker.process.send_signal(signal.SIGCONT)
        publisher.publish("{}", [SITTER])
        wait_until(presence_is(broker, present=True))


def test_tls_and_a_login_work_by_the_advice_given(tmp_path, monkeypatch, said):
    def refusal(url):
        with pytest.raises(InputError) as raised, Publisher(Broker.at(url)):
            pass
        assert "s3" not in str(raised.value)
        return str(raised.value)

    def publishes(url, topic):
        with Publisher(Broker.at(f"{url}/{topic}")):
            pass
        return broker.retained(f"{topic}/presence")

    with Mosquitto(tmp_path, login=("ann", SECRET)) as broker:
        place = f"127.0.0.1:{broker.secure_port}"
        assert "set SSL_CERT_FILE" in refusal(f"mqtts://{place}")
        monkeypatch.setenv("SSL_CERT_FILE", str(broker.certificate))
        assert "mismatch" in refusal(f"mqtts://localhost:{broker.secure_port}")
        assert "mqtt:// or mqtts://" in refusal(f"mqtt://{place}")
        assert "use mqtt://" in refusal(f"mqtts://127.0.0.1:{broker.port}")
        assert "W2B_MQTT_PASSWORD" in refusal(f"mqtts://{place}")
        assert "not authorized" in refusal(f"mqtts://ann:s3wrong@{place}")
        assert publishes(f"mqtts://ann:s3%3Acr%2Fet@{place}", "a")
        monkeypatch.setenv("W2B_MQTT_USERNAME", "ann")
        monkeypatch.setenv("W2B_MQTT_PASSWORD", SECRET)
        assert publishes(f"mqtts://{place}", "b")
    assert "s3" not in said()


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("{place}", "takes mqtt://HOST"),
        ("http://ann:s3@{place}", "takes mqtt://HOST"),
        ("mqtt://ann:s3/x@{place}", "takes mqtt://HOST"),
        ("mqtt://{place}/s3@127.0.0.1", "takes mqtt://HOST"),
        ("mqtt://{place}/a/#", "with no ? or #"),
        ("mqtt://{place}/a/+", "a topic cannot"),
        ("mqtt://:s3@{place}", "needs a user name"),
        ("mqtt://ann:s3@{place}", "that the broker is running"),
    ],
)
def test_a_bad_address_is_refused_before_the_board_is_touched(plug_in, said, url, cause):
    board = plug_in(CLOUDS)
    url = url.format(place=f"127.0.0.1:{free_port()}")
    assert w2b(f"live {board.flags} --mqtt {url}") == 1
    text = said()
    assert cause in text
    assert "s3" not in text
    assert not board.heard


@contextmanager
def answering(reply):
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(1000)
            self.request.sendall(reply)

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        yield server.server_address[1]


@pytest.mark.parametrize(
    "reply", [b"HTTP/1.1 400 Bad Request\r\n\r\n" * 9, b"0\x01x", b" \2\0\xc8"]
)
def test_a_server_of_another_kind_is_refused(reply):
    with answering(reply) as port, pytest.raises(InputError, match=r"as an MQTT broker|refused"):
        Publisher(Broker.at(f"mqtt://127.0.0.1:{port}")).__enter__()


def test_the_manuals_home_assistant_templates_read_the_messages(broker):
    manual = (ROOT / "docs/live.md").read_text()
    templates = dict(re.findall(r'(\w+)_template: "(.*)"', manual))

    def state():
        message = broker.retained()
        return {key: jinja2.Template(t).render(value_json=message) for key, t in templates.items()}

    with Publisher(Broker.at(broker.url)) as publisher:
        for people, value in (([SITTER], "ON"), ([], "OFF")):
            publisher.publish("{}", people)
            wait_until(presence_is(broker, present=bool(people)))
            assert state() == {"value": value, "availability": "online"}
    wait_until(presence_is(broker, online=False))
    assert state()["availability"] == "offline"
