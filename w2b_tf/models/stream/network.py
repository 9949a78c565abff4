"""The streaming network: a token for each frame, and a memory that turns them into body tokens."""

import functools
from typing import Any

import keras
import numpy as np
from keras import ops

from w2b_tf.layers.dense import Mlp, Module, SpecModel, Tensor, built_module, dense
from w2b_tf.layers.memory import TimedGru, running_mean
from w2b_tf.layers.points import BODY_M
from w2b_tf.models.body_tokenizer import BodyTokenizer
from w2b_tf.models.bones import with_lengths
from w2b_tf.models.stream.config import StreamSpec
from w2b_tf.models.stream.frame_tokenizer import FrameDecoder, FrameTokenizer, centre_frames


class StreamTranslator(Module):
    """From radar tokens to the memory, and from that to what the body tokenizer decodes."""

    def __init__(self, spec: StreamSpec, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        config, body = spec.architecture.translator, spec.architecture.body
        self.memory = TimedGru(config.width, name="memory")
        self.hidden = dense(config.width, "hidden", activation="gelu")
        widths = {"embeddings": sum(body.slots) * body.width}
        if config.residual:
            widths["residuals"] = widths["embeddings"]
        if body.lengths_s:
            widths["log_lengths"] = len(spec.data.bone_lengths)
        self.heads = [dense(width, name, dtype="float32") for name, width in widths.items()]

    def call(
        self, tokens: Tensor, periods: Tensor, memory: Tensor, looped: bool = False
    ) -> dict[str, Tensor]:
        memories = self.memory(tokens, periods, memory, looped=looped)
        hidden = self.hidden(memories)
        return {"memories": memories, **{head.name: head(hidden) for head in self.heads}}


class StreamLocalizer(Module):
    """The root, relative to the person's centre, and the error to expect in each joint."""

    def __init__(self, spec: StreamSpec, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        width, joints = spec.architecture.translator.width, len(spec.data.skeleton.joints)
        self.root = Mlp([width // 2, 3], writes_metres=True, name="root")
        self.radius = Mlp([width // 4, joints], writes_metres=True, name="radius")

    def call(self, memories: Tensor) -> tuple[Tensor, Tensor]:
        # The radius only observes: it must not bend the memory towards errors that it can foresee.
        radius = 0.1 * ops.exp(self.radius(ops.stop_gradient(memories)))
        return BODY_M * self.root(memories), radius


class Calibration(keras.layers.Layer):
    """Widens each joint's radius by the error that a new person brings."""

    def build(self, shape: tuple[int, ...]) -> None:
        self.stranger = self.add_weight(
            shape[-1:], "zeros", "float32", trainable=False, autocast=False, name="stranger_m"
        )

    def call(self, radius: Tensor) -> Tensor:
        return ops.sqrt(ops.square(radius) + ops.square(self.stranger))


@keras.saving.register_keras_serializable(package="w2b_tf")
class Stream(SpecModel):
    """Takes what `frames.cap_frames` gives, with any `state_*` (zeros if left out).

    Gives `joints`, `radius` and `ids` for every frame, and the `state_*` after the last.
    """

    spec: StreamSpec
    spec_type = StreamSpec

    def __init__(self, spec: StreamSpec, seed: int = 0, **kwargs: Any) -> None:
        super().__init__(spec, **{"name": "stream", **kwargs})
        sizes, joints = spec.architecture, len(spec.data.skeleton.joints)
        frames = {
            "points": ops.zeros((1, 1, 1, len(spec.input.channels))),
            "present": ops.ones((1, 1, 1)),
            "elapsed_s": ops.ones((1, 1)),
        }
        state = self.state_of(frames)
        centred = centre_frames(spec, frames, state)
        tokens, memory = ops.zeros((1, 1, sizes.radar.width)), state["state_memory"]

        built = functools.partial(built_module, seed)
        self.radar_tokenizer = built("radar_tokenizer", FrameTokenizer, (spec,), centred)
        self.radar_decoder = built("radar_decoder", FrameDecoder, (sizes.radar,), tokens)
        self.body_tokenizer = built(
            "body_tokenizer",
            BodyTokenizer,
            (sizes.body, spec.data.skeleton),
            ops.zeros((1, joints, 3)),
        )
        self.translator = built(
            "translator", StreamTranslator, (spec,), tokens, frames["elapsed_s"], memory
        )
        self.localizer = built("localizer", StreamLocalizer, (spec,), memory[:, None])
        self.calibration = Calibration(name="calibration", dtype="float32")
        self.calibration(ops.zeros((1, joints)))
        self.built = True

    def state_of(self, frames: dict) -> dict[str, Tensor]:
        batch = ops.shape(frames["present"])[0]
        return {
            name: frames[name] if name in frames else ops.zeros((batch, width))
            for name, width in self.spec.state_widths.items()
        }

    def call(
        self, frames: dict, training: bool = False, stepwise: bool = False
    ) -> dict[str, Tensor]:
        spec, state = self.spec, self.state_of(frames)
        centred = centre_frames(spec, frames, state, stepwise)
        periods = centred["passed_s"] * spec.data.frame_rate
        tokens = self.radar_tokenizer(centred, training=training)
        looped = training or "packed" in frames  # Only a stage packs its frames, never an export.
        heads = self.translator(tokens, periods, state["state_memory"], looped=looped)
        outputs = state | self._decode(heads)
        outputs |= {"state_centre": centred["state"], "state_memory": heads["memories"][:, -1]}

        if lengths_s := spec.architecture.body.lengths_s:
            fading = centred["passed_s"] / lengths_s
            logarithms, outputs["state_bones"] = running_mean(
                heads["log_lengths"], periods, fading, state["state_bones"], stepwise
            )
            usual = np.array(spec.data.bone_lengths, np.float32)
            lengths = usual * ops.exp(0.3 * logarithms)
            outputs["pose"] = with_lengths(spec.data.skeleton, outputs["pose"], lengths)
            outputs["frame_lengths"] = usual * ops.exp(0.3 * heads["log_lengths"])

        offset, own_radius = self.localizer(heads["memories"])
        root = centred["centres"] + offset + np.array([spec.data.label_offset_m, 0, 0], np.float32)
        return outputs | {
            "root": root,
            "joints": outputs["pose"] + root[:, :, None],
            "own_radius": own_radius,
            "radius": self.calibration(own_radius),
        }

    def _decode(self, heads: dict[str, Tensor]) -> dict[str, Tensor]:
        body, frames = self.body_tokenizer, heads["memories"].shape[1]
        slots = (-1, sum(body.config.slots), body.config.width)
        outputs = {"embeddings": ops.reshape(heads["embeddings"], slots)}
        codes, outputs["ids"] = body.quantize(outputs["embeddings"])
        if "residuals" in heads:
            outputs["residuals"] = ops.reshape(heads["residuals"], slots)
            codes += outputs["residuals"]
        outputs["pose"] = body.decode(codes)
        return {k: ops.reshape(v, (-1, frames, *v.shape[1:])) for k, v in outputs.items()}
