import numpy as np
import pytest
import tensorflow as tf

from tests.support import ops_reference
from w2b_tf import ops
from w2b_tf.ops import api, native, portable

backends = pytest.mark.parametrize("backend", ["native", "portable"])
capacities = pytest.mark.parametrize("capacity", [0, 1, 5, 17, 150])
grids = pytest.mark.parametrize("grid", [2, 50, None])
REFUSED = (ValueError, tf.errors.InvalidArgumentError)


@backends
@capacities
@grids
def test_fps_matches_brute_force(backend, capacity, grid):
    points, lengths, clouds = ops_reference.ragged(np.random.default_rng(capacity), capacity, grid)
    for count in (0, 1, 20):
        found = ops.farthest_point_sample(points, count, lengths, backend=backend)
        assert found.numpy().tolist() == [ops_reference.fps(cloud, count) for cloud in clouds]


@backends
@capacities
@grids
def test_knn_matches_brute_force(backend, capacity, grid):
    rng = np.random.default_rng(capacity)
    points, lengths, clouds = ops_reference.ragged(rng, capacity, grid)
    queries, query_lengths, asked = ops_reference.ragged(rng, 7, grid)
    for k in (0, 1, 12):
        found = ops.knn(queries, points, k, lengths, query_lengths, backend=backend)
        expected = [ops_reference.knn(q, c, k, 7) for q, c in zip(asked, clouds, strict=True)]
        np.testing.assert_array_equal(found, expected)


@backends
@capacities
@grids
def test_chamfer_matches_brute_force(backend, capacity, grid):
    rng = np.random.default_rng(capacity)
    a, a_lengths, a_clouds = ops_reference.ragged(rng, capacity, grid)
    b, b_lengths, b_clouds = ops_reference.ragged(rng, 9, grid)
    found = ops.chamfer_distance(a, b, a_lengths, b_lengths, backend=backend)
    np.testing.assert_allclose(
        found, list(map(ops_reference.chamfer, a_clouds, b_clouds)), rtol=1e-5
    )


def chamfer_gradients(a, b, a_lengths=None, b_lengths=None, upstream=1.0, backend="auto"):
    a, b = tf.convert_to_tensor(a), tf.convert_to_tensor(b)
    with tf.GradientTape() as tape:
        tape.watch([a, b])
        distances = ops.chamfer_distance(a, b, a_lengths, b_lengths, backend=backend)
        total = tf.reduce_sum(upstream * distances)
    return [tf.convert_to_tensor(gradient) for gradient in tape.gradient(total, [a, b])]


@backends
def test_chamfer_gradient_matches_finite_differences(backend):
    rng = np.random.default_rng(1)
    a, a_lengths, a_clouds = ops_reference.ragged(rng, 6, None)
    b, b_lengths, b_clouds = ops_reference.ragged(rng, 4, None)
    upstream = rng.normal(size=len(a)).astype("f")

    expected = [np.zeros(a.shape), np.zeros(b.shape)]
    for i, pair in enumerate(zip(a_clouds, b_clouds, strict=True)):
        for side in (0, 1):
            for place in np.ndindex(pair[side].shape):
                nudged = [cloud.astype(float) for cloud in pair]
                nudged[side][place] += 1e-7
                slope = (ops_reference.chamfer(*nudged) - ops_reference.chamfer(*pair)) / 1e-7
                expected[side][i][place] = upstream[i] * slope

    found = chamfer_gradients(a, b, a_lengths, b_lengths, upstream, backend)
    for gradient, slopes in zip(found, expected, strict=True):
        np.testing.assert_allclose(gradient, slopes, atol=1e-5)


@backends
def test_chamfer_gradient_is_zero_at_coincident_points(backend):
    cloud = np.random.default_rng(0).normal(size=(1, 5, 3)).astype("f")
    np.testing.assert_array_equal(chamfer_gradients(cloud, cloud, backend=backend), 0)


