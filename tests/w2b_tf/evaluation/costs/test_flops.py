"""The FLOP count, against counts made by hand."""

import keras
import pytest
import tensorflow as tf

from w2b_tf.evaluation.costs.flops import Traced
from w2b_tf.layers.attention import Block


def count(function, *shapes, spec=None):
    tensors = [tf.ones(shape) for shape in shapes]
    return Traced(function, tf.TensorSpec(spec or shapes[0])).flops(tensors)


def with_gradients(layer):
    def function(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = layer(x)
        return y, tape.gradient(y, [x, *(w.value for w in layer.trainable_weights)])

    return function


def test_a_transformer_block():
    batch, tokens, width, heads, head_width, hidden = 2, 5, 12, 3, 7, 20
    block = Block(width, heads, head_width, hidden, dropout=0.0)
    block(tf.ones((batch, tokens, width)))
    rows, inner = batch * tokens, heads * head_width
    scores = batch * heads * tokens * tokens

    products = 2 * (4 * rows * width * inner + 2 * scores * head_width + 2 * rows * width * hidden)
    biases = rows * (3 * inner + width + hidden + width)
    # An element: 5 for tf.nn.moments (three means, a difference and its square), then 4 for
    # (x - mean) * (root * gamma) + beta. A row: 3 to correct the variance, epsilon, and the root.
    norms = 2 * (9 * rows * width + 5 * rows)
    gelu = 5 * rows * hidden  # x * 0.5 * erfc(-x / sqrt(2))
    others = biases + norms + gelu + rows * inner + 5 * scores + 2 * rows * width

    forward = count(block, (batch, tokens, width))
    assert forward == (products + others, products, set())
    # Each product has a gradient for either factor, of its own size.
    both = count(with_gradients(block), (batch, tokens, width))
    assert (both.products, both.uncounted) == (3 * products, set())


@pytest.mark.parametrize(
    ("layer", "shape", "multiply_adds"),
    [
        (keras.layers.Conv2D(5, 3, strides=2), (2, 9, 7, 4), 2 * 4 * 3 * 5 * (3 * 3 * 4)),
        (keras.layers.Conv1D(5, 3, padding="same"), (2, 9, 4), 2 * 9 * 5 * (3 * 4)),
        (keras.layers.Conv3D(5, 2), (1, 3, 4, 5, 6), 2 * 3 * 4 * 5 * (8 * 6)),
        (keras.layers.DepthwiseConv2D(3, depth_multiplier=2), (2, 5, 5, 4), 2 * 9 * 8 * 9),
        (keras.layers.EinsumDense("...tw,whd->...thd", (None, 3, 4)), (2, 5, 6), 2 * 5 * 6 * 3 * 4),
    ],
)
def test_convolutions_and_einsum_with_their_gradients(layer, shape, multiply_adds):
    layer.build(shape)
    assert count(layer, shape).products == 2 * multiply_adds
    both = count(with_gradients(layer), shape)
    assert (both.products, both.uncounted) == (6 * multiply_adds, set())


def test_a_recurrent_loop_counts_every_turn_forward_and_backward():
    lstm = keras.layers.LSTM(6)
    lstm.build((2, 7, 3))
    products = 2 * (2 * 7) * (3 + 6) * (4 * 6)
    assert count(lstm, (2, 7, 3)).products == products
    both = count(with_gradients(lstm), (2, 7, 3))
    assert (both.products, both.uncounted) == (3 * products, set())


def test_sizes_that_depend_on_the_data_are_measured_and_averaged():
    def function(x):
        return tf.boolean_mask(x, tf.range(tf.shape(x)[0]) % 2 == 0) @ tf.ones((3, 5))

    assert count(function, (4, 3), (12, 3), spec=(None, 3)).total == 2 * (2 + 6) / 2 * 3 * 5


def test_inner_functions_count_and_unused_results_do_not():
    used, unused = tf.Variable(tf.ones((3, 5))), tf.Variable(tf.ones((3, 50)))
    inner = tf.function(lambda x: (x @ used, x @ unused), jit_compile=True)
    traced = Traced(lambda x: inner(x)[0], tf.TensorSpec((2, 3)))
    assert traced.flops([tf.ones((2, 3))]).total == 2 * 2 * 3 * 5
    assert traced.reads(used)
    assert not traced.reads(unused)


def test_what_cannot_be_counted_is_named():
    def growing(x):
        def turn(i, y):
            return i + 1, tf.concat([y, y @ tf.ones((3, 3))], axis=0)

        shapes = [tf.TensorShape([]), tf.TensorShape([None, 3])]
        return tf.while_loop(lambda i, _: i < 2, turn, [tf.constant(0), x], shapes)[1]

    assert count(tf.linalg.det, (3, 3)).uncounted == {"MatrixDeterminant"}
    assert count(growing, (2, 3)).uncounted == {"MatMul"}
