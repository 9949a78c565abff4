import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import data_pipeline
from data_pipeline.store.heatmaps import HeatmapStore
from tests.support import w2b
from tests.support.adc import CASCADE, Sensor, at, brightest

SENSOR = Sensor(loops=32, idle=17)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_two_captures_give_both_views_that_prepare_reads(tmp_path, capsys):
    CASCADE.write(tmp_path / "h", [CASCADE.echoes([(1.5, 3, 0, 0.6, 100)])] * 3)
    CASCADE.write(tmp_path / "v", [CASCADE.echoes([(-0.7, 3, 0, -0.6, 100)])] * 4)
    assert w2b("process h --vertical v --out maps --json") == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["frames"], report["vertical"]["antennas_in_a_row"]) == (3, 86)
    assert brightest(tmp_path / "maps", 2, "hm_hori") == pytest.approx((1.5, 3), abs=0.05)
    assert brightest(tmp_path / "maps", 2, "hm_vert") == pytest.approx((-0.7, 3), abs=0.05)
    with np.load("maps/00000_radar.npz") as file:
        cells = file["hm_hori"]
    assert np.isnan(cells[:64]).all()  # Beyond this radar's 6 m.
    assert (cells[128:] > 0).all()

    assert w2b("prepare maps --format mmvr --frame_rate 10 --out data") == 0
    assert len(HeatmapStore(tmp_path / "data").manifest.recordings) == 1

    assert w2b("process --vertical v --vertical_flip x --frames 1:3 --gain 2 --out one") == 0
    assert brightest(tmp_path / "one", 1, "hm_vert") == pytest.approx((0.7, 3), abs=0.05)
    assert len(list(tmp_path.glob("one/*_radar.npz"))) == 2
    with np.load("one/00001_radar.npz") as one, np.load("maps/00001_radar.npz") as both:
        assert np.isnan(one["hm_hori"]).all()
        assert np.nanmax(one["hm_vert"]) == pytest.approx(2 * np.nanmax(both["hm_vert"]), rel=0.3)


def test_static_things_stay_in_maps_unless_removed(tmp_path):
    path = SENSOR.write(tmp_path, [SENSOR.echoes([(0, 2, 0, 0, 1000), (0, 4, 0, 1, 50)])])
    assert (
        w2b(f"process {path} --out kept") == w2b(f"process {path} --static remove --out cut") == 0
    )
    assert brightest(tmp_path / "kept", 0, "hm_hori")[1] == pytest.approx(2, abs=0.05)
    assert brightest(tmp_path / "cut", 0, "hm_hori")[1] == pytest.approx(4, abs=0.05)


def test_points_are_a_capture_that_the_other_commands_read(tmp_path):
    rng, frames = np.random.default_rng(0), []
    for number in range(20):  # A body walks away at 0.8 m/s, past a cupboard.
        places = rng.normal((0.3, 2 + 0.08 * number, 0), (0.15, 0.1, 0.4), (12, 3))
        body = [(*place, rng.normal(0.8, 0.5), 30) for place in places]
        frames.append(SENSOR.echoes([*body, at(5, -30, 0, 2000)], noise=10, seed=number))
    assert w2b(f"process {SENSOR.write(tmp_path, frames)} --out walk.csv") == 0

    recording = data_pipeline.read("walk.csv")
    assert (len(recording), recording.intensity, recording.notes) == (20, "db", ())
    assert recording.frame_rate == pytest.approx(10)
    assert np.median(recording.points[:, 3]) == pytest.approx(0.8, abs=0.2)
    assert w2b("inspect walk.csv") == w2b("prepare walk.csv --format capture --out data") == 0
    assert w2b("predict walk.csv --out poses.csv") == 0
    poses = np.genfromtxt("poses.csv", delimiter=",", names=True)
    assert poses["frame"][-1] == 19
    assert poses["spine_base_y"][-1] == pytest.approx(2 + 0.08 * 19, abs=0.3)


def test_a_vertical_radars_points_are_stood_up(tmp_path):
    path = SENSOR.write(tmp_path, [SENSOR.echoes([(0.8, 3, 0.4, 0, 100)])])
    assert w2b(f"process --vertical {path} --static keep --peaks --out corner.csv") == 0
    points = data_pipeline.read("corner.csv").points
    np.testing.assert_allclose(points[:, :3], [(-0.4, 3, 0.8)], atol=0.08)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--out maps", "Give a CAPTURE"),
        ("a --out a", "already exists"),
        ("a --out a.csv", "CFAR found no point"),
        ("a --out a.csv --false_alarm_rate 0", "must be from"),
        ("a --vertical a --out a.csv", "one radar"),
        ("a --out a.csv --calibration rig.json", "is for maps"),
        ("a --out maps --calibration rig.json", "rig.json: no such file"),
        ("a --out maps --channels a/radar.cfg", "not a whole MATLAB file"),
        ("a --out maps --vertical_flip x", "not given"),
        ("a --out maps --frames 5:", "covers frames 0 to 0"),
        ("a --out maps --frames 5", "as in 100:400"),
        ("a --vertical slow --out maps", "their frame rates differ"),
        ("a/radar.cfg --out maps", "not a raw capture"),
    ],
)
def test_a_refusal_is_one_message_and_leaves_nothing(line, message, tmp_path, capsys):
    SENSOR.write(tmp_path / "a", [SENSOR.echoes([], noise=0)])
    replace(SENSOR, period=200).write(tmp_path / "slow", [SENSOR.echoes([])])
    assert w2b(f"process {line}") != 0
    assert message in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "slow"]


@pytest.mark.parametrize("out", ["maps", "points.csv"])
def test_memory_does_not_grow_with_the_capture(out, tmp_path):
    def peak_bytes(name, frames):
        SENSOR.write(tmp_path / name, [SENSOR.echoes([at(2, 0, 1)])] * frames)
        tracemalloc.start()
        try:
            assert w2b(f"process {name} --out {name}/{out}") == 0
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak_bytes("imports", 1)
    assert peak_bytes("long", 40) < peak_bytes("short", 4) + 500_000  # The long one has 3.9 MB.
