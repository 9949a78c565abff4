"""The edge install, built from this checkout and run with only the libraries that it asks for."""

import json
import shutil
import subprocess
import sys
from importlib import metadata

import numpy as np
import pytest
from packaging.requirements import Requirement

import w2b_tf
from tests.support import ROOT
from tests.support.mosquitto import free_port
from tests.support.played_board import PlayedBoard, simulated_clouds

STORED = ROOT / "tests/stored/format1"
# Gives each line's exit status and output. One process serves them all, since starting is slow.
RUN_EACH = """
import contextlib, io, json, sys
from w2b_tf.cli.main import run
results = []
for line in sys.argv[1:]:
    with contextlib.redirect_stdout(io.StringIO()) as out:
        with contextlib.redirect_stderr(io.StringIO()) as err:
            try:
                status = run(line.split())
            except SystemExit as exit:
                status = exit.code
    results.append([status, out.getvalue(), err.getvalue()])
print(json.dumps(results))
"""


def link_requirements(distribution, site):
    for requirement in map(Requirement, distribution.requires or ()):
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
            needed = metadata.distribution(requirement.name)
            for name in {file.parts[0] for file in needed.files} - {"..", "__pycache__"}:
                if not (site / name).exists():
                    (site / name).symlink_to(needed.locate_file(name))
            link_requirements(needed, site)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("edge")
    offline = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--no-compile"]
    command = [sys.executable, "-m", "pip", "install", *offline, "--target", folder]
    subprocess.run([*command, ROOT / "tools/edge"], check=True)
    link_requirements(*metadata.distributions(path=[str(folder)]), folder)
    return folder


@pytest.fixture
def python(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def python(script, *arguments):
        environment = {"PYTHONPATH": str(site), "XDG_CONFIG_HOME": str(tmp_path)}
        command = [sys.executable, "-S", "-c", script, *arguments]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return python


def test_it_holds_nothing_compiled_and_replaces_the_full_toolkit(site):
    assert not [*site.glob("w2b_tf/**/*.so")]
    assert not (site / "tensorflow").exists()
    (edge,) = metadata.distributions(name="w2b-tf", path=[str(site)])
    assert edge.version == f"{w2b_tf.__version__}+edge"
    assert (site / "bin/w2b").exists()


def test_its_commands_and_estimator_give_the_full_toolkits_joints(python, tmp_path):
    with PlayedBoard(tmp_path, simulated_clouds()[:30]) as board:
        results = python(
            RUN_EACH,
            f"record {board.flags} --frames 30 --out a.w2b",
            *(f"predict a.w2b --angles --out a.{suffix}" for suffix in ("csv", "npz", "trc")),
            f"predict a.w2b --model {STORED / 'model'} --out b.csv",
            "inspect a.w2b",
            "--help",
            "--version",
            "live a.w2b --speed inf",
        )
    assert [status for status, _, _ in results] == [0] * len(results), results
    lines = map(json.loads, results[-1][1].splitlines())
    printed = [list(person["joints"].values()) for line in lines for person in line["people"]]
    from_python = python(
        "import w2b_tf, w2b_tf.inference.mqtt, data_pipeline.captures.rosbag;"
        "import w2b_tf.inference.heatmap_estimator, w2b_tf.inference.outputs.coco;"
        "both = w2b_tf.load().predict('a.w2b'), w2b_tf.live('a.w2b', speed=float('inf'));"
        "print([[p.joints.tolist() for _, people in seen for p in people] for seen in both])"
    )
    expected = [person.joints for _, people in w2b_tf.load().predict("a.w2b") for person in people]
    assert len(expected) > 20
    np.testing.assert_allclose([printed, *from_python], [expected] * 3, rtol=0, atol=1e-4)


def test_the_other_commands_say_what_to_install(python, tmp_path):
    shutil.copytree(STORED / "run", "run")
    lines = [
        "demo --out demo",
        "simulate --out simulated",
        "train --run new",
        "evaluate run",
        "export run --out model",
        "benchmark",
        f"serve --port 0 --rest_api_port {free_port()}",
        "doctor",
    ]
    for line, (status, _, said) in zip(lines, python(RUN_EACH, *lines), strict=True):
        assert (status, said.count("\n")) == (1, 1), (line, said)
        assert "`pip install .`" in said, line


def test_the_other_functions_say_what_to_install(python):
    script = """
import json, sys, w2b_tf
said = []
for call in sys.argv[1:]:
    try:
        eval(f"w2b_tf.{call}")
    except Exception as error:
        said.append(str(error))
print(json.dumps(said))
"""
    shutil.copytree(STORED / "run", "run")
    calls = [f"{name}('run')" for name in ("evaluate", "load_model", "dataset")]
    calls += ["train(run='new')", "export('run', 'model')", "load(runtime='saved_model')"]
    assert ["`pip install .`" in said for said in python(script, *calls)] == [True] * len(calls)
