import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from data_pipeline.camera.rig import MMVR_POSES
from tests.support import w2b
from tests.support.adc import CASCADE, Sensor, at, brightest

COLUMNS = "radar_x,radar_y,radar_z,camera_x,camera_y,camera_z"
PLACES = np.random.default_rng(0).uniform((-1, 1.5, -0.8), (2, 5, 0.8), (12, 3))
TO_OPENCV = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])  # From right, ahead and up.
TURN = TO_OPENCV @ Rotation.from_euler("zx", [12, -4], degrees=True).as_matrix()
SHIFT = np.array([0.1, 0.3, -0.05])
SEEN = PLACES @ TURN.T + SHIFT


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def calibrate(capsys):
    """Gives the report, or the message of a refusal."""

    def run(line, header=None, *columns):
        if header:
            np.savetxt("in.csv", np.column_stack(columns), "%.12g", ",", header=header, comments="")
        capsys.readouterr()
        code = w2b(f"calibrate {line} --json" + " --out rig.json" * ("--out" not in line))
        out, err = capsys.readouterr()
        return err if code else json.loads(out)

    return run


def test_the_pose_is_scipys_with_its_residuals(calibrate):
    seen = SEEN + np.random.default_rng(1).normal(0, 0.01, SEEN.shape)
    report = calibrate("camera in.csv", COLUMNS, PLACES, seen)
    turn, distance = Rotation.align_vectors(seen - seen.mean(0), PLACES - PLACES.mean(0))
    np.testing.assert_allclose(report["rotation"], turn.as_matrix(), atol=1e-5)
    np.testing.assert_allclose(report["translation_m"], SHIFT, atol=0.02)
    assert report["rms_mm"] == pytest.approx(1000 * distance / np.sqrt(12), abs=0.1)
    assert (report["determinant"], len(report["residuals_mm"])) == (1, 12)


@pytest.mark.parametrize("view", MMVR_POSES)
def test_mmvrs_left_handed_pair_is_recovered(view, calibrate):
    pose, places = MMVR_POSES[view], PLACES[:, [0, 2, 1]]
    seen = places @ np.transpose(pose.rotation) + pose.translation_m
    report = calibrate("camera in.csv", COLUMNS, places, seen)
    np.testing.assert_allclose(report["rotation"], pose.rotation, atol=1e-5)
    assert (report["determinant"], report["radar_axes"]) == (-1, "right,up,ahead")
    assert report["rms_mm"] == 0
    assert "mirror images" in calibrate("camera in.csv --radar_axes right,down,ahead --overwrite")


@pytest.mark.parametrize("seed", range(4))
def test_places_in_one_plane_give_no_mirror_image(seed, calibrate):
    places = PLACES * (1, 1, 0)
    seen = places @ TURN.T + SHIFT + np.random.default_rng(seed).normal(0, 0.005, places.shape)
    report = calibrate("camera in.csv", COLUMNS, places, seen)
    np.testing.assert_allclose(report["rotation"], TURN, atol=0.01)
    assert "one plane" in report["notes"][-1]


def test_pixels_and_depth_give_the_same_pose_and_project_back(calibrate, tmp_path):
    pixels = SEEN[:, :2] / SEEN[:, 2:] * (400, 410) + (320, 240)
    header = "radar_x,radar_y,radar_z,u,v,depth [mm]"
    line = "camera in.csv --intrinsics 400,410,320,240"
    report = calibrate(line, header, PLACES, pixels, 1000 * SEEN[:, 2])
    np.testing.assert_allclose(report["rotation"], TURN, atol=1e-5)

    line = "project in.csv --frame_rate 10 --calibration rig.json --out pixels.csv"
    report = calibrate(line, "frame,x,y,z", np.arange(13), [*PLACES, (0, -2, 0)])
    assert report == {"points": 12, "behind_the_camera": 1}
    rows = np.loadtxt(tmp_path / "pixels.csv", delimiter=",", skiprows=1)
    np.testing.assert_allclose(rows[:, 4:], np.column_stack([pixels, SEEN[:, 2]]), atol=0.01)


