"""Mask heads. Each gives logits [batch, people, side, side] that span `mask_boxes`."""

from typing import Any

import keras
import numpy as np
from keras import ops

from data_pipeline.heatmaps.geometry import ROW_M, VIEWS
from w2b_tf.layers.attention import Block
from w2b_tf.layers.boxes import around, centres, crop, merged, sizes
from w2b_tf.layers.convolution import convolution, doubled, output
from w2b_tf.layers.dense import Module, Tensor, dense, layer_norm, learned_table
from w2b_tf.models.heatmaps import planes
from w2b_tf.models.heatmaps.config import FusionConfig, UNetConfig
from w2b_tf.models.heatmaps.planes import MAP_BOX, Fields

_MARGIN = 1.2  # A mask may reach a little beyond its person's predicted box.
_DEPTH = np.array([0, 0.9 / ROW_M], np.float32)  # The rows that a U-Net reads round a person.
_SKETCHES = 4


def mask_boxes(boxes: Tensor) -> Tensor:
    boxes = ops.stop_gradient(boxes)
    return around(centres(boxes), _MARGIN * sizes(boxes))


def _strips(features: Tensor, boxes: Tensor, shape: tuple[int, int]) -> Tensor:
    """[batch * boxes, columns, values]: each column of a crop, with all its depths."""
    strips = merged(ops.swapaxes(crop(features, boxes / MAP_BOX, shape), 2, 3), 2)
    return ops.reshape(strips, (-1, *strips.shape[2:]))


def _by_person(logits: Tensor, people: Fields) -> Tensor:
    return ops.reshape(logits, (-1, people["boxes"].shape[1], *logits.shape[1:3]))


@keras.saving.register_keras_serializable(package="w2b_tf")
class UNetMasks(Module):
    """Each column of its input has what the horizontal map holds on that column's camera ray, at
    the person's depth. Each row likewise has the vertical map's."""

    def __init__(self, config: UNetConfig, views: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config, widths = config, config.widths
        self.readers = [dense(widths[0], view) for view in VIEWS[:views]]
        self.person = dense(4 * widths[0], "person", activation="relu")
        self.sketch = dense(config.side**2 * _SKETCHES, "sketch")
        self.down = [
            convolution(width, 3, f"down_{i}", strides=2 if i else 1, activation="relu")
            for i, width in enumerate(widths)
        ]
        self.turns = [
            convolution(width, 3, f"turn_{i}", activation="relu")
            for i, width in enumerate(widths[:-1])
        ]
        self.up = [
            convolution(width, 3, f"up_{i}", activation="relu")
            for i, width in enumerate(widths[:-1])
        ]
        self.last = output(4, "last")

    def call(self, features: list[Tensor], people: Fields, training: bool = False) -> Tensor:
        side, skips = self.config.side, []
        x = self._portrait(features, people)
        for step in self.down:
            skips.append(x := step(x))
        for turn, up, skip in reversed(list(zip(self.turns, self.up, skips, strict=False))):
            x = up(doubled(turn(x)) + skip)
        quarters = ops.swapaxes(ops.reshape(self.last(x), (-1, side, side, 2, 2)), 2, 3)
        return _by_person(ops.reshape(quarters, (-1, 2 * side, 2 * side)), people)

    def _portrait(self, features: list[Tensor], people: Fields) -> Tensor:
        side, horizontal = self.config.side, ops.stop_gradient(people["horizontal_boxes"])
        frame, rows = mask_boxes(people["boxes"]), around(centres(horizontal), _DEPTH)
        spans = planes.to_columns(frame[..., ::2], frame[..., 1::2], planes.depth(horizontal))
        across, high = (planes.with_columns(rows, span) for span in spans)
        x, windows = 0, (across, planes.echo_boxes(horizontal, high))
        for view, read in enumerate(self.readers):
            strips = _strips(features[view], windows[view], (self.config.depth_samples, side))
            x += ops.expand_dims(read(strips), 1 + view)

        extent = ops.concatenate([spans[0][..., 1:] - spans[0][..., :1], spans[1]], axis=-1) / 32
        known = [people["embeddings"], ops.cast(extent, people["embeddings"].dtype)]
        sketch = self.sketch(self.person(ops.concatenate(known, axis=-1)))
        sketch = ops.reshape(sketch, (-1, side, side, _SKETCHES))
        return ops.concatenate([ops.relu(x + ops.zeros_like(sketch[..., :1])), sketch], axis=-1)


@keras.saving.register_keras_serializable(package="w2b_tf")
class FusionMasks(Module):
    """The crops' columns are tokens. How those of the vertical view attend to those of the
    horizontal view is a picture from the front, and the decoder's only input."""

    def __init__(self, config: FusionConfig, views: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config, self.views = config, views
        self.first = convolution(config.widths[0], 3, "first", activation="relu")
        self.growth = [
            keras.layers.Conv2DTranspose(width, 2, 2, activation="relu", name=f"growth_{i}")
            for i, width in enumerate(config.widths[1:])
        ]
        self.last = output(1, "last")

    def build(self, features_shape: list) -> None:
        config = self.config
        width = config.side * features_shape[0][-1]
        head_width = max(1, width // config.heads)
        self.places = learned_table(self, "places", (self.views * config.side, width))
        self.blocks = [
            Block(width, config.heads, head_width, config.hidden, 0.0, name=f"block_{i}")
            for i in range(config.layers)
        ]
        self.norm = layer_norm("norm")
        self.query, self.key = (dense(config.heads * head_width, n) for n in ("query", "key"))

    def call(self, features: list[Tensor], people: Fields, training: bool = False) -> Tensor:
        side, horizontal = self.config.side, people["horizontal_boxes"]
        downwards = planes.with_columns(horizontal, np.array(planes.FIXED_HEIGHT[::-1], np.float32))
        pairs = zip(features, (horizontal, planes.echo_boxes(horizontal, downwards)), strict=False)
        x = ops.concatenate([_strips(view, boxes, (side, side)) for view, boxes in pairs], axis=1)
        x += ops.cast(self.places, x.dtype)
        for block in self.blocks:
            x = block(x, training=training)
        x = self.norm(x)
        query, key = (
            ops.reshape(
                part, (-1, part.shape[1], self.config.heads, part.shape[2] // self.config.heads)
            )
            for part in (self.query(x[:, -side:]), self.key(x))
        )
        scores = ops.einsum("bqhc,bkhc->bhqk", query, key) * key.shape[-1] ** -0.5
        weights = ops.mean(ops.softmax(ops.cast(scores, "float32")), axis=1) * x.shape[1]
        x = self.first(weights[:, :, :side, None])
        for step in self.growth:
            x = step(x)
        return _by_person(self.last(x), people)
