import pytest

from tests.support import TINY_STREAM
from tests.support.speed import with_grappler
from w2b_tf.serving.export import export
from w2b_tf.training.request import make_request
from w2b_tf.training.train import train


@pytest.fixture(scope="session")
def stream_run(simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stream")
    with with_grappler():
        return train(make_request(folder, simulated, recipe="stream", settings=TINY_STREAM))


@pytest.fixture(scope="session")
def stream_export(stream_run, tmp_path_factory):
    return export(stream_run, tmp_path_factory.mktemp("model"))
