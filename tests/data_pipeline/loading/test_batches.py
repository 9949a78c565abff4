import numpy as np
import tensorflow as tf

from data_pipeline.channels import Channels
from data_pipeline.loading.augmentation import drop_points, scale_and_shift
from data_pipeline.loading.batching import Shard, ordered_batches, shuffled_batches
from data_pipeline.loading.examples import InMemory, Source, StoredWindows
from data_pipeline.preparation import write_store
from data_pipeline.records import XYZ, Dataset, Piece
from data_pipeline.store.points import Store
from data_pipeline.windows import Window
from tests.support import numbered_recording

SEED = tf.constant([1, 2], tf.int64)


def test_windows_look_back_and_stop_at_gaps_pieces_and_recordings(tmp_path):
    recordings = [
        numbered_recording("a", [1, 2, 3, 4, 7, 11, 12, 13, 14]),
        numbered_recording("b", [15, 16]),
    ]
    write_store(Dataset(recordings), tmp_path / "data", "test")
    pieces = [Piece("a", 0, 7), Piece("a", 7, 9), Piece("b", 0, 2)]
    sources = [Source(Store(tmp_path / "data"), pieces)]
    windows = StoredWindows(sources, Window(3, 3), Channels(XYZ, None), labelled=True)

    batch = windows.load(np.arange(len(windows)))

    seen = [p[n > 0, 0, 0].tolist() for p, n in zip(batch["points"], batch["lengths"], strict=True)]
    before_gap = [[1], [1, 2], [1, 2, 3], [2, 3, 4], [3, 4, 7]]
    assert seen == [*before_gap, [11], [11, 12], [13], [13, 14], [15], [15, 16]]
    assert batch["joints"][:, 0, 0].tolist() == [window[-1] for window in seen]
    assert windows.point_counts.tolist() == [2 * len(window) for window in seen]
    assert batch["lengths"][1].tolist() == [0, 2, 2]
    np.testing.assert_allclose(batch["time_s"][4], [-0.4, -0.3, 0])


def noisy(batch, seed):
    return {**batch, "noise": tf.random.stateless_uniform([], seed)}


def draw(seed, steps):
    batches = shuffled_batches(InMemory({"i": np.arange(10)}), 4, seed, steps, noisy)
    return [(batch["i"].numpy().tolist(), float(batch["noise"])) for batch in batches]


def test_each_epoch_is_a_new_permutation():
    order = [i for indices, _ in draw(0, range(5)) for i in indices]
    assert sorted(order[:10]) == sorted(order[10:]) == list(range(10))
    assert order[:10] != order[10:]


def test_a_batch_depends_on_seed_and_step_alone():
    whole = draw(0, range(6))
    assert draw(0, range(4, 6)) == whole[4:]
    assert draw(1, range(6)) != whole
    assert len({noise for _, noise in whole}) == 6


def test_ordered_batches_count_every_example_once():
    batches = list(ordered_batches(InMemory({"i": np.arange(10)}), 4, noisy))
    counted = np.concatenate([batch["i"][batch["weight"] > 0] for batch in batches])
    assert counted.tolist() == list(range(10))


def test_points_move_with_the_joints_and_feet_keep_their_height():
    joints = np.random.default_rng(0).normal(size=(8, 19, 3)).astype("f")
    points = np.concatenate([joints, np.full((8, 19, 1), 7, "f")], axis=-1)
    moved = scale_and_shift({"joints": tf.constant(joints), "points": points}, 0.2, 0.5, SEED)

    np.testing.assert_allclose(moved["points"][..., :3], moved["joints"], atol=1e-6)
    np.testing.assert_array_equal(moved["points"][..., 3], 7)
    np.testing.assert_allclose(np.min(moved["joints"], 1)[:, 2], joints.min(1)[:, 2], atol=1e-6)
    growth = np.ptp(moved["joints"], axis=1)[:, 0] / np.ptp(joints, axis=1)[:, 0]
    assert 0.8 <= growth.min() < 1 < growth.max() <= 1.2
    assert 0.1 < np.abs(moved["joints"][:, 0, :2] - joints[:, 0, :2]).max() <= 0.5


def test_each_window_drops_its_own_share_of_points():
    dropped = drop_points({"points": tf.ones([200, 2, 200, 3])}, 0.5, SEED)["dropped"]
    shares = np.mean(dropped, axis=(1, 2))
    np.testing.assert_allclose(np.percentile(shares, [10, 50, 90]), [0.05, 0.25, 0.45], atol=0.04)


def test_workers_share_each_batch_and_load_only_their_part():
    class Watched(InMemory):
        def load(self, indices):
            loaded.append(len(indices))
            return super().load(indices)

    loaded, examples = [], Watched({"i": np.arange(10)})
    shares = [
        list(shuffled_batches(examples, 4, 0, range(5), noisy, Shard(w, 3))) for w in range(3)
    ]
    joined = [np.concatenate([share["i"] for share in step]) for step in zip(*shares, strict=True)]
    assert [batch.tolist() for batch in joined] == [indices for indices, _ in draw(0, range(5))]
    assert max(loaded) == 2
    assert len({float(share[0]["noise"]) for share in shares}) == 3
