"""Perfect outputs, made by the code that makes the targets, must decode to the labels."""

import numpy as np
import pytest
import tensorflow as tf

from data_pipeline.heatmaps.mmvr_files import read_people
from data_pipeline.heatmaps.records import LIMBS
from data_pipeline.loading.heatmap_windows import shrink_mask
from w2b_tf.families.heatmap.stages.common import MASK_SHAPE
from w2b_tf.families.heatmap.stages.losses import mask_targets
from w2b_tf.families.heatmap.stages.pose import field_targets, joint_targets
from w2b_tf.inference.decoding import decode
from w2b_tf.models.heatmaps.masks import mask_boxes

GRID = (46, 46)
# In pixels from the hips. The nose and the left eye coincide, as they do in MMVR's frame.
LEFT = np.array([(0, -100), (9, -98), (24, -72), (38, -36), (44, 0), (16, 0), (18, 56), (20, 112)])
POSE = np.vstack([LEFT[0], np.stack([LEFT, LEFT * (-1, 1)], axis=1).reshape(-1, 2)])


def at(x, y, size=1.0):
    return size * POSE + np.array([x, y])


def labels(*poses):
    joints = np.float32(poses)
    keypoints = np.concatenate([joints, np.ones_like(joints[..., :1])], axis=-1)
    boxes = np.concatenate([joints.min(axis=1), joints.max(axis=1)], axis=-1)
    return {"keypoints": keypoints[None], "boxes": boxes[None], "present": tf.ones((1, len(poses)))}


def decoded(batch, field_grid=GRID):
    maps, fields = joint_targets(batch, GRID, 0.08), field_targets(batch, field_grid, 0.08)
    [people] = decode({"joint_maps": maps, "fields": fields})
    return people.select(np.argsort(people.boxes[:, 0]))


@pytest.mark.parametrize("field_grid", [GRID, (20, 26)])
def test_three_people_come_back_to_a_pixel(field_grid):
    poses = [at(80, 250, 0.6), at(300, 260, 1.5), at(385, 240, 1.2)]
    people = decoded(labels(*poses), field_grid)
    np.testing.assert_allclose(people.keypoints[..., :2], poses, atol=1)
    assert (people.scores > 0.9).all()


def test_fields_and_not_distance_say_whose_hand_it_is():
    poses = [at(200, 240), at(400, 240)]
    poses[0][9], poses[1][9] = (400, 150), (250, 260)  # Each is nearer to the other's elbow.
    np.testing.assert_allclose(decoded(labels(*poses)).keypoints[..., :2], poses, atol=1)


def test_hidden_joints_score_nothing_and_lie_on_a_neighbour():
    batch = labels(at(300, 240))
    batch["keypoints"][0, 0, [0, 1, 2, 15], 2] = 0.003
    [pose] = decoded(batch).keypoints
    assert np.flatnonzero(pose[:, 2] == 0).tolist() == [0, 1, 2, 15]
    np.testing.assert_array_equal(pose[15, :2], pose[13, :2])


def test_nobody_is_found_in_an_empty_frame():
    people = decoded(labels(at(300, 240)) | {"present": tf.zeros((1, 1))})
    assert people.keypoints.shape == (0, 17, 3)


def test_fields_point_along_the_limb_and_average_over_people():
    poses = [at(300, 240), at(300, 240)]
    poses[0][[5, 7]], poses[1][[5, 7]] = [(105, 205), (305, 205)], [(205, 305), (205, 105)]
    field = field_targets(labels(*poses), (48, 64), 0.01).numpy()[0, LIMBS.index((5, 7))]
    cells = field[:, [20, 28, 20, 23, 20], [12, 20, 20, 12, 33]].T
    np.testing.assert_allclose(cells, [(1, 0), (0, -1), (0.5, -0.5), (0, 0), (0, 0)], atol=1e-6)


def test_the_real_mask_comes_back_through_a_box_that_is_off(real_data):
    true = read_people(real_data / "mmvr_frame", 383)
    small = shrink_mask(true.masks[0], MASK_SHAPE, true.boxes[0]) / np.float32(255)
    frames = mask_boxes(true.boxes[None] + np.float32([6, -9, 4, -5]))
    masks = mask_targets({"boxes": true.boxes[None], "masks": small[None, None]}, frames, 32)

    [found] = decode({"scores": [[1]], "boxes": frames, "mask_boxes": frames, "masks": masks})

    assert (found.masks & true.masks).sum() / (found.masks | true.masks).sum() > 0.95


def test_detections_are_ranked_thinned_and_cut_to_the_image():
    boxes = [[(-20, 400, 60, 520), (10, 10, 20, 20), (700, 0, 800, 50)]]
    masks = np.ones((1, 3, 4, 4))

    [found] = decode(
        {"scores": [[0.6, 0, 0.9]], "boxes": boxes, "mask_boxes": boxes, "masks": masks}
    )

    assert found.boxes.tolist() == [[640, 0, 640, 50], [0, 400, 60, 480]]
    assert found.masks.sum(axis=(1, 2)).tolist() == [0, 60 * 80]
    assert found.masks[1, 400:, :60].all()
