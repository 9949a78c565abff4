"""What a model takes from its data: from training frames only, and rounded so that every machine
finds the same."""

from typing import Any

import numpy as np

from data_pipeline.captures.profile import Profile
from data_pipeline.loading.examples import in_chunks
from data_pipeline.mounting import levelled
from data_pipeline.store.points import LabelLevel
from w2b_tf.families.pose.data import PoseData
from w2b_tf.models.config import PoseStatistics
from w2b_tf.models.grouping import compressed

SAMPLED_FRAMES = 4096


def find_statistics(data: PoseData, config: Any, level: bool) -> tuple[PoseStatistics, Profile]:
    """With `level`, in the levelled frame, for a model that takes its points so."""
    store, channels = data.store, data.channels(config)
    select = data.source("train").selection(channels)
    for extra in (*data.unlabelled, *data.simulation):
        extra.selection(channels)  # Fails now, not when a stage starts.
    squares, count, clouds = np.zeros(len(channels.names)), 0, []
    for i, position in enumerate(sampled(data)):
        points = store.frame(position).points
        columns = select(points).T
        squares += np.square(compressed(config, channels.intensity, columns), dtype=float).sum(1)
        count += columns.shape[1]
        if i % 4 == 0:
            clouds.append(levelled(points, store.entry_at(position).mounting if level else None))
    chunks = (chunk["joints"].reshape(-1, 3) for chunk in in_chunks(data.poses("train")))
    corners = np.concatenate([[joints.min(0), joints.max(0)] for joints in chunks], dtype=float)
    is_mounted = level and any(entry.mounting for entry in store.manifest.recordings)
    origin = _level_root(data) if is_mounted else data.mean_pose()[0]
    statistics = PoseStatistics(
        skeleton=data.skeleton,
        frame_rate=store.manifest.frame_rate,
        intensity=channels.intensity,
        origin=origin.round(3).tolist(),
        joint_box=np.round([corners.min(axis=0), corners.max(axis=0)], 3).tolist(),
        attribute_scales=tuple(
            float(f"{s:.3g}") or 1.0 for s in np.sqrt(squares / max(count, 1))[3:]
        ),
    )
    return statistics, Profile.of(clouds, store.manifest.channels, store.manifest.frame_rate)


def _level_root(data: PoseData) -> np.ndarray:
    store, roots = data.source("train").store, []
    for piece in data.source("train").pieces:
        positions = store.positions(piece)
        if len(known := positions[store.known(positions) >= LabelLevel.ROOT]):
            roots.append(levelled(store.labels(known)[0][:, 0], store.entry(piece).mounting))
    return np.concatenate(roots).mean(axis=0, dtype=float)


def sampled(data: PoseData) -> list[int]:
    positions = data.store.all_positions(data.source("train").pieces)
    return positions[:: max(1, -(-len(positions) // SAMPLED_FRAMES))].tolist()
