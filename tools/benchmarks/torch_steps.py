"""Two training steps in eager PyTorch, as the peers of ours.

Each starts from our weights, takes our prepared batch and has our losses, so the first loss also
checks ours. They use PyTorch's fused AdamW.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from data_pipeline.skeletons import PARTS
from tools.benchmarks.torch_network import TorchNetwork
from w2b_tf.families.stream.sequence_stages import COVERAGE
from w2b_tf.layers.points import BODY_M
from w2b_tf.models.stream.frame_tokenizer import LONGEST_STEP_S, TYPICAL_POINTS
from w2b_tf.training.optimizer import (
    EPSILON,
    MUON_FROM_WIDTH,
    MUON_MOMENTUM,
    MUON_RMS,
    NEWTON_SCHULZ,
)
from w2b_tf.training.stage import Stage

Batch = dict[str, Tensor]
PER_SPREAD = torch.tensor([5, 7, 2.5])


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    values = values.reshape(*weights.shape, -1).mean(-1)
    return (values * weights).sum() / weights.sum()


def _length(vectors: Tensor) -> Tensor:
    return (vectors.square().sum(-1) + 1e-8).sqrt()


class _Muon(torch.optim.Optimizer):
    """In float32, as ours is. PyTorch's own uses bfloat16, which is very slow on most CPUs."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,), (a, b, c) = self.param_groups, NEWTON_SCHULZ
        for weight in group["params"]:
            if not (state := self.state[weight]):
                state["momentum"] = torch.zeros_like(weight)
            moved = state["momentum"].mul_(MUON_MOMENTUM).add_(weight.grad)
            x, is_tall = weight.grad.add(moved, alpha=MUON_MOMENTUM), len(weight) > weight.shape[1]
            x = (x.T if is_tall else x) / (x.norm() + 1e-7)
            for _ in range(group["iterations"]):
                gram = x @ x.T
                x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.sub_((x.T if is_tall else x) * (group["lr"] * MUON_RMS * max(x.shape) ** 0.5))


class _Twin(TorchNetwork):
    """It takes the plain layers from `TorchNetwork`, and trains what the stage does."""

    spec: Any
    sizes: Any

    def __init__(self, stage: Stage) -> None:
        self.training = True
        self.stage, self.spec, schedule = stage, stage.model.spec, stage.schedule
        self.sizes, self.skeleton = self.spec.architecture, self.spec.data.skeleton
        self.weights = {
            w.path: torch.tensor(w.numpy().T.copy() if w.name == "kernel" else w.numpy())
            for w in stage.model.weights
        }
        owned = torch.eye(len(self.skeleton.joints))[:, sum(self.skeleton.parts, ())]
        self.shares = owned / owned.sum(1, keepdim=True).clamp(min=1)
        self.trained = [
            self.weights[w.path].requires_grad_() for m in stage.rates for w in m.trainable_weights
        ]
        is_muons = [
            schedule.optimizer == "muon" and w.ndim == 2 and min(w.shape) >= MUON_FROM_WIDTH
            for w in self.trained
        ]
        wide, others = (
            [w for w, muon in zip(self.trained, is_muons, strict=True) if muon == wanted]
            for wanted in (True, False)
        )
        common = {"lr": 0.0, "weight_decay": schedule.weight_decay}  # As `idle_step` has it.
        self.optimizers: list = [torch.optim.AdamW(others, eps=EPSILON, fused=True, **common)]
        if wide:
            self.optimizers.append(_Muon(wide, common | {"iterations": schedule.muon_iterations}))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        raise NotImplementedError

    def step(self, batch: Batch) -> tuple[float, float]:
        """The loss and the gradient's norm."""
        weights = self.stage.loss_weights
        loss = torch.stack([weights[k] * value for k, value in self.losses(batch).items()]).sum()
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(self.trained, self.stage.schedule.clip_norm)
        for optimizer in self.optimizers:
            optimizer.step()
            optimizer.zero_grad()
        return loss.item(), norm.item()

    def _by_part(self, slots: Tensor) -> zip:
        return zip(PARTS, slots.split(list(self.sizes.body.slots), 1), strict=True)

    def _snapped(self, embeddings: Tensor) -> Tensor:
        """The nearest codes, with a straight-through gradient."""
        with torch.no_grad():
            nearest = []
            for part, own in self._by_part(embeddings):
                codes = self.weights[f"body_tokenizer/{part}_codebook/codes"]
                nearest.append(codes[(codes.square().sum(1) - 2 * own @ codes.T).argmin(-1)])
        return torch.cat(nearest, 1) + (embeddings - embeddings.detach())

    def _pose(self, codes: Tensor) -> Tensor:
        parts = [
            self._mlp(f"body_tokenizer/{part}_decoder", own.flatten(1), 3)
            for part, own in self._by_part(codes)
        ]
        return self.shares @ torch.cat(parts, 1).unflatten(1, (-1, 3))


