"""RFMask's detector: proposals in the horizontal view, then boxes there and in the image."""

import itertools
import math
from typing import Any

import keras
import numpy as np
from keras import ops

from data_pipeline.heatmaps.geometry import VIEWS
from w2b_tf.layers.boxes import listed, moved, sine_code, survivors, take
from w2b_tf.layers.convolution import convolution, output
from w2b_tf.layers.dense import Module, Tensor
from w2b_tf.models.heatmaps.backbone import Backbone, cell_places
from w2b_tf.models.heatmaps.config import RFMaskConfig
from w2b_tf.models.heatmaps.planes import MAP_BOX, Fields, fixed_height, image_boxes, surroundings

_LONG_ROW = 16_384


def anchors(config: RFMaskConfig, rows: int, columns: int) -> np.ndarray:
    """[anchors, 4] for one level, cell by cell."""
    kinds = itertools.product(config.anchor_sizes, config.anchor_ratios)
    halves = np.array([(size / ratio**0.5, size * ratio**0.5) for size, ratio in kinds]) / 2
    centres = cell_places(rows, columns)[:, :, None] * MAP_BOX[:2]
    corners = np.concatenate([centres - halves, centres + halves], axis=-1)
    return corners.reshape(-1, 4).astype(np.float32)


class WideDense(keras.layers.Dense):
    """At inference it takes very long rows in parts, because LiteRT would overflow the cache."""

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        _, rows, width = x.shape
        if training or width < _LONG_ROW:
            return super().call(x)
        count = math.gcd(width, 32)
        parts = ops.swapaxes(ops.reshape(x, (-1, count, width // count)), 0, 1)
        products = ops.matmul(parts, ops.reshape(self.kernel, (count, -1, self.units)))
        total = ops.reshape(ops.sum(products, axis=0), (-1, rows, self.units))
        return self.activation(total + self.bias)


@keras.saving.register_keras_serializable(package="w2b_tf")
class RFMask(Module):
    def __init__(self, config: RFMaskConfig, views: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config = config
        self.backbones = [
            Backbone(config.backbone, levels, name=view)
            for view, levels in zip(VIEWS[:views], [(0, *config.anchor_levels), (0,)], strict=False)
        ]
        kinds, width = len(config.anchor_sizes) * len(config.anchor_ratios), config.hidden
        self.proposer = convolution(config.backbone.pyramid_width, 3, "proposer", activation="relu")
        self.anchor_score = output(kinds, "anchor_score", -3.0)
        self.anchor_change = output(4 * kinds, "anchor_change")
        self.hidden = [WideDense(width, "relu", name=f"hidden_{i}") for i in range(2)]
        self.score = output(1, "score")
        self.change, self.image_change = output(4, "change"), output(4, "image_change")

    def call(self, views: list[Tensor], training: bool = False) -> dict[str, Any]:
        pyramids = [b(v, training=training) for b, v in zip(self.backbones, views, strict=True)]
        features, found = [pyramid[0] for pyramid in pyramids], self._propose(pyramids[0])

        proposals = found["proposals"]
        crops = surroundings(features, [proposals, fixed_height(proposals)], self.config.crop)
        x = ops.concatenate([crops, ops.cast(sine_code(proposals / MAP_BOX), crops.dtype)], axis=-1)
        for step in self.hidden:
            x = step(x, training=training)
        horizontal = moved(proposals, self.change(x))
        projected = image_boxes(horizontal, fixed_height(horizontal))
        guesses = {
            "logits": self.score(x)[..., 0],
            "horizontal_boxes": horizontal,
            "boxes": moved(projected, self.image_change(x)),
            "embeddings": x,
        }
        return {**found, "features": features, "guesses": guesses}

    def _propose(self, pyramid: dict[int, Tensor]) -> Fields:
        config = self.config
        levels = [self.proposer(pyramid[level]) for level in config.anchor_levels]
        starts = np.concatenate([anchors(config, *x.shape[1:3]) for x in levels])
        logits = ops.concatenate([listed(self.anchor_score(x), 1) for x in levels], axis=1)[..., 0]
        changes = ops.concatenate([listed(self.anchor_change(x), 4) for x in levels], axis=1)
        boxes = moved(ops.convert_to_tensor(starts), changes)

        scores, best = ops.top_k(ops.stop_gradient(logits), min(config.candidates, len(starts)))
        candidates = take(ops.stop_gradient(boxes), best)
        count = min(config.proposals, len(starts))
        chosen, proposed = survivors(candidates, scores, config.proposal_overlap, count)
        return {
            "anchors": ops.convert_to_tensor(starts),
            "anchor_logits": logits,
            "anchor_boxes": boxes,
            "proposals": take(candidates, chosen),
            "proposed": proposed,
        }

    def people(self, found: dict[str, Any]) -> Fields:
        """The guesses that are left after suppression, with `scores`. Fillers score 0."""
        guesses, config = found["guesses"], self.config
        scores = ops.sigmoid(guesses["logits"]) * found["proposed"]
        count = min(config.detections, scores.shape[1])
        chosen, kept = survivors(
            guesses["horizontal_boxes"], scores, config.detection_overlap, count
        )
        people = {name: take(values, chosen) for name, values in guesses.items()}
        return people | {"scores": take(scores, chosen) * kept}
