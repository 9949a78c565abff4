import re
from dataclasses import replace

import numpy as np
import pytest

from data_pipeline.errors import InputError
from data_pipeline.mocap import joints22
from data_pipeline.options import Options
from data_pipeline.simulate.dataset import simulate_dataset, simulate_recording
from data_pipeline.simulate.motion import ACTIONS
from data_pipeline.simulate.radar import observe
from data_pipeline.skeletons import H36M_17, MARS_19, SMPL_22, joint_map


def bone_lengths(joints, skeleton):
    parents, children = np.transpose(skeleton.bones)
    return np.linalg.norm(joints[:, children] - joints[:, parents], axis=-1)


def test_limbs_keep_their_side_when_mapped():
    mapped = joint_map(SMPL_22, MARS_19) @ np.arange(22)
    assert mapped[4:18].tolist() == [16, 18, 20, 17, 19, 21, 1, 4, 7, 10, 2, 5, 8, 11]
    with pytest.raises(InputError, match="cannot be mapped"):
        joint_map(MARS_19, SMPL_22)


def test_human36m_counts_its_right_leg_and_left_arm_first():
    mapped = joint_map(SMPL_22, H36M_17) @ np.arange(22)
    assert mapped[1:7].tolist() == [2, 5, 8, 1, 4, 7]
    assert mapped[11:].tolist() == [16, 18, 20, 17, 19, 21]
    assert H36M_17.mirror == (0, 4, 5, 6, 1, 2, 3, 7, 8, 9, 10, 14, 15, 16, 11, 12, 13)


@pytest.mark.parametrize("skeleton", [SMPL_22, MARS_19, H36M_17], ids=lambda s: s.name)
def test_the_mirror_swaps_limbs_and_keeps_bones(skeleton):
    twin = skeleton.mirror
    parts = [tuple(twin[joint] for joint in part) for part in skeleton.parts]
    assert parts == [skeleton.parts[i] for i in (1, 0, 2, 4, 3)]
    assert {(twin[a], twin[b]) for a, b in skeleton.bones} == set(skeleton.bones)


def test_mapped_motion_capture_has_bones_like_kinect(real_data, real_mars):
    clips = [c.read() for c in joints22.read(real_data / "cmu/joints22", Options()).recordings]
    assert (len(clips), sum(map(len, clips))) == (58, 20621)
    mapped = joint_map(SMPL_22, MARS_19) @ np.concatenate([c.poses.joints[:, 0] for c in clips])
    kinect = np.concatenate([r.poses.joints[:, 0] for r in real_mars.recordings])
    ours, theirs = (np.median(bone_lengths(j, MARS_19), axis=0) for j in (mapped, kinect))
    np.testing.assert_allclose(ours, theirs, atol=0.13)


@pytest.mark.parametrize("action", ACTIONS)
def test_simulated_people_are_rigid_grounded_and_seen(action):
    recording = simulate_recording(0, action, 40)
    joints = recording.poses.joints[:, 0]
    assert np.ptp(bone_lengths(joints, SMPL_22), axis=0).max() < 1e-5
    np.testing.assert_allclose(joints[..., 2].min(axis=1), -0.95, atol=1e-5)
    nearest = np.concatenate(
        [
            np.linalg.norm(frame.points[:, None, :3] - pose, axis=-1).min(axis=1)
            for frame, pose in zip(recording, joints, strict=True)
        ]
    )
    assert 0.02 < np.mean(nearest > 0.5) < 0.3  # Clutter.
    assert np.median(nearest) < 0.2


def test_simulated_doppler_is_the_speed_away_from_the_radar():
    pose = simulate_recording(0, "left_arm", 2).poses.joints[0, 0]
    joints = pose + np.arange(10)[:, None, None] * [0, 0.107, 0]
    points = np.concatenate(observe(joints, SMPL_22, 10, np.random.default_rng(0)))
    assert np.median(points[:, 3]) == pytest.approx(1.07, abs=0.01)


def test_simulated_subsets_share_no_person():
    split = simulate_dataset(people=8, frames=2).splits["cross_subject"]
    people = [{piece.recording.split("/")[0] for piece in pieces} for pieces in split.values()]
    assert [len(group) for group in people] == [6, 1, 1]
    assert len(set.union(*people)) == 8


@pytest.mark.parametrize(
    "spell",
    [
        lambda side, joint: side.title() + joint.title(),
        lambda side, joint: joint.title() + side.title(),
        lambda side, joint: f"{side[:1].upper()}{joint.title()}",
        lambda side, joint: f"{joint}.{side[:1]}",
        lambda side, joint: joint + {"left": "_gauche", "right": "_droit", "": ""}[side],
    ],
)
def test_sides_are_swapped_however_they_are_spelled(spell):
    pairs = (re.fullmatch(r"(?:(left|right)_)?(.*)", name).groups("") for name in SMPL_22.joints)
    own = replace(SMPL_22, joints=tuple(spell(*pair) for pair in pairs))
    assert own.mirror == (
        0,
        2,
        1,
        3,
        5,
        4,
        6,
        8,
        7,
        9,
        11,
        10,
        12,
        14,
        13,
        15,
        17,
        16,
        19,
        18,
        21,
        20,
    )


def test_a_skeleton_whose_sides_differ_is_not_mirrored():
    parts = ((1, 4, 7), (2, 5, 8, 11), (3, 6, 9, 10, 12, 15), *SMPL_22.parts[3:])
    with pytest.raises(InputError, match="cannot be mirrored"):
        _ = replace(SMPL_22, joints=tuple(f"j{i}" for i in range(22)), parts=parts).mirror
