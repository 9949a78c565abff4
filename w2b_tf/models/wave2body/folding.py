"""Trained layers as constants that can be multiplied together, and blocks made from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import keras
import numpy as np
import tensorflow as tf

from w2b_tf.layers.attention import Block
from w2b_tf.layers.dense import Mlp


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


# Dense layers run on [rows, width]; `per_example` gives the batch its own axis again.
def as_rows(x: tf.Tensor) -> tf.Tensor:
    return tf.reshape(x, [-1, x.shape[-1]])


def per_example(rows: tf.Tensor, like: tf.Tensor, *last: int) -> tf.Tensor:
    return tf.reshape(rows, [tf.shape(like)[0], -1, *(last or rows.shape[-1:])])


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


def self_block(block: Block, x: tf.Tensor, like: tf.Tensor, absence: tf.Tensor | None) -> tf.Tensor:
    attention, norm = block.attention, Affine.of(block.attention_norm)
    heads, width = attention.heads, attention.head_width
    scale = Affine.linear(np.eye(heads * width) / np.sqrt(width))
    roles = (
        Affine.of(attention.query).then(scale),
        *map(Affine.of, (attention.key, attention.value)),
    )
    projected = norm.then(Affine.side_by_side(roles))(standardised(x, block.attention_norm))
    query, key, value = tf.split(
        tf.transpose(per_example(projected, like, 3 * heads, width), [0, 2, 1, 3]), 3, axis=1
    )
    scores = tf.matmul(query, key, transpose_b=True)
    weights = tf.nn.softmax(scores if absence is None else scores + absence[:, None])
    mixed = tf.reshape(tf.transpose(weights @ value, [0, 2, 1, 3]), [-1, heads * width])
    return _feed_forward(block, x + Affine.of(attention.mix)(mixed))


def cross_block(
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
    probe = Affine(
        np.hstack([query.matrix[:, h] @ key.matrix[:, h].T for h in heads]) / np.sqrt(width),
        np.hstack([query.shift[h] @ key.matrix[:, h].T for h in heads]) / np.sqrt(width),
    )
    answer = Affine(
        np.vstack([value.matrix[:, h] @ mix.matrix[h] for h in heads]),
        value.shift @ mix.matrix + mix.shift,
    )

    if isinstance(x, np.ndarray):
        with tf.init_scope():
            known = probe(standardised(tf.constant(x), block.attention_norm)).numpy()
        probes = known.reshape(1, -1, raw.shape[-1])
        x = tf.tile(x, [tf.shape(raw)[0], 1])
    else:
        probes = per_example(probe(standardised(x, block.attention_norm)), raw, raw.shape[-1])
    mixed = tf.nn.softmax(tf.matmul(probes, raw, transpose_b=True) + absence) @ raw
    return _feed_forward(block, x + answer(tf.reshape(mixed, [-1, len(answer.matrix)])))
