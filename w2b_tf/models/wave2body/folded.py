"""The trained network with its algebra done in advance, for exports.

It computes what `Wave2Body` does at inference, from constants:
- a norm's scale and shift go into the layer that follows;
- cross-attention works on the radar tokens as they are, with the key and value projections moved
  to the few queries;
- whatever depends on the learned queries alone is computed here;
- the translator's last layer goes into the code search, and the decoders' first into a table.
"""

import numpy as np
import tensorflow as tf
from scipy.linalg import block_diag

from data_pipeline.loading.batching import Batch
from w2b_tf.models.wave2body.folding import (
    Affine,
    Count,
    as_rows,
    chain,
    cross_block,
    dense_layers,
    gelu,
    per_example,
    self_block,
    standardised,
    unit_rms,
    value_of,
)
from w2b_tf.models.wave2body.network import Wave2Body
from w2b_tf.models.wave2body.radar_tokenizer import RadarTokenizer

# The patch encoder takes so many of an example's values at a time, to keep a batch in the cache.
PIECE_VALUES = 100_000


def run_folded(model: Wave2Body, grouped: Batch) -> Batch:
    """`joints` and `codes` for what `grouping.group` gives, with any number of patches."""
    present = tf.cast(grouped["present"], tf.float32)
    absence = (present[:, None, :] - 1) * 1e9  # Added to attention scores.
    tokens = _radar_tokens(model, grouped, absence) * present[..., None]
    codes = _codes(model, tokens, absence)
    root = _root(model, tokens, grouped, present[..., None], absence)
    return {"joints": _pose(model, codes) + root[:, None], "codes": codes}


def _radar_tokens(model: Wave2Body, grouped: Batch, absence: tf.Tensor) -> tf.Tensor:
    tokenizer, patches = model.radar_tokenizer, grouped["patches"]
    own = model.spec.architecture.radar.encoder
    x = as_rows(tokenizer.embed(patches, False)) if own else _in_pieces(tokenizer, patches)
    x += chain(dense_layers(tokenizer.position), as_rows(grouped["centres"]))
    for block in tokenizer.blocks:
        x = self_block(block, x, _patches(patches), absence)
    return per_example(x, _patches(patches))


def _patches(x: tf.Tensor) -> Count:
    return x.shape[1] or tf.shape(x)[1]


def _in_pieces(tokenizer: RadarTokenizer, patches: tf.Tensor) -> tf.Tensor:
    count, most = patches.shape[1], max(1, PIECE_VALUES // (patches.shape[2] * tokenizer.width))
    if count is None:
        return _embedded(tokenizer, patches, flatten=True)
    pieces = tf.split(patches, [min(most, count - i) for i in range(0, count, most)], axis=1)
    return as_rows(tf.concat([_embedded(tokenizer, piece, False) for piece in pieces], axis=1))


def _embedded(tokenizer: RadarTokenizer, patches: tf.Tensor, flatten: bool) -> tf.Tensor:
    """oneDNN fuses only layers on flat rows, and in LiteRT each reshape would be a copy."""

    def flat(x: tf.Tensor) -> tf.Tensor:
        return as_rows(x) if flatten else x

    def by_patch(x: tf.Tensor, points: int = patches.shape[2]) -> tf.Tensor:
        return per_example(x, points) if flatten else x

    each = gelu(chain(dense_layers(tokenizer.points), flat(patches)))
    whole = Affine.of(tokenizer.fusion_patch)(flat(tf.reduce_max(by_patch(each), -2, True)))
    fused = gelu(by_patch(Affine.of(tokenizer.fusion_point)(each)) + by_patch(whole, 1))
    # max(g x + b) = |g| max(sign(g) x) + b, so the norm's scale and shift can follow the maximum.
    norm = Affine.of(tokenizer.fusion_norm)
    gain = np.diag(norm.matrix)
    signs = Affine.linear(np.diag(np.where(gain < 0, -1.0, 1.0)))
    signed = Affine.of(tokenizer.fusion_output).centred().then(signs)(flat(fused))
    pooled = tf.reduce_max(by_patch(unit_rms(signed, tokenizer.fusion_norm)), axis=-2)
    return pooled * np.abs(gain).astype(np.float32) + norm.shift.astype(np.float32)


def _codes(model: Wave2Body, tokens: tf.Tensor, absence: tf.Tensor) -> tf.Tensor:
    translator, body = model.translator, model.body_tokenizer
    x = value_of(translator.queries) + value_of(translator.query_positions)
    slots = len(x)
    for block in translator.cross_blocks:
        x = cross_block(block, x, slots, tokens, Affine.of(translator.widen), absence)
    for block in translator.self_blocks:
        x = self_block(block, x, slots, None)

    embed = Affine.of(translator.norm).then(Affine.of(translator.project))
    parts, scores = body.by_part(per_example(standardised(x, translator.norm), slots)), []
    for codebook, part in zip(body.codebooks, parts, strict=True):
        codes = value_of(codebook.codes).astype(float)
        scores.append(embed.then(Affine(2 * codes.T, -np.square(codes).sum(axis=1)))(part))
    return tf.argmax(tf.concat(scores, axis=1), -1, tf.int32)


def _pose(model: Wave2Body, codes: tf.Tensor) -> tf.Tensor:
    body, config = model.body_tokenizer, model.body_tokenizer.config
    first, middle, last = zip(*map(dense_layers, body.decoders), strict=True)
    # What each code, in each slot, adds to its decoder's first layer.
    table = [
        value_of(codebook.codes) @ layer.matrix.reshape(slots, -1, config.hidden)
        + layer.shift / slots
        for codebook, layer, slots in zip(body.codebooks, first, config.slots, strict=True)
    ]
    rows = codes + np.arange(sum(config.slots), dtype=np.int32) * config.codes
    with tf.init_scope():  # Outside the graph, which TensorFlow copies many times as it loads.
        stacked = tf.constant(np.vstack(table).reshape(-1, config.hidden), tf.float32)
    terms = tf.gather(stacked, rows)
    hidden = gelu(tf.concat([tf.reduce_sum(t, 1) for t in body.by_part(terms)], axis=1))
    hidden = [layer(h) for layer, h in zip(middle, tf.split(hidden, len(middle), 1), strict=True)]
    outputs = Affine(block_diag(*(m.matrix for m in last)), np.hstack([m.shift for m in last]))
    joints = outputs.then(Affine.linear(body.assembly()))(gelu(tf.concat(hidden, axis=1)))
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
    widen, narrow = dense_layers(localizer.sources)
    sources = as_rows(tf.concat([tokens, centres, centres - prior[:, None]], axis=-1))
    sources = unit_rms(chain([widen, narrow.centred()], sources), localizer.sources_norm)
    condition = chain(dense_layers(localizer.condition), tf.concat([statistics, *extent], axis=-1))
    queries = value_of(localizer.queries)
    answers = cross_block(
        localizer.block,
        as_rows(condition[:, None] + queries),
        len(queries),
        per_example(sources, _patches(tokens)),
        Affine.of(localizer.sources_norm),
        absence,
    )
    pooled = [mean(tokens), largest(tokens), tf.reduce_mean(per_example(answers, len(queries)), 1)]
    correction = chain(
        dense_layers(localizer.regressor), tf.concat([*pooled, *extent, statistics], -1)
    )
    return prior + correction + model.spec.data.origin
