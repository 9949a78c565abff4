"""What a model takes from its data: from training frames only, and rounded so that every machine
finds the same."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from data_pipeline.captures.profile import Profile
from data_pipeline.loading.examples import in_chunks
from data_pipeline.mounting import levelled
from data_pipeline.tracking.tracker import near
from w2b_tf.families.pose.data import PoseData
from w2b_tf.models.config import InputConfig, PoseStatistics
from w2b_tf.models.grouping import compressed
from w2b_tf.models.stream.config import StreamInput

SAMPLED_FRAMES = 4096


def facts_and_profile(
    data: PoseData, config: InputConfig | StreamInput
) -> tuple[PoseStatistics, Profile]:
    return find_statistics(data, config), find_profile(data, config)


def find_statistics(data: PoseData, config: InputConfig | StreamInput) -> PoseStatistics:
    channels = data.channels(config)
    select = data.source("train").selection(channels)
    for extra in (*data.unlabelled, *data.simulation):
        extra.selection(channels)  # Fails now, not when a stage starts.

    squares, count = np.zeros(len(channels.names)), 0
    for position in _sample(data):
        columns = select(data.store.frame(position).points).T
        squares += np.square(compressed(config, channels.intensity, columns), dtype=float).sum(1)
        count += columns.shape[1]
    chunks = (chunk["joints"].reshape(-1, 3) for chunk in in_chunks(data.poses("train")))
    corners = np.concatenate([[joints.min(0), joints.max(0)] for joints in chunks], dtype=float)
    facts = PoseStatistics(
        skeleton=data.skeleton,
        frame_rate=data.store.manifest.frame_rate,
        intensity=channels.intensity,
        origin=data.mean_pose()[0].round(3).tolist(),
        joint_box=np.round([corners.min(axis=0), corners.max(axis=0)], 3).tolist(),
        attribute_scales=tuple(
            float(f"{s:.3g}") or 1.0 for s in np.sqrt(squares / max(count, 1))[3:]
        ),
    )
    return _with_body(facts, data) if isinstance(config, StreamInput) else facts


def _with_body(facts: PoseStatistics, data: PoseData) -> PoseStatistics:
    poses = data.poses("train")
    joints = poses.load(np.arange(0, len(poses), -(-len(poses) // SAMPLED_FRAMES)))["joints"]
    parents, children = np.array(data.skeleton.bones).T
    lengths = np.linalg.norm(joints[:, children] - joints[:, parents], axis=-1).mean(axis=0)
    lengths = (lengths + np.append(0, lengths)[list(data.skeleton.mirror)][1:]) / 2
    bone_lengths = lengths.astype(float).round(3).tolist()
    return replace(facts, bone_lengths=bone_lengths, label_offset_m=_label_offset_m(data))


def _label_offset_m(data: PoseData) -> float:
    # People use both sides alike, so what is left in the mean is the two sensors' misalignment.
    gaps = []
    for position in _sample(data):
        frame = data.store.frame(position)
        if frame.valid[:1, 0].any() and len(own := near(frame.points, frame.joints[0, 0, :2])):
            gaps.append(frame.joints[0, 0, 0] - np.median(own[:, 0]))
    return 0.0 if data.store.manifest.simulated or not gaps else round(float(np.mean(gaps)), 2)


def moved_facts(old: PoseStatistics, new: PoseStatistics) -> PoseStatistics:
    """For fine-tuning: where people are comes from the new data. The scales, the frame rate and
    the height that inputs are measured from are part of what the weights mean, and stay."""
    origin = (*new.origin[:2], old.origin[2])
    return replace(old, origin=origin, joint_box=new.joint_box, label_offset_m=new.label_offset_m)


def find_profile(data: PoseData, config: InputConfig | StreamInput) -> Profile:
    store = data.store

    def clouds() -> Iterator[np.ndarray]:
        for position in _sample(data)[::4]:
            mounting = store.entry_at(position).mounting
            level = isinstance(config, StreamInput)
            yield levelled(store.frame(position).points, mounting if level else None)

    return Profile.of(clouds(), store.manifest.channels, store.manifest.frame_rate)


def _sample(data: PoseData) -> list[int]:
    positions = data.store.all_positions(data.source("train").pieces)
    return positions[:: max(1, -(-len(positions) // SAMPLED_FRAMES))].tolist()
