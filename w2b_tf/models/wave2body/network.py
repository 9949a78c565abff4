"""The whole network: grouped points to joints (equation 1)."""

import functools
from typing import Any

import keras
from keras import ops

from w2b_tf.layers.dense import SpecModel, Tensor, built_module
from w2b_tf.models.body_tokenizer import BodyTokenizer
from w2b_tf.models.config import ModelSpec
from w2b_tf.models.wave2body.localizer import Localizer
from w2b_tf.models.wave2body.radar_tokenizer import RadarDecoder, RadarTokenizer
from w2b_tf.models.wave2body.translator import PooledRegressor, Translator


@keras.saving.register_keras_serializable(package="w2b_tf")
class Wave2Body(SpecModel):
    """Takes what `grouping.group` gives. Uses only keras.ops, so it runs on any Keras backend."""

    spec: ModelSpec
    spec_type = ModelSpec

    def __init__(self, spec: ModelSpec, seed: int = 0, **kwargs: Any) -> None:
        super().__init__(spec, **{"name": "wave2body", **kwargs})
        sizes, patches = spec.architecture, spec.input.patches
        grouped = {
            "patches": ops.zeros((1, patches, spec.input.patch_points, spec.input.features)),
            "centres": ops.zeros((1, patches, 3)),
            "present": ops.ones((1, patches), "bool"),
            "statistics": ops.zeros((1, 19)),
        }
        tokens = ops.zeros((1, patches, sizes.radar.width))
        pose = ops.zeros((1, len(spec.data.skeleton.joints), 3))

        built = functools.partial(built_module, seed)
        self.radar_tokenizer = built("radar_tokenizer", RadarTokenizer, (sizes.radar,), grouped)
        self.radar_decoder = built("radar_decoder", RadarDecoder, (sizes.radar, spec.input), tokens)
        source = tokens, grouped["present"]
        if spec.body_tokens:
            body = sizes.body, spec.data.skeleton
            self.body_tokenizer = built("body_tokenizer", BodyTokenizer, body, pose)
            translation = Translator, (sizes.translator, sizes.body)
            self.translator = built("translator", *translation, *source)
        else:
            self.body_tokenizer = None
            regression = PooledRegressor, (sizes.translator, pose.shape[1])
            self.translator = built("translator", *regression, *source)
        self.localizer = built("localizer", Localizer, (sizes.localizer,), tokens, grouped)
        self.built = True

    def call(self, grouped: dict, training: bool = False) -> dict[str, Tensor]:
        tokens = self.radar_tokenizer(grouped, training=training)
        body = self.translate(tokens, grouped["present"], training)
        root = self.locate(tokens, grouped, training)
        return {**body, "root": root, "joints": body["pose"] + root[:, None]}

    def translate(self, tokens: Tensor, present: Tensor, training: bool) -> dict[str, Tensor]:
        """Body embeddings, their code ids, and the root-centred pose that the codes decode to."""
        if not self.spec.body_tokens:
            return {"pose": self.translator(tokens, present, training=training)}
        embeddings = self.translator(tokens, present, training=training)
        codes, ids = self.body_tokenizer.quantize(embeddings)
        return {"embeddings": embeddings, "ids": ids, "pose": self.body_tokenizer.decode(codes)}

    def locate(self, tokens: Tensor, grouped: dict, training: bool) -> Tensor:
        origin = ops.convert_to_tensor(self.spec.data.origin, "float32")
        return self.localizer(tokens, grouped, training=training) + origin
