"""A pose as the directions of its bones and their lengths."""

from collections.abc import Sequence

import numpy as np
from keras import ops

from data_pipeline.skeletons import Skeleton
from w2b_tf.layers.dense import Tensor


def bone_vectors(skeleton: Skeleton, pose: Tensor) -> Tensor:
    """[..., joints, 3] to [..., joints - 1, 3]: from each joint's parent to it."""
    return _mix_joints(pose, _differences(skeleton)[1:])


def twin_vectors(skeleton: Skeleton, pose: Tensor, joints: Sequence[int]) -> Tensor:
    """[..., len(joints), 3]: to each of these joints from its twin on the other side."""
    each = np.eye(len(skeleton.joints))
    return _mix_joints(pose, (each - each[list(skeleton.mirror)])[list(joints)])


def length(vectors: Tensor) -> Tensor:
    squares = ops.matmul(ops.square(vectors), np.ones((3, 1), np.float32))[..., 0]
    return ops.sqrt(squares + 1e-8)


def with_lengths(skeleton: Skeleton, pose: Tensor, lengths: Tensor) -> Tensor:
    """The root-centred pose whose bones point as these do, but are `lengths` long."""
    bones = bone_vectors(skeleton, pose)
    chains = np.linalg.inv(_differences(skeleton))[:, 1:]
    return _mix_joints(bones * (lengths / length(bones))[..., None], chains)


def _differences(skeleton: Skeleton) -> np.ndarray:
    matrix = np.eye(len(skeleton.joints))
    for parent, joint in skeleton.bones:
        matrix[joint, parent] = -1
    return matrix


def _mix_joints(pose: Tensor, weights: np.ndarray) -> Tensor:
    """weights @ pose, as one large product instead of many tiny ones."""
    flat = ops.reshape(pose, (-1, 3 * weights.shape[1]))
    mixed = ops.matmul(flat, np.kron(weights.T, np.eye(3)).astype(np.float32))
    return ops.reshape(mixed, (-1, *pose.shape[1:-2], len(weights), 3))
