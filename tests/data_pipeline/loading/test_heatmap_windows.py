import numpy as np
import pytest

from data_pipeline.formats import read_dataset
from data_pipeline.heatmaps.scaling import LOG_STEP, log_maps
from data_pipeline.loading.heatmap_windows import HeatmapWindows, training_statistics
from data_pipeline.options import Options
from data_pipeline.preparation import write_store
from data_pipeline.store.heatmaps import HeatmapStore
from tests.support.heatmap_miniatures import write_mmvr

# In P1S1, the first two train. The second has lost frames 9 to 11, and the mask of frame 12.
TRAIN = [("d1s1/000", n) for n in range(7, 14)] + [("d1s1/001", n) for n in (7, 8, 12, 13)]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    root = tmp_path_factory.mktemp("windows")
    write_mmvr(root / "mmvr", ["d1s1/000", "d1s1/001", "d1s1/006", "d1s1/009"], frames=7)
    for name in ("00009_radar", "00010_radar", "00011_radar", "00012_mask"):
        (root / f"mmvr/d1s1/001/{name}.npz").unlink()
    write_store(read_dataset(root / "mmvr", "mmvr", Options()), root / "data", "mmvr")
    return HeatmapStore(root / "data")


def stored(store, position, kind):
    segment, number = TRAIN[position]
    with np.load(store.source / segment / f"{number:05d}_{kind}.npz") as file:
        return dict(file)


def reference_logs(store, position, downsample):
    maps = np.array(list(stored(store, position, "radar").values()), float)
    maps = np.where(np.isnan(maps), np.nanmin(maps, axis=(1, 2), keepdims=True), maps)
    return np.log(maps.reshape(2, 256 // downsample, downsample, -1, downsample).mean(axis=(2, 4)))


@pytest.mark.parametrize(("frames", "downsample"), [(4, 1), (12, 2), (18, 4)])
def test_windows_stop_at_starts_and_gaps(store, frames, downsample):
    windows = HeatmapWindows(
        store, "P1S1", "train", frames=frames, downsample=downsample, labels=()
    )
    batch = windows.load(np.arange(len(windows)))

    assert (len(windows), list(batch)) == (11, ["maps"])
    logs = np.stack([reference_logs(store, p, downsample) for p in range(11)], axis=1)
    for last, first in enumerate([0] * 7 + [7, 7, 9, 9]):
        members = [max(last - age, first) for age in reversed(range(frames))]
        assert abs(batch["maps"][last] - logs[:, members]).max() < 0.51 * LOG_STEP


def test_one_view(store):
    both = HeatmapWindows(store, None, "test", downsample=8).load(np.arange(3))["maps"]
    one = HeatmapWindows(store, None, "test", ["vertical"], downsample=8).load(np.arange(3))["maps"]
    np.testing.assert_array_equal(one, both[:, 1:])


def test_labels_are_the_newest_frames_padded(store):
    batch = HeatmapWindows(store, None, "train", downsample=8, most_people=2).load(np.arange(4))

    assert batch["present"].tolist() == [[1, 0], [1, 1], [0, 0], [1, 1]]
    assert not any(batch[name][2].any() for name in batch if name != "maps")
    boxes = stored(store, 3, "bbox")
    np.testing.assert_array_equal(batch["boxes"][3], boxes["bbox_i"][:2, :4])
    np.testing.assert_array_equal(batch["vertical_boxes"][3], boxes["bbox_vert"][:2])
    np.testing.assert_array_equal(batch["keypoints"][3], stored(store, 3, "pose")["kp"][:2])
    shares = stored(store, 3, "mask")["mask"][:2].reshape(2, 60, 8, 80, 8).mean(axis=(2, 4))
    np.testing.assert_allclose(batch["masks"][3], shares, atol=0.005)


def test_masks_within_boxes(store):
    windows = HeatmapWindows(store, None, "train", mask_shape=(6, 4), masks_in_boxes=True)
    expected = np.ones((6, 4))
    expected[0, 0] = 0  # The miniature's notch.
    np.testing.assert_allclose(windows.load(np.arange(1))["masks"][0, 0], expected, atol=0.1)


def test_a_frame_that_lacks_a_label_is_only_history(store):
    assert 9 not in HeatmapWindows(store, None, "train").positions
    assert 9 in HeatmapWindows(store, None, "train", labels=["keypoints"]).positions


@pytest.mark.parametrize(("cache_bytes", "rereads"), [(0, 7), (3 * 2300, 4), (1 << 20, 0)])
def test_the_cache_keeps_to_its_limit_and_changes_nothing(store, cache_bytes, rereads):
    small = HeatmapStore(store.folder, cache_bytes=cache_bytes)
    windows = HeatmapWindows(small, None, "test", downsample=8, labels=())
    first, reads = windows.load(np.arange(7)), []
    small.maps = lambda position: reads.append(position) or store.maps(position)

    np.testing.assert_equal(windows.load(np.arange(7)), first)
    assert len(reads) == rereads


def test_statistics_are_of_the_training_frames_alone(store):
    logs = np.stack([reference_logs(store, position, 2) for position in range(11)])
    found = training_statistics(store, "P1S1", downsample=2)
    np.testing.assert_allclose(found, [logs.mean((0, 2, 3)), logs.std((0, 2, 3))], atol=2e-5)


def test_unusable_cells_never_reach_a_model():
    maps = np.full((2, 256, 128), np.nan, np.float32)
    maps[0, 0, :5] = (np.e**2, np.e**3, 0, -1, np.inf)
    logs = log_maps(maps)
    assert logs[0, 0, :6].tolist() == [2, 3, 2, 2, 2, 2]
    assert np.isfinite(logs).all()
