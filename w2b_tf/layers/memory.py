"""Layers that carry state from frame to frame. Each takes [batch, frames, ...] and its state.

They count seconds, not frames, so that one model serves any frame rate. A frame for which no time
passes leaves the state as it is.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
from keras import ops

from w2b_tf.layers.dense import Module, Tensor, dense, rows

_LEAST_GATE = 1e-7  # So that its log is finite.


@keras.saving.register_keras_serializable(package="w2b_tf")
class TimedGru(Module):
    """A GRU whose gate is what it keeps over one frame period, raised to the periods passed."""

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})  # Or its kernel is read as bfloat16.
        self.from_input = dense(3 * width, "input")
        self.from_memory = dense(3 * width, "memory", dtype="float32")

    def call(self, tokens: Tensor, periods: Tensor, memory: Tensor, looped: bool = False) -> Tensor:
        """The memory after each frame.

        `looped` keeps the graph small, and so quick to trace. An export needs it unrolled.
        """
        if not self.from_memory.built:
            self.from_memory(memory)
        inputs, periods = ops.cast(self.from_input(tokens), "float32"), periods[..., None]
        memory = ops.convert_to_tensor(memory)
        # Read here: a function with its own gradient must be given no variable.
        weights = [1 * w for w in (self.from_memory.kernel, self.from_memory.bias)]
        if looped:
            by_frame = (ops.transpose(x, (1, 0, 2)) for x in (inputs, periods))
            return ops.transpose(_looped(*by_frame, memory, *weights), (1, 0, 2))
        memories = [memory]
        for new, passed in zip(*(ops.unstack(x, axis=1) for x in (inputs, periods)), strict=True):
            memories.append(_step(new, passed, memories[-1], *weights).memory)
        return ops.stack(memories[1:], axis=1)


class _Step(NamedTuple):
    """The new memory, and the values on the way that its gradient needs."""

    memory: Tensor
    gate: Tensor
    reset: Tensor
    old_value: Tensor
    candidate: Tensor
    kept: Tensor


def _step(inputs: Tensor, periods: Tensor, memory: Tensor, kernel: Tensor, bias: Tensor) -> _Step:
    width = memory.shape[-1]
    new_gates, value = ops.split(inputs, [2 * width], axis=-1)
    old_gates, old_value = ops.split(ops.matmul(memory, kernel) + bias, [2 * width], axis=-1)
    gate, reset = ops.split(ops.sigmoid(new_gates + old_gates), 2, axis=-1)
    candidate = ops.tanh(value + reset * old_value)
    kept = ops.exp(periods * ops.log(gate + _LEAST_GATE))
    memory = memory + (1 - kept) * (candidate - memory)
    return _Step(memory, gate, reset, old_value, candidate, kept)


@ops.custom_gradient
def _looped(
    inputs: Tensor, periods: Tensor, first: Tensor, kernel: Tensor, bias: Tensor
) -> tuple[Tensor, Callable]:
    """Frames are the first axis here.

    Automatic differentiation makes a gradient of the whole kernel for every frame. This one loops
    only over what must wait for the next frame, and does the rest for all frames at once.
    """

    def forward(memory: Tensor, frame: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        return (_step(*frame, memory, kernel, bias).memory,) * 2

    memories = ops.scan(forward, first, (inputs, periods))[1]

    def gradient(*given: Tensor, upstream: Tensor | None = None) -> tuple[Tensor, ...]:
        frames, width = memories.shape[0], first.shape[-1]
        before, passed = rows(ops.concatenate([first[None], memories[:-1]])), rows(periods)
        _, gate, reset, old_value, candidate, kept = _step(
            rows(inputs), passed, before, kernel, bias
        )
        by_value = (1 - kept) * (1 - ops.square(candidate))
        by_gate = (before - candidate) * kept * passed * gate * (1 - gate) / (gate + _LEAST_GATE)
        by_reset = by_value * old_value * reset * (1 - reset)
        slopes = ops.stack([by_gate, by_reset, by_value * reset], axis=1)
        back = ops.transpose(kernel)

        def backward(carried: Tensor, frame: tuple[Tensor, ...]) -> tuple[Tensor, Tensor]:
            own, slope, share = frame
            total = own + carried
            old = ops.reshape(ops.expand_dims(total, 1) * slope, (-1, 3 * width))
            return total * share + ops.matmul(old, back), total

        outer = given[0] if upstream is None else upstream
        by_frame = (ops.reshape(x, (frames, -1, *x.shape[1:])) for x in (slopes, kept))
        carried, total = ops.scan(backward, ops.zeros_like(first), (outer, *by_frame), reverse=True)
        total = rows(total)
        old = ops.reshape(ops.expand_dims(total, 1) * slopes, (-1, 3 * width))
        new = ops.concatenate([old[:, : 2 * width], total * by_value], axis=-1)
        new = ops.reshape(new, (frames, -1, 3 * width))
        of_kernel = ops.matmul(ops.transpose(before), old)
        return new, ops.zeros_like(periods), carried, of_kernel, ops.sum(old, axis=0)

    return memories, gradient


def running_mean(
    values: Tensor, weights: Tensor, fading: Tensor, state: Tensor, stepwise: bool = False
) -> tuple[Tensor, Tensor]:
    """The mean so far after each frame, and the new state: the last mean, then its weight.

    Before each frame, all earlier `weights` shrink by exp(-fading). Both are [batch, frames].
    `stepwise` goes frame by frame, so that it rounds alike however the frames are split up.
    """
    if stepwise:
        mean, total, means = state[:, :-1], state[:, -1:], []
        terms = values * weights[..., None], weights[..., None], ops.exp(-fading)[..., None]
        for value, weight, kept in zip(*(ops.unstack(x, axis=1) for x in terms), strict=True):
            before = kept * total
            total = weight + before
            means.append(mean := (value + before * mean) / ops.maximum(total, 1e-6))
        return ops.stack(means, axis=1), ops.concatenate([mean, total], axis=-1)
    earlier = ops.tril(ops.ones((values.shape[1],) * 2))
    faded = ops.matmul(fading, ops.transpose(earlier))
    ages = ops.maximum(faded[:, :, None] - faded[:, None, :], 0.0)
    shares = ops.exp(-ages) * earlier * weights[:, None, :]
    before = ops.exp(-faded)[..., None] * state[:, None, -1:]
    totals = ops.sum(shares, axis=-1, keepdims=True) + before
    means = (ops.matmul(shares, values) + before * state[:, None, :-1]) / ops.maximum(totals, 1e-6)
    return means, ops.concatenate([means[:, -1], totals[:, -1]], axis=-1)
