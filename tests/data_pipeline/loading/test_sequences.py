from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

from data_pipeline.channels import Channels
from data_pipeline.loading.augmentation import vary_body, vary_radar
from data_pipeline.loading.examples import Source
from data_pipeline.loading.following import Rules, begin, follow
from data_pipeline.loading.sequences import Mixture, Sequences
from data_pipeline.mounting import Mounting
from data_pipeline.preparation import write_store
from data_pipeline.records import TI_CHANNELS, Dataset, Piece
from data_pipeline.simulate.dataset import simulate_recording
from data_pipeline.skeletons import SMPL_22
from data_pipeline.store.points import Store
from data_pipeline.tracking.steps import SceneSteps
from data_pipeline.windows import Window

SEED = tf.constant([1, 2], tf.int64)
SCENE = replace(simulate_recording(3, "march", 12), time_s=np.r_[0:5, 40:47] / 10, mounting=None)
JOINTS = SCENE.poses.joints[:, 0]


def sequences(folder, scene=SCENE, **options):
    write_store(Dataset([scene]), folder, "test")
    source = Source(Store(folder), [Piece(scene.name, 0, 10), Piece(scene.name, 10, 12)])
    select = source.selection(Channels(TI_CHANNELS, "linear"))
    return Sequences(
        follow(source, select, Rules(Window(3, 20), SceneSteps(), 22, 128)), 3, **options
    )


def frames_of(batch):
    known = (
        joints[valid[:, 0]]
        for joints, valid in zip(batch["joints"], batch["joint_valid"], strict=True)
    )
    return [[JOINTS.tolist().index(pose) for pose in poses.tolist()] for poses in known]


def test_end_to_end_each_frame_comes_once_and_gaps_and_pieces_start_afresh(tmp_path):
    batch = sequences(tmp_path / "data", end_to_end=True).load(np.arange(5))
    assert frames_of(batch) == [[0, 1], [2, 3, 4], [5, 6], [7, 8, 9], [10, 11]]
    assert batch["fresh"].tolist() == [True, False, True, False, True]
    np.testing.assert_allclose(batch["elapsed_s"][1:3], [[0.1] * 3, [0, 0, 0.1]], atol=1e-6)
    assert batch["lengths"][1].min() > 0


def test_a_mixture_has_its_shares_in_the_order_asked_for(tmp_path):
    every, few = sequences(tmp_path / "a"), sequences(tmp_path / "b", end_to_end=True)
    mixture = Mixture([(every, 6 / 11), (few, 5 / 11)])
    newest = [frames[-1] for frames in frames_of(mixture.load(np.arange(len(mixture))[::-1]))]
    assert newest[::-1] == [*range(12), 1, 1, 4, 4, 6, 6, 9, 9, 11, 11]


def test_training_skips_empty_frames_and_those_whose_label_is_elsewhere(tmp_path):
    clouds = [frame.points[: 0 if i == 2 else None] for i, frame in enumerate(SCENE)]
    joints = SCENE.poses.joints.copy()
    joints[3] += 3
    scene = replace(
        SCENE,
        points=np.concatenate(clouds),
        lengths=np.array([len(cloud) for cloud in clouds]),
        poses=replace(SCENE.poses, joints=joints),
    )
    batch = sequences(tmp_path / "data", scene, informative=True).load(np.array([2]))
    assert frames_of(batch) == [[0, 1, 4]]
    assert batch["lengths"].min() > 0


def test_a_known_mounting_is_undone(tmp_path):
    wall = Mounting(2, 15)

    def from_wall(xyz):
        return wall.to_sensor(xyz + np.array([0, 0, 0.95])).astype("f")

    points = np.column_stack([from_wall(SCENE.points[:, :3]), SCENE.points[:, 3:]])
    poses = replace(SCENE.poses, joints=from_wall(SCENE.poses.joints))
    tilted = replace(SCENE, points=points, poses=poses, mounting=wall)
    a, b = (
        sequences(tmp_path / n, s).load(np.arange(12)) for n, s in (("a", SCENE), ("b", tilted))
    )
    for name in ("points", "joints"):
        np.testing.assert_allclose(a[name], b[name], atol=1e-5)


