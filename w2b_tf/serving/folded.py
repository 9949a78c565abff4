"""The trained network with its algebra done in advance, for exports.

It computes what `Wave2Body` does at inference, from constants:
- a norm's scale and shift go into the layer that follows;
- cross-attention works on the radar tokens as they are, with the key and value projections moved
  to the few queries;
- whatever depends on the learned queries alone is computed here;
- the translator's last layer goes into the code search, and the decoders' first into a table.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import keras
import numpy as np
import tensorflow as tf
from scipy.linalg import block_diag

from data_pipeline.batching import Batch
from w2b_tf.layers.attention import Block
from w2b_tf.layers.dense import Mlp
from w2b_tf.models.body_tokenizer import BodyTokenizer
from w2b_tf.models.wave2body import Wave2Body


def _values(weight: keras.Variable) -> np.ndarray:
    with tf.init_scope():  # Steps out of the graph that is being traced.
        return weight.numpy()


@dataclass(frozen=True)
class Affine:
    """x @ matrix + shift. Held in float64, so that folding adds no error of its own."""

    matrix: np.ndarray
    shift: np.ndarray

    @classmethod
    def of(cls, layer: keras.Layer) -> "Affine":
        """A dense layer, or the learned part of a norm."""
        first, *rest = (_values(weight).astype(float) for weight in layer.weights)
        matrix = np.diag(first) if first.ndim == 1 else first
        return cls(matrix, rest[0] if rest else np.zeros(matrix.shape[1]))

    @classmethod
    def linear(cls, matrix: np.ndarray) -> "Affine":
        return cls(matrix, np.zeros(matrix.shape[1]))

    @classmethod
    def side_by_side(cls, maps: Sequence["Affine"]) -> "Affine":
        return cls(np.hstack([m.matrix for m in maps]), np.hstack([m.shift for m in maps]))

    def then(self, other: "Affine") -> "Affine":
        return Affine(self.matrix @ other.matrix, self.shift @ other.matrix + other.shift)

    def centred(self) -> "Affine":
        """With outputs whose mean is 0, which does half of a layer norm's work."""
        return self.then(Affine.linear(np.eye(len(self.shift)) - 1 / len(self.shift)))

    def __call__(self, rows: tf.Tensor) -> tf.Tensor:
        # Constants inside the graph, so that oneDNN can keep them packed between calls.
        product = tf.matmul(rows, self.matrix.astype(np.float32))
        return tf.nn.bias_add(product, self.shift.astype(np.float32))


def run_folded(model: Wave2Body, grouped: Batch) -> Batch:
    """`joints` and `codes` for what `grouping.group` gives, with any number of patches."""
    present = tf.cast(grouped["present"], tf.float32)
    absence = (present[:, None, :] - 1) * 1e9  # Added to attention scores.
    tokens = _radar_tokens(model, grouped, absence) * present[..., None]
    codes = _codes(model, tokens, absence)
    root = _root(model, tokens, grouped, present[..., None], absence)
    return {"joints": _pose(model, codes) + root[:, None], "codes": codes}


# Dense layers run on [rows, width]; `_per_example` gives the batch its own axis again.
def _rows(x: tf.Tensor) -> tf.Tensor:
    return tf.reshape(x, [-1, x.shape[-1]])


def _per_example(rows: tf.Tensor, like: tf.Tensor, *last: int) -> tf.Tensor:
    return tf.reshape(rows, [tf.shape(like)[0], -1, *(last or rows.shape[-1:])])


def _gelu(x: tf.Tensor) -> tf.Tensor:
    # Spelled with erf, which oneDNN and LiteRT fuse, and not with tf.nn.gelu's erfc.
    return 0.5 * x * (1.0 + tf.math.erf(x * 0.5**0.5))


def _chain(layers: list[Affine], x: tf.Tensor) -> tf.Tensor:
    for layer in layers[:-1]:
        x = _gelu(layer(x))
    return layers[-1](x)


def _layers(mlp: Mlp) -> list[Affine]:
    return [Affine.of(step) for step in mlp.steps]


def _unit_rms(x: tf.Tensor, norm: keras.Layer) -> tf.Tensor:
    return x * tf.math.rsqrt(tf.reduce_mean(tf.square(x), axis=-1, keepdims=True) + norm.epsilon)


def _standardised(x: tf.Tensor, norm: keras.Layer) -> tf.Tensor:
    """The norm without its learned part."""
    if isinstance(norm, keras.layers.LayerNormalization):
        x -= tf.reduce_mean(x, axis=-1, keepdims=True)
    return _unit_rms(x, norm)