class TranslatorTwin(_Twin):
    """Of Wave2Body's `translator` stage, on cached radar tokens. It masks no absent patch."""

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        sizes, joints = self.sizes.translator, batch["joints"]
        source = self._drop(self._dense("translator/input", batch["tokens"]))
        x = self.weights["translator/queries"] + self.weights["translator/query_positions"]
        x = x.expand(len(source), -1, -1)
        for i in range(sizes.cross_layers):
            x = self._block(f"translator/cross_{i}", sizes.heads, x, source)
        for i in range(sizes.self_layers):
            x = self._block(f"translator/self_{i}", sizes.heads, x)
        x = self._drop(self._dense("translator/output", self._norm("translator/output_norm", x)))
        return {
            "embedding": functional.mse_loss(x, batch["targets"]),
            "pose": functional.mse_loss(self._pose(self._snapped(x)), joints - joints[:, :1]),
        }

    def _drop(self, x: Tensor) -> Tensor:
        return functional.dropout(x, self.sizes.translator.dropout, self.training)

    def _block(self, name: str, heads: int, x: Tensor, source: Tensor | None = None) -> Tensor:
        normed = self._norm(f"{name}/attention_norm", x)
        source = normed if source is None else source
        roles = (
            self._dense(f"{name}/attention/{role}", own).unflatten(-1, (heads, -1)).transpose(1, 2)
            for role, own in (("query", normed), ("key", source), ("value", source))
        )
        rate = self.sizes.translator.dropout * self.training
        mixed = functional.scaled_dot_product_attention(*roles, dropout_p=rate).transpose(1, 2)
        x = x + self._drop(self._dense(f"{name}/attention/output", mixed.flatten(2)))
        normed = self._norm(f"{name}/feed_forward_norm", x)
        hidden = self._drop(functional.gelu(self._dense(f"{name}/feed_forward/dense_0", normed)))
        return x + self._drop(self._dense(f"{name}/feed_forward/dense_1", hidden))


