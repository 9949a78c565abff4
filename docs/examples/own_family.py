"""A model family of your own, in one file: a small PointNet that gives joints.

Use this script in place of `w2b`, and every command knows the recipe `pointnet`:

    python own_family.py train --recipe pointnet --run runs/pointnet
    python own_family.py evaluate runs/pointnet
    python own_family.py export runs/pointnet --out models/pointnet

The export needs nothing of this file, so plain `w2b predict` and `w2b serve` take it.
"""

from typing import Literal

import keras
import tensorflow as tf

from w2b_tf.cli.main import main
from w2b_tf.families.pose.family import PoseFamily
from w2b_tf.families.pose.losses import joint_loss, joint_weights, millimetres
from w2b_tf.families.pose.schedules import WindowRecipe
from w2b_tf.layers.dense import Mlp, Module, built_module
from w2b_tf.models.config import InputConfig, WindowSpec, settings
from w2b_tf.models.grouping import merge_frames
from w2b_tf.training.recipes import Schedule, StagePlan
from w2b_tf.training.registry import register
from w2b_tf.training.stage import Measures, Stage


@settings
class PointNetRecipe(WindowRecipe):
    """Each field is a setting, as in --set width=128."""

    family: Literal["pointnet"] = "pointnet"
    input: InputConfig = InputConfig(max_points=128)
    width: int = 64
    fit: Schedule = Schedule(steps=1000, batch=64, rate=3e-3, validations=4)

    def stages(self):
        # A stage trains again when its schedule, these sizes or the data's statistics change.
        return {"fit": StagePlan(parents=(), sizes=(self.input, self.width), reads=("facts",))}


class PointNet(Module):
    def __init__(self, width, joints, **kwargs):
        super().__init__(**kwargs)
        self.each = Mlp([width, width], name="each")
        self.head = Mlp([width, 3 * joints], name="head")

    def call(self, offsets, present):
        pooled = keras.ops.max(keras.ops.relu(self.each(offsets)) * present, axis=1)
        return keras.ops.reshape(self.head(pooled), (keras.ops.shape(pooled)[0], -1, 3))


class PointNetModel(keras.Model):
    def __init__(self, spec, width, seed):
        super().__init__(name="pointnet")
        self.spec, sizes = spec, (width, len(spec.data.skeleton.joints))
        example = keras.ops.zeros((1, 1, 3)), keras.ops.ones((1, 1, 1))
        self.network = built_module(seed, "network", PointNet, sizes, *example)
        self.built = True

    def call(self, inputs):
        xyz, present = inputs["xyz"], inputs["present"]
        count = keras.ops.maximum(keras.ops.sum(present, axis=1, keepdims=True), 1.0)
        centre = keras.ops.sum(xyz * present, axis=1, keepdims=True) / count
        return {"joints": centre + self.network(xyz - centre, present)}


class FitStage(Stage):
    selected_on = "mpjpe_mm"

    def __init__(self, model, data, schedule):
        super().__init__(model, data, schedule)
        self.loss_weights, self.rates = {"joints": 1.0}, {model.network: schedule.rate}

    def examples(self, subset):
        return FAMILY.examples(self.model, self.data, subset)

    def prepare(self, batch, seed, training):
        labels = {name: batch[name] for name in ("joints", "joint_valid", "weight")}
        return FAMILY.network_inputs(self.model, batch) | labels

    def measure(self, batch, training):
        errors, weights = self.model(batch)["joints"] - batch["joints"], joint_weights(batch)
        losses = {"joints": joint_loss("euclidean", errors, weights)}
        return Measures(losses, {"mpjpe_mm": millimetres(errors, weights)}, {})


class PointNetFamily(PoseFamily):
    name, recipe_type, presets = "pointnet", PointNetRecipe, {"pointnet": PointNetRecipe()}

    def build_model(self, recipe, statistics, seed=0):
        return PointNetModel(WindowSpec(input=recipe.input, data=statistics), recipe.width, seed)

    def make_stage(self, name, model, data, recipe):
        return FitStage(model, data, recipe.fit)

    def network_inputs(self, model, batch):
        cloud, most = merge_frames(model.spec, batch), model.spec.input.max_points
        xyz = tf.pad(cloud["points"][..., :3], [[0, 0], [0, most], [0, 0]])[:, :most]
        present = tf.sequence_mask(cloud["lengths"], most, tf.float32)[..., None]
        return {"xyz": tf.ensure_shape(xyz, [None, most, 3]), "present": present}


FAMILY = PointNetFamily()
register(FAMILY)

if __name__ == "__main__":
    main()
