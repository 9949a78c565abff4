import itertools

import numpy as np
import pytest
import tensorflow as tf
from scipy.ndimage import center_of_mass, map_coordinates

from data_pipeline.heatmaps import geometry
from w2b_tf.families.heatmap.recipe import DetectorTraining
from w2b_tf.families.heatmap.stages.detr import matches
from w2b_tf.families.heatmap.stages.losses import box_cost, hungarian
from w2b_tf.families.heatmap.stages.rfmask import assigned
from w2b_tf.layers import boxes
from w2b_tf.layers.convolution import doubled
from w2b_tf.models.heatmaps import planes, rays

SCHEDULE = DetectorTraining(steps=1)


def random_boxes(rng, *shape):
    corner = rng.uniform(5, 60, (*shape, 2))
    return np.concatenate([corner, corner + rng.uniform(5, 40, (*shape, 2))], -1).astype("float32")


def test_overlaps():
    a, b = random_boxes(np.random.default_rng(0), 2, 200)
    np.testing.assert_allclose(boxes.overlaps(a, b)[0], geometry.box_iou(a, b), atol=1e-6)
    apart = boxes.overlaps(np.float32([0, 0, 1, 1]), np.float32([2, 0, 3, 2]))
    np.testing.assert_allclose(apart, (0, -3 / 6), atol=1e-6)


@pytest.mark.parametrize("overlap", [0.0, 0.3, 0.7])
def test_suppression_is_the_greedy_one(overlap):
    rng = np.random.default_rng(1)
    every, scores = random_boxes(rng, 4, 40), rng.random((4, 40), "float32")
    every[0] = np.float32([0, 0, 10, 10]) + np.arange(40)[:, None] * [4, 0, 4, 0]  # One long chain.
    scores[0] = -np.arange(40)

    chosen, kept = map(np.asarray, boxes.survivors(every, scores, overlap, 25))

    for i, own in enumerate(every):
        expected = []
        for candidate in np.argsort(-scores[i]):
            if all(geometry.box_iou(own[candidate], own[j]) <= overlap for j in expected):
                expected.append(candidate)
        assert chosen[i][kept[i] > 0].tolist() == expected[:25]


def test_crops_are_bilinear_with_zeros_outside():
    features = np.random.default_rng(2).normal(size=(2, 9, 7, 3)).astype("float32")
    windows = np.float32([[[0.1, 0.2, 0.8, 0.7], [0.9, -0.3, 0.2, 1.2]]] * 2)

    crops = np.asarray(boxes.crop(features, windows, (4, 5)))

    for frame, box, channel in np.ndindex(2, 2, 3):
        x1, y1, x2, y2 = windows[frame, box]
        rows, columns = np.linspace(y1, y2, 9)[1::2] * 9, np.linspace(x1, x2, 11)[1::2] * 7
        places = np.meshgrid(rows - 0.5, columns - 0.5, indexing="ij")
        plane = features[frame, ..., channel]
        expected = map_coordinates(plane, places, order=1, mode="grid-constant")
        np.testing.assert_allclose(crops[frame, box, ..., channel], expected, atol=1e-5)


def test_doubling_repeats_cells():
    x = np.arange(48, dtype="float32").reshape(2, 3, 4, 2)
    np.testing.assert_array_equal(doubled(x), x.repeat(2, axis=1).repeat(2, axis=2))


def test_a_box_projects_as_its_middle_plane_does():
    horizontal, vertical = geometry.to_radar_boxes(np.float32([[0.2, 2, -1.1], [0.9, 3, 0.6]]))
    expected = geometry.to_image_box(np.array([[0.2, 2.5, -1.1], [0.9, 2.5, 0.6]]))

    found = np.asarray(planes.image_boxes(horizontal[None], vertical[None]))[0]

    np.testing.assert_allclose(found, expected, atol=1e-3)
    across, high = planes.to_columns(found[::2], found[3::-2], 2.5)
    np.testing.assert_allclose([across, high], [horizontal[::2], vertical[::2]], atol=1e-3)


def test_matching_costs_the_least_of_any_assignment():
    rng = np.random.default_rng(3)
    costs, present = rng.random((40, 3, 5), "float32"), rng.random((40, 3)) < 0.7
    costs[~present] = np.nan

    chosen = hungarian(tf.constant(costs), tf.constant(present, tf.float32)).numpy()

    for cost, own, people in zip(costs, chosen, map(np.flatnonzero, present), strict=True):
        every = itertools.permutations(range(5), len(people))
        assert len(set(own)) == 3
        least = min(cost[people, list(guesses)].sum() for guesses in every)
        assert cost[people, own[people]].sum() == pytest.approx(least)


def test_each_decoder_layer_is_matched_apart():
    true = random_boxes(np.random.default_rng(4), 2, 4)
    guessed = true[:, [3, 1, 2, 0, 1, 0, 3, 2]]
    guesses = {"boxes": tf.constant(guessed), "logits": tf.zeros((2, 8))}
    batch = {"boxes": tf.constant(true[:, :2]), "present": tf.ones((2, 2))}

    assert matches(guesses, batch, 4, SCHEDULE).numpy().tolist() == [[3, 1, 5, 4]] * 2


def test_a_box_may_go_on_where_the_image_cuts_its_label():
    predicted = tf.constant([[100.0, 50, 200, 530]])

    def cost(bottom):
        return float(
            box_cost(predicted, tf.constant([[100.0, 50, 200, bottom]]), "boxes", SCHEDULE)[0]
        )

    assert cost(480) == pytest.approx(0, abs=1e-6)
    assert cost(470) == pytest.approx(5 * (30 + 60) / 480 + 2 * (1 - 420 / 480), rel=1e-5)


def test_everyone_gets_their_best_anchor_and_padding_gets_none():
    iou = tf.constant([[[0.8, 0, 0], [0.75, 0, 0], [0.5, 0.4, 0], [0.5, 0.2, 0], [0, 0, 0]]])

    person, positive = assigned(iou, 0.7)

    assert positive.numpy().tolist() == [[1, 1, 1, 0, 0]]
    assert person[0, :3].numpy().tolist() == [0, 0, 1]


def blob(view, across, ahead):
    places = geometry.cell_centres(view)
    squares = (places[0] - across) ** 2 + (places[1] - ahead) ** 2
    return np.exp(-squares / 0.005, dtype="float32")[None, ..., None]


@pytest.mark.parametrize("point", [(2.4, 3.5, -1.0), (-0.6, 2.0, 0.6)])
def test_a_reflector_in_both_maps_lands_on_its_pixel(point):
    right, ahead, up = point
    horizontal, vertical = (
        blob("horizontal", right, ahead),
        blob("vertical", up, np.hypot(right, ahead)),
    )

    across = rays.along_rays(rays.by_distance(horizontal), 0, 160)
    image = np.asarray(rays.in_image(across, rays.along_rays(vertical, 1, 120)))[0, 0]

    pixel = 4 * (np.array(center_of_mass(image))[::-1] + 0.5)
    np.testing.assert_allclose(pixel, geometry.CAMERA.project(np.array(point)), atol=1)
    tight = geometry.to_radar_boxes(np.float32([[[np.subtract(point, 0.1), np.add(point, 0.1)]]]))
    echo = boxes.crop(vertical, planes.echo_boxes(*tight) / planes.MAP_BOX, (1, 1))
    assert echo.numpy().item() > 0.85
