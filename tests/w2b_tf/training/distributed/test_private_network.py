"""No worker opens its port until the user says that the network is private."""

import json
import subprocess

import pytest

from data_pipeline.errors import InputError
from tests.support import w2b
from tests.support.network import loopback_only


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::1]"])
def test_a_worker_starts_only_on_the_users_word(monkeypatch, capsys, tmp_path, host):
    def join(cluster):
        raise InputError("joined")

    cluster = {"worker": [f"{host}:2222", f"{host}:2223"]}
    config = {"cluster": cluster, "task": {"type": "worker", "index": 1}}
    monkeypatch.setenv("TF_CONFIG", json.dumps(config))
    monkeypatch.setattr("w2b_tf.training.distributed.workers.join", join)

    assert w2b(f"train --run {tmp_path}/run") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert f"cannot listen at {host}:2223 alone" in line
    assert "add --private_network" in line
    assert not (tmp_path / "run").exists()

    assert w2b(f"train --run {tmp_path}/run --private_network") == 1
    assert capsys.readouterr().err == "w2b train: joined\n"


def test_the_tests_workers_have_no_interface_up_but_loopback():
    with loopback_only() as inside:
        links = json.loads(subprocess.check_output([*inside, "ip", "-json", "link", "show", "up"]))
    assert [link["ifname"] for link in links if link] == ["lo"]
