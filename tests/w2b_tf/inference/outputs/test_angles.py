import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from data_pipeline.skeletons import H36M_17, MARS_19, SMPL_22, Skeleton
from tests.support.posed import pose
from w2b_tf.inference.outputs.angles import angle_names, joint_angles

LEFT = {
    "hip_flexion": 110,
    "hip_abduction": 25,
    "knee_flexion": 75,
    "ankle_angle": 100,
    "shoulder_elevation": 140,
    "shoulder_plane": 60,
    "elbow_flexion": 35,
}
RIGHT = {
    "hip_flexion": -20,
    "hip_abduction": -10,
    "knee_flexion": 5,
    "ankle_angle": 70,
    "shoulder_elevation": 45,
    "shoulder_plane": -50,
    "elbow_flexion": 130,
}


def named(joints, skeleton=MARS_19):
    return dict(zip(angle_names(skeleton), joint_angles(skeleton, joints), strict=True))


@pytest.mark.parametrize("skeleton", [MARS_19, SMPL_22, H36M_17], ids=lambda s: s.name)
def test_a_pose_gives_back_the_angles_that_built_it_wherever_the_radar_is(skeleton):
    expected = {f"left_{k}": v for k, v in LEFT.items()}
    expected |= {f"right_{k}": v for k, v in RIGHT.items()}
    if skeleton is H36M_17:  # It has no feet.
        del expected["left_ankle_angle"], expected["right_ankle_angle"]
    joints = pose(skeleton, left=LEFT, right=RIGHT)
    for turn in (Rotation.identity(), *Rotation.random(3, 0)):
        assert named(turn.apply(joints), skeleton) == pytest.approx(expected, abs=1e-6)


def test_signs_are_those_of_anatomy():
    joints, at = pose(), MARS_19.joints.index
    joints[at("left_knee")] = joints[at("left_hip")] + (0, -0.4, -0.4)  # Towards the radar.
    joints[at("right_knee")] = joints[at("right_hip")] + (-0.4, 0, -0.4)  # Away from the body.
    joints[at("left_elbow")] = joints[at("left_shoulder")] + (0, -0.3, 0)
    found = named(joints)
    assert (found["left_hip_flexion"], found["right_hip_abduction"]) == pytest.approx((45, 45))
    assert (found["left_shoulder_elevation"], found["left_shoulder_plane"]) == (90, 90)


def test_shrugging_one_shoulder_does_not_raise_the_other_arm():
    joints = pose()
    joints[MARS_19.joints.index("left_shoulder"), 2] += 0.1
    assert named(joints)["right_shoulder_elevation"] == pytest.approx(0, abs=1e-6)


@pytest.mark.filterwarnings("error")
def test_only_what_has_no_direction_is_undefined():
    found = named(pose(left={"hip_abduction": 85}, right={"shoulder_elevation": 11}))
    assert {k for k, v in found.items() if np.isnan(v)} == {
        "left_hip_flexion",
        "left_shoulder_plane",
    }
    assert np.isnan(joint_angles(MARS_19, np.zeros((19, 3)))).all()


def test_a_skeleton_of_other_names_has_no_angles():
    star = Skeleton("star", tuple("oabcde"), (-1, 0, 0, 0, 0, 0), ((1,), (2,), (3,), (4,), (5,)))
    assert angle_names(star) == ()
    assert joint_angles(star, np.ones((4, 6, 3))).shape == (4, 0)


def test_real_exercises_move_the_joints_that_they_are_named_after(real_mars):
    def largest(action):
        [take] = (r for r in real_mars.recordings if (r.subject[-1], r.action) == ("3", action))
        angles = joint_angles(MARS_19, take.poses.joints[:, 0])
        return dict(zip(angle_names(MARS_19), np.nanpercentile(angles, 95, axis=0), strict=True))

    arm, squat = largest("left_arm"), largest("squat")
    assert arm["left_shoulder_elevation"] > 80 > 30 > arm["right_shoulder_elevation"]
    assert min(squat["left_knee_flexion"], squat["right_hip_flexion"]) > 45
    assert max(arm["left_knee_flexion"], arm["right_hip_flexion"]) < 25
