import pickle
import shutil

import numpy as np
import pytest

from data_pipeline.datasets import mmfi
from data_pipeline.errors import InputError
from data_pipeline.options import Options
from tests.support import cut_off, miniatures


@pytest.fixture
def root(tmp_path):
    return miniatures.mmfi(tmp_path / "MMFi_Dataset")


def read_all(source, **options):
    dataset = mmfi.read(source, Options(**options))
    return dataset, {p.name: pickle.loads(pickle.dumps(p)).read() for p in dataset.recordings}


def subjects(pieces, action=""):
    return sorted({int(p.recording[5:7]) for p in pieces if p.recording.endswith(action)})


def test_points_and_labels_share_the_sensor_axes(root):
    dataset, recordings = read_all(root.parent)
    recording = recordings["E02/S12/A13"]
    joints, clouds = miniatures.person((12, 13), 12, 30)
    assert (recording.subject, recording.action) == ("S12", "A13")
    assert recording.lengths.tolist() == [30] * 3 + [0] + [30] * 8
    expected = np.vstack(np.delete(clouds, 3, axis=0)) * (1, 1, 1, 1, 40)
    np.testing.assert_allclose(recording.points, expected, atol=1e-5)
    for name, smpl in (("left_wrist", 20), ("right_ankle", 8), ("thorax", 12)):
        ours = recording.poses.joints[:, 0, recording.poses.skeleton.joints.index(name)]
        np.testing.assert_allclose(ours, joints[:, smpl], atol=1e-6)
    assert "root-aligned" in dataset.caveats[0]


def test_validation_comes_out_of_the_training_subjects(root):
    splits = mmfi.read(root, Options()).splits
    found = {name: [subjects(p) for p in split.values()] for name, split in splits.items()}
    assert list(found) == ["cross_subject", "cross_scene", "random"]
    assert found["cross_subject"] == [[1, 2, 12, 31], [7, 17], [5, 35]]
    assert found["cross_scene"] == [[1, 2, 5, 12], [7, 17], [31, 35]]
    assert all(found["random"])


@pytest.mark.parametrize(
    ("protocol", "seeds"),
    [(1, {"A02": 0, "A13": 4}), (2, {"A01": 0}), (None, {"A01": 0, "A02": 1, "A13": 12})],
)
def test_protocols_pick_the_actions_and_seed_the_random_split(root, protocol, seeds):
    dataset = mmfi.read(root, Options(protocol=protocol))
    assert {p.name[-3:] for p in dataset.recordings} == set(seeds)
    for action, seed in seeds.items():
        order = np.arange(1, 41)
        np.random.RandomState(seed).shuffle(order)
        expected = sorted(set(miniatures.MMFI_SUBJECTS) - set(order[:32]))
        assert subjects(dataset.splits["random"]["test"], action) == expected


def test_one_scene_without_a_validation_subject(root):
    shutil.rmtree(root / "E01/S07")
    dataset, _ = read_all(root / "E01")
    assert [subjects(p) for p in dataset.splits["cross_subject"].values()] == [[1], [2], [5]]
    for said in ("9 of 1080", "uses S02", "cross_scene has no test"):
        assert said in " ".join(dataset.notes)


def test_filtered_frames_pair_by_number(root):
    folder = root.parent / "filtered_mmwave/E01/S02/A01"
    folder.mkdir(parents=True)
    for n in (2, 11):
        (folder / f"frame{n:03d}.bin").write_bytes(np.array([3.0, 1, 0.5, 20, n]).tobytes())
    (recording,) = read_all(root.parent / "filtered_mmwave")[1].values()
    assert recording.points.tolist() == [[1, 3, -0.5, 2, 20], [1, 3, -0.5, 11, 20]]
    truth = miniatures.person((2, 1), 12, 30)[0]
    np.testing.assert_allclose(recording.poses.joints[:, 0, 0], truth[[1, 10], 0], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("mmwave/frame002.bin", lambda path: path.write_bytes(bytes(50)), "cut off"),
        ("mmwave/frame002.bin", lambda path: path.write_bytes(bytes(5 << 20)), "limit of 4 MiB"),
        ("ground_truth.npy", cut_off, "cut off"),
        ("ground_truth.npy", lambda path: path.unlink(), "missing"),
        ("ground_truth.npy", lambda path: np.save(path, np.zeros((12, 17, 2))), "17, 3"),
        ("ground_truth.npy", lambda path: np.save(path, np.zeros((9, 17, 3))), "frames 1 to 9"),
    ],
)
def test_damage_is_named(root, name, damage, message):
    damage(root / "E01/S02/A01" / name)
    with pytest.raises(InputError, match=f"S02/A01/{name}: .*{message}"):
        read_all(root)


def test_bad_requests(root):
    with pytest.raises(InputError, match="--protocol 4"):
        read_all(root, protocol=4)
    with pytest.raises(InputError, match="E01 to E04"):
        read_all(root / "E01/S01/A01")