LINE = np.outer(np.linspace(1, 4, 6), (0.3, 1, 0.1)) + 0.01 * PLACES[:6, ::-1]


@pytest.mark.parametrize(
    ("radar", "camera", "message"),
    [
        (PLACES[:2], SEEN[:2], "has 2 place(s)"),
        (PLACES[[0] * 5], SEEN[[0] * 5], "one line"),
        (LINE, LINE @ TURN.T, "one line"),
        (PLACES, 1000 * SEEN, "not in metres"),
        (PLACES, 3.28 * SEEN, "3.28 times as wide"),
        (PLACES, SEEN + np.eye(12)[5, :, None], "Line 7 is the farthest"),
        (PLACES * (-1, 1, 1), SEEN, "an axis is probably reversed"),
        (PLACES, SEEN * np.nan, "line 2: camera_x is nan"),
    ],
)
def test_places_that_fix_no_pose_are_refused(radar, camera, message, calibrate, tmp_path):
    assert message in calibrate("camera in.csv", COLUMNS, radar, camera)
    assert not (tmp_path / "rig.json").exists()


def test_a_step_adds_to_the_file_and_replaces_nothing_unasked(calibrate, tmp_path):
    calibrate("camera in.csv", COLUMNS, PLACES, SEEN)
    calibrate("camera in.csv --view vertical")
    kept = (tmp_path / "rig.json").read_text()
    assert list(json.loads(kept)["poses"]) == ["horizontal", "vertical"]
    assert "already has the horizontal radar's pose" in calibrate("mmvr")
    assert "no calibration to add to" in calibrate("mmvr --out in.csv --overwrite")
    assert (tmp_path / "rig.json").read_text() == kept
    assert calibrate("mmvr --overwrite")["vertical_determinant"] == -1


def test_offset_and_drift_come_from_key_frames(calibrate):
    camera = np.array([40, 2100, 4400, 6000, 8800])
    radars = np.rint(12.4 + 1.0008 * camera), np.rint(-30 + 0.9995 * camera)
    report = calibrate("clock in.csv", "Camera frame,Horizontal frame,vertical", camera, *radars)
    for view, radar in zip(("horizontal", "vertical"), radars, strict=True):
        slope, offset = np.polyfit(camera, radar, 1)
        assert report[f"{view}_offset_frames"] == pytest.approx(offset, abs=0.01)
        assert report[f"{view}_drift_ppm"] == pytest.approx(1e6 * (slope - 1), abs=1)
    assert report["horizontal_drift_ppm"] == pytest.approx(800, abs=100)


def test_close_key_frames_give_an_offset_alone(calibrate):
    report = calibrate("clock in.csv --rates 30 10", "camera,radar", [90, 150], [40, 61])
    assert (report["horizontal_offset_frames"], report["horizontal_drift_ppm"]) == (10.5, None)


@pytest.mark.parametrize(
    ("radar", "message"),
    [
        ([5, 1005, 2025, 3005], "line 4"),
        ([3000, 2000, 1000, 0], "does not rise"),
        ([5, 1.005, 2.005, 3.005], "whole number"),
    ],
)
def test_key_frames_of_no_steady_clock_are_refused(radar, message, calibrate):
    assert message in calibrate("clock in.csv", "camera,radar", [0, 1000, 2000, 3000], radar)


def showing(folder, frames, count=12):
    """The leak is as near as the reflector, and stronger."""
    sensor, room = Sensor(), [at(0.08, 0, 0, 3000), at(2, 10, 0, 4000)]
    scenes = [room + [at(0.4, 5, 0, 1500)] * (number in frames) for number in range(count)]
    return sensor.write(folder, [sensor.echoes(scene, seed=i) for i, scene in enumerate(scenes)])


def test_the_start_is_where_the_reflector_appears(calibrate, tmp_path):
    path = showing(tmp_path / "a", range(4, 9))
    report = calibrate(f"start {path}")
    assert (report["radar_frame"], report["range_m"]) == (4, pytest.approx(0.4, abs=0.05))
    assert calibrate(f"start {path} --moment last --overwrite")["radar_frame"] == 8
    assert "already there" in calibrate(f"start {showing(tmp_path, range(3))} --overwrite")
    assert "no reflector" in calibrate(f"start {showing(tmp_path, ())} --overwrite")


