import shutil

import pytest
import tensorflow as tf

from tests.support import TINY_STREAM, contents
from w2b_tf.families.stream.presets import ANYWHERE
from w2b_tf.serving.export.writer import write_untrained
from w2b_tf.serving.server import embedded
from w2b_tf.serving.server.servable import Servable


def untrained(tmp_path_factory, *settings):
    version = tmp_path_factory.mktemp("untrained") / "1"
    write_untrained(ANYWHERE.changed(*TINY_STREAM, *settings), version)
    return version


@pytest.fixture(scope="session")
def first(tmp_path_factory):
    return untrained(tmp_path_factory)


@pytest.fixture(scope="session")
def second(tmp_path_factory):
    """Other weights, but a state of the same shape, which nothing but care keeps apart."""
    return untrained(tmp_path_factory, "model.radar.width=12")


@pytest.fixture(scope="session")
def reference(first):
    """The signatures as TensorFlow's own loader runs them."""
    return tf.saved_model.load(str(first))


@pytest.fixture(scope="session")
def servables():
    return {}


@pytest.fixture(autouse=True, scope="module")
def load_once(servables):
    """Warming a version up takes seconds, so the servers in this process share equal ones."""

    def load(version):
        key = frozenset(contents(version).items())
        if key not in servables:
            servables[key] = Servable(version)
        return servables[key]

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(embedded, "Servable", load)
        yield


@pytest.fixture
def folder(first, tmp_path, monkeypatch):
    monkeypatch.setattr(embedded, "POLL_S", 0.05)
    return shutil.copytree(first, tmp_path / "model" / "1").parent
