"""What a streaming model takes from its training data, beyond what every pose model does."""

from dataclasses import replace

import numpy as np

from data_pipeline.tracking.tracker import near
from w2b_tf.families.pose.data import PoseData
from w2b_tf.families.pose.statistics import SAMPLED_FRAMES, sampled
from w2b_tf.models.config import PoseStatistics


def with_body(statistics: PoseStatistics, data: PoseData) -> PoseStatistics:
    poses = data.poses("train")
    joints = poses.load(np.arange(0, len(poses), -(-len(poses) // SAMPLED_FRAMES)))["joints"]
    parents, children = np.array(data.skeleton.bones).T
    lengths = np.linalg.norm(joints[:, children] - joints[:, parents], axis=-1).mean(axis=0)
    lengths = (lengths + np.append(0, lengths)[list(data.skeleton.mirror)][1:]) / 2
    bone_lengths = lengths.astype(float).round(3).tolist()
    return replace(statistics, bone_lengths=bone_lengths, label_offset_m=_label_offset_m(data))


def _label_offset_m(data: PoseData) -> float:
    # People use both sides alike, so what is left in the mean is the two sensors' misalignment.
    gaps = []
    for position in sampled(data):
        frame = data.store.frame(position)
        if frame.valid[:1, 0].any() and len(own := near(frame.points, frame.joints[0, 0, :2])):
            gaps.append(frame.joints[0, 0, 0] - np.median(own[:, 0]))
    return 0.0 if data.store.manifest.simulated or not gaps else round(float(np.mean(gaps)), 2)
