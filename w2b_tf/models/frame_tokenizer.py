"""The streaming model's radar tokenizer: one token for each frame of one person."""

from typing import Any

import numpy as np
from keras import ops

from w2b_tf.layers.dense import Mlp, Module, Tensor, dense, layer_norm
from w2b_tf.layers.memory import running_mean
from w2b_tf.layers.points import BODY_M
from w2b_tf.models.stream_config import FrameConfig, StreamSpec

LONGEST_STEP_S = 0.5
TYPICAL_POINTS = 32.0


def centre_frames(spec: StreamSpec, frames: dict, state: Tensor) -> dict[str, Tensor]:
    """Takes what `frames.cap_frames` gives, and puts it round the running mean of its points.

    Height stays as it is, since the floor does not move.
    """
    points, present, rate = frames["points"], frames["present"], spec.data.frame_rate
    counts = ops.sum(present, axis=-1)
    filled = ops.cast(counts > 0, "float32")
    earlier = ops.tril(ops.ones((points.shape[1],) * 2), -1)
    started = ops.matmul(filled, ops.transpose(earlier)) + state[:, -1:] > 0
    elapsed_s = ops.clip(frames["elapsed_s"], 1e-3, LONGEST_STEP_S)
    elapsed_s = ops.where(started, elapsed_s, 1 / rate)

    sums = ops.matmul(present[:, :, None], points)[:, :, 0, :2]
    means = sums / ops.maximum(counts, 1.0)[..., None]
    fading = filled * elapsed_s / spec.input.centre_s
    centres, new_state = running_mean(means, counts, fading, state)
    previous = ops.concatenate([state[:, None, :2], centres], axis=1)[:, :-1]
    velocity = (centres - previous) * (ops.cast(started, "float32") / elapsed_s)[..., None]

    origin = np.array(spec.data.origin, np.float32)
    centres = ops.concatenate([centres, 0 * centres[..., :1] + origin[2]], axis=-1)
    summary = [counts[..., None] / TYPICAL_POINTS, ops.tanh(velocity)]
    if spec.input.position:
        summary.append(ops.tanh((centres - origin)[..., :2] / (3 * BODY_M)) * 3)
    features = [(points[..., :3] - centres[:, :, None]) / BODY_M, *_attributes(spec, frames)]
    return {
        "features": ops.concatenate(features, axis=-1),
        "present": present,
        "summary": ops.concatenate(summary, axis=-1),
        "centres": centres,
        "passed_s": filled * elapsed_s,  # An empty frame changes nothing, so the pose is held.
        "state": new_state,
    }


def _attributes(spec: StreamSpec, frames: dict) -> list[Tensor]:
    columns = []
    scales = zip(spec.input.channels[3:], spec.data.attribute_scales, strict=True)
    for i, (name, scale) in enumerate(scales, start=3):
        values = frames["points"][..., i]
        if name == "intensity":
            logarithm = ops.log1p(ops.relu(values)) if spec.data.intensity == "linear" else values
            columns.append(3 * (logarithm / scale - 1))
        else:
            columns += [values / scale, ops.abs(values) / scale]
    return [column[..., None] for column in columns]


class FrameTokenizer(Module):
    def __init__(self, config: FrameConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.points = [
            dense(width, f"points_{i}", activation="relu", dtype=None if i else "float32")
            for i, width in enumerate(config.point_widths)
        ]
        self.mix = dense(config.width, "mix")
        self.norm = layer_norm("norm")

    def call(self, centred: dict) -> Tensor:
        """[batch, frames, width]."""
        features, present = centred["features"], centred["present"]
        each = ops.reshape(features, (-1, features.shape[-1]))
        for layer in self.points:
            each = layer(each)
        shape = (-1, present.shape[1], ops.shape(present)[2], each.shape[-1])
        each = ops.cast(ops.reshape(each, shape), "float32") * present[..., None]
        pooled = [ops.max(each, axis=2), ops.sum(each, axis=2) / TYPICAL_POINTS]
        mixed = self.mix(ops.concatenate([*pooled, centred["summary"]], axis=-1))
        return ops.gelu(self.norm(mixed), approximate=False)


class FrameDecoder(Module):
    """Guesses a frame's hidden points from the token of the others. Only pretraining uses it."""

    POINTS = 16

    def __init__(self, config: FrameConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mlp = Mlp([config.width, 3 * self.POINTS], writes_metres=True, name="mlp")

    def call(self, tokens: Tensor) -> Tensor:
        return ops.reshape(self.mlp(tokens), (-1, tokens.shape[1], self.POINTS, 3))
