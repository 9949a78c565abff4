import json
import math

import numpy as np
import pytest

import data_pipeline
from data_pipeline.errors import InputError
from data_pipeline.mounting import Mounting
from tests.support.wire import cartesian

CFG = ["% Wall\n", "frameCfg 0 2 96 0 55.00 1 0\n", "sensorPosition 2 10 15\n"]


def in_room(x, y, z):
    t, a = math.radians(15), math.radians(10)
    y1 = y * math.cos(t) + z * math.sin(t)
    z1 = -y * math.sin(t) + z * math.cos(t)
    return [x * math.cos(a) + y1 * math.sin(a), -x * math.sin(a) + y1 * math.cos(a), z1 + 2]


def record(folder, is_displayed, on_grid=True, noise=0.0, files=11, frames=4):
    rng, expected = np.random.default_rng(0), []
    for file in range(files):
        entries = []
        for i in range(frames):
            number = file * frames + i
            angles = (
                rng.integers(-60, 60, (number % 3, 2)) if on_grid else rng.normal(0, 30, (2, 2))
            )
            cloud = [cartesian(rng.uniform(1, 5), *(pair / 100)) for pair in angles]
            expected += cloud
            saved = [in_room(*xyz) if is_displayed(i) else xyz for xyz in cloud]
            fields = {"error": 0, "frameNum": number, "trackData": [[math.nan] * 16]}
            fields["pointCloud"] = [[*xyz, -0.5, 100.0, noise, 255.0] for xyz in saved]
            fields |= {"numDetectedPoints": len(cloud)} if cloud else {}
            entries.append(
                {"timestamp": 1.7e12 + 55 * number + rng.normal(0, 20), "frameData": fields}
            )
        content = {"cfg": CFG, "demo": "3D People Tracking", "device": "xWR6843", "data": entries}
        (folder / f"replay_{file + 1}.json").write_text(json.dumps(content))
    return expected


@pytest.mark.parametrize(
    ("is_displayed", "on_grid"),
    [
        (lambda i: i < 3, True),
        (lambda i: i < 3, False),
        (lambda i: True, True),
        (lambda i: False, True),
        (lambda i: i % 2, True),
    ],
)
def test_mixed_axes_all_come_out_in_the_sensors(tmp_path, is_displayed, on_grid):
    expected = record(tmp_path, is_displayed, on_grid)
    recording = data_pipeline.read(tmp_path)
    np.testing.assert_allclose(recording.points, [[*xyz, -0.5, 20] for xyz in expected], atol=1e-5)
    np.testing.assert_allclose(recording.time_s, 0.055 * np.arange(44))
    assert (recording.format, recording.mounting) == ("ti_visualizer", Mounting(2, 15, 10))
    assert any("inferred" in note for note in recording.notes) != on_grid


def test_flags_change_the_mounting_and_not_the_points(tmp_path):
    expected = record(tmp_path, lambda i: i < 3, noise=40.0, files=1)
    recording = data_pipeline.read(tmp_path / "replay_1.json", height=1.0)
    np.testing.assert_allclose(recording.points, [[*xyz, -0.5, 100] for xyz in expected], atol=1e-5)
    assert (recording.mounting, recording.lengths.tolist()) == (Mounting(1, 15, 10), [0, 1, 2, 0])


def test_frames_that_failed_are_counted(tmp_path):
    frames = [{}, {"error": 3, "frameNum": 1}, {"error": 0, "frameNum": 2}]
    data = [{"timestamp": 0, "frameData": fields} for fields in frames]
    (tmp_path / "a.json").write_text(json.dumps({"cfg": CFG, "data": data}))
    recording = data_pipeline.read(tmp_path / "a.json")
    assert (len(recording), recording.losses) == (1, {"damaged frames": 2})


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text[:-9], "cut off"),
        (lambda text: "[" * 100_000, "not JSON"),
        (lambda text: "[1]", "no list named 'data'"),
        (lambda text: text.replace('"cfg"', '"c"'), "named 'cfg'"),
        (lambda text: text.replace("frameNum", "n"), "entry 1.*frameNum"),
        (lambda text: text.replace("-0.5, 100.0, ", ""), "entry 1.*rows of 7"),
        (lambda text: text.replace("55.00", "50"), "another cfg"),
    ],
)
def test_faults_are_named(tmp_path, edit, message):
    record(tmp_path, lambda i: i < 3, files=2)
    path = tmp_path / "replay_2.json"
    path.write_text(edit(path.read_text()))
    with pytest.raises(InputError, match=f"replay_2.json.*{message}"):
        data_pipeline.read(tmp_path)
