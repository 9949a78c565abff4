"""Trained layers as constants that can be multiplied together, and blocks made from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import keras
import numpy as np
import tensorflow as tf

from w2b_tf.layers.attention import Block
from w2b_tf.layers.dense import Mlp

Count: TypeAlias = int | tf.Tensor  # Of rows in an example.


def value_of(weight: keras.Variable) -> np.ndarray:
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
        first, *rest = (value_of(weight).astype(float) for weight in layer.weights)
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


# Dense layers run on [rows, width]; `per_example` gives the batch its own axis again. The batch is
# always the -1 of a reshape, because ops that read a shape would split LiteRT's fast path.
def as_rows(x: tf.Tensor) -> tf.Tensor:
    return tf.reshape(x, [-1, x.shape[-1]])


def per_example(rows: tf.Tensor, count: Count, *last: int) -> tf.Tensor:
    return tf.reshape(rows, [-1, count, *(last or rows.shape[-1:])])


def gelu(x: tf.Tensor) -> tf.Tensor:
    # Spelled with erf, which oneDNN and LiteRT fuse, and not with tf.nn.gelu's erfc.
    return 0.5 * x * (1.0 + tf.math.erf(x * 0.5**0.5))


def chain(layers: list[Affine], x: tf.Tensor) -> tf.Tensor:
    for layer in layers[:-1]:
        x = gelu(layer(x))
    return layers[-1](x)


def dense_layers(mlp: Mlp) -> list[Affine]:
    return [Affine.of(step) for step in mlp.steps]


def unit_rms(x: tf.Tensor, norm: keras.Layer) -> tf.Tensor:
    return x * tf.math.rsqrt(tf.reduce_mean(tf.square(x), axis=-1, keepdims=True) + norm.epsilon)


def standardised(x: tf.Tensor, norm: keras.Layer) -> tf.Tensor:
    """The norm without its learned part."""
    if isinstance(norm, keras.layers.LayerNormalization):
        x -= tf.reduce_mean(x, axis=-1, keepdims=True)
    return unit_rms(x, norm)


def _feed_forward(block: Block, x: tf.Tensor) -> tf.Tensor:
    widen, narrow = dense_layers(block.feed_forward)
    norm = block.feed_forward_norm
    return x + chain([Affine.of(norm).then(widen), narrow], standardised(x, norm))


def self_block(block: Block, x: tf.Tensor, count: Count, absence: tf.Tensor | None) -> tf.Tensor:
    attention, norm = block.attention, Affine.of(block.attention_norm)
    heads, width = attention.heads, attention.head_width
    scale = Affine.linear(np.eye(heads * width) / np.sqrt(width))
    roles = (
        Affine.of(attention.query).then(scale),
        *map(Affine.of, (attention.key, attention.value)),
    )
    projected = norm.then(Affine.side_by_side(roles))(standardised(x, block.attention_norm))
    query, key, value = tf.split(
        tf.transpose(per_example(projected, count, 3 * heads, width), [0, 2, 1, 3]), 3, axis=1
    )
    scores = tf.matmul(query, key, transpose_b=True)
    weights = tf.nn.softmax(scores if absence is None else scores + absence[:, None])
    mixed = tf.reshape(tf.transpose(weights @ value, [0, 2, 1, 3]), [-1, heads * width])
    return _feed_forward(block, x + Affine.of(attention.mix)(mixed))


def cross_block(
    block: Block, x: tf.Tensor, count: int, raw: tf.Tensor, to_source: Affine, absence: tf.Tensor
) -> tf.Tensor:
    """Attends to `to_source(raw)` without ever computing it. `x` may be a constant that every
    example shares."""
    attention, raw_width = block.attention, raw.shape[-1]
    heads, width = attention.heads, attention.head_width
    query = Affine.of(block.attention_norm).then(Affine.of(attention.query))
    key, value = (to_source.then(Affine.of(layer)) for layer in (attention.key, attention.value))
    # A key's shift is the same for every token, so the softmax ignores it. Weights sum to 1, so a
    # value's shift passes straight through.
    keys = key.matrix.T.reshape(heads, width, raw_width) / np.sqrt(width)
    values = value.matrix.reshape(raw_width, heads, width).swapaxes(0, 1)
    mix = Affine(np.eye(heads * width), value.shift).then(Affine.of(attention.mix))

    def probes_of(x: tf.Tensor) -> tf.Tensor:
        probes = _by_head(query(standardised(x, block.attention_norm)), keys)
        return per_example(probes, count * heads, raw_width)

    if is_shared := isinstance(x, np.ndarray):
        with tf.init_scope():
            probes = probes_of(tf.constant(x)).numpy()
    else:
        probes = probes_of(x)
    mixed = tf.nn.softmax(tf.matmul(probes, raw, transpose_b=True) + absence) @ raw
    answers = mix(_by_head(mixed, values))
    x = as_rows(per_example(answers, count) + x) if is_shared else answers + x
    return _feed_forward(block, x)


def _by_head(x: tf.Tensor, matrices: np.ndarray) -> tf.Tensor:
    """Rows whose parts each have their own matrix of [heads, inputs, outputs]."""
    heads, inputs, outputs = matrices.shape
    parts = tf.transpose(tf.reshape(x, [-1, heads, inputs]), [1, 0, 2])
    products = tf.matmul(parts, matrices.astype(np.float32))
    return tf.reshape(tf.transpose(products, [1, 0, 2]), [-1, heads * outputs])
