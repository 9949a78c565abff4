"""The streaming model's radar tokenizer: one token for each frame of one person."""

from collections.abc import Callable
from typing import Any

import numpy as np
from keras import ops

from w2b_tf.layers.dense import Mlp, Module, Tensor, dense, layer_norm, rows
from w2b_tf.layers.memory import running_mean
from w2b_tf.layers.points import BODY_M
from w2b_tf.models.encoders import encode_sets, own_encoder
from w2b_tf.models.stream.config import FrameConfig, StreamSpec

LONGEST_STEP_S = 0.5
TYPICAL_POINTS = 32.0
_PER_SPREAD = np.array([5, 7, 2.5], np.float32)  # One over a body's usual spread along each axis.
_OF_FRAME = ("centres", "means")


def centre_frames(
    spec: StreamSpec, frames: dict, states: dict, stepwise: bool = False
) -> dict[str, Tensor]:
    """Takes what `frames.cap_frames` gives, and puts it round the running mean of its points.

    Height stays as it is, since the floor does not move.
    """
    points, present, rate = frames["points"], frames["present"], spec.data.frame_rate
    state, counts = states["state_centre"], ops.sum(present, axis=-1)
    filled = ops.cast(counts > 0, "float32")
    earlier = ops.tril(ops.ones((points.shape[1],) * 2), -1)
    started = ops.matmul(filled, ops.transpose(earlier)) + state[:, -1:] > 0
    elapsed_s = ops.clip(frames["elapsed_s"], 1e-3, LONGEST_STEP_S)
    elapsed_s = ops.where(started, elapsed_s, 1 / rate)

    sums = ops.matmul(present[:, :, None], points)[:, :, 0]
    means = sums / ops.maximum(counts, 1.0)[..., None]
    fading = filled * elapsed_s / spec.input.centre_s
    centres, new_state = running_mean(means[..., :2], counts, fading, state, stepwise)
    previous = ops.concatenate([state[:, None, :2], centres], axis=1)[:, :-1]
    velocity = (centres - previous) * (ops.cast(started, "float32") / elapsed_s)[..., None]

    origin = np.array(spec.data.origin, np.float32)
    centres = ops.concatenate([centres, 0 * centres[..., :1] + origin[2]], axis=-1)
    summary = [counts[..., None] / TYPICAL_POINTS, ops.tanh(velocity)]
    if spec.input.position:
        summary.append(ops.tanh((centres - origin)[..., :2] / (3 * BODY_M)) * 3)
    if spec.input.relative:
        summary += [
            _features(spec, means, centres) * filled[..., None],
            ops.log(1 + counts[..., None]) - 2,
            ops.log(elapsed_s[..., None] * rate),
        ]
    if spec.input.find_mounting:  # An export has the scene's hints in its state.
        constant = states["state_scene"][:, None] + 0 * counts[..., None]
        summary.append(frames.get("hints", constant))
    return {
        **{name: frames[name] for name in ("points", "present", "packed") if name in frames},
        "means": means,
        "summary": ops.concatenate(summary, axis=-1),
        "centres": centres,
        "passed_s": filled * elapsed_s,  # An empty frame changes nothing, so the pose is held.
        "state": new_state,
    }


def _features(
    spec: StreamSpec, points: Tensor, centres: Tensor, means: Tensor | None = None
) -> Tensor:
    """Of points [..., channels], given their frames' centres and, for more features, means."""
    columns = [(points[..., :3] - centres) / BODY_M]
    scales = zip(spec.input.channels[3:], spec.data.attribute_scales, strict=True)
    for i, (name, scale) in enumerate(scales, start=3):
        values = points[..., i : i + 1]
        if name == "intensity":
            logarithm = ops.log1p(ops.relu(values)) if spec.data.intensity == "linear" else values
            columns.append(3 * (logarithm / scale - 1))
        else:
            columns += [values / scale, ops.abs(values) / scale]
            if means is not None:
                columns.append((values - means[..., i : i + 1]) * (2 / scale))
    if means is not None:
        columns.append((points[..., :3] - means[..., :3]) * _PER_SPREAD)
    return ops.concatenate(columns, axis=-1)


