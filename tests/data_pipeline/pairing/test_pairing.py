"""`w2b pair` on simulated people, whose true offset and transform are known."""

import functools
import json
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from data_pipeline.captures import point_csv
from data_pipeline.errors import InputError
from data_pipeline.mounting import Mounting
from data_pipeline.pairing.labelled import split_in_time
from data_pipeline.pairing.pair import PairingHints, pair
from data_pipeline.pairing.track import SkeletonTrack
from data_pipeline.records import Poses, Recording
from data_pipeline.simulate.body import RATE, Physique, in_skeleton
from data_pipeline.simulate.motion import perform
from data_pipeline.simulate.radar import record
from data_pipeline.simulate.settings import Radar
from data_pipeline.skeletons import MARS_19, SMPL_22
from data_pipeline.store.points import Store
from tests.support import w2b
from tests.support.recordings import as_kinect, joints_of, part, write_kinect

MOUNTING = Mounting(1.2, 8)
CAMERA = Rotation.from_euler("zx", (70, 12), degrees=True)
LATE = 190  # Samples by which the camera starts after the radar.
NEAR = PairingHints(offset_s=0, within_s=9)


@functools.cache
def scene(activity, seed=0, seconds=40):
    """The capture, and the joints in the room at 30 Hz."""
    rng = np.random.default_rng(seed)
    room = perform(Physique.draw(rng), activity, int(seconds * RATE), rng) + np.array([0.3, 3.4, 0])
    seen = MOUNTING.to_sensor(in_skeleton(room, MARS_19))
    return record("take", seen, MARS_19, RATE, Radar(mounting=MOUNTING), rng), room


def filmed(room, camera=CAMERA):
    joints = in_skeleton(room, MARS_19)[LATE:] @ camera.as_matrix().T + (1, -2, 0.5)
    return joints, np.arange(len(joints)) / RATE


def error_m(joints, capture):
    return np.nanmean(np.linalg.norm(joints - joints_of(capture), axis=-1))


def test_walking_gives_the_offset_and_the_whole_transform():
    capture, room = scene("walk")
    found = pair(capture, as_kinect(*filmed(room)), PairingHints())
    assert found.verdict == "paired"
    assert found.match.offset_s == pytest.approx(LATE / RATE, abs=0.05)
    twist = Rotation.from_matrix(found.rotation @ CAMERA.as_matrix() @ MOUNTING.rotation)
    assert np.degrees(twist.magnitude()) < 3
    assert error_m(found.joints, capture) < 0.05
    assert np.isnan(found.joints[:63]).all()  # Before the camera started.


def test_motion_capture_pairs_with_a_radar_that_has_no_doppler():
    capture, room = scene("walk")
    motion = Recording.of_motion("take.bvh", Poses.of_one_person(room[LATE:], SMPL_22), RATE)
    bare = replace(capture, points=capture.points[:, :3], channels=tuple("xyz"), intensity=None)
    found = pair(bare, motion, NEAR)
    assert found.verdict == "paired"
    true = MOUNTING.to_sensor(room[::3])
    assert np.nanmean(np.linalg.norm(found.joints - true, axis=-1)) < 0.08


def test_a_wrong_height_is_pointed_out():
    capture, room = scene("walk")
    found = pair(replace(capture, mounting=Mounting(2.2, 8)), as_kinect(*filmed(room)), NEAR)
    assert "not 2.2" in found.warnings[0]


def test_the_same_repetition_over_and_over_leaves_the_offset_open():
    _, room = scene("squat")
    once = np.concatenate([room[:45], room[45:0:-1]])  # Three seconds.
    room = in_skeleton(np.tile(once, (14, 1, 1)), MARS_19)
    rng = np.random.default_rng(1)
    capture = record("take", MOUNTING.to_sensor(room), MARS_19, RATE, Radar(mounting=MOUNTING), rng)
    track = as_kinect(room[60:], np.arange(len(room) - 60) / RATE)

    assert pair(capture, track, replace(NEAR, yaw_degrees=0)).verdict == "ambiguous_offset"
    told = pair(capture, track, PairingHints(offset_s=2.2, within_s=0.3, yaw_degrees=0))
    assert (told.verdict, told.match.offset_s) == ("paired", pytest.approx(2, abs=0.05))


def test_no_pose_is_made_up_across_a_gap():
    track = SkeletonTrack(
        np.array([0, 0.1, 1.0, 1.1]), np.arange(4.0)[:, None, None] * np.ones((1, 3))
    )
    found = track.at(np.array([-0.05, 0.05, 0.1, 0.5, 1.0, 1.1, 1.2]))[:, 0, 0]
    np.testing.assert_allclose(found, [np.nan, 0.5, 1, np.nan, 2, 3, np.nan])


def test_the_split_takes_turns_and_uses_every_labelled_frame_once():
    split = split_in_time("take", np.arange(50, 1250), 10)
    frames = {k: [i for p in pieces for i in range(p.start, p.stop)] for k, pieces in split.items()}
    assert [len(own) for own in frames.values()] == [840, 180, 180]
    assert sorted(i for own in frames.values() for i in own) == list(range(50, 1250))
    assert [piece.start for piece in split["test"]] == [220, 420, 620, 820, 1020, 1220]


def test_what_cannot_overlap_is_refused():
    capture, room = scene("walk")
    with pytest.raises(InputError, match="from 499 to 501 s they do not overlap"):
        pair(capture, as_kinect(*filmed(room)), PairingHints(offset_s=500))


