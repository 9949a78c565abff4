import json

import numpy as np
import pytest
import tensorflow as tf

from data_pipeline.errors import InputError
from data_pipeline.preparation import write_store
from data_pipeline.records import Dataset, Piece
from data_pipeline.store.manifest import Manifest
from data_pipeline.store.points import Store
from tests.support import contents, cut_off, numbered_recording

RECORDINGS = [numbered_recording("a", [1, 2, 3], [2, 0, 5]), numbered_recording("b", [7, 8])]


@pytest.fixture
def folder(tmp_path):
    write_store(Dataset(RECORDINGS), tmp_path / "data", "test")
    return tmp_path / "data"


def test_frames_come_back_from_any_shard(folder):
    store = Store(folder)
    assert len(list(folder.glob("*.tfrecord"))) == 2
    for position, frame in enumerate(frame for recording in RECORDINGS for frame in recording):
        np.testing.assert_array_equal(store.frame(position).points, frame.points)
        assert store.frame(position).joints.tolist() == [[[frame.number] * 3] * 19]
    assert store.positions(Piece("b", 1, 2)).tolist() == [4]


def test_stock_tensorflow_reads_the_shards(folder):
    records = tf.data.TFRecordDataset(sorted(map(str, folder.glob("*.tfrecord"))))
    spec = {"points": tf.io.FixedLenFeature([], tf.string)}
    values = [
        tf.io.decode_raw(tf.io.parse_single_example(r, spec)["points"], "float32") for r in records
    ]
    expected = np.concatenate([recording.points for recording in RECORDINGS])
    np.testing.assert_array_equal(np.concatenate(values).reshape(-1, 5), expected)
    labels = tf.train.Example.FromString(next(iter(records)).numpy()).features.feature
    assert labels["joints"].bytes_list.value == [np.ones((19, 3), "<f4").tobytes()]


def test_the_fingerprint_follows_the_frames_alone(folder, tmp_path):
    same = write_store(Dataset(RECORDINGS), tmp_path / "same", "test")
    other = write_store(Dataset(RECORDINGS[:1]), tmp_path / "other", "test")
    assert same.fingerprint == Manifest.read(folder).fingerprint != other.fingerprint


@pytest.mark.parametrize("name", ["frames-00001.tfrecord", "index.npy", "manifest.json"])
@pytest.mark.parametrize("damage", [cut_off, lambda path: path.unlink()])
def test_damage_is_named(folder, name, damage):
    damage(folder / name)
    with pytest.raises(InputError, match=name):
        Store(folder)


def test_a_newer_format_is_refused(folder):
    path = folder / "manifest.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), "format_version": 99}))
    with pytest.raises(InputError, match="Upgrade"):
        Store(folder)


def test_existing_data_is_never_replaced(folder):
    before = contents(folder)
    with pytest.raises(InputError, match="already exists"):
        write_store(Dataset(RECORDINGS[:1]), folder, "test")
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        (Dataset([*RECORDINGS, numbered_recording("c", [1], labelled=False)]), "differ"),
        (
            Dataset(RECORDINGS, {"s": {"train": [Piece("a", 0, 2)], "test": [Piece("a", 1, 3)]}}),
            "overlaps",
        ),
        (Dataset(RECORDINGS, {"s": {"train": [Piece("a", 0, 4)]}}), "out of range"),
        (Dataset([]), "no frames"),
    ],
)
def test_a_failed_write_leaves_nothing(tmp_path, dataset, message):
    with pytest.raises(InputError, match=message):
        write_store(dataset, tmp_path / "data", "test")
    assert not list(tmp_path.iterdir())
