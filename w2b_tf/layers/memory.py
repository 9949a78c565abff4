"""Layers that carry state from frame to frame. Each takes [batch, frames, ...] and its state.

They count seconds, not frames, so that one model serves any frame rate. A frame for which no time
passes leaves the state as it is.
"""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from w2b_tf.layers.dense import Module, Tensor, dense

_LEAST_GATE = 1e-7  # So that its log is finite.


@keras.saving.register_keras_serializable(package="w2b_tf")
class TimedGru(Module):
    """A GRU whose gate is what it keeps over one frame period, raised to the periods passed."""

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})  # Or its kernel is read as bfloat16.
        self.from_input = dense(3 * width, "input")
        self.from_memory = dense(3 * width, "memory", dtype="float32")

    def call(
        self, tokens: Tensor, periods: Tensor, memory: Tensor, training: bool = False
    ) -> Tensor:
        """The memory after each frame."""
        if not self.from_memory.built:
            self.from_memory(memory)
        inputs = ops.cast(self.from_input(tokens), "float32")
        # Read here: a function with its own gradient must be given no variable.
        weights = (1 * w for w in (self.from_memory.kernel, self.from_memory.bias))
        arguments = inputs, periods[..., None], ops.convert_to_tensor(memory), *weights
        return _with_gradient(*arguments) if training else _recur(*arguments)[0]


def _recur(
    inputs: Tensor, periods: Tensor, memory: Tensor, kernel: Tensor, bias: Tensor
) -> list[Tensor]:
    """The memories, and the values on the way that their gradient needs."""
    width, steps = memory.shape[-1], []
    # Unrolled: a loop in the graph is slower on a CPU, and LiteRT runs one frame anyway.
    frames = (ops.unstack(x, axis=1) for x in (*ops.split(inputs, [2 * width], axis=-1), periods))
    for new_gates, value, passed in zip(*frames, strict=True):
        old_gates, old_value = ops.split(ops.matmul(memory, kernel) + bias, [2 * width], axis=-1)
        gate, reset = ops.split(ops.sigmoid(new_gates + old_gates), 2, axis=-1)
        candidate = ops.tanh(value + reset * old_value)
        kept = ops.exp(passed * ops.log(gate + _LEAST_GATE))
        memory = memory + (1 - kept) * (candidate - memory)
        steps.append((memory, gate, reset, old_value, candidate, kept))
    return [ops.stack(values, axis=1) for values in zip(*steps, strict=True)]


@ops.custom_gradient
def _with_gradient(
    inputs: Tensor, periods: Tensor, first: Tensor, kernel: Tensor, bias: Tensor
) -> tuple[Tensor, Callable]:
    """Automatic differentiation makes a gradient of the whole kernel for every frame. This one
    loops only over what must wait for the next frame, and does the rest for all frames at once."""
    memories, gate, reset, old_value, candidate, kept = _recur(inputs, periods, first, kernel, bias)

    def gradient(*given: Tensor, upstream: Tensor | None = None) -> tuple[Tensor, ...]:
        width = first.shape[-1]
        before = ops.concatenate([first[:, None], memories[:, :-1]], axis=1)
        by_value = (1 - kept) * (1 - ops.square(candidate))
        by_gate = (before - candidate) * kept * periods * gate * (1 - gate) / (gate + _LEAST_GATE)
        by_reset = by_value * old_value * reset * (1 - reset)
        slopes = ops.stack([by_gate, by_reset, by_value * reset], axis=2)

        back, carried, totals, olds = ops.transpose(kernel), ops.zeros_like(first), [], []
        outer = given[0] if upstream is None else upstream
        frames = zip(*(ops.unstack(x, axis=1) for x in (outer, slopes, kept)), strict=True)
        for own, slope, share in reversed(list(frames)):
            totals.append(own + carried)
            olds.append(ops.reshape(ops.expand_dims(totals[-1], 1) * slope, (-1, 3 * width)))
            carried = totals[-1] * share + ops.matmul(olds[-1], back)
        total, old = ops.stack(totals[::-1], axis=1), ops.stack(olds[::-1], axis=1)
        new = ops.concatenate([old[..., : 2 * width], total * by_value], axis=-1)
        old = ops.reshape(old, (-1, 3 * width))
        of_kernel = ops.matmul(ops.transpose(ops.reshape(before, (-1, width))), old)
        return new, ops.zeros_like(periods), carried, of_kernel, ops.sum(old, axis=0)

    return memories, gradient


def running_mean(
    values: Tensor, weights: Tensor, fading: Tensor, state: Tensor
) -> tuple[Tensor, Tensor]:
    """The mean so far after each frame, and the new state: the last mean, then its weight.

    Before each frame, all earlier `weights` shrink by exp(-fading). Both are [batch, frames].
    """
    earlier = ops.tril(ops.ones((values.shape[1],) * 2))
    faded = ops.matmul(fading, ops.transpose(earlier))
    ages = ops.maximum(faded[:, :, None] - faded[:, None, :], 0.0)
    shares = ops.exp(-ages) * earlier * weights[:, None, :]
    before = ops.exp(-faded)[..., None] * state[:, None, -1:]
    totals = ops.sum(shares, axis=-1, keepdims=True) + before
    means = (ops.matmul(shares, values) + before * state[:, None, :-1]) / ops.maximum(totals, 1e-6)
    return means, ops.concatenate([means[:, -1], totals[:, -1]], axis=-1)