class FrameTokenizer(Module):
    def __init__(self, spec: StreamSpec, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.spec, config = spec, spec.architecture.radar
        self.encoder = own_encoder(config.encoder, config.width)
        self.points = [
            dense(width, f"points_{i}", activation="relu", dtype=None if i else "float32")
            for i, width in enumerate(() if config.encoder else config.point_widths)
        ]
        self.mix = dense(config.width, "mix")
        self.norm = layer_norm("norm")

    def call(self, centred: dict, training: bool = False) -> Tensor:
        """[batch, frames, width]."""
        counts = ops.sum(centred["present"], axis=-1, keepdims=True)
        if self.encoder is not None:
            pooled = [self._encoded(centred, counts, training)]
        else:
            largest, sums = (self._packed if "packed" in centred else self._padded)(centred)
            # A sum would all but vanish on a radar that gives three points a frame.
            pooled = [largest, sums / (counts + 2 if self.spec.input.relative else TYPICAL_POINTS)]
        mixed = self.mix(ops.concatenate([*pooled, centred["summary"]], axis=-1))
        return ops.gelu(self.norm(mixed), approximate=False)

    def _encoded(self, centred: dict, counts: Tensor, training: bool) -> Tensor:
        """A user's encoder gets no mask, so each frame repeats its points up to `max_points`."""
        points, spec = centred["points"], self.spec
        slots = ops.arange(spec.input.max_points) % ops.maximum(ops.cast(counts, "int32"), 1)
        chosen = ops.equal(slots[..., None], ops.arange(ops.shape(points)[2]))
        points = ops.matmul(ops.cast(chosen, "float32"), points)
        others = points[..., 3:] / np.array(spec.data.attribute_scales, np.float32)
        sets = ops.concatenate([points[..., :3] - centred["centres"][:, :, None], others], -1)
        encoded = encode_sets(self.encoder, sets, spec.architecture.radar.width, training)
        return ops.cast(encoded, "float32") * ops.minimum(counts, 1.0)

    def _embed(self, points: Tensor, centres: Tensor, means: Tensor) -> Tensor:
        each = _features(self.spec, points, centres, means if self.spec.input.relative else None)
        each = rows(each)
        for layer in self.points:
            each = layer(each)
        return ops.cast(each, "float32")

    def _padded(self, centred: dict) -> tuple[Tensor, Tensor]:
        present = centred["present"]
        each = self._embed(centred["points"], *(centred[k][:, :, None] for k in _OF_FRAME))
        shape = (-1, present.shape[1], ops.shape(present)[2], each.shape[-1])
        each = ops.reshape(each, shape) * present[..., None]
        return ops.max(each, axis=2), ops.sum(each, axis=2)

    def _packed(self, centred: dict) -> tuple[Tensor, Tensor]:
        """The same, with no work spent on padding. See `frames.pack_frames`."""
        batch, frames, most = ops.shape(centred["present"])
        count, owners = batch * frames, centred["packed"] // most
        points = ops.take(rows(centred["points"]), centred["packed"] % (count * most), axis=0)
        own = (ops.take(rows(centred[k]), owners % count, axis=0) for k in _OF_FRAME)
        pooled = _pool(self._embed(points, *own), owners)
        largest, sums = (ops.reshape(p[:-1], (-1, frames, p.shape[-1])) for p in pooled)
        return largest, sums


def _pool(each: Tensor, owners: Tensor) -> tuple[Tensor, Tensor]:
    """The maximum and the sum of each owner's rows, or 0. `owners` is sorted."""

    @ops.custom_gradient
    def pool(each: Tensor) -> tuple[tuple[Tensor, Tensor], Callable]:
        largest = ops.segment_max(each, owners, sorted=True)

        def gradient(*given: Tensor, upstream: tuple | None = None) -> Tensor:
            # The stock gradient also counts ties, which takes longer than the layers themselves.
            of_largest, of_sum, best = (
                ops.take(x, owners, axis=0) for x in (*(upstream or given), largest)
            )
            return of_sum + of_largest * ops.cast(each >= best, "float32")

        return (largest, ops.segment_sum(each, owners, sorted=True)), gradient

    return pool(each)


class FrameDecoder(Module):
    """Guesses a frame's hidden points from the token of the others. Only pretraining uses it."""

    POINTS = 16

    def __init__(self, config: FrameConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mlp = Mlp([config.width, 3 * self.POINTS], writes_metres=True, name="mlp")

    def call(self, tokens: Tensor) -> Tensor:
        return ops.reshape(self.mlp(tokens), (-1, tokens.shape[1], self.POINTS, 3))