def varied(chosen=1.0, **limits):
    """64 copies of a sequence whose points are its joints."""
    joints = np.tile(JOINTS[:3], (64, 1, 1, 1))
    points = np.concatenate([joints, np.full((64, 3, 22, 1), 7, "f")], axis=-1)
    batch = {"joints": joints, "points": points, "joint_valid": np.ones((64, 3, 22), bool)}
    batch = {name: tf.constant(values) for name, values in batch.items()}
    none = {"mirror": False, "scale": 0, "stretch": 0, "turn": 0, "shift_m": (0, 0, 0)}
    changed = vary_body(batch, SMPL_22, tf.fill([64], chosen), SEED, **none | limits)
    return changed["points"].numpy(), changed["joints"].numpy()


def test_points_move_with_the_joints_and_feet_stay_on_the_floor():
    points, joints = varied(scale=0.2, stretch=0.1, turn=0.5, shift_m=(0.3, 0.3, 0))
    np.testing.assert_allclose(points[..., :3], joints, atol=1e-6)
    assert (points[..., 3] == 7).all()
    np.testing.assert_allclose(joints[..., 2].min(axis=(1, 2)), JOINTS[:3, :, 2].min(), atol=1e-5)
    assert np.ptp(joints[:, 0, 15], axis=0).min() > 0.3
    np.testing.assert_allclose(varied(0.0, scale=0.2, mirror=True)[1][5], JOINTS[:3], atol=1e-6)


def test_a_mirrored_person_still_has_their_left_on_their_left():
    points, joints = varied(mirror=True)
    left, right = (SMPL_22.joints.index(f"{side}_shoulder") for side in ("left", "right"))
    assert (joints[..., left, 0] > joints[..., right, 0]).all()
    swapped = np.isclose(points[:, 0, right, :3], joints[:, 0, left]).all(axis=1)
    assert 20 < swapped.sum() < 44
    np.testing.assert_allclose(points[swapped][0, ..., 0], -JOINTS[:3, :, 0], atol=1e-6)


def test_other_radars_lose_whole_channels_at_the_given_rate():
    batch = {"points": tf.ones([2000, 2, 3, 5]), "elapsed_s": tf.ones([2000, 2])}
    points = vary_radar(batch, SEED, noise_m=0, channel_dropout=0.2, speed=0)["points"].numpy()
    assert (points == points[:, :1, :1]).all()
    assert points.mean(axis=(0, 1, 2)) == pytest.approx([1, 1, 1, 0.8, 0.8], abs=0.03)


def test_pieces_are_followed_alike_alone_among_others_and_by_a_pool_even_if_it_breaks(tmp_path):
    write_store(Dataset([SCENE]), tmp_path / "data", "test")
    store, pieces = Store(tmp_path / "data"), [Piece(SCENE.name, i, i + 4) for i in (0, 4, 8)]
    source, rules = Source(store, pieces), Rules(Window(3, 20), SceneSteps(), 22, 16)
    select = source.selection(Channels(TI_CHANNELS[:4], None))
    whole, outer = follow(source, select, rules), Source(store, pieces[::2])
    assert whole.lengths.max() == 16
    np.testing.assert_equal(
        whole.among(store.all_positions(outer.pieces)), follow(outer, select, rules)
    )

    with ThreadPoolExecutor(1) as pool:
        begun = begin(source, rules, pool)
    begun[pieces[1]], begun[pieces[2]] = Future(), Future()  # The last is never started.
    begun[pieces[1]].set_exception(BrokenExecutor())
    np.testing.assert_equal(follow(source, select, rules, begun), whole)
    assert not begun
