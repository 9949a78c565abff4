import numpy as np
import pytest

from data_pipeline.errors import InputError
from data_pipeline.records import Poses, Recording
from data_pipeline.simulate.body import JOINT, RATE, Physique
from data_pipeline.simulate.clips import replay, usable_joints
from data_pipeline.simulate.motion import ACTIVITIES, BASIC_ACTIVITIES, perform
from data_pipeline.skeletons import SMPL_22

TOES = [JOINT["left_foot"], JOINT["right_foot"]]


def performed(activity, seed=0, samples=450):
    rng = np.random.default_rng(seed)
    return perform(Physique.draw(rng), activity, samples, rng)


def bone_lengths(joints):
    parents, children = np.transpose(SMPL_22.bones)
    return np.linalg.norm(joints[:, children] - joints[:, parents], axis=-1)


def speeds(joints):
    return RATE * np.linalg.norm(np.diff(joints, axis=0), axis=-1)


@pytest.mark.parametrize("activity", ACTIVITIES)
def test_people_are_rigid_continuous_and_planted(activity):
    for seed in range(4):
        joints = performed(activity, seed)
        assert np.ptp(bone_lengths(joints), axis=0).max() < 1e-9
        assert 0.1 < speeds(joints).max() < 8
        assert 0.3 < speeds(joints).max() < 6 or activity not in BASIC_ACTIVITIES
        assert joints[..., 2].min() > -1e-6
        if activity not in ("lie_down", "lie_on_side", "jump", "star_jump"):
            assert joints[:, TOES, 2].min(axis=1).max() < 1e-6
        if activity not in (
            "lie_down",
            "lie_on_side",
            "jump",
            "star_jump",
            "come_and_sit",
            "sit_on_floor",
        ):
            assert speeds(joints[:, TOES]).min(axis=1).max() < 0.01  # One foot never slides.


def test_walkers_go_forwards_at_a_walking_pace():
    joints = performed("walk")
    velocity = RATE * np.diff(joints[:, 0, :2], axis=0)
    toes = (joints[1:, TOES] - joints[1:, [7, 8]]).mean(axis=1)[:, :2]
    forwards = (velocity * toes).sum(axis=1) / np.linalg.norm(toes, axis=1)
    assert forwards.min() > -0.1
    assert 0.5 < forwards.max() < 1.6


def forward_speeds(joints):
    x, y, _ = (joints[1:, 1] - joints[1:, 2]).T
    velocity = RATE * np.diff(joints[:, 0, :2], axis=0)
    return (velocity[:, 0] * y - velocity[:, 1] * x) / np.hypot(x, y)


def test_people_walk_briskly_forwards_and_slowly_backwards():
    brisk, back = (
        np.concatenate([forward_speeds(performed(activity, seed)) for seed in range(4)])
        for activity in ("pace", "walk_backwards")
    )
    assert brisk.min() > -0.2
    assert brisk.max() > 1.3
    assert -1.2 < back.min() < -0.5


@pytest.mark.parametrize("activity", ["jump", "star_jump"])
def test_jumpers_leave_the_floor_and_come_back(activity):
    lowest = performed(activity)[..., 2].min(axis=1)
    assert 0.3 < np.mean(lowest > 0.005) < 0.55
    assert lowest.max() > 0.035


def test_people_lie_on_either_side():
    ends = np.array([performed("lie_on_side", seed)[-1] for seed in range(8)])
    across = ends[:, JOINT["left_shoulder"], 2] - ends[:, JOINT["right_shoulder"], 2]
    assert (abs(across) > 0.2).all()
    assert set(np.sign(across)) == {-1, 1}
    assert np.ptp(ends[..., 2], axis=1).max() < 0.7


def test_people_turn_on_the_spot():
    joints = performed("turn")
    x, y, _ = (joints[:, 1] - joints[:, 2]).T
    assert np.ptp(np.unwrap(np.arctan2(y, x))) > np.pi / 2
    assert np.ptp(joints[:, 0], axis=0).max() < 0.1


@pytest.mark.parametrize(
    ("activity", "head_over_pelvis"), [("sit", (0.45, 1)), ("lie_down", (0, 0.2))]
)
def test_people_go_down_and_get_up_again(activity, head_over_pelvis):
    for seed in range(4):
        joints = performed(activity, seed, samples=600)
        pelvis, head = joints[:, 0, 2], joints[:, JOINT["head"], 2]
        down = pelvis < pelvis.min() + 0.01
        assert pelvis.min() < 0.7
        assert head_over_pelvis[0] < np.percentile((head - pelvis)[down], 20) < head_over_pelvis[1]
        assert head[down.argmax() :].max() == pytest.approx(head[0], abs=0.02)


@pytest.mark.parametrize(("side", "other"), [("left", "right"), ("right", "left")])
def test_the_named_side_moves(side, other):
    for exercise, joint in (("arm", "wrist"), ("limb_extension", "ankle")):
        rise = np.ptp(performed(f"{side}_{exercise}")[..., 2], axis=0)
        assert rise[JOINT[f"{side}_{joint}"]] > 3 * rise[JOINT[f"{other}_{joint}"]]


def test_an_unknown_activity_is_named():
    with pytest.raises(InputError, match=r"fly.*walk"):
        performed("fly")


def test_a_short_clip_is_replayed_without_jumps_and_sometimes_mirrored():
    clip = performed("left_arm", samples=90)
    raised = set()
    for seed in range(6):
        rng = np.random.default_rng(seed)
        person = Physique.draw(rng)
        joints = replay(clip, RATE, person, 300, rng)
        lengths = np.linalg.norm(person.offsets[1:], axis=1)
        assert abs(bone_lengths(joints) - lengths).max() < 1e-9
        assert speeds(joints).max() < 1.6 * speeds(clip).max()
        assert (joints[:, JOINT["left_hip"], 0] > joints[:, JOINT["right_hip"], 0]).all()
        raised.add(SMPL_22.joints[20 + np.ptp(joints[:, 20:, 2], axis=0).argmax()])
    assert raised == {"left_wrist", "right_wrist"}


def test_gaps_and_jumps_are_cut_from_a_clip():
    joints = performed("squat", samples=100)
    joints[20, 5] = np.nan
    joints[80:, 20] += 1
    clip = Recording.of_motion("clip", Poses.of_one_person(joints, SMPL_22), RATE)
    np.testing.assert_allclose(usable_joints(clip), joints[21:80], atol=1e-6)
