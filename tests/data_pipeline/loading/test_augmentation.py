import numpy as np
import tensorflow as tf

from data_pipeline.loading.augmentation import hide_one_side


def test_hiding_one_side_moves_the_cloud_and_keeps_only_the_roots_label():
    cloud = np.random.default_rng(0).normal((1, 3, 0, 0), 0.4, (40, 2, 200, 4)).astype("f")
    batch = {
        "points": tf.constant(cloud),
        "joints": tf.ones((40, 2, 5, 3)) * (1, 3, 0),
        "joint_valid": tf.ones((40, 2, 5), bool),
    }
    hidden = hide_one_side(
        batch, tf.constant([0.0] * 20 + [1] * 20), (0, 0, 0), tf.constant([1, 2])
    )
    points, valid = hidden["points"].numpy(), hidden["joint_valid"].numpy()
    np.testing.assert_array_equal(points[:20], cloud[:20])
    assert valid[:20].all()
    assert (valid[20:] == [True, False, False, False, False]).all()
    for own in points[20:]:
        left = own[own.any(axis=-1), :3]
        assert 0.4 < len(left) / 400 < 0.85
        assert np.linalg.norm(left.mean(axis=0) - (1, 3, 0)) > 0.08
