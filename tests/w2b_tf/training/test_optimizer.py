import keras
import numpy as np
import pytest
import tensorflow as tf

from w2b_tf.layers.dense import Mlp, built_module
from w2b_tf.training.optimizer import Optimizer
from w2b_tf.training.recipes import Schedule

SHARED = {"weight_decay": 0.3, "epsilon": 1e-8}
KERAS = {
    "adamw": lambda: keras.optimizers.AdamW(name="mlp_adamw", **SHARED),
    "muon": lambda: keras.optimizers.Muon(
        name="mlp_muon", adam_weight_decay=0.3, ns_steps=3, exclude_layers=["dense_0"], **SHARED
    ),
}


@pytest.mark.parametrize("kind", KERAS)
def test_weights_and_checkpoint_names_follow_keras_own_optimizer(kind):
    # A narrow, a wide and a tall matrix.
    ours, theirs = (built_module(0, "mlp", Mlp, ([96, 128, 96],), tf.zeros([1, 5])) for _ in "ab")
    schedule = Schedule(optimizer=kind, steps=1, weight_decay=0.3, muon_iterations=3)
    optimizer, reference, rng = Optimizer(ours, schedule), KERAS[kind](), np.random.default_rng(0)
    reference.build(theirs.weights)
    for step, rate in enumerate([0.01, 0.03, 0.02]):
        gradients = [tf.constant(rng.normal(size=w.shape), tf.float32) for w in ours.weights]
        optimizer.apply(gradients, tf.constant(step), tf.constant(rate))
        reference.learning_rate = rate
        reference.apply(gradients)
    for own, other in zip(ours.weights, theirs.weights, strict=True):
        np.testing.assert_allclose(own, other, atol=2e-6, err_msg=own.path)
    moments = {v.path: v for v in reference.variables if len(v.shape)}
    assert set(optimizer.variables) == set(moments)
    for name, moment in moments.items():
        np.testing.assert_allclose(optimizer.variables[name], moment, rtol=1e-4, atol=1e-6)
