"""The shipped model, as users meet it. Its accuracy is a benchmark; these bounds catch blunders."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest

import w2b_tf
from data_pipeline.captures import point_csv
from data_pipeline.mounting import Mounting
from data_pipeline.records import XYZ
from data_pipeline.simulate.scenes import simulate_activity
from data_pipeline.simulate.settings import Radar
from data_pipeline.skeletons import MARS_19
from tests.support import w2b
from tests.support.recordings import moved, overlaid
from w2b_tf.inference.export import SHIPPED
from w2b_tf.inference.runtimes import RUNTIMES


def centred(seed):
    scene = replace(simulate_activity("squat", 4, Radar(), MARS_19, seed), mounting=None)
    x, y, _ = scene.poses.joints[0, 0, 0]
    return moved(scene, -x, 2.5 - y)


SCENE, OTHER = centred(1), centred(2)


@pytest.fixture(scope="module")
def estimator():
    return w2b_tf.load(runtime="litert")


def seen(estimator, recording):
    return [people for _, people in estimator.predict(recording)]


def with_clouds(clouds):
    lengths, numbers = np.array([len(cloud) for cloud in clouds]), np.arange(len(clouds))
    points = np.concatenate(clouds, dtype="f")
    return replace(
        SCENE,
        points=points,
        lengths=lengths,
        frame_numbers=numbers,
        time_s=numbers / 10,
        poses=None,
    )


def test_it_is_under_8_mb_and_has_a_card():
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*") if path.is_file()) < 8e6
    assert "MARS" in (SHIPPED / "MODEL_CARD.md").read_text()


def test_the_runtimes_agree():
    a, b = ([p[0].joints for p in seen(w2b_tf.load(runtime=r), SCENE) if p] for r in RUNTIMES)
    assert np.median(np.abs(np.subtract(a, b)).max(axis=(1, 2))) < 1e-4


def test_predict_needs_no_model_and_gives_radii(mars_capture, tmp_path):
    assert w2b(f"predict {mars_capture} --out {tmp_path}/poses.csv --runtime litert") == 0
    with (tmp_path / "poses.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0])[4 + 57 : -2] == [f"{joint}_radius" for joint in MARS_19.joints]
    assert 1450 < len(rows) <= 1526
    assert all(0.02 < float(row["head_radius"]) < 1 for row in rows)
    assert all(float(row["head_z"]) > float(row["left_foot_z"]) + 0.5 for row in rows)


def test_the_pose_goes_where_the_person_goes(estimator):
    here, there = (seen(estimator, scene)[-1][0].joints for scene in (SCENE, moved(SCENE, 1, 1.5)))
    np.testing.assert_allclose(there, here + np.array([1, 1.5, 0]), atol=0.03)


def test_a_given_mounting_wins_and_joints_return_in_the_sensor_frame(estimator):
    wall, points = Mounting(2, 15), SCENE.points.copy()
    points[:, :3] = wall.to_sensor(points[:, :3] + np.array([0, 0, 0.95]))
    [person] = seen(estimator, replace(SCENE, points=points, mounting=wall))[-1]
    assert person.mounting == estimator.mounting == wall
    assert (
        np.linalg.norm(wall.to_room(person.joints)[0] - SCENE.poses.joints[-1, 0, 0] - (0, 0, 0.95))
        < 0.2
    )


def test_with_no_mounting_the_radars_height_changes_nothing(estimator):
    [usual], [higher] = (seen(estimator, moved(SCENE, 0, 0, dz))[-1] for dz in (0, -1))
    np.testing.assert_allclose(higher.joints, usual.joints - (0, 0, 1), atol=0.01)
    assert higher.mounting.height_m == pytest.approx(usual.mounting.height_m + 1, abs=0.01)


def test_a_walker_steps_and_has_a_posture_and_a_speed(estimator):
    scene = simulate_activity("pace", 12, Radar(), MARS_19, seed=5)
    people = [p[0] for p in seen(estimator, replace(scene, mounting=None))[20:]]
    true = scene.poses.joints[20:, 0]
    found = np.array([p.joints for p in people])
    left, right = (MARS_19.joints.index(f"{side}_ankle") for side in ("left", "right"))
    gaps = [np.linalg.norm(j[:, left, :2] - j[:, right, :2], axis=1) for j in (found, true)]
    strides = [np.percentile(gap, 90) for gap in gaps]
    assert strides[0] == pytest.approx(strides[1], rel=0.35)
    assert abs(np.mean(found[:, 0, 0] - true[:, 0, 0])) < 0.06
    assert {p.posture for p in people} == {"standing"}
    speeds = 10 * np.linalg.norm(np.diff(true[:, 0, :2], axis=0), axis=1)
    assert np.median([p.speed_mps for p in people]) == pytest.approx(np.median(speeds), abs=0.2)


def test_a_lamp_beside_the_person_never_reaches_the_network(estimator):
    x, y, _ = SCENE.poses.joints[0, 0, 0]
    lamp = np.float32([(x + 0.7, y + 0.04 * i, 0.8, 0, 50) for i in range(3)])
    lit = with_clouds([np.concatenate([lamp, frame.points]) for frame in SCENE])
    a, b = (seen(estimator, scene)[-1][0].joints for scene in (SCENE, lit))
    np.testing.assert_allclose(a, b, atol=0.01)


def test_intensity_is_not_needed(estimator):
    without = replace(SCENE, points=SCENE.points[:, :4], channels=(*XYZ, "doppler"), intensity=None)
    a, b = (seen(estimator, scene)[-1][0].joints for scene in (SCENE, without))
    np.testing.assert_array_equal(a, b)


def test_two_people_each_keep_an_id_and_a_pose_of_their_own(estimator):
    both = overlaid(SCENE, OTHER, 2.5, 0)
    for people, true in list(zip(seen(estimator, both), both.poses.joints, strict=True))[25:]:
        assert [person.id for person in people] == [0, 1]
        roots = sorted(person.joints[0, 0] for person in people)
        np.testing.assert_allclose(roots, true[:, 0, 0], atol=0.5)


def test_someone_who_keeps_still_is_held_and_then_ends(estimator, monkeypatch):
    monkeypatch.setattr(estimator, "hold_s", 10)
    clouds = [frame.points for frame in SCENE]
    people = seen(estimator, with_clouds(clouds + [clouds[0][:0]] * 120))
    assert [p[0].state for p in (people[39], people[50], people[130])] == [
        "tracked",
        "held",
        "held",
    ]
    np.testing.assert_allclose(people[130][0].joints, people[39][0].joints, atol=1e-4)
    assert people[130][0].speed_mps == 0
    assert not people[-1]


@pytest.mark.parametrize("room", ["empty", "furniture", "flat", "flat and tilted"])
def test_no_skeleton_where_there_is_nobody_to_see(estimator, room):
    rng = np.random.default_rng(0)
    furniture = rng.uniform((-1, 1, -1, 0, 5), (1, 3, 1, 0, 50), (30, 5))
    clouds = {
        "empty": [furniture[:0]] * 40,
        "furniture": [furniture + rng.normal(0, (0.01, 0.01, 0.01, 0, 1), (30, 5)) for _ in SCENE],
    }.get(room, [frame.points * (1, 1, 0, 1, 1) for frame in SCENE])
    mounting = Mounting(2, 40) if "tilted" in room else None
    assert not any(seen(estimator, replace(with_clouds(clouds), mounting=mounting)))


def test_predict_holds_for_as_long_as_asked_and_reports_its_estimate(tmp_path, capsys):
    clouds = [frame.points for frame in SCENE]
    point_csv.write(tmp_path / "a.csv", with_clouds(clouds + [np.float32([(5, 9, 0, 0, 1)])] * 200))
    for name, flag, last_frame in (("b", "", 239), ("c", "--hold_minutes 0.2", 159)):
        assert (
            w2b(f"predict {tmp_path}/a.csv --out {tmp_path}/{name}.npz --runtime litert {flag}")
            == 0
        )
        assert np.load(tmp_path / f"{name}.npz")["frame"][-1] == pytest.approx(last_frame, abs=1)
        assert "m high and 0° down" in capsys.readouterr().out


def test_inspect_names_only_what_lies_outside_the_training(
    mars_capture, real_data, tmp_path, capsys
):
    def differences(path, flags=""):
        assert w2b(f"inspect {path} --json {flags}") == 0
        return " ".join(json.loads(capsys.readouterr().out)["differences"])

    point_csv.write(tmp_path / "far.csv", moved(SCENE, 0, 7))
    for sound in (mars_capture, *(real_data / "radhar").glob("*.txt")):
        assert not differences(sound)
    found = differences(tmp_path / "far.csv", "--frame_rate 100")
    assert all(words in found for words in ("100 Hz, not 5 to 33", "m away"))
    assert "90° down" in differences(mars_capture, "--height 2.9 --tilt 90")
