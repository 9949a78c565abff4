import json

import pytest

from tests.support import w2b
from w2b_tf.training.distributed.cluster import Cluster, read_cluster

A, B = "127.0.0.1:2222", "[::1]:2223"


def config(kind="worker", index=0, **cluster):
    return json.dumps({"cluster": cluster, "task": {"type": kind, "index": index}, "job": {}})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", None),
        (" { }\n", None),
        (config(worker=[A]), None),
        (config(index=1, worker=[A, B]), Cluster((A, B), 1)),
        (config(index="1", worker=[A, B]), Cluster((A, B), 1)),
        (config(worker=[A], chief=[B]), Cluster((B, A), 1)),
        (config("chief", worker=[A], chief=[B]), Cluster((B, A), 0)),
    ],
)
def test_a_worker_finds_its_place(monkeypatch, text, expected):
    monkeypatch.setenv("TF_CONFIG", text)
    assert read_cluster() == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{'cluster': {}}", "Invalid JSON"),
        ("[]", "should be an object"),
        (json.dumps({"cluster": {"worker": [A, B]}}), "task: Field required"),
        (config(worker=A), "cluster.worker: Input should be a valid array"),
        (config(worker=[A], ps=[B]), "cluster.ps: Input should be 'chief' or 'worker'"),
        (config("evaluator", worker=[A, B]), "task.type"),
        (config(index=-1, worker=[A, B]), "task.index"),
        (config(index=2, worker=[A, B]), "task.index is 2, counting from 0, but cluster.worker"),
        (config("chief", worker=[A, B]), "cluster.chief lists 0"),
        (config("chief", chief=[A, B]), "only one"),
        (config(worker=[A, "localhost"]), "'localhost' is not a host and a port"),
        (config(worker=[A, "localhost:70000"]), "is not a host and a port"),
        (config(worker=[f"{A},{B}"]), "is not a host and a port"),
        (config(worker=[A, A]), "listed twice"),
    ],
)
def test_a_malformed_tf_config_gets_one_message(monkeypatch, capsys, tmp_path, text, cause):
    monkeypatch.setenv("TF_CONFIG", text)
    monkeypatch.setattr(
        "w2b_tf.training.distributed.workers.join", lambda _: pytest.fail("It was accepted.")
    )
    assert w2b(f"train --run {tmp_path}/run") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("w2b train: TF_CONFIG: ")
    assert cause in line
    assert not (tmp_path / "run").exists()
