import gzip
import pickle
import struct

import lmdb
import numpy as np
import pytest

from data_pipeline.datasets import m4human, m4human_files
from data_pipeline.errors import InputError
from data_pipeline.options import Options
from tests.support import cut_off, miniatures


@pytest.fixture
def root(tmp_path):
    return miniatures.m4human(tmp_path) / "rf3dpose_all"


def read_all(source):
    dataset = m4human.read(source, Options())
    # Worker processes get each recording through a pickle.
    return dataset, {p.name: pickle.loads(pickle.dumps(p)).read() for p in dataset.recordings}


def change(path, key, value):
    with lmdb.open(str(path), subdir=False) as env, env.begin(write=True) as transaction:
        transaction.delete(key) if value is None else transaction.put(key, value)


def listed(dataset, recordings, split, subset):
    return {
        (int(name[7:9]), int(name[-2:]), int(number))
        for name, start, stop in dataset.splits[split][subset]
        for number in recordings[name].frame_numbers[start:stop]
    }


def test_points_and_joints_meet_in_the_sensor_frame(root):
    _, recordings = read_all(root.parent)
    for recording, pair in zip(recordings.values(), sorted(miniatures.M4HUMAN_FIRST), strict=True):
        joints, clouds = miniatures.person(pair, 24)
        np.testing.assert_allclose(recording.poses.joints[:, 0], joints, atol=1e-5)
        np.testing.assert_allclose(recording.points, np.vstack(clouds)[:, [0, 1, 2, 4]], atol=1e-5)
    gapped = recordings["subject05/action02"]
    assert gapped.frame_numbers.tolist() == [*range(90, 95), *range(96, 115)]
    assert gapped.time_s[-1] == 2


def test_splits_are_the_index_less_its_bad_frames(root, monkeypatch):
    monkeypatch.setattr(m4human_files, "_KEYS_AT_ONCE", 7)
    dataset, recordings = read_all(root)
    index = pickle.loads(gzip.decompress((root / "indeces.pkl.gz").read_bytes()))["p1"]
    assert [1, 12, 58] in index["s2"]["train"]
    for split, code in zip(dataset.splits, ("s2", "s3", "s1"), strict=True):
        for ours, theirs in (("train", "train"), ("validation", "val"), ("test", "test")):
            expected = set(map(tuple, index[code][theirs])) - {(1, 12, 58)}
            assert listed(dataset, recordings, split, ours) == expected != set()
    assert "96 / 24 / 72" in dataset.notes[1]
    assert "not the published 493,925 / 33,987 / 133,211" in dataset.notes[1]


def test_action_groups_follow_the_paper(root):
    dataset, recordings = read_all(root)
    group_of = {a: group for group, actions in dataset.action_groups.items() for a in actions}
    groups = [group_of[r.action] for r in recordings.values()]
    assert groups[:3] == ["in_place", "sit_in_place", "non_in_place"]  # Actions 12, 31 and 36.
    assert [len(actions) for actions in dataset.action_groups.values()] == [30, 5, 15]


def test_without_the_index_two_splits_are_rebuilt(root):
    official = m4human.read(root, Options()).splits
    (root / "indeces.pkl.gz").unlink()
    dataset = m4human.read(root, Options())
    assert dataset.splits == {name: official[name] for name in ("cross_subject", "cross_action")}
    assert "no random split" in dataset.notes[1]


def test_frames_that_a_download_lacks_keep_the_rest_in_step(root):
    change(root / "radar_pc.lmdb", b"[5, 2, 91]", None)
    change(root / "params.lmdb", b"[5, 2, 92]", None)
    spoiled = np.array([[1, 2, 3, 4], [np.nan, 0, 0, 0]], "<f4")
    change(root / "radar_pc.lmdb", b"[5, 2, 93]", struct.pack("<3I", 2, 2, 4) + spoiled.tobytes())
    dataset, recordings = read_all(root)
    recording = recordings["subject05/action02"]
    assert ("subject05/action02", 0, 23) in dataset.splits["cross_subject"]["test"]
    assert recording.poses.valid[:3, 0, 0].tolist() == [True, False, True]
    assert list(recording)[2].points.tolist() == [[1, 2, 1.5, 4]]
    assert recording.losses == {"unlabelled_frames": 1, "non_finite_points": 1}


def test_the_index_cannot_run_code(root, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (root / "indeces.pkl.gz").write_bytes(gzip.compress(pickle.dumps({"p1": Trap()})))
    with pytest.raises(InputError, match=r"indeces.pkl.gz.*asks to run"):
        read_all(root)
    assert not (tmp_path / "ran").exists()


def test_the_index_has_a_limit(root, monkeypatch):
    monkeypatch.setattr(m4human_files, "MAX_INDEX_BYTES", 1 << 20)
    (root / "indeces.pkl.gz").write_bytes(gzip.compress(bytes(2 << 20)))
    with pytest.raises(InputError, match=r"indeces.pkl.gz.*limit of 1 MiB"):
        read_all(root)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("radar_pc.lmdb", cut_off, "cut off"),
        ("calib.lmdb", cut_off, "cut off"),
        ("params.lmdb", lambda path: path.write_bytes(b""), "cut off"),
        ("params.lmdb", lambda path: path.write_bytes(b"<html>" * 5000), "damaged"),
        ("params.lmdb", lambda path: path.unlink(), "missing"),
        ("radar_pc.lmdb", lambda path: change(path, b"(1, 2, 3)", b""), "is not .subject"),
        ("radar_pc.lmdb", lambda path: change(path, b"[5, 2, 91]", b"\2\0"), "5, 2, 91. is dam"),
        ("params.lmdb", lambda path: change(path, b"[5, 2, 91]", b"\x81"), "5, 2, 91. is dam"),
        ("calib.lmdb", lambda path: change(path, b"[5, 2, 91]", b"\x80"), "vicon_to_cam"),
        ("indeces.pkl.gz", cut_off, "cut off"),
        ("indeces.pkl.gz", lambda path: path.write_bytes(gzip.compress(b"].")), "not M4Human's"),
    ],
)
def test_damage_is_named(root, name, damage, message):
    damage(root / name)
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read_all(root)


def test_another_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="has no rf3dpose_all"):
        read_all(tmp_path)
