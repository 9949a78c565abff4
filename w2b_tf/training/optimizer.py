"""AdamW and Muon, as Keras computes them.

Keras's own put some thirty ops a weight into the graph, which take longer to trace and to run than
a small network does. These use TensorFlow's fused kernel.
"""

import math
from collections.abc import Sequence

import keras
import tensorflow as tf

from w2b_tf.training.recipes import Schedule

BETAS, EPSILON = (0.9, 0.999), 1e-8
MUON_FROM_WIDTH = 96  # A narrower matrix reads or writes coordinates, and does better with AdamW.
MUON_MOMENTUM = 0.95
MUON_RMS = 0.2  # About that of AdamW's updates, so that one rate serves both.
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class Optimizer:
    """Of one module. Make it in the strategy's scope."""

    def __init__(self, module: keras.Layer, schedule: Schedule) -> None:
        self._schedule = schedule
        self.weights = [weight.value for weight in module.trainable_weights]
        self.variables: dict[str, tf.Variable] = {}  # By their names in a checkpoint.
        self._moments = []
        for weight in module.trainable_weights:
            is_wide = len(weight.shape) == 2 and min(weight.shape) >= MUON_FROM_WIDTH
            is_muons = is_wide and schedule.optimizer == "muon"
            stem = f"{module.name}_{schedule.optimizer}/{weight.path.replace('/', '_')}"
            moments = {
                f"{stem}_{kind}": tf.Variable(tf.zeros(weight.shape), trainable=False)
                for kind in (["momentum"] if is_muons else ["momentum", "velocity"])
            }
            self.variables |= moments
            self._moments.append([*moments.values()])

    def reset(self) -> None:
        for moment in self.variables.values():
            moment.assign(tf.zeros(moment.shape))

    def apply(self, gradients: Sequence[tf.Tensor], step: tf.Tensor, rate: tf.Tensor) -> None:
        """Changes this replica's copies alone, so every replica must give the same gradients."""
        betas, epsilon = [tf.constant(beta) for beta in BETAS], tf.constant(EPSILON)
        powers = [beta ** tf.cast(step + 1, tf.float32) for beta in betas]
        decay = rate * self._schedule.weight_decay
        for weight, moments, gradient in zip(self.weights, self._moments, gradients, strict=True):
            change = tf.multiply(weight, decay)
            if len(moments) == 1:
                change += rate * self._muon_direction(moments[0], gradient)
            tf.raw_ops.AssignSubVariableOp(resource=weight.handle, value=change)
            if len(moments) == 2:
                tf.raw_ops.ResourceApplyAdam(
                    var=weight.handle,
                    m=moments[0].handle,
                    v=moments[1].handle,
                    beta1_power=powers[0],
                    beta2_power=powers[1],
                    lr=rate,
                    beta1=betas[0],
                    beta2=betas[1],
                    epsilon=epsilon,
                    grad=gradient,
                )

    def _muon_direction(self, momentum: tf.Variable, gradient: tf.Tensor) -> tf.Tensor:
        moved = gradient + MUON_MOMENTUM * momentum
        tf.raw_ops.AssignVariableOp(resource=momentum.handle, value=moved)
        ahead = gradient + MUON_MOMENTUM * moved
        scale = MUON_RMS * math.sqrt(max(gradient.shape))
        return scale * _orthogonalised(ahead, self._schedule.muon_iterations)


def _orthogonalised(matrix: tf.Tensor, iterations: int) -> tf.Tensor:
    """Brings all singular values near 1, by Newton and Schulz's iteration."""
    a, b, c = map(tf.constant, NEWTON_SCHULZ)
    is_tall = matrix.shape[0] > matrix.shape[1]
    x = tf.transpose(matrix) if is_tall else matrix
    x /= tf.sqrt(2 * tf.nn.l2_loss(x)) + 1e-7
    for _ in range(iterations):
        gram = tf.matmul(x, x, transpose_b=True)
        x = a * x + (b * gram + c * (gram @ gram)) @ x
    return tf.transpose(x) if is_tall else x
