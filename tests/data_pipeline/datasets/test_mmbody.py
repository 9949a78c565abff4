import pickle
import shutil

import numpy as np
import pytest

from data_pipeline.datasets import mmbody
from data_pipeline.errors import InputError
from data_pipeline.options import Options
from tests.support import cut_off, miniatures


@pytest.fixture
def root(tmp_path):
    return miniatures.mmbody(tmp_path, frames=12)


def read_all(source):
    dataset = mmbody.read(source, Options())
    return dataset, {p.name: pickle.loads(pickle.dumps(p)).read() for p in dataset.recordings}


def names(dataset, subset):
    return [piece.recording for piece in dataset.splits["official"][subset]]


def test_whole_clouds_keep_doppler_and_tiny_amplitudes(root):
    _, recordings = read_all(root)
    for seed, name in enumerate(miniatures.MMBODY_SEQUENCES):
        joints, clouds = miniatures.person(seed, 12, 120)
        recording = recordings[name]
        assert recording.channels == ("x", "y", "z", "doppler", "intensity", "power")
        body = recording.points.reshape(12, 320, 6)[:, :120]
        np.testing.assert_allclose(body[..., :4], clouds[..., :4], atol=1e-6)
        # A cast before the scaling would be wrong by 1e-4 in the smallest.
        np.testing.assert_allclose(body[..., 4], 2 * clouds[..., 4] ** 4, rtol=1e-6)
        np.testing.assert_allclose(body[..., 5], 90 + 50 * clouds[..., 4], rtol=1e-6)
        np.testing.assert_allclose(recording.poses.joints[:, 0], joints, atol=1e-6)


def test_the_split_and_scenes(root):
    dataset, recordings = read_all(root)
    assert names(dataset, "train") == [f"train/sequence_{n}" for n in (1, 2, 10)]
    assert names(dataset, "validation") == ["train/sequence_0", "train/sequence_15"]
    assert [recordings[name].action for name in names(dataset, "test")] == ["lab1", "lab1", "rain"]
    assert "5 of 20" in dataset.notes[1]


def test_a_partial_download_still_validates(root):
    for name in ("train/sequence_0", "train/sequence_15/radar", "test"):
        shutil.rmtree(root / name)
    dataset, _ = read_all(root)
    assert names(dataset, "validation") == ["train/sequence_10"]
    for said in ("Left out train/sequence_15", "sequence 10 validates", "no test frames"):
        assert said in " ".join(dataset.notes)


def test_frames_pair_by_number(root):
    sequence = root / "train/sequence_1"
    (sequence / "radar/frame_2.npy").unlink()
    (sequence / "mesh/frame_4.npz").unlink()
    np.save(sequence / "radar/frame_5.npy", [])
    np.savez(sequence / "mesh/frame_6.npz", joints=np.full((55, 3), np.nan))
    dataset, recordings = read_all(root)
    recording = recordings["train/sequence_1"]
    assert dataset.splits["official"]["train"][0] == ("train/sequence_1", 0, 11)
    assert recording.frame_numbers[recording.lengths == 0].tolist() == [5]
    assert recording.frame_numbers[~recording.poses.valid[:, 0, 0]].tolist() == [4, 6]
    assert recording.losses == {"labels_without_radar": 1, "unlabelled_frames": 2}
    truth = miniatures.person(1, 12, 120)[0]
    np.testing.assert_allclose(recording.poses.joints[2, 0], truth[3], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("radar/frame_3.npy", cut_off, "cut off"),
        ("radar/frame_3.npy", lambda path: np.save(path, np.zeros((9, 5))), r"\(n, 6\)"),
        ("radar/frame_3.npy", lambda path: np.save(path, np.ones((9, 6))), "about 1e-38"),
        ("mesh/frame_3.npz", cut_off, "cut off"),
        ("mesh/frame_3.npz", lambda path: np.savez(path, pose=[0]), "joints"),
    ],
)
def test_damage_is_named(root, name, damage, message):
    damage(root / "train/sequence_1" / name)
    with pytest.raises(InputError, match=f"sequence_1/{name}: .*{message}"):
        read_all(root)


def test_another_folder_is_refused(root):
    with pytest.raises(InputError, match="holds mmBody's train and test"):
        read_all(root / "train")