@pytest.fixture
def command(tmp_path, capsys):
    def command(capture, room, flags=""):
        point_csv.write(tmp_path / "radar.csv", capture)
        write_kinect(tmp_path / "kinect.csv", *filmed(room, Rotation.from_euler("z", 0.5)))
        files = f"{tmp_path}/radar.csv {tmp_path}/kinect.csv --out {tmp_path}/data"
        code = w2b(f"pair {files} --height 1.2 --tilt 8 --offset 0 --within 9 --json {flags}")
        out, message = capsys.readouterr()
        return code, json.loads(out or "null"), message

    return command


@pytest.mark.parametrize("known", ["--yaw=-28.6", "--facing_radar"])
def test_on_the_spot_nothing_is_written_until_the_user_gives_the_yaw(command, tmp_path, known):
    capture, room = scene("both_arms")
    code, report, message = command(capture, room)
    assert (code, report["verdict"]) == (1, "ambiguous_yaw")
    assert "--facing_radar" in message
    assert not (tmp_path / "data").exists()

    code, report, _ = command(capture, room, known)

    assert (code, report["offset_s"]) == (0, pytest.approx(LATE / RATE, abs=0.1))
    store = Store(tmp_path / "data")
    joints, valid = store.labels(range(len(store.index)))
    true = joints_of(capture)[store.index["number"]]  # CSV has no row for an empty frame.
    assert np.linalg.norm(joints - true, axis=-1)[valid].mean() < 0.06
    assert store.manifest.recordings[0].mounting == MOUNTING
    assert (tmp_path / "data/pairing.png").read_bytes().startswith(b"\x89PNG")
    assert "already exists" in command(capture, room, known)[2]


def test_someone_else_doing_the_same_is_refused(command, tmp_path):
    flags = f"--facing_radar --picture {tmp_path}/best.png"
    code, report, message = command(scene("both_arms")[0], scene("both_arms", 1)[1], flags)
    assert (code, report["verdict"]) == (1, "mismatch")
    assert "another person's" in message
    assert [(tmp_path / name).exists() for name in ("data", "best.png")] == [False, True]


def test_the_skeletons_faults_name_the_skeletons_flags(command):
    assert "Unknown --skeleton_unit" in command(*scene("walk"), "--skeleton_unit=ft")[2]


def test_mars_csv_files_pair_row_for_row(mars_capture, tmp_path, capsys):
    lines = mars_capture.with_name("kinect_data_test.csv").read_text().splitlines(keepends=True)
    (tmp_path / "late.csv").write_text("".join([lines[0], *lines[124:]]))
    flags = f"--out {tmp_path}/data --yaw 0 --within 15 --json"
    assert w2b(f"pair {mars_capture} {tmp_path}/late.csv {flags}") == 0
    assert json.loads(capsys.readouterr().out)["offset_s"] == pytest.approx(12.3, abs=0.1)


def test_on_mars_the_hardest_stranger_is_refused_and_the_person_is_not(real_mars):
    own, other = (
        r
        for r in real_mars.recordings
        if r.name in ("subject2/radar_data4", "subject3/radar_data4")
    )
    verdicts = [
        pair(
            own, as_kinect(joints_of(r), r.time_s), PairingHints(within_s=30, yaw_degrees=0)
        ).verdict
        for r in (part(own, 200), other)
    ]
    assert verdicts == ["paired", "mismatch"]


MIRROR = np.array([-1, 1, 1, 1, 1], np.float32)


def test_a_mirrored_radar_is_refused_and_either_sensor_can_be_blamed(command, tmp_path):
    capture, room = scene("walk")
    mirrored = replace(capture, points=capture.points * MIRROR)
    code, report, message = command(mirrored, room)
    assert (code, report["verdict"]) == (1, "mirrored")
    assert "--mirrored skeletons" in message

    assert command(mirrored, room, "--mirrored skeletons")[0] == 0
    store = Store(tmp_path / "data")
    joints, valid = store.labels(range(len(store.index)))
    true = joints_of(capture)[store.index["number"]][:, MARS_19.mirror] * MIRROR[:3]
    assert np.linalg.norm(joints - true, axis=-1)[valid].mean() < 0.06


def test_a_height_that_disagrees_is_refused_and_the_advised_one_is_not(command):
    code, report, message = command(*scene("walk"), "--height 1.8")
    assert (code, report["verdict"]) == (1, "wrong_height")
    advice = re.search(r"or give (--height \d\.\d\d)", message)[1]
    assert command(*scene("walk"), advice)[0] == 0


def test_an_exact_offset_that_disagrees_is_refused():
    capture, room = scene("walk")
    told = PairingHints(offset_s=LATE / RATE + 1, within_s=0)
    assert pair(capture, as_kinect(*filmed(room)), told).verdict == "mismatch"


def test_of_several_bodies_the_one_that_keeps_step_is_paired():
    capture, room = scene("walk")
    own, time_s = filmed(room)
    near = PairingHints(offset_s=LATE / RATE, within_s=0.3)

    def beside(other):
        joints = np.stack([other, own], axis=1).astype(np.float32)
        poses = Poses(joints, np.ones(joints.shape[:3], bool), MARS_19)
        return replace(as_kinect(own, time_s), poses=poses)

    found = pair(capture, beside(filmed(scene("both_arms")[1])[0]), near)
    assert (found.verdict, found.bodies) == ("paired", (2,))
    assert error_m(found.joints, capture) < 0.05
    assert pair(capture, beside(own + 1), near).verdict == "ambiguous_body"
    assert pair(capture, beside(own + 1), replace(near, body=2)).verdict == "paired"
