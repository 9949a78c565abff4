import numpy as np
import pytest

from data_pipeline.simulate.body import RATE, Physique, in_skeleton
from data_pipeline.simulate.motion import perform
from data_pipeline.skeletons import H36M_17, MARS_19, SMPL_22
from w2b_tf.inference.posture import PostureTracker, stances


def watched(activity, seed=0, skeleton=MARS_19, points=20, knows_floor=True):
    rng, watcher = np.random.default_rng(seed), PostureTracker()
    joints = in_skeleton(perform(Physique.draw(rng), activity, 450, rng), skeleton)[::3]
    results = [
        watcher.step(pose, 3 * i / RATE, points, False, knows_floor)
        for i, pose in enumerate(stances(skeleton, joints))
    ]
    return joints, *zip(*results, strict=True)


@pytest.mark.parametrize("skeleton", [MARS_19, SMPL_22, H36M_17], ids=lambda s: s.name)
@pytest.mark.parametrize(
    ("activity", "posture"),
    [("stand_still", "standing"), ("come_and_sit", "sitting"), ("lie_on_side", "lying")],
)
def test_each_posture_is_named(activity, posture, skeleton):
    assert {watched(activity, seed, skeleton)[1][-1] for seed in range(4)} == {posture}


@pytest.mark.parametrize("activity", ["pace", "bob", "star_jump", "box"])
def test_nobody_sits_or_lies_while_they_exercise(activity):
    assert not {"sitting", "lying"} & {p for seed in range(4) for p in watched(activity, seed)[1]}


def test_thin_evidence_gives_no_posture():
    assert watched("stand_still", points=1)[1][:11:5] == ("unknown", "unknown", "standing")
    assert watched("stand_still", points=1, knows_floor=False)[1][-1] == "unknown"
    assert watched("stand_still", points=20, knows_floor=False)[1][-1] == "standing"


@pytest.mark.parametrize(("points", "posture"), [(1, "sitting"), (20, "standing")])
def test_with_few_points_low_hips_over_a_given_floor_outweigh_straight_legs(points, posture):
    pose, watcher = stances(MARS_19, watched("stand_still")[0])[0], PostureTracker(floor_z=0.3)
    assert [watcher.step(pose, i / 10, points, False, True)[0] for i in range(40)][-1] == posture


def test_speed_is_over_the_floor():
    joints, _, speeds = watched("walk_past")
    true = np.linalg.norm(joints[-1, 0] - joints[0, 0]) / 14.9
    assert speeds[10:] == pytest.approx([true] * 140, abs=0.08)
    assert max(watched("jump")[2]) < 0.05


def test_a_long_pause_in_a_capture_does_not_make_the_evidence_thin_for_long():
    pose, watcher = stances(MARS_19, watched("stand_still")[0])[0], PostureTracker()
    times = np.r_[0:20, 3000:3010] / 10
    assert [watcher.step(pose, t, 30, False, False)[0] for t in times][-1] == "standing"
