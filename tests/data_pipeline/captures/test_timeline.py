import json
import threading

import numpy as np
import pytest

import data_pipeline
from data_pipeline.boards.pacing import replayed
from data_pipeline.errors import InputError
from data_pipeline.mounting import Mounting
from tests.support.wire import floats

OTHER_CFG = "% Platform:xWR18xx\nframeCfg 0 1 16 0 {} 1 0\nsensorPosition 1.8 0 10\n"


def cloud(seed):
    points = np.random.default_rng(seed).normal((0, 2, 0, 0), 0.3, (3, 4)).round(3)
    return [[*point, 12.0] for point in points.tolist()]


def clouds(seeds):
    return np.concatenate([cloud(seed) for seed in seeds])


@pytest.fixture
def read(tmp_path):
    def read_frames(numbers, times, seeds=None, **options):
        lines = ["x,y,z,doppler,snr,time" + (",frame" if numbers else "")]
        for i, time in enumerate(times):
            ends = [time, numbers[i]] if numbers else [time]
            lines += [",".join(map(str, row + ends)) for row in cloud(seeds[i] if seeds else i)]
        (tmp_path / "log.csv").write_text("\n".join(lines))
        return data_pipeline.read(tmp_path / "log.csv", **options)

    return read_frames


@pytest.fixture
def cfg(tmp_path):
    (tmp_path / "radar.cfg").write_text("frameCfg 0 2 32 0 100 1 0")
    return tmp_path / "radar.cfg"


def test_a_pause_outlasts_a_known_rate(read, cfg):
    ticks = np.r_[0:10, 90:100]
    stamps = 1.8e12 + 100 * ticks
    for recording in (
        read(None, stamps, cfg=cfg),
        read(None, stamps, frame_rate=10),
        read(range(20), stamps, cfg=cfg),  # A board that is stopped and started counts on.
    ):
        np.testing.assert_allclose(recording.time_s, ticks / 10)


def test_a_cycle_counter_that_wraps_tells_frames_apart(read):
    cycles = (4_200_000_000 + 20_000_000 * np.arange(10)) % 2**32
    with pytest.raises(InputError, match="--frame_rate"):
        read(None, cycles)
    recording = read(None, cycles, frame_rate=10)
    np.testing.assert_allclose(recording.time_s, np.arange(10) / 10)
    np.testing.assert_allclose(recording.points, clouds(range(10)))


@pytest.mark.parametrize(
    "times",
    [
        [f"15:{10 + n / 10:.1f}" for n in range(20)],
        [f"{'12:59:59' if n < 10 else '1:00:00'}.{n % 10}" for n in range(20)],
        [f"0 days 00:00:{n / 10:09.6f}" for n in range(20)],
        [round((59 + n / 10) % 60, 1) for n in range(20)],
        [7200 + n / 10 - 3600 * (n > 9) for n in range(20)],
        [0 if n == 7 else 1.8e9 + n / 10 for n in range(20)],
        [9e9 if n == 7 else n / 10 for n in range(20)],
    ],
    ids=["excel", "12 hours", "pandas", "seconds", "set back", "one low", "one high"],
)
def test_a_faulty_clock_is_mended(read, times):
    recording = read(range(20), times)
    np.testing.assert_allclose(recording.time_s, np.arange(20) / 10, atol=1e-5)
    np.testing.assert_allclose(recording.points, clouds(range(20)))


@pytest.mark.parametrize("options", [{}, {"frame_rate": 10}])
@pytest.mark.parametrize("second", [range(20), range(5, 25), range(-90, -70)])
def test_two_runs_stay_two_runs(read, second, options):
    numbers = [100 + n for n in (*range(20), *second)]
    recording = read(numbers, [n / 10 for n in range(20)] * 2, **options)
    np.testing.assert_allclose(recording.points, clouds(range(40)))
    np.testing.assert_allclose(np.diff(recording.time_s), [0.1] * 19 + [10] + [0.1] * 19)


@pytest.mark.parametrize("offset", [0, 0.04])
def test_two_runs_with_no_counter_stay_two_runs(read, offset):
    recording = read(None, [start + n / 10 for start in (0, offset) for n in range(20)])
    np.testing.assert_allclose(recording.points, clouds(range(40)))
    np.testing.assert_allclose(np.diff(recording.time_s), [0.1] * 19 + [10] + [0.1] * 19)


def test_tenths_of_a_second_give_a_rate_that_they_do_not_divide(read):
    recording = read(range(200), [f"15:{n / 8:04.1f}" for n in range(200)])
    assert recording.frame_rate == pytest.approx(8, rel=0.005)