def _feed_forward(block: Block, x: tf.Tensor) -> tf.Tensor:
    widen, narrow = _layers(block.feed_forward)
    norm = block.feed_forward_norm
    return x + _chain([Affine.of(norm).then(widen), narrow], _standardised(x, norm))


def _self_block(
    block: Block, x: tf.Tensor, like: tf.Tensor, absence: tf.Tensor | None
) -> tf.Tensor:
    attention, norm = block.attention, Affine.of(block.attention_norm)
    heads, width = attention.heads, attention.head_width
    scale = Affine.linear(np.eye(heads * width) / np.sqrt(width))
    roles = (
        Affine.of(attention.query).then(scale),
        *map(Affine.of, (attention.key, attention.value)),
    )
    projected = norm.then(Affine.side_by_side(roles))(_standardised(x, block.attention_norm))
    query, key, value = tf.split(
        tf.transpose(_per_example(projected, like, 3 * heads, width), [0, 2, 1, 3]), 3, axis=1
    )
    scores = tf.matmul(query, key, transpose_b=True)
    weights = tf.nn.softmax(scores if absence is None else scores + absence[:, None])
    mixed = tf.reshape(tf.transpose(weights @ value, [0, 2, 1, 3]), [-1, heads * width])
    return _feed_forward(block, x + Affine.of(attention.mix)(mixed))


def _cross_block(
    block: Block, x: tf.Tensor, raw: tf.Tensor, to_source: Affine, absence: tf.Tensor
) -> tf.Tensor:
    """Attends to `to_source(raw)` without ever computing it. `x` may be a constant that every
    example shares."""
    attention, width = block.attention, block.attention.head_width
    query = Affine.of(block.attention_norm).then(Affine.of(attention.query))
    key, value = (to_source.then(Affine.of(layer)) for layer in (attention.key, attention.value))
    mix = Affine.of(attention.mix)
    heads = [slice(head * width, (head + 1) * width) for head in range(attention.heads)]
    # A key's shift is the same for every token, so the softmax ignores it. Weights sum to 1, so a
    # value's shift passes straight through.
    probe = Affine.side_by_side(
        [
            Affine(query.matrix[:, h], query.shift[h]).then(
                Affine.linear(key.matrix[:, h].T / np.sqrt(width))
            )
            for h in heads
        ]
    )
    answer = Affine(
        np.vstack([value.matrix[:, h] @ mix.matrix[h] for h in heads]),
        value.shift @ mix.matrix + mix.shift,
    )

    if isinstance(x, np.ndarray):
        with tf.init_scope():
            known = probe(_standardised(tf.constant(x), block.attention_norm)).numpy()
        probes = known.reshape(1, -1, raw.shape[-1])
        x = tf.tile(x, [tf.shape(raw)[0], 1])
    else:
        probes = _per_example(probe(_standardised(x, block.attention_norm)), raw, raw.shape[-1])
    mixed = tf.nn.softmax(tf.matmul(probes, raw, transpose_b=True) + absence) @ raw
    return _feed_forward(block, x + answer(tf.reshape(mixed, [-1, len(answer.matrix)])))


def _radar_tokens(model: Wave2Body, grouped: Batch, absence: tf.Tensor) -> tf.Tensor:
    tokenizer, patches = model.radar_tokenizer, grouped["patches"]

    def by_patch(rows: tf.Tensor) -> tf.Tensor:
        return tf.reshape(rows, [-1, patches.shape[2], rows.shape[-1]])

    each = _gelu(_chain(_layers(tokenizer.points), _rows(patches)))
    whole = Affine.of(tokenizer.fusion_patch)(tf.reduce_max(by_patch(each), axis=1))
    fused = _gelu(by_patch(Affine.of(tokenizer.fusion_point)(each)) + whole[:, None])
    # max(g x + b) = |g| max(sign(g) x) + b, so the norm's scale and shift can follow the maximum.
    norm = Affine.of(tokenizer.fusion_norm)
    gain = np.diag(norm.matrix)
    signs = Affine.linear(np.diag(np.where(gain < 0, -1.0, 1.0)))
    signed = Affine.of(tokenizer.fusion_output).centred().then(signs)(_rows(fused))
    pooled = tf.reduce_max(by_patch(_unit_rms(signed, tokenizer.fusion_norm)), axis=1)

    x = pooled * np.abs(gain).astype(np.float32) + norm.shift.astype(np.float32)
    x += _chain(_layers(tokenizer.position), _rows(grouped["centres"]))
    for block in tokenizer.blocks:
        x = _self_block(block, x, patches, absence)
    return _per_example(x, patches)