def test_a_threaded_batch_of_real_size_agrees_between_twins():
    points, lengths, _ = ops_reference.ragged(np.random.default_rng(0), 1024, None, batch=32)
    results = []
    for backend in ("native", "portable"):
        chosen = ops.farthest_point_sample(points, 96, lengths, backend=backend)
        near = ops.knn(ops.gather(points, chosen), points, 32, lengths, backend=backend)
        results.append(np.concatenate([chosen[..., None], near], axis=-1))
    np.testing.assert_array_equal(*results)


def test_auto_is_native_but_works_inside_xla():
    points, lengths, _ = ops_reference.ragged(np.random.default_rng(0), 20, 4)
    queries = np.ones((len(points), 2, 3), "f")

    def everything(points):
        indices = [
            ops.farthest_point_sample(points, 5, lengths),
            ops.knn(queries, points, 3, lengths),
        ]
        return indices + chamfer_gradients(points, queries, lengths)

    assert api.kernels("auto") is native
    compiled = tf.function(everything, jit_compile=True, autograph=False)(points)
    for found, expected in zip(compiled, everything(points), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_another_tensorflow_gets_the_portable_ops(monkeypatch):
    monkeypatch.setattr(tf, "__version__", "2.99.0")
    monkeypatch.setattr(native, "_load", native._load.__wrapped__)
    assert api.kernels("auto") is portable
    with pytest.raises(RuntimeError, match=r"none built for TensorFlow 2\.99\.0"):
        api.kernels("native")


@backends
def test_shapes_are_known_while_tracing(backend):
    def shapes(points, queries):
        assert ops.farthest_point_sample(points, 4, backend=backend).shape.as_list() == [2, 4]
        assert ops.knn(queries, points, 3, backend=backend).shape.as_list() == [2, 5, 3]
        assert ops.chamfer_distance(points, queries, backend=backend).shape.as_list() == [2]

    tf.function(shapes, autograph=False).get_concrete_function(
        tf.TensorSpec([2, None, 3]), tf.TensorSpec([2, 5, 3])
    )


@backends
@pytest.mark.parametrize(
    ("points", "lengths", "message"),
    [
        (np.zeros((2, 4, 2)), None, "shape"),
        (np.zeros((4, 3)), None, "shape"),
        (np.zeros((2, 4, 3)), [1, 5], "lengths"),
        (np.zeros((2, 4, 3)), [-1, 2], "lengths"),
        (np.zeros((2, 4, 3)), [2**32 + 1, 2], "lengths"),
        (np.zeros((2, 4, 3)), [1], "batch"),
        (np.zeros((2, 4, 3)), [[1, 1]], "batch"),
        (np.full((2, 4, 3), np.nan), [0, 1], "finite"),
        (np.full((2, 4, 3), -np.inf), None, "finite"),
    ],
)
def test_bad_clouds_are_refused(backend, points, lengths, message):
    sound = np.zeros((2, 3, 3))
    with pytest.raises(REFUSED, match=message):
        ops.farthest_point_sample(points, 2, lengths, backend=backend)
    with pytest.raises(REFUSED, match=message):
        ops.knn(sound, points, 2, lengths, backend=backend)
    with pytest.raises(REFUSED, match=message):
        ops.chamfer_distance(points, sound, lengths, backend=backend)


@backends
def test_unequal_batches_and_negative_counts_are_refused(backend):
    with pytest.raises(REFUSED, match="batch"):
        ops.knn(np.zeros((1, 2, 3)), np.zeros((2, 2, 3)), 1, backend=backend)
    with pytest.raises(ValueError, match="negative"):
        ops.farthest_point_sample(np.zeros((1, 2, 3)), -1, backend=backend)


@pytest.mark.parametrize("xla", [False, True])
def test_gather_gives_zeros_for_missing_indices(xla):
    found = tf.function(ops.gather, jit_compile=xla)(
        tf.constant([[[1.0], [2.0]]]), tf.constant([[1, -1, 0]])
    )
    assert found.numpy().tolist() == [[[2], [0], [1]]]
