"""MMVR's files, layouts and splits, and the one real frame."""

import json
import shutil

import numpy as np
import pytest

from data_pipeline.datasets.mmvr_splits import make_splits, official_segments
from data_pipeline.errors import InputError
from data_pipeline.formats import read_dataset
from data_pipeline.heatmaps import geometry
from data_pipeline.heatmaps.mmvr_files import KINDS, read_frame, write_frame
from data_pipeline.options import Options
from data_pipeline.preparation import write_store
from data_pipeline.store.heatmaps import HeatmapStore
from data_pipeline.store.points import Store
from tests.support import cut_off, w2b
from tests.support.heatmap_miniatures import P1, P2, write_mmvr


def prepared(source, out):
    write_store(read_dataset(source, "mmvr", Options()), out, "mmvr")
    return HeatmapStore(out)


@pytest.fixture
def segment(tmp_path):
    return write_mmvr(tmp_path / "mmvr", ["d1s1/000"], frames=4) / "d1s1/000"


@pytest.fixture(scope="module")
def real(real_data):
    return read_frame(real_data / "mmvr_frame", 383)


def test_the_real_frame_loads(real):
    assert real.maps.shape == (2, 256, 128)
    assert np.isnan(real.maps).sum(axis=(1, 2)).tolist() == [0, 63]
    assert real.people.boxes.tolist() == [[365, 139, 469, 426]]
    assert real.people.masks.sum() == 18_043


def test_the_real_keypoints_lie_on_the_mask(real):
    x, y = real.people.keypoints[0, :, :2].astype(int).T
    assert real.people.masks[0, y, x].sum() == 17


def test_the_real_radar_boxes_project_onto_the_image_box(real):
    radar_boxes = real.people.horizontal_boxes, real.people.vertical_boxes
    box = geometry.to_box_3d(*radar_boxes)
    projected = geometry.to_image_box(box)
    np.testing.assert_allclose(projected, [[356.6, 123.6, 484.7, 435.0]], atol=0.1)
    assert geometry.box_iou(projected, real.people.boxes) >= 0.7
    np.testing.assert_allclose(geometry.to_radar_boxes(box), radar_boxes)


def test_a_written_frame_has_the_real_arrays(real, real_data, tmp_path):
    write_frame(tmp_path, real)
    for kind in KINDS[1:]:
        name = f"00383_{kind}.npz"
        with np.load(tmp_path / name) as ours, np.load(real_data / "mmvr_frame" / name) as theirs:
            assert set(ours) == set(theirs)
            for key in theirs:
                np.testing.assert_array_equal(ours[key], theirs[key], strict=True)


def test_one_loose_frame_can_be_overfitted(real, real_data, tmp_path, capsys):
    assert w2b(f"prepare {real_data}/mmvr_frame --format mmvr --out {tmp_path}/data") == 0
    assert "on the same frames" in capsys.readouterr().out
    store = HeatmapStore(tmp_path / "data")
    assert store.manifest.split_sizes() == {"overfit": {"train": 1, "validation": 1, "test": 1}}
    np.testing.assert_equal(store.people(0).arrays(), real.people.arrays())
    assert (tmp_path / "data/overlay.png").exists()


@pytest.mark.parametrize(
    ("split", "counts"),
    [
        ("P1S1", [98, 12, 12]),
        ("P1S2", [79, 28, 15]),
        ("P2S1", [219, 27, 27]),
        ("P2S2", [135, 39, 99]),
    ],
)
def test_the_splits_have_the_published_sizes_and_share_nothing(split, counts):
    parts = official_segments(split).values()
    assert [len(part) for part in parts] == counts
    assert len({name for part in parts for name in part}) == sum(counts)


def test_the_default_split_is_one_that_the_download_fills():
    splits, notes = make_splits(dict.fromkeys(["d1s1/000", "d3s1/000", "d4s1/000"], 5))
    assert list(splits) == ["P1S2", "P1S1"]
    assert splits["P1S2"]["test"] == [("d4s1/000", 0, 5)]
    assert "A partial download: 3 of P1's 122 segments." in notes
    assert "Split P1S1 has no test frames in this download." in notes


def test_other_recordings_get_a_split_of_their_own():
    assert make_splits(dict.fromkeys("abcd", 5))[0] == {
        "by_recording": {
            "train": [("a", 0, 5), ("b", 0, 5)],
            "validation": [("c", 0, 5)],
            "test": [("d", 0, 5)],
        }
    }
    assert make_splits({"d1s1/000": 100})[0]["by_time"] == {
        "train": [("d1s1/000", 0, 80)],
        "validation": [("d1s1/000", 80, 90)],
        "test": [("d1s1/000", 90, 100)],
    }


@pytest.mark.parametrize("roots", [("", ""), ("MMVR/P1", "MMVR/P2"), ("P1", "P2_00")])
def test_every_root_layout_gives_the_same_data(tmp_path, roots):
    plain = write_mmvr(write_mmvr(tmp_path / "plain", P1[:1], 2), P2[:1], 2)
    source = tmp_path / "source"
    for root, name in zip(roots, ("d1s1", "d5s1"), strict=True):
        shutil.copytree(plain / name, source / root / name)
    shutil.copytree(plain / "d1s1", source / "segment_4_3/d1s1")
    (source / "loop").symlink_to(source)
    (source / roots[0] / "d1s1/000/._00007_radar.npz").write_bytes(b"from a Mac")

    found = prepared(source, tmp_path / "found").manifest

    assert [entry.name for entry in found.recordings] == ["d1s1/000", "d5s1/000"]
    assert found.fingerprint == prepared(plain, tmp_path / "expected").manifest.fingerprint


