"""Times the runtimes, from raw points to joints, on an untrained model of a recipe's sizes."""

import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

import numpy as np

from data_pipeline.loading.windows import Arrays
from data_pipeline.skeletons import SMPL_22
from w2b_tf.families.wave2body.presets import PointRecipe
from w2b_tf.models.config import PoseStatistics, WindowSpec
from w2b_tf.models.stream.config import StreamSpec
from w2b_tf.serving.export import make_card, write_version
from w2b_tf.training.families import Model, make_model

Name = TypeVar("Name")


def made_up_facts(recipe: PointRecipe) -> PoseStatistics:
    return PoseStatistics(
        skeleton=SMPL_22,
        frame_rate=10,
        intensity="linear",
        origin=(0, 2, 0),
        joint_box=((-1, 1, -1), (1, 3, 1)),
        attribute_scales=(1,) * (len(recipe.input.channels) - 3),
        bone_lengths=(0.2,) * len(SMPL_22.bones),
    )


def write_untrained(recipe: PointRecipe, version: Path) -> Model:
    facts = made_up_facts(recipe)
    model = make_model(recipe.spec(facts))
    write_version(model, version, make_card(recipe, "untrained", facts, simulated=True))
    return model


def full_frames(spec: StreamSpec, batch: int) -> Arrays:
    """One random frame for each of `batch` new people, at the point cap."""
    shape = (batch, spec.input.max_points, len(spec.input.channels))
    return {
        "points": np.random.default_rng(0).uniform(0, 1, shape).astype(np.float32),
        "lengths": np.full(batch, spec.input.max_points, np.int32),
        "elapsed_s": np.full(batch, 0.1, np.float32),
        **{name: np.zeros((batch, w), np.float32) for name, w in spec.state_widths.items()},
    }


def full_windows(spec: WindowSpec, batch: int) -> Arrays:
    """Random windows that fill the point cap, which is the most work that a model can have."""
    frames, per_frame = spec.input.frames, -(-spec.input.max_points // spec.input.frames)
    shape = (batch, frames, per_frame, len(spec.input.channels))
    points = np.random.default_rng(0).uniform(0, 1, shape).astype(np.float32)
    points[..., :3] += np.array(spec.data.origin) - 0.5
    time_s = np.arange(1 - frames, 1, dtype=np.float32) / spec.data.frame_rate
    return {
        "points": points,
        "lengths": np.full((batch, frames), per_frame, np.int32),
        "time_s": np.tile(time_s, (batch, 1)),
    }


def median_seconds(
    calls: Mapping[Name, Callable[[], object]], rounds: int = 5, seconds: float = 0.3
) -> dict[Name, float]:
    """The median time of each call. They take turns, so that a noisy spell falls on all alike."""
    times: dict[Name, list[float]] = {name: [] for name in calls}
    for call in calls.values():
        call()
    for _ in range(rounds):
        for name, call in calls.items():
            end = time.perf_counter() + seconds
            while (start := time.perf_counter()) < end:
                call()
                times[name].append(time.perf_counter() - start)
    return {name: statistics.median(values) for name, values in times.items()}
