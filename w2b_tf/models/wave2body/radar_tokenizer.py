"""The radar tokenizer, and the decoder that trains it as a masked autoencoder (section 3.2)."""

from typing import Any

import keras
from keras import ops

from w2b_tf.layers.attention import Block
from w2b_tf.layers.dense import Mlp, Module, Tensor, dense, layer_norm, learned_table
from w2b_tf.models.config import InputConfig, RadarConfig
from w2b_tf.models.encoders import encode_sets, own_encoder


class RadarTokenizer(Module):
    def __init__(self, config: RadarConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width = config.width
        self.encoder = own_encoder(config.encoder, width)
        if not config.encoder:
            self._add_patch_encoder(config)
        self.position = Mlp([width, width], reads_metres=True, name="position")
        sizes = (width, config.heads, width // config.heads, config.hidden, config.dropout)
        self.blocks = [Block(*sizes, name=f"block_{i}") for i in range(config.layers)]

    def _add_patch_encoder(self, config: RadarConfig) -> None:
        narrow, width, dropout = config.point_width, config.width, config.dropout
        self.points = Mlp([narrow, narrow], dropout, reads_metres=True, name="points")
        # The two halves of one layer over [point, patch maximum]. The second is the same for all of
        # a patch's points, so it is computed once.
        self.fusion_point = dense(narrow, "fusion_point", input_share=0.5)
        self.fusion_patch = dense(narrow, "fusion_patch", input_share=0.5, use_bias=False)
        self.dropout = keras.layers.Dropout(dropout, name="dropout")
        self.fusion_output = dense(width, "fusion_output")
        self.fusion_norm = layer_norm("fusion_norm")

    def call(self, grouped: dict, training: bool = False) -> Tensor:
        """[batch, patches, width], zero for absent patches."""
        return self.contextualise(self.embed(grouped["patches"], training), grouped, training)

    def embed(self, patches: Tensor, training: bool) -> Tensor:
        """The corrected patch encoder: each point meets its patch's maximum before pooling."""
        if self.encoder is not None:
            return encode_sets(self.encoder, patches, self.width, training)
        each = ops.gelu(self.points(patches, training=training), approximate=False)
        fused = self.fusion_point(each) + self.fusion_patch(ops.max(each, axis=2, keepdims=True))
        fused = self.dropout(ops.gelu(fused, approximate=False), training=training)
        return ops.max(self.fusion_norm(self.fusion_output(fused)), axis=2)

    def contextualise(self, embeddings: Tensor, grouped: dict, training: bool) -> Tensor:
        tokens = embeddings + self.position(grouped["centres"])
        for block in self.blocks:
            tokens = block(tokens, present=grouped["present"], training=training)
        return ops.where(grouped["present"][..., None], ops.cast(tokens, "float32"), 0.0)


class RadarDecoder(Module):
    """Rebuilds a patch from its token. Only pretraining uses it."""

    def __init__(self, config: RadarConfig, patch: InputConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.patch_shape = (patch.patch_points, patch.features)
        widths = [config.hidden, config.hidden, patch.patch_points * patch.features]
        self.mlp = Mlp(widths, writes_metres=True, name="mlp")

    def build(self, tokens_shape: tuple[int, ...]) -> None:
        self.mask_token = learned_table(self, "mask_token", tokens_shape[-1:])

    def hide(self, embeddings: Tensor, hidden: Tensor) -> Tensor:
        return ops.where(hidden[..., None], ops.cast(self.mask_token, embeddings.dtype), embeddings)

    def call(self, tokens: Tensor) -> Tensor:
        return ops.reshape(self.mlp(tokens), (-1, tokens.shape[1], *self.patch_shape))