def _codes(model: Wave2Body, tokens: tf.Tensor, absence: tf.Tensor) -> tf.Tensor:
    translator, body = model.translator, model.body_tokenizer
    x = _values(translator.queries) + _values(translator.query_positions)
    for block in translator.cross_blocks:
        x = _cross_block(block, x, tokens, Affine.of(translator.widen), absence)
    for block in translator.self_blocks:
        x = _self_block(block, x, tokens, None)

    # Every slot is scored against all five codebooks at once, and the other four are barred.
    codes = np.vstack([_values(codebook.codes) for codebook in body.codebooks]).astype(float)
    embed = Affine.of(translator.norm).then(Affine.of(translator.project))
    closeness = embed.then(Affine(2 * codes.T, -np.square(codes).sum(axis=1)))
    scores = _per_example(closeness(_standardised(x, translator.norm)), tokens)
    barred = np.repeat(1 - _slot_parts(body), body.config.codes, axis=1) * -1e30
    return tf.argmax(scores + barred, -1, tf.int32) % body.config.codes


def _slot_parts(body: BodyTokenizer) -> np.ndarray:
    """[slots, parts], 1 where the slot belongs to the part."""
    return np.repeat(np.eye(len(body.config.slots)), body.config.slots, axis=0)


def _pose(model: Wave2Body, codes: tf.Tensor) -> tf.Tensor:
    body, config = model.body_tokenizer, model.body_tokenizer.config
    first, middle, last = zip(*map(_layers, body.decoders), strict=True)
    # What each code, in each slot, adds to its decoder's first layer.
    table = [
        _values(codebook.codes) @ layer.matrix.reshape(slots, -1, config.hidden)
        + layer.shift / slots
        for codebook, layer, slots in zip(body.codebooks, first, config.slots, strict=True)
    ]
    rows = codes + np.arange(sum(config.slots), dtype=np.int32) * config.codes
    with tf.init_scope():  # Outside the graph, which TensorFlow copies many times as it loads.
        stacked = tf.constant(np.vstack(table).reshape(-1, config.hidden), tf.float32)
    terms = tf.gather(stacked, rows)
    hidden = _gelu(tf.concat([tf.reduce_sum(t, 1) for t in body.by_part(terms)], axis=1))
    hidden = [layer(h) for layer, h in zip(middle, tf.split(hidden, len(middle), 1), strict=True)]
    outputs = Affine(block_diag(*(m.matrix for m in last)), np.hstack([m.shift for m in last]))
    joints = outputs.then(Affine.linear(body.assembly()))(_gelu(tf.concat(hidden, axis=1)))
    return tf.reshape(joints, [-1, len(body.skeleton.joints), 3])


def _root(
    model: Wave2Body, tokens: tf.Tensor, grouped: Batch, present: tf.Tensor, absence: tf.Tensor
) -> tf.Tensor:
    localizer, centres, statistics = model.localizer, grouped["centres"], grouped["statistics"]
    prior = statistics[:, -3:]

    def mean(values: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(values * present, 1) / tf.maximum(tf.reduce_sum(present, 1), 1.0)

    def largest(values: tf.Tensor) -> tf.Tensor:
        return tf.reduce_max(values + (present - 1) * 1e30, axis=1) * present[:, 0]

    extent = [mean(centres), -largest(-centres), largest(centres)]
    widen, narrow = _layers(localizer.sources)
    sources = _rows(tf.concat([tokens, centres, centres - prior[:, None]], axis=-1))
    sources = _unit_rms(_chain([widen, narrow.centred()], sources), localizer.sources_norm)
    condition = _chain(_layers(localizer.condition), tf.concat([statistics, *extent], axis=-1))
    answers = _cross_block(
        localizer.block,
        _rows(condition[:, None] + _values(localizer.queries)),
        _per_example(sources, tokens),
        Affine.of(localizer.sources_norm),
        absence,
    )
    pooled = [mean(tokens), largest(tokens), tf.reduce_mean(_per_example(answers, tokens), axis=1)]
    correction = _chain(_layers(localizer.regressor), tf.concat([*pooled, *extent, statistics], -1))
    return prior + correction + model.spec.data.origin
