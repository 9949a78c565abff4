"""A user's own layer, in place of the part of a radar tokenizer that reads points."""

import keras
from keras import ops

from data_pipeline.errors import InputError
from w2b_tf.layers.dense import Tensor


def own_encoder(name: str | None, width: int) -> keras.Layer | None:
    """A run holds only the name, so opening someone's run imports and runs none of their code."""
    if name is None:
        return None
    if (kind := keras.saving.get_registered_object(name)) is None:
        raise InputError(
            f"model.radar.encoder: no Keras layer is registered as {name!r}. Run this from a "
            "script that defines it with keras.saving.register_keras_serializable."
        )
    return kind(width, name="encoder")


def encode_sets(encoder: keras.Layer, sets: Tensor, width: int, training: bool) -> Tensor:
    """From [batch, patches or frames, points, channels] to [batch, patches or frames, width]."""
    rows = encoder(ops.reshape(sets, (-1, *sets.shape[2:])), training=training)
    if tuple(rows.shape[1:]) != (width,):
        raise InputError(
            f"model.radar.encoder must give {width} values a patch or frame (model.radar.width), "
            f"not an array of shape {tuple(rows.shape[1:])}."
        )
    return ops.reshape(rows, (-1, ops.shape(sets)[1], width))
