"""Layers that work on single points and their neighbours."""

from collections.abc import Sequence
from typing import Any

from keras import ops

from w2b_tf.layers.boxes import take
from w2b_tf.layers.dense import Module, Tensor, dense

BODY_M = 0.33  # About the spread of a person's points.


def take_rows(values: Tensor, indices: Tensor) -> Tensor:
    """As `take`, but an index of -1 gives the first row, so the caller must mask it."""
    return take(values, ops.maximum(indices, 0))


def weighted_by_softmax(values: Tensor, scores: Tensor, present: Tensor) -> Tensor:
    """Sums `values` [..., members, width] over the members that are present."""
    present = ops.cast(present, "float32")[..., None]
    scores = ops.cast(scores, "float32") + (present - 1) * 1e9
    weights = ops.exp(scores - ops.stop_gradient(ops.max(scores, axis=-2, keepdims=True))) * present
    total = ops.sum(ops.cast(values, "float32") * weights, axis=-2)
    return total / ops.maximum(ops.sum(weights, axis=-2), 1e-9)


class PointMlp(Module):
    """Dense layers with ReLU, on each point alone. The first, which reads metres, is float32."""

    def __init__(
        self, widths: Sequence[int], linear_end: bool = False, bias: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.steps = [
            dense(
                width,
                f"dense_{i}",
                input_share=6.0,  # Keeps the size of the values through each ReLU.
                activation=None if linear_end and i == len(widths) - 1 else "relu",
                use_bias=bias,
                dtype=None if i else "float32",
            )
            for i, width in enumerate(widths)
        ]

    def call(self, points: Tensor) -> Tensor:
        rows = ops.reshape(points, (-1, points.shape[-1]))  # One product is quicker than many.
        for step in self.steps:
            rows = step(rows)
        return ops.reshape(rows, (-1, *points.shape[1:-1], rows.shape[-1]))


def in_bodies(points: Tensor) -> Tensor:
    """With x, y and z in units of a body's spread, as large as the other channels."""
    return points * ops.convert_to_tensor([1 / BODY_M] * 3 + [1.0] * (points.shape[-1] - 3))
