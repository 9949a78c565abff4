"""`--server`: the same poses as without it, whatever happens to the server meanwhile."""

import itertools
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest

import w2b_tf
from data_pipeline.captures import point_csv
from data_pipeline.errors import InputError
from data_pipeline.simulate.scenes import simulate_activity
from data_pipeline.simulate.settings import Radar
from data_pipeline.skeletons import MARS_19
from tests.support import ROOT, servers, w2b
from tests.support.recordings import overlaid
from w2b_tf.inference import served
from w2b_tf.inference.client import Client, UnavailableError, with_a_point

ONE, OTHER = (simulate_activity("squat", 3, Radar(), MARS_19, seed) for seed in (1, 2))
SCENE = overlaid(ONE, OTHER, *(ONE.poses.joints - OTHER.poses.joints)[0, 0, 0, :2] + (2.5, 0))


def poses(seen, frames=None):
    return [people for _, people in itertools.islice(seen, frames)]


def assert_same(found, expected):
    assert any(expected)
    for a, b in zip(found, expected, strict=True):
        assert [(p.id, p.state) for p in a] == [(p.id, p.state) for p in b]
        np.testing.assert_allclose([p.joints for p in a], [p.joints for p in b], atol=1e-4)


def local(version, forget_at=None):
    """The poses with no server, and with everyone's state cleared at a frame."""
    estimator = w2b_tf.load(version, "litert")
    estimator._block_frames = 1  # Or it would be past that frame by then.
    seen = estimator.predict(SCENE)
    before = poses(seen, forget_at)
    estimator._follower._states.clear()
    return before + poses(seen)


@pytest.fixture(autouse=True)
def look_at_every_frame(monkeypatch):
    monkeypatch.setattr(served, "LOOK_EVERY_S", 0)


def test_predict_needs_no_tensorflow_and_no_proxy_is_asked(first, tmp_path, monkeypatch):
    point_csv.write(tmp_path / "in.csv", SCENE)
    predict = f"predict {tmp_path}/in.csv --out {tmp_path}"
    assert w2b(f"{predict}/local.csv --model {first} --runtime litert") == 0
    script = "import sys; from w2b_tf.cli.main import run; "
    script += "sys.exit(run(sys.argv[1:]) or 'tensorflow' in sys.modules)"
    with servers.in_thread(first.parent) as server, socket.socket() as proxy:
        proxy.bind(("127.0.0.1", 0))  # It would refuse every connection.
        for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        line = f"{predict}/served.csv --server {server.url}"
        subprocess.run([sys.executable, "-c", script, *line.split()], check=True, cwd=ROOT)
    a, b = (
        np.genfromtxt(tmp_path / name, delimiter=",", skip_header=1)
        for name in ("served.csv", "local.csv")
    )
    assert len(set(b[:, 2])) == 2
    np.testing.assert_allclose(a, b, atol=1e-4)


def test_an_export_from_before_the_card_signature_serves():
    with servers.in_thread(servers.STORED) as server:
        estimator = w2b_tf.connect(server.url)
        assert not estimator.step([], 0)
        (person,) = estimator.step([[0.1, 2.4, 0.2, 0.356, 20], [0, 2.5, -0.3, 0, 9]], 9)
    np.testing.assert_allclose(person.joints[15], [0.0604, 2.4954, 0.0685], atol=1e-4)


def test_a_new_version_starts_from_a_new_state_and_keeps_the_ids(folder, first, second):
    with servers.in_thread(folder) as server:
        estimator = w2b_tf.connect(server.url)
        seen = estimator.predict(SCENE)
        assert_same(poses(seen, 15), local(first)[:15])
        server.add(2, second)
        server.wait_for(2)
        assert_same(poses(seen), local(second, forget_at=15)[15:])
    assert (estimator.version, estimator.retries) == (2, 0)


def test_another_skeleton_is_never_used(folder, first, caplog):
    with servers.in_thread(folder) as server:
        seen = w2b_tf.connect(server.url).predict(SCENE)
        server.add(2, servers.STORED / "1")
        server.wait_for(2)
        assert_same(poses(seen, 20), local(first)[:20])
        assert caplog.text.count("Version 2 has other joints") == 1
        shutil.rmtree(folder / "1")
        server.wait_for(1, "END")
        with pytest.raises(InputError, match="Start the command again"):
            next(seen)


def test_a_restart_keeps_the_state_only_for_the_same_model(first, second, monkeypatch):
    monkeypatch.setattr(served, "LOOK_EVERY_S", 1e9)
    with servers.in_thread(first.parent) as server:
        seen = w2b_tf.connect(server.url).predict(SCENE)
        poses(seen, 15)
    with servers.in_thread(first.parent, ports=server[1:]):
        assert_same(poses(seen, 5), local(first)[15:20])
    with servers.in_thread(second.parent, ports=server[1:]):  # It is version 1 too.
        assert_same(poses(seen, 5), local(second, forget_at=20)[20:25])
    monkeypatch.setattr(served, "PATIENCE_S", 0.1)
    with pytest.raises(InputError, match="no answer"):
        next(seen)


def test_a_failure_between_two_people_steps_nobody_twice(first, monkeypatch):
    predict, calls = Client.predict, itertools.count(1)

    def sometimes_failing(*arguments):
        if next(calls) % 7 == 0:
            raise UnavailableError("dropped")
        return predict(*arguments)

    monkeypatch.setattr(Client, "predict", sometimes_failing)
    with servers.in_thread(first.parent) as server:
        estimator = w2b_tf.connect(server.url)
        assert_same(poses(estimator.predict(SCENE)), local(first))
    assert estimator.retries > 3


def test_a_wrong_address_gets_one_message(first, tmp_path, capsys):
    point_csv.write(tmp_path / "in.csv", ONE)
    with servers.in_thread(first.parent) as server, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for address, words in {
            f"127.0.0.1:{closed.getsockname()[1]}": "Connection refused). Start `w2b serve`",
            f"127.0.0.1:{server.grpc_port}": "not its gRPC one",
            f"{server.url}/v1/models/other": "The model here is 'w2b'",
            f"grpc://127.0.0.1:{server.grpc_port}": "must be the REST address",
            "127.0.0.1:port": "must be the REST address",
        }.items():
            assert w2b(f"predict {tmp_path}/in.csv --server {address} --out {tmp_path}/o.csv") == 1
            (line,) = [s for s in capsys.readouterr().err.splitlines() if s.startswith("w2b ")]
            assert words in line
    assert not (tmp_path / "o.csv").exists()


def test_an_empty_cloud_is_sent_with_a_row_of_padding():
    sent = with_a_point({"points": np.zeros((1, 0, 4), "f"), "lengths": np.zeros(1, int)})
    assert (sent["points"].shape, sent["lengths"].tolist()) == ((1, 1, 4), [0])
