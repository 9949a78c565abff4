"""The five-part VQ-VAE over root-centred poses (section 3.3)."""

from itertools import accumulate
from typing import Any

import numpy as np
from keras import ops

from data_pipeline.skeletons import PARTS, Skeleton
from w2b_tf.layers.codebook import Codebook
from w2b_tf.layers.dense import Mlp, Module, Tensor
from w2b_tf.models.config import BodyConfig


class BodyTokenizer(Module):
    def __init__(self, config: BodyConfig, skeleton: Skeleton, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config, self.skeleton = config, skeleton
        hidden, dropout = [config.hidden] * 2, config.dropout
        self.encoders = [
            Mlp([*hidden, slots * config.width], dropout, reads_metres=True, name=f"{part}_encoder")
            for part, slots in zip(PARTS, config.slots, strict=True)
        ]
        self.codebooks = [Codebook(config.codes, name=f"{part}_codebook") for part in PARTS]
        self.decoders = [
            Mlp([*hidden, 3 * len(joints)], dropout, writes_metres=True, name=f"{part}_decoder")
            for part, joints in zip(PARTS, skeleton.parts, strict=True)
        ]

    def call(self, pose: Tensor, training: bool = False) -> Tensor:
        return self.decode(self.quantize(self.encode(pose, training))[0], training)

    def encode(self, pose: Tensor, training: bool = False) -> Tensor:
        """[batch, joints, 3] to [batch, slots, width]."""
        embeddings = []
        for encoder, joints in zip(self.encoders, self.skeleton.parts, strict=True):
            part = ops.reshape(ops.take(pose, list(joints), axis=1), (-1, 3 * len(joints)))
            embeddings.append(encoder(part, training=training))
        joined = ops.cast(ops.concatenate(embeddings, axis=1), "float32")
        return ops.reshape(joined, (-1, sum(self.config.slots), self.config.width))

    def quantize(self, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        """The nearest codes, with a straight-through gradient, and their ids [batch, slots]."""
        parts = zip(self.codebooks, self.by_part(embeddings), strict=True)
        codes, ids = zip(*(codebook(part) for codebook, part in parts), strict=True)
        return ops.concatenate(codes, axis=1), ops.concatenate(ids, axis=1)

    def blend(self, embeddings: Tensor, temperature: float) -> Tensor:
        """In place of the nearest codes, a mix of all that favours the near ones."""
        parts = zip(self.codebooks, self.by_part(embeddings), strict=True)
        return ops.concatenate([book.blend(part, temperature) for book, part in parts], axis=1)

    def decode(self, codes: Tensor, training: bool = False) -> Tensor:
        outputs = [
            decoder(ops.reshape(part, (-1, part.shape[1] * part.shape[2])), training=training)
            for decoder, part in zip(self.decoders, self.by_part(codes), strict=True)
        ]
        joints = ops.matmul(ops.concatenate(outputs, axis=1), self.assembly())
        return ops.reshape(joints, (-1, len(self.skeleton.joints), 3))

    def assembly(self) -> np.ndarray:
        """Takes the decoders' outputs, side by side, to all joints. Those that parts share are
        averaged. The root is in no part, so it stays at the origin."""
        shares = np.eye(len(self.skeleton.joints))[np.concatenate(self.skeleton.parts)]
        return np.kron(shares / np.maximum(shares.sum(axis=0), 1), np.eye(3)).astype(np.float32)

    def by_part(self, slots: Tensor) -> list[Tensor]:
        return ops.split(slots, list(accumulate(self.config.slots))[:-1], axis=1)
