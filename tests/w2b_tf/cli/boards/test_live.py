"""`w2b live` with the shipped model, against `w2b predict` on the same bytes."""

import csv
import itertools
import json
import signal
import socket
import time
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

import w2b_tf
from data_pipeline.mounting import Mounting
from tests.support import w2b, wire
from tests.support.live import random_clouds, started, wait_until
from tests.support.played_board import simulated_clouds
from w2b_tf.inference.estimator import Estimator

CLOUDS = simulated_clouds()[:40]
TENTH_MM = 1e-4


def poses_in(text):
    """By frame, time, person and state."""
    return {
        (line["frame"], round(line["time_s"], 3), person["id"], person["state"]): list(
            person["joints"].values()
        )
        for line in map(json.loads, text.splitlines())
        for person in line["people"]
    }


def untimed(text):
    return [json.loads(line) | {"unix_time_s": None} for line in text.splitlines()]


def predicted(capture, flags=""):
    assert w2b(f"predict {capture} --out poses.csv --overwrite {flags}") == 0
    with Path("poses.csv").open() as file:
        return {
            (int(r["frame"]), round(float(r["time_s"]), 3), int(r["person"]), r["state"]): (
                np.reshape(
                    [float(v) for k, v in r.items() if k[-2:] in ("_x", "_y", "_z")], (-1, 3)
                )
            )
            for r in csv.DictReader(file)
        }


def assert_same(found, expected):
    assert list(found) == list(expected)
    assert len(found) >= 25
    np.testing.assert_allclose([*found.values()], [*expected.values()], rtol=0, atol=TENTH_MM)


@pytest.fixture
def live(capsys):
    def live(flags):
        capsys.readouterr()
        assert w2b(f"live {flags}") == 0
        return capsys.readouterr().out

    return live


@pytest.mark.parametrize("firmware", ["iwr6843aop", "iwr1443"])
def test_a_board_gives_what_predict_does_from_its_recording(plug_in, live, firmware):
    troubled = [*CLOUDS[:15], None, None, wire.MAGIC + bytes(50), [], *CLOUDS[19:]]
    if firmware != "iwr1443":
        troubled[25] = [*troubled[25], [np.nan, 2, 0, 0, 9]]
    board = plug_in(troubled, firmware)
    lines = live(f"{board.flags} --board {firmware} --frames 37 --every_frame --record a.w2b")
    assert [json.loads(line)["frame"] for line in lines.splitlines()] == [
        *range(1, 16),
        *range(19, 41),
    ]
    assert not board.is_running
    assert_same(poses_in(lines), predicted("a.w2b"))
    assert untimed(live("a.w2b --speed inf")) == untimed(lines)


def test_lines_carry_the_unix_time_at_which_their_frames_arrived(plug_in, live, monkeypatch):
    def times_in(flags):
        return [json.loads(line)["unix_time_s"] for line in live(flags).splitlines()]

    def step(*arguments):
        if sent:  # Not while the model is warmed up.
            time.sleep(0.2)
            steps.append(time.time())
        return real_step(*arguments)

    board, sent, steps, real_step = plug_in(CLOUDS[:5]), [], [], Estimator.step
    board.on_last_byte = lambda number: sent.append(time.time())
    with monkeypatch.context() as slowed:
        slowed.setattr(Estimator, "step", step)
        arrived = times_in(f"{board.flags} --frames 5 --every_frame --record a.w2b")
    assert (np.array(sent) <= arrived).all()
    assert arrived[-1] < steps[-2], "a frame that has to wait keeps its time"
    began = time.time()
    replayed = times_in("a.w2b --every_frame")
    assert (np.array(replayed) >= began + 0.14 * np.arange(5)).all()
    assert replayed[-1] <= time.time()


def test_from_a_board_through_record_live_and_serve_to_the_joints_of_predict(plug_in, live):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    mounting, server = "--height 1.1 --tilt 4", f"--server http://127.0.0.1:{port}"
    with started(f"serve --port 0 --rest_api_port {port}") as serving:
        assert w2b(f"record {plug_in(CLOUDS).flags} {mounting} --frames 40 --out a.w2b") == 0
        expected = predicted("a.w2b")
        assert any("REST:" in line for line in serving.stdout), serving.stderr.read()
        for where in ("", server):
            board = f"{plug_in(CLOUDS).flags} {mounting} --frames 40"
            assert_same(poses_in(live(f"{board} --every_frame {where}")), expected)
        assert_same(poses_in(live(f"a.w2b --speed inf {server}")), expected)