class StreamTwin(_Twin):
    """Of recipe `stream`'s `localization` stage. Its point layers run on padded frames."""

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        differences = np.eye(len(self.skeleton.joints), dtype=np.float32)
        for parent, joint in self.skeleton.bones:
            differences[joint, parent] = -1
        self.to_bones = torch.tensor(differences[1:])
        self.from_bones = torch.tensor(np.linalg.inv(differences)[:, 1:])
        self.usual = torch.tensor(self.spec.data.bone_lengths)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        data, joints, weights = self.spec.data, batch["joints"], batch["joint_weights"]
        tokens, centres, passed_s = self._tokens(batch)
        memories = self._memories(tokens, passed_s * data.frame_rate)
        hidden = functional.gelu(self._dense("translator/hidden", memories))
        embeddings, residuals = (
            self._dense(f"translator/{name}", hidden).view(-1, *self.slot_shape)
            for name in ("embeddings", "residuals")
        )
        logarithms = _running_mean(
            self._dense("translator/log_lengths", hidden),
            passed_s * data.frame_rate,
            passed_s / self.sizes.body.lengths_s,
        )
        pose = self._pose(self._snapped(embeddings) + residuals).view_as(joints)
        pose = self._with_lengths(pose, self.usual * (0.3 * logarithms).exp())
        root = centres + BODY_M * self._mlp("localizer/root", memories)
        radius = 0.1 * self._mlp("localizer/radius", memories.detach()).exp()

        targets = self._encoded(self._with_lengths(joints, self.usual).flatten(0, 1))
        gaps = pose + (root + torch.tensor([data.label_offset_m, 0, 0]))[:, :, None] - joints
        errors = _length(gaps)
        excess = errors.detach() - radius
        changes = _length(gaps[:, 1:] - gaps[:, :-1])
        return {
            "pose": _mean(_length(pose - joints + joints[:, :, :1]), weights),
            "embedding": _mean((embeddings - targets).square(), weights.amin(-1)),
            "residual": _mean(residuals.square(), weights[..., 0]),
            "joints": _mean(errors, weights),
            "radius": _mean(torch.maximum(COVERAGE * excess, (COVERAGE - 1) * excess), weights),
            "smoothness": _mean(changes, weights[:, 1:] * weights[:, :-1]),
        }

    @property
    def slot_shape(self) -> tuple[int, int]:
        return sum(self.sizes.body.slots), self.sizes.body.width

    def _tokens(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """Each frame's token, the person's centre, and the seconds that pass."""
        points, present, data = batch["points"], batch["present"][..., None], self.spec.data
        counts, origin = present.sum(2), torch.tensor(data.origin)
        filled = (counts > 0).float()
        started = filled.cumsum(1) - filled > 0
        elapsed_s = batch["elapsed_s"][..., None].clamp(1e-3, LONGEST_STEP_S)
        elapsed_s = torch.where(started, elapsed_s, 1 / data.frame_rate)
        means = (points * present).sum(2) / counts.clamp(min=1)
        passed_s = (filled * elapsed_s)[..., 0]
        place = _running_mean(means[..., :2], counts[..., 0], passed_s / self.spec.input.centre_s)
        velocity = (place - functional.pad(place, (0, 0, 1, -1))) * started / elapsed_s
        centres = torch.cat([place, origin[2].expand_as(counts)], -1)

        def features(rows: Tensor, centres: Tensor) -> list[Tensor]:
            doppler = rows[..., 3:] / data.attribute_scales[0]
            return [(rows[..., :3] - centres) / BODY_M, doppler, doppler.abs()]

        apart = points - means[:, :, None]
        apart = [apart[..., 3:] * (2 / data.attribute_scales[0]), apart[..., :3] * PER_SPREAD]
        each = torch.cat(features(points, centres[:, :, None]) + apart, -1)
        for i in range(len(self.sizes.radar.point_widths)):
            each = functional.relu(self._dense(f"radar_tokenizer/points_{i}", each))
        each = each * present
        summary = [
            each.max(2).values,
            each.sum(2) / (counts + 2),
            counts / TYPICAL_POINTS,
            velocity.tanh(),
            3 * ((place - origin[:2]) / (3 * BODY_M)).tanh(),
            torch.cat(features(means, centres), -1) * filled,
            counts.log1p() - 2,
            (elapsed_s * data.frame_rate).log(),
        ]
        mixed = self._dense("radar_tokenizer/mix", torch.cat(summary, -1))
        return functional.gelu(self._norm("radar_tokenizer/norm", mixed)), centres, passed_s

    def _memories(self, tokens: Tensor, periods: Tensor) -> Tensor:
        """`torch.nn.GRU` cannot raise its gate to the time that has passed."""
        width = self.sizes.translator.width
        inputs = self._dense("translator/memory/input", tokens)
        memories = [torch.zeros(len(tokens), width)]
        for new, passed in zip(inputs.unbind(1), periods[..., None].unbind(1), strict=True):
            old = self._dense("translator/memory/memory", memories[-1])
            (new_gates, value), (old_gates, old_value) = (x.split(2 * width, 1) for x in (new, old))
            gate, reset = (new_gates + old_gates).sigmoid().chunk(2, 1)
            candidate = torch.addcmul(value, reset, old_value).tanh()
            memories.append(candidate.lerp(memories[-1], (passed * (gate + 1e-7).log()).exp()))
        return torch.stack(memories[1:], 1)

    def _encoded(self, pose: Tensor) -> Tensor:
        parts = [
            self._mlp(f"body_tokenizer/{part}_encoder", pose[:, list(joints)].flatten(1), 3)
            for part, joints in zip(PARTS, self.skeleton.parts, strict=True)
        ]
        return torch.cat(parts, 1).view(-1, *self.slot_shape)

    def _with_lengths(self, pose: Tensor, lengths: Tensor) -> Tensor:
        bones = self.to_bones @ pose
        return self.from_bones @ (bones * (lengths / _length(bones))[..., None])


def _running_mean(values: Tensor, weights: Tensor, fading: Tensor) -> Tensor:
    faded = fading.cumsum(1)
    shares = (faded[:, None] - faded[:, :, None]).clamp(max=0).exp().tril() * weights[:, None]
    return shares @ values / shares.sum(-1, keepdim=True).clamp(min=1e-6)
