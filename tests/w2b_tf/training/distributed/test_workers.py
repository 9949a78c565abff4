"""Two real worker processes, which reach each other on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest

from data_pipeline.preparation import write_store
from data_pipeline.simulate.dataset import simulate_dataset
from data_pipeline.store.manifest import Manifest
from tests.support import ROOT, contents, stage_weights, w2b
from tests.support.network import loopback_only
from tests.support.probe import assert_shared_out
from tests.support.worker import LONG, RECIPE_STAGES, train_without_chance
from w2b_tf.training.run import Run

DEADLINE_S = 900
EVERY_STAGE = [(recipe, stage) for recipe, stages in RECIPE_STAGES.items() for stage in stages]


def tf_configs():
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        cluster = {"worker": [f"127.0.0.1:{s.getsockname()[1]}" for s in sockets]}
    tasks = [{"type": "worker", "index": index} for index in range(2)]
    return [json.dumps({"cluster": cluster, "task": task}) for task in tasks]


@contextmanager
def started(logs, *arguments):
    # gRPC would take even loopback traffic to a proxy.
    kept = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    with ExitStack() as stack:
        workers, inside = [], stack.enter_context(loopback_only())
        for index, config in enumerate(tf_configs()):
            log = stack.enter_context((logs / f"{index}.log").open("w"))
            command, env = [sys.executable, "-m", *arguments], kept | {"TF_CONFIG": config}
            worker = subprocess.Popen(
                [*inside, *command], cwd=ROOT, env=env, stdout=log, stderr=log
            )
            workers.append(stack.enter_context(worker))
            stack.callback(worker.kill)
        yield workers


def finish(workers, logs):
    codes = [worker.wait(DEADLINE_S) for worker in workers]
    outputs = [(logs / f"{index}.log").read_text() for index in range(2)]
    assert codes == [0, 0], "\n".join(output[-3000:] for output in outputs)
    return outputs


@pytest.fixture(scope="module")
def played(simulated, tmp_path_factory):
    """The folder of the two workers, with one process's runs under `alone`."""
    folder = tmp_path_factory.mktemp("workers")
    write_store(simulate_dataset(people=3, frames=4), folder / "other-data", "simulated")
    with started(folder, "tests.support.worker", simulated, folder) as workers:
        train_without_chance(simulated, folder / "alone")
        finish(workers, folder)
    return folder


@pytest.fixture(scope="module")
def reports(played):
    return [json.loads((played / f"report-{index}.json").read_text()) for index in range(2)]


def recorded(folder, recipe, stage, index, kind):
    with np.load(folder / f"{recipe}-{stage}-{index}.npz") as file:
        return {k.removeprefix(kind): v for k, v in file.items() if k.startswith(kind)}


def assert_close(found, expected):
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=0, atol=1e-4, err_msg=name)


@pytest.mark.parametrize(("recipe", "stage"), EVERY_STAGE)
def test_two_workers_give_the_weights_of_one_process(played, recipe, stage):
    first, last, figures = (
        recorded(played / "alone", recipe, stage, 0, kind)
        for kind in ("first/", "last/", "figure/")
    )
    leader, follower = (recorded(played, recipe, stage, index, "last/") for index in range(2))
    np.testing.assert_equal(follower, leader)
    assert max(np.abs(last[name] - first[name]).max() for name in last) > 5e-3
    assert_close(leader, last)

    # Adam would hide a gradient that is wrong by a factor, and its norm does not.
    for name, values in recorded(played, recipe, stage, 1, "figure/").items():
        np.testing.assert_allclose(values, figures[name], rtol=1e-3, err_msg=name)

    one, two = Run(played / "alone" / recipe), Run(played / recipe)
    assert two.result(stage).best_step == 10
    assert two.result(stage).validation == pytest.approx(one.result(stage).validation, rel=1e-3)
    assert_close(stage_weights(two, stage), stage_weights(one, stage))


@pytest.mark.parametrize("recipe", RECIPE_STAGES)
def test_two_workers_leave_the_files_of_one(played, recipe):
    def names(folder):
        return sorted(str(path).partition(".tfevents")[0] for path in contents(folder))

    assert names(played / recipe) == names(played / "alone" / recipe)


def test_workers_share_out_examples_and_draw_their_own_numbers(reports):
    assert reports[0]["probe"] == reports[1]["probe"]
    assert_shared_out(reports[0]["probe"])


def test_a_signal_to_one_worker_stops_both_at_a_checkpoint(reports):
    for report in reports:
        assert report["stopped"] == "KeyboardInterrupt"
        assert report["resumed"] == report["probe"] | {"train": report["probe"]["train"][3:]}


@pytest.mark.parametrize(
    ("scene", "message"),
    [
        ("setting", "disagree on translator.steps: worker 0 has 10, and worker 1 has 11."),
        ("data", "disagree on the fingerprint of --data"),
        ("checkpoint", "disagree on the checkpoint of probe: worker 0 has step 3"),
        ("batch", "localization: a batch of 1 cannot be shared among 2 replicas."),
        ("folder", "worker 1 does not see what worker 0 writes"),
        ("lock", "another `w2b train` is using it."),
    ],
)
def test_every_worker_is_told_why_they_cannot_train(played, reports, scene, message):
    for report in reports:
        assert message in report[scene]
    assert [path.name for path in (played / "refused").iterdir()] == [".lock"]
    assert not (played / "elsewhere").exists()


def test_after_one_worker_is_killed_the_restarted_job_ends_as_if_never_stopped(
    played, simulated, tmp_path
):
    command = ["w2b_tf", "train", "--stage=body_tokenizer", f"--data={simulated}"]
    command += [
        "--private_network",
        f"--run={tmp_path}/run",
        *(f"--set={setting}" for setting in LONG),
    ]
    with started(tmp_path, *command) as (leader, follower):
        while not list(tmp_path.glob("run/stages/*/checkpoint.npz")):
            assert leader.poll() is None
            time.sleep(0.02)
        follower.kill()
        assert leader.wait(DEADLINE_S) == 1
    assert "Lost touch with another worker" in (last_words := (tmp_path / "0.log").read_text())
    assert "Traceback" not in last_words

    with started(tmp_path, *command) as workers:
        outputs = finish(workers, tmp_path)

    assert all("resuming from step" in output for output in outputs)
    assert ["validation data:" in output for output in outputs] == [True, False]
    resumed, whole = Run(tmp_path / "run"), Run(played / "long")
    np.testing.assert_equal(*(stage_weights(run, "body_tokenizer") for run in (resumed, whole)))
    assert resumed.result("body_tokenizer").validation == whole.result("body_tokenizer").validation


def test_evaluate_scores_every_test_frame_by_itself_on_any_worker(played, monkeypatch, capsys):
    assert w2b(f"evaluate {played}/mars_cnn --json") == 0
    alone = json.loads(capsys.readouterr().out)
    monkeypatch.setenv("TF_CONFIG", tf_configs()[1])
    assert w2b(f"evaluate {played}/mars_cnn --json") == 0
    assert json.loads(capsys.readouterr().out) == alone
    pieces = Manifest.read(Run(played / "mars_cnn").data_folder()).pieces("cross_subject", "test")
    assert alone["frames"] == sum(piece.stop - piece.start for piece in pieces)