@pytest.mark.parametrize("up", [".", ".."])
def test_a_loose_segment_or_session_keeps_its_name(segment, tmp_path, up):
    store = prepared(segment / up, tmp_path / "data")
    assert store.manifest.recordings[0].name == "d1s1/000"
    assert store.index["number"].tolist() == [7, 8, 9, 10]
    assert store.index["people"].tolist() == [1, 2, 0, 3]


def test_the_maps_are_not_copied(segment, tmp_path):
    store = prepared(segment, tmp_path / "data")
    assert sum(path.stat().st_size for path in store.folder.rglob("*")) < 20_000
    with np.load(segment / "00008_radar.npz") as file:
        np.testing.assert_array_equal(store.maps(1), [file["hm_hori"], file["hm_vert"]])


def test_missing_and_odd_labels_cost_only_themselves(segment, tmp_path, capsys):
    (segment / "00007_bbox.npz").unlink()
    np.savez(segment / "00008_pose.npz", kp=np.zeros((1, 17, 3)))  # The frame has two people.
    np.savez(segment / "00009_bbox.npz", bbox_i=[], bbox_hori=[], bbox_vert=[])
    np.savez(segment / "00009_mask.npz", mask=[])
    (segment / "00010_radar.npz").unlink()

    store = prepared(segment, tmp_path / "data")

    assert store.people(0) is None
    assert store.people(1).keypoints is None
    assert store.people(2).masks.shape == (0, 480, 640)
    assert w2b(f"inspect {store.folder} --json") == 0
    said = json.loads(capsys.readouterr().out)
    assert said["frames_labelled_with"] == {
        "boxes": 2,
        "keypoints": 1,
        "masks": 2,
        "radar_boxes": 2,
    }
    assert said["frames_by_people"] == {"0": 1, "2": 1}
    assert said["losses"] == {"labels_without_maps": 1}
    assert w2b(f"inspect {segment} --json") == 0
    said = json.loads(capsys.readouterr().out)
    assert (said["frames"], said["first_frame"], said["labelled_frames"]) == (3, 7, 2)


def regrouped(segment):
    stack = np.ones((4, 256, 128))
    np.savez(segment / "00007_radar.npz", hm_hori=stack, hm_vert=stack)


def packed(segment):
    shutil.rmtree(segment)
    (segment.parents[1] / "P1.zip").touch()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda s: cut_off(s / "00009_radar.npz"), "00009_radar.npz: cut off"),
        (lambda s: np.savez(s / "00008_pose.npz", kp=np.zeros((2, 14, 3))), r"\(n, 17, 3\)"),
        (lambda s: np.savez(s / "00008_pose.npz", kp=np.full((2, 17, 3), np.nan)), "holds NaN"),
        (lambda s: np.savez(s / "00008_bbox.npz", bbox_i=np.array([{}])), "pickle"),
        (lambda s: shutil.copytree(s, s.parents[1] / "P1/d1s1/000"), "is the same segment as"),
        (regrouped, "regrouped copy"),
        (packed, "Unpack the archives"),
    ],
)
def test_a_bad_download_is_named(segment, tmp_path, spoil, message):
    spoil(segment)
    with pytest.raises(InputError, match=message):
        prepared(tmp_path / "mmvr", tmp_path / "data")
    assert not (tmp_path / "data").exists()


def test_a_moved_source_is_named_and_can_be_pointed_at(segment, tmp_path):
    before = prepared(tmp_path / "mmvr", tmp_path / "data")
    maps = before.maps(0)
    (tmp_path / "mmvr").rename(tmp_path / "moved")
    for use in (lambda: HeatmapStore(before.folder), lambda: before.maps(0)):
        with pytest.raises(InputError, match='has moved, give its new place as "source"'):
            use()

    path = before.folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"source": f"{tmp_path}/moved"}))

    after = HeatmapStore(before.folder)
    np.testing.assert_array_equal(after.maps(0), maps)
    assert after.manifest.fingerprint == before.manifest.fingerprint


def test_changed_maps_are_refused_but_not_recompressed_ones(segment, tmp_path):
    store = prepared(segment, tmp_path / "data")
    path, maps = segment / "00007_radar.npz", store.maps(0)
    np.savez_compressed(path, hm_hori=maps[0], hm_vert=maps[1])
    np.testing.assert_array_equal(store.maps(0), maps)

    np.savez(path, hm_hori=2 * maps[0], hm_vert=maps[1])
    with pytest.raises(InputError, match=r"00007_radar\.npz: has changed since"):
        store.maps(0)
    assert prepared(segment, tmp_path / "again").manifest.fingerprint != store.manifest.fingerprint


def test_each_store_refuses_the_other_kind(segment, simulated, tmp_path):
    with pytest.raises(InputError, match="holds heatmaps, where points or poses"):
        Store(prepared(segment, tmp_path / "data").folder)
    with pytest.raises(InputError, match="holds points, where heatmaps"):
        HeatmapStore(simulated)