def test_measured_channels_refocus_the_map(calibrate, tmp_path):
    extra_m = np.random.default_rng(0).uniform(0, 0.1, (12, 16))
    CASCADE.write(tmp_path / "corner", [CASCADE.echoes([at(4, 0)], extra_m=extra_m)])
    CASCADE.write(tmp_path / "room", [CASCADE.echoes([(1.2, 3, 0, 0.5, 100)], extra_m=extra_m)])
    assert "no clear peak" in calibrate("channels corner --range 2 --out board.mat")
    assert calibrate("channels corner --range 4.2 --out board.mat")["channels"] == 192
    assert w2b("process room --channels board.mat --out maps") == 0
    assert brightest(tmp_path / "maps", 0, "hm_hori") == pytest.approx((1.2, 3), abs=0.07)


def test_process_puts_both_radars_in_the_cameras_frame_and_on_its_clock(calibrate, tmp_path):
    sensor = replace(CASCADE, loops=4)
    # From each radar's right, ahead and up to the camera's right, down and ahead.
    tipped = TO_OPENCV @ Rotation.from_euler("x", 10, degrees=True).as_matrix()
    level = TO_OPENCV @ Rotation.from_euler("z", 12, degrees=True).as_matrix()
    rig = {"horizontal": (level, (0.3, 0.1, 0.2), 3), "vertical": (tipped, (0.1, 0.4, -0.2), 1)}

    def target(camera_frame):
        return np.array([0.4, -0.2, 2 + 0.2 * (camera_frame - 100)])

    for view, (turn, shift, start) in rig.items():
        calibrate(f"camera in.csv --view {view}", COLUMNS, PLACES, PLACES @ turn.T + shift)
        frames = []
        for number in range(7):  # The camera is twice as fast.
            right, ahead, up = (target(100 + 2 * (number - start)) - shift) @ turn
            place = (right, ahead, up) if view == "horizontal" else (up, ahead, -right)
            corner = [at(0.3, 0, 0, 3000)] * (number == start)
            frames.append(sensor.echoes([(*place, 0, 100), *corner], seed=number))
        sensor.write(tmp_path / view, frames)
        calibrate(f"start {view} --view {view} --camera_frame 100 --camera_rate 20")

    assert w2b("process horizontal --vertical vertical --calibration rig.json --out maps") == 0
    numbers = sorted(int(path.name[:5]) for path in tmp_path.glob("maps/*_radar.npz"))
    assert numbers == list(range(100, 107))
    for number in (102, 104, 106):
        right, down, ahead = target(number)
        for key, across in (("hm_hori", right), ("hm_vert", -down)):
            found = brightest(tmp_path / "maps", number, key)
            assert found == pytest.approx((across, ahead), abs=0.08)

    # Key frames outrank the start: by these, the horizontal radar is one frame later.
    calibrate("clock in.csv", "camera,horizontal", [100, 2100], [4, 1004])
    assert w2b("process horizontal --calibration rig.json --out later") == 0
    assert brightest(tmp_path / "later", 102, "hm_hori")[1] == pytest.approx(2.8, abs=0.08)


def test_rates_that_the_key_frames_contradict_are_refused(calibrate):
    frames = "camera,radar", [0, 3000], [10, 1010]
    assert "No clock drifts that much" in calibrate("clock in.csv --rates 10 30", *frames)
    assert calibrate("clock in.csv --rates 30 10")["horizontal_drift_ppm"] == 0


def test_pixels_of_a_larger_camera_need_its_intrinsics(calibrate):
    x, y, z = np.random.default_rng(0).uniform((-1, 2, -0.5), (1, 4, 0.5), (9, 3)).T
    columns = "radar_x,radar_y,radar_z,u,v,depth", x, y, z, 640 + 900 * x / y, 360 - 900 * z / y, y
    assert "Give its --intrinsics" in calibrate("camera in.csv", *columns)
    assert calibrate("camera in.csv --intrinsics 900,900,640,360")["rms_mm"] == 0
