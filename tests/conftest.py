import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Idle ones spin on the other process's core.

import gc
import shutil
from pathlib import Path

import pytest
import tensorflow as tf

from data_pipeline.datasets import mars
from data_pipeline.preparation import write_store
from data_pipeline.simulate.dataset import simulate_dataset
from tests.support import ROOT, TINY
from tests.support.speed import made_once
from w2b_tf.serving.export import export
from w2b_tf.training.request import make_request
from w2b_tf.training.run import Run
from w2b_tf.training.tracing import quick_tracing
from w2b_tf.training.train import train

# For the test of two replicas. It has to precede TensorFlow's first op.
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)

# These start first, so that no process is left with one at the end. Each stays in one process, as
# does every other file, so that its fixtures are built once.
LONGEST = [
    "training/distributed/test_workers.py",
    "training/test_steps.py",
    "studies/test_paper.py",
    "families/stream",
    "families/baseline",
    "training/test_runs.py",
    "cli/test_datasets.py",
    "families/heatmap",
    "serving/server",
    "test_library.py",
    "studies/test_study.py",
    "cli/test_commands.py",
    "evaluation/costs",
]


@pytest.hookimpl(tryfirst=True)  # Before xdist reads the marks.
def pytest_collection_modifyitems(items):
    longest = [ROOT / "tests/w2b_tf" / name for name in LONGEST]

    def place(item):
        return next((i for i, p in enumerate(longest) if item.path.is_relative_to(p)), len(longest))

    items.sort(key=place)
    for item in items:
        group = [*longest, item.path][place(item)]
        item.add_marker(pytest.mark.xdist_group(os.path.relpath(group, ROOT)))


def pytest_collection_finish():
    gc.freeze()  # Or each full collection walks all of TensorFlow's modules.


@pytest.fixture(scope="session", autouse=True)
def _quick_tracing():
    with quick_tracing():
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("W2B_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no real data at {folder}; set W2B_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def real_mars(real_data):
    return mars.read(real_data / "mars")


@pytest.fixture(scope="session")
def mars_capture(real_data):
    return real_data / "mars/synced_data/woutlier/subject4/timesplit/radar_data_test.csv"


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    def make(folder):
        write_store(simulate_dataset(people=4, frames=21), folder, "simulated")

    return made_once(tmp_path_factory, "simulated", make)


@pytest.fixture(scope="session")
def trained(simulated, tmp_path_factory):
    """A finished run of a tiny model. Tests that change it must copy it first."""

    def make(folder):
        train(make_request(folder, simulated, settings=TINY))

    # Each process has its own copy, as tests lock it and keep scores in it.
    shared = made_once(tmp_path_factory, "trained", make)
    return Run(shutil.copytree(shared, tmp_path_factory.mktemp("run"), dirs_exist_ok=True))


@pytest.fixture(scope="session")
def exported(trained, tmp_path_factory):
    return made_once(tmp_path_factory, "exported", lambda folder: export(trained, folder)) / "1"
