"""DETR on one view or both. The two-view design follows an idea of RETR (Yataka et al., 2024):
tokens from the strongest cells of both maps, and one 3D box a query, supervised in every plane."""

from typing import Any

import keras
import numpy as np
from keras import ops

from data_pipeline.heatmaps.geometry import COLUMN_M, VIEWS
from data_pipeline.heatmaps.records import KEYPOINTS
from w2b_tf.layers.attention import Attention, Block
from w2b_tf.layers.boxes import around, centres, listed, moved, sine_code, take
from w2b_tf.layers.convolution import convolution, output
from w2b_tf.layers.dense import Module, Tensor, dense, layer_norm, learned_table
from w2b_tf.models.heatmaps import planes
from w2b_tf.models.heatmaps.backbone import Backbone, cell_places
from w2b_tf.models.heatmaps.config import DetrConfig
from w2b_tf.models.heatmaps.planes import MAP_BOX, USUAL_SIZE, Fields

_BESIDE_A_PEAK = 4.0  # How much lower a cell's logit counts if a neighbour's is higher.


def _block(config: DetrConfig, name: str) -> Block:
    width, heads = config.width, config.heads
    return Block(width, heads, width // heads, config.hidden, config.dropout, name=name)


def _places(level: Tensor) -> Tensor:
    return ops.convert_to_tensor(cell_places(*level.shape[1:3]).reshape(-1, 2))


@keras.saving.register_keras_serializable(package="w2b_tf")
class Encoder(Module):
    def __init__(self, config: DetrConfig, views: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.tokens = config.tokens
        self.projections = [dense(config.width, view) for view in VIEWS[:views]]
        self.blocks = [_block(config, f"block_{i}") for i in range(config.encoder_layers)]
        self.norm = layer_norm("norm")

    def call(self, levels: list[Tensor], training: bool = False) -> Tensor:
        tokens = []
        for level, project in zip(levels, self.projections, strict=True):
            cells = listed(level)
            strength = ops.sum(ops.square(ops.cast(ops.stop_gradient(cells), "float32")), axis=-1)
            _, strongest = ops.top_k(strength, min(self.tokens, cells.shape[1]))
            code = ops.cast(sine_code(ops.take(_places(level), strongest, axis=0)), cells.dtype)
            tokens.append(project(ops.concatenate([take(cells, strongest), code], axis=-1)))
        x = ops.concatenate(tokens, axis=1)
        for block in self.blocks:
            x = block(x, training=training)
        return self.norm(x)


@keras.saving.register_keras_serializable(package="w2b_tf")
class LearnedQueries(Module):
    def __init__(self, config: DetrConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config = config

    def build(self, *_: Any) -> None:
        count, anywhere = self.config.queries, keras.initializers.RandomUniform(0.1, 0.9)
        self.queries = learned_table(self, "queries", (count, self.config.width))
        self.places = self.add_weight(
            name="places", shape=(count, 2), initializer=anywhere, autocast=False
        )

    def call(self, level: Tensor) -> Fields:
        batch = ops.zeros_like(level[:, :1, 0, :1])
        places = ops.cast(batch, "float32") + self.places
        return {"queries": batch + ops.cast(self.queries, batch.dtype), "places": places}


@keras.saving.register_keras_serializable(package="w2b_tf")
class SeededQueries(Module):
    """Starts from the cells that are likeliest to hold someone's centre."""

    def __init__(self, config: DetrConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.count = config.queries
        self.mix = convolution(config.backbone.pyramid_width, 3, "mix", activation="relu")
        self.score, self.project = output(1, "score", -4.0), dense(config.width, "project")

    def call(self, level: Tensor) -> Fields:
        x = self.mix(level)
        logits = self.score(x)
        fixed = ops.stop_gradient(logits)
        ranks = ops.where(fixed < ops.max_pool(fixed, 3, 1, "same"), fixed - _BESIDE_A_PEAK, fixed)
        _, best = ops.top_k(listed(ranks)[..., 0], self.count)
        return {
            "queries": self.project(take(listed(x), best)),
            "places": ops.take(_places(level), best, axis=0),
            "cell_logits": logits[..., 0],
        }


@keras.saving.register_keras_serializable(package="w2b_tf")
class DecoderLayer(Module):
    """Updates the queries, and then their boxes: one for each view."""

    def __init__(self, config: DetrConfig, views: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        width, heads = config.width, config.heads
        self.crop, self.views = config.crop, views
        self.place = dense(width, "place")
        if self.crop:
            self.look, self.seen = dense(width, "look"), dense(width, "seen")
        self.own_norm, self.norm = layer_norm("own_norm"), layer_norm("norm")
        self.own = Attention(width, heads, width // heads, True, config.dropout, name="own")
        self.block = _block(config, "block")
        self.hidden = dense(width, "hidden", activation="relu")
        self.change = output(2 + 2 * views, "change")

    def call(
        self, x: Tensor, boxes: list, tokens: Tensor, features: list, training: bool = False
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        horizontal, vertical = boxes
        x += self.place(sine_code(ops.concatenate([horizontal / MAP_BOX, vertical / MAP_BOX], -1)))
        if self.crop:
            x += self.seen(ops.relu(self.look(planes.surroundings(features, boxes, self.crop))))
        normed = self.own_norm(x)
        x = self.block(x + self.own(normed, normed, training=training), tokens, training=training)
        embeddings = self.norm(x)
        changes = self.change(self.hidden(embeddings))
        horizontal = moved(horizontal, changes[..., :4])
        if self.views == 2:
            vertical = moved(vertical, ops.repeat(changes[..., 4:], 2, axis=-1))
        return x, embeddings, [horizontal, planes.with_columns(horizontal, vertical[..., ::2])]


@keras.saving.register_keras_serializable(package="w2b_tf")
class Detr(Module):
    """Its `guesses` are those of every decoder layer, one layer after another."""

    def __init__(self, config: DetrConfig, views: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config = config
        # For crops and masks, and for tokens. Only crops would train a finer level than theirs.
        self.levels = (0 if config.crop else config.level, config.level)
        self.backbones = [Backbone(config.backbone, self.levels, name=v) for v in VIEWS[:views]]
        self.encoder = Encoder(config, views, name="encoder")
        self.start = (SeededQueries if config.seeded else LearnedQueries)(config, name="start")
        self.decoder = [
            DecoderLayer(config, views, name=f"decoder_{i}") for i in range(config.decoder_layers)
        ]
        self.hidden = dense(config.hidden if config.keypoints else config.width, "hidden")
        self.score, self.image_change = output(1, "score"), output(4, "image_change")
        if config.keypoints:
            self.joints = output(3 * len(KEYPOINTS), "joints")

    def call(self, views: list[Tensor], training: bool = False) -> dict[str, Any]:
        pyramids = [b(v, training=training) for b, v in zip(self.backbones, views, strict=True)]
        features, levels = ([pyramid[n] for pyramid in pyramids] for n in self.levels)
        tokens, start = self.encoder(levels, training=training), self.start(levels[0])

        x, horizontal = start.pop("queries"), around(start.pop("places") * MAP_BOX[:2], USUAL_SIZE)
        boxes, layers = [horizontal, planes.fixed_height(horizontal)], []
        for layer in self.decoder:
            x, embeddings, boxes = layer(x, boxes, tokens, features, training=training)
            layers.append([embeddings, *boxes])
            boxes = [ops.stop_gradient(box) for box in boxes]
        joined = (ops.concatenate(parts, axis=1) for parts in zip(*layers, strict=True))
        return {**start, "features": features, "guesses": self._guesses(*joined)}

    def _guesses(self, embeddings: Tensor, horizontal: Tensor, vertical: Tensor) -> Fields:
        x = ops.relu(self.hidden(embeddings))
        guesses = {
            "logits": self.score(x)[..., 0],
            "horizontal_boxes": horizontal,
            "boxes": moved(planes.image_boxes(horizontal, vertical), self.image_change(x)),
            "embeddings": embeddings,
        }
        if len(self.backbones) == 2:
            guesses["vertical_boxes"] = vertical
        if self.config.keypoints:
            # In metres from the box's centre, so that a pose is the same wherever it stands.
            right, up, seen = ops.split(self.joints(x), 3, axis=-1)
            across = centres(horizontal)[..., :1] + right / np.float32(COLUMN_M)
            high = centres(vertical)[..., :1] + up / np.float32(COLUMN_M)
            pixels = planes.to_pixels(across, high, planes.depth(horizontal))
            guesses |= {"joints": pixels, "joint_logits": seen}
        return guesses

    def people(self, found: dict[str, Any]) -> Fields:
        """The last layer's guesses, with `scores`."""
        last = {name: x[:, -self.config.queries :] for name, x in found["guesses"].items()}
        return last | {"scores": ops.sigmoid(last["logits"])}