def test_an_overlap_is_read_once(read):
    numbers = [*range(15), *range(12, 20)]
    recording = read(numbers, [n / 10 for n in numbers], numbers, frame_rate=10)
    np.testing.assert_allclose(recording.points, clouds(range(20)))
    assert (recording.time_s[-1], recording.losses) == (1.9, {"repeated frames": 3})


def test_a_frame_column_that_stands_still_gives_way_to_time(read):
    assert read([0] * 5, [0, 0.1, 0.2, 0.3, 0.4]).lengths.tolist() == [3] * 5


def test_whole_seconds_cannot_tell_frames_apart(read):
    times = [f"10:00:{n // 10:02}" for n in range(71)]
    with pytest.raises(InputError, match=r"whole seconds\. Add a column named 'Frame'"):
        read(None, times, frame_rate=10)
    np.testing.assert_allclose(read(range(71), times).time_s, np.arange(71) / 10)


def test_settings_that_contradict_the_capture_are_refused(read, cfg, tmp_path):
    times = np.arange(20) / 20
    with pytest.raises(InputError, match=r"20 Hz by its times.*radar.cfg.*--frame_rate 20\."):
        read(range(20), times, cfg=cfg)
    np.testing.assert_allclose(read(range(20), times, cfg=cfg, frame_rate=20).time_s, times)
    with pytest.raises(InputError, match="20 Hz by its cycle counter"):
        data_pipeline.read(walk(tmp_path), cfg=cfg)


def walk(folder, numbers=range(20), name="walk.dat"):
    packets = (floats(n, cloud(n), cycles=n * 10**7) for n in numbers)
    (folder / name).write_bytes(b"".join(packets))
    return folder / name


@pytest.mark.parametrize(
    ("name", "text", "mounting"),
    [
        ("other.cfg", OTHER_CFG.format(71.429), None),
        ("other.cfg", OTHER_CFG.format(55).replace("18xx", "68xx"), None),
        ("other.cfg", OTHER_CFG.format(50), None),
        ("other.cfg", OTHER_CFG.format(50).replace("18xx", "64xx"), Mounting(1.8, 10)),
        ("walk.cfg", OTHER_CFG.format(50), Mounting(1.8, 10)),
    ],
)
def test_a_cfg_beside_a_capture_has_to_fit_its_packets(tmp_path, name, text, mounting):
    (tmp_path / name).write_text(text)
    recording = data_pipeline.read(walk(tmp_path))
    assert (recording.frame_rate, recording.mounting) == (20, mounting)
    assert ("is not used" in recording.notes[0]) == (mounting is None)


def replay(folder, numbers, name):
    frames = [{"frameNum": n, "pointCloud": [[*row, 40, 255] for row in cloud(n)]} for n in numbers]
    content = {"cfg": ["frameCfg 0 2 32 0 50 1 0"], "data": [{"frameData": f} for f in frames]}
    (folder / name).write_text(json.dumps(content))


@pytest.mark.parametrize(
    ("write", "name"), [(walk, "pHistBytes_{}.bin"), (replay, "replay_{}.json")]
)
def test_pieces_that_are_renamed_repeated_or_misnumbered(tmp_path, write, name):
    def check(losses):
        recording = data_pipeline.read(tmp_path)
        np.testing.assert_allclose(recording.points, clouds(range(20)))
        np.testing.assert_allclose(recording.time_s, np.arange(20) / 20)
        assert recording.losses == losses

    write(tmp_path, range(5), name.format(1))
    write(tmp_path, range(5, 10), name.format("2 (1)"))
    write(tmp_path, range(15, 20), "Copy of " + name.format(3))
    write(tmp_path, range(10, 15), name.format("4 - Copy"))
    write(tmp_path, range(10, 15), name.format(4))
    check({})
    write(tmp_path, range(13, 15), stray := "last" + name[name.index(".") :])
    with pytest.raises(InputError, match=f"{stray}.*Name it like"):
        data_pipeline.read(tmp_path)
    (tmp_path / stray).rename(tmp_path / name.format(6))
    check({"repeated frames": 2, "missing pieces": 1})
    write(tmp_path, range(50, 55), name.format(2))
    with pytest.raises(InputError, match="two captures"):
        data_pipeline.read(tmp_path)


class Waits(threading.Event):
    longest_s = 0.0

    def wait(self, timeout=None):
        self.longest_s = max(self.longest_s, timeout)
        return False


def test_a_replay_does_not_sleep_through_a_year(read, caplog):
    recording, stop = read(range(6), [0, 0.1, 0.2, 31536000.3, 31536000.4, 31536000.5]), Waits()
    with caplog.at_level("INFO", "absl"):
        times = [frame.time_s for frame in replayed(recording, 1, stop)]
    assert times == recording.time_s.tolist()
    assert 0.5 < stop.longest_s < 2
    assert "gap of 31536000.1 s" in caplog.text
