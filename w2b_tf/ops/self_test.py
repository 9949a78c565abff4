"""Holds the native ops to their portable twins, on a device."""

import numpy as np
import tensorflow as tf

from w2b_tf.ops import api


def faulty_ops(device: str) -> list[str]:
    """The ops whose results on `device` differ from the portable ones on the CPU."""
    expected = _results("portable", "CPU")
    return [
        name
        for name, found in _results("native", device).items()
        if not np.allclose(found, expected[name], atol=1e-5)
    ]


def _results(backend: api.Backend, device: str) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    with tf.device(device):
        a, b = (tf.constant(rng.integers(0, 30, (3, n, 3)), tf.float32) for n in (300, 20))
        lengths = tf.constant([300, 7, 0])
        with tf.GradientTape() as tape:
            tape.watch(a)
            distances = api.chamfer_distance(a, b, lengths, backend=backend)
        results = {
            "farthest_point_sample": api.farthest_point_sample(a, 16, lengths, backend=backend),
            "knn": api.knn(b, a, 8, lengths, backend=backend),
            "group": api.group(a, 16, 8, lengths, backend=backend)[0],
            "chamfer_distance": distances,
            "chamfer_distance gradient": tf.convert_to_tensor(tape.gradient(distances, a)),
        }
    return {name: value.numpy() for name, value in results.items()}