def test_height_and_tilt_are_undone(plug_in, live):
    def seen_from(height_m, x, y, z, *rest):
        """By a radar that points 20 degrees down, and not by a level one at 0.95 m."""
        z, cos, sin = z + 0.95 - height_m, np.cos(np.radians(20)), np.sin(np.radians(20))
        return [x, y * cos - z * sin, y * sin + z * cos, *rest]

    def poses_from(height_m, more=""):
        board = plug_in([[seen_from(height_m, *row) for row in cloud] for cloud in CLOUDS])
        return poses_in(live(f"{board.flags} {flags} --height {height_m} --tilt 20 {more}"))

    flags = "--frames 40 --every_frame"
    level = poses_in(live(f"{plug_in(CLOUDS).flags} {flags} --height 0.95"))
    low, high = poses_from(1.5), poses_from(2.2, "--record a.w2b")
    assert list(high) == list(low) == list(level)
    lower = np.subtract(seen_from(2.2, 0, 0, 0), seen_from(1.5, 0, 0, 0))
    assert np.median(np.abs(np.subtract([*high.values()], [*low.values()]) - lower)) < 1e-3
    # The model is told the tilt, since it changes which parts of a body shine.
    expected = [[seen_from(2.2, *joint) for joint in pose] for pose in level.values()]
    assert np.median(np.abs(np.subtract([*high.values()], expected))) < 0.04
    assert_same(high, predicted("a.w2b"))


def test_room_coordinates_have_the_floor_at_0(plug_in, live):
    flags = "--frames 40 --every_frame --height 0.95 --room --record a.w2b"
    poses = poses_in(live(f"{plug_in(CLOUDS).flags} {flags}"))
    assert abs(np.median(np.array([*poses.values()])[..., 2].min(axis=1))) < 0.15
    assert_same(poses, predicted("a.w2b", "--room"))


def test_a_board_unplugged_and_back_still_gives_what_predict_does(plug_in):
    board = plug_in(CLOUDS[:20])
    with started(f"live {board.flags} --every_frame --record a.w2b") as process:
        lines = list(itertools.islice(process.stdout, 20))
        board.unplug()
        assert any("the board is gone" in note for note in process.stderr)
        board.clouds = iter(CLOUDS[20:])
        board.plug_in()
        lines += itertools.islice(process.stdout, 20)
        process.send_signal(signal.SIGTERM)
        assert process.wait(120) == 0
    assert not board.is_running
    assert_same(poses_in("".join(lines)), predicted("a.w2b"))


def test_a_slow_reader_gets_new_frames_and_one_that_leaves_stops_the_sensor(plug_in):
    board = plug_in(itertools.cycle(CLOUDS), is_paced=True)
    with started(f"live {board.flags} --record a.w2b") as process:
        wait_until(lambda: board.sent >= 30)
        numbers = [json.loads(line)["frame"] for line in itertools.islice(process.stdout, 18)]
        assert numbers[-1] >= 30
        process.stdout.close()
        notes = process.stderr.read()
        assert process.wait(120) == 141
    assert "Frames are being dropped" in notes
    assert "Error" not in notes
    assert not board.is_running


def test_any_capture_is_replayed(plug_in, live):
    rows = [(i, i / 10, *row) for i, cloud in enumerate(CLOUDS) for row in cloud]
    np.savetxt("a.csv", rows, "%.4f", ",", header="frame,time,x,y,z,doppler,snr", comments="")
    assert_same(poses_in(live("a.csv --speed 20 --every_frame")), predicted("a.csv"))
    lines = live("a.csv --speed inf --seconds 0.95 --angles").splitlines()
    assert len(lines) == 10
    assert "left_knee_flexion" in json.loads(lines[-1])["people"][0]["angles"]


def test_it_says_why_there_is_nobody(plug_in, said):
    board = plug_in([[[x, y, 0, *rest] for x, y, _, *rest in cloud] for cloud in CLOUDS])
    assert w2b(f"live {board.flags} --frames 40 --every_frame") == 0
    text = said()
    assert "The cloud is flat" in text
    assert "Nobody so far" in text


def test_the_viewer_is_shown_each_frame_and_prints_nothing_among_the_lines(
    plug_in, live, monkeypatch
):
    pytest.importorskip("viser")
    from w2b_tf.viz.viewer import Viewer

    shown, show = [], Viewer.show

    def watched(viewer, frame, people):
        shown.append((frame.number, len(people), viewer._mounting))
        show(viewer, frame, people)

    monkeypatch.setattr(Viewer, "show", watched)
    flags = "--frames 10 --every_frame --view --view_port 0 --height 1"
    lines = map(json.loads, live(f"{plug_in(CLOUDS).flags} {flags}").splitlines())
    assert shown == [(line["frame"], len(line["people"]), Mounting(1)) for line in lines]
    assert len(shown) == 10


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("a.csv --record a.w2b", "--record is only for a board"),
        ("--speed 2", "--speed is only for replaying"),
        ("a.csv --speed 0", "must be positive"),
        ("--cfg a.cfg --board iwr1843", "Give it or --cfg"),
        ("/dev/null", "is a port, not a capture"),
    ],
)
def test_flags_that_do_not_go_together_are_refused(plug_in, said, flags, cause):
    assert w2b(f"live {flags}") in (1, 2)
    assert cause in said()


def test_the_python_iterator_reads_a_board_and_stops_it_when_left(plug_in):
    board = plug_in([wire.floats(i, cloud) for i, cloud in enumerate(random_clouds(20))])
    ports = dict(zip(("command_port", "data_port"), board.flags.split()[1::2], strict=True))
    seen = w2b_tf.live(estimator=w2b_tf.load(), every_frame=True, **ports)
    assert [len(frame.points) for frame, _ in islice(seen, 5)] == [0, 3, 6, 2, 5]
    seen.close()
    assert board.heard[-1] == "sensorStop"
