from dataclasses import replace

import numpy as np
import pytest

import data_pipeline
from data_pipeline.captures.sense import corrected
from data_pipeline.datasets import mmpose_nlp
from data_pipeline.errors import InputError
from data_pipeline.mounting import Mounting
from data_pipeline.options import Options
from data_pipeline.records import TI_CHANNELS, Recording
from data_pipeline.simulate.motion import ACTIVITIES
from data_pipeline.simulate.scenes import radar_for, simulate_activity
from data_pipeline.simulate.settings import Radar
from data_pipeline.skeletons import MARS_19
from data_pipeline.store import summary
from tests.support.conventions import AXES, advised, save, scaled, table_of, turned
from tests.support.recordings import part
from tests.support.wire import floats

# A bin of Doppler is c / (2 x 60 GHz x 3 transmitters x 400 us x 16 loops).
CFG = """channelCfg 15 7 0
profileCfg 0 60 343 7 57 0 0 70 1 256 5209 0 0 30
chirpCfg 0 0 0 0 0 0 0 1
chirpCfg 1 1 0 0 0 0 0 2
chirpCfg 2 2 0 0 0 0 0 4
frameCfg 0 2 16 0 100 1 0
"""
BIN_MPS = 0.1301


def walker(frames=40, points=12, speed=0.8, beside=0.3, size=(0.1, 0.1, 0.4)):
    """Goes away from 1.5 m, at 10 Hz."""
    rng, numbers = np.random.default_rng(0), np.arange(frames)
    xyz = rng.normal((beside, 1.5, 0), size, (frames * points, 3))
    xyz[:, 1] += np.repeat(numbers, points) / 10 * speed
    doppler = speed * xyz[:, 1] / np.linalg.norm(xyz, axis=1) + rng.normal(0, 0.35, len(xyz))
    rows = np.column_stack([xyz, doppler, rng.uniform(12, 26, len(xyz)).round(1)]).astype("f")
    lengths = np.full(frames, points)
    return Recording("walker", rows, lengths, numbers, numbers / 10, TI_CHANNELS, 10, "db")


WALKER = walker()
CLEAN = table_of(WALKER)


@pytest.fixture
def read(tmp_path):
    return lambda table, **flags: data_pipeline.read(save(tmp_path / "a.csv", table), **flags)


def assert_clean(recording, clean=WALKER, atol=1e-4):
    np.testing.assert_allclose(recording.points[:, :4], clean.points[:, :4], atol=atol)


def refusal(read, table, **flags):
    with pytest.raises(InputError, match=r"a\.csv: .*--as_is") as error:
        read(table, **flags)
    return str(error.value)


@pytest.mark.parametrize("axes", list(AXES)[1:])
def test_other_axes_are_refused_with_the_flag_that_mends_them(read, axes):
    table = turned(CLEAN, axes)
    assert_clean(read(table, **advised(refusal(read, table), {"axes": axes})))
    np.testing.assert_allclose(read(table, as_is=True).points[:, 1], table["Y"], atol=1e-5)


@pytest.mark.parametrize(
    ("lengths", "doppler", "words"),
    [(1000, 1, "millimetres"), (1, 100, "cm/s"), (1, 1000, "mm/s"), (1000, -100, "reversed")],
)
def test_what_is_clear_is_corrected_with_a_note(read, lengths, doppler, words):
    recording = read(scaled(CLEAN, lengths, doppler))
    assert_clean(recording)
    assert words in " ".join(recording.notes)


@pytest.mark.parametrize(
    ("lengths", "doppler", "truth"),
    [
        (100, 100, {"unit": "cm"}),
        (1 / 0.0254, 1, {"unit": "in"}),
        (1, 3.6, {"doppler_unit": "km/h"}),
    ],
)
def test_what_is_unclear_is_refused(read, lengths, doppler, truth):
    table = scaled(CLEAN, lengths, doppler)
    assert_clean(read(table, **advised(refusal(read, table), truth)))


def test_one_refusal_names_every_doubt(read):
    still = walker(frames=5)
    table = turned(scaled(table_of(still), 100, 1000), "right,up,ahead")
    truth = {"unit": "cm", "axes": "right,up,ahead", "doppler_unit": "mm/s"}
    assert_clean(read(table, **advised(refusal(read, table), truth)), still)


def test_a_sign_that_the_motion_only_hints_at_is_asked_for(read):
    brief = walker(frames=14)
    table = scaled(table_of(brief), doppler=-1)
    assert "--doppler_sign towards" in refusal(read, table)
    assert_clean(read(table, doppler_sign="towards"), brief)
    kept = read(scaled(CLEAN, doppler=-1), doppler_sign="away")
    np.testing.assert_allclose(kept.points[:, 3], -CLEAN["Doppler"])


@pytest.mark.parametrize("signed", [True, False])
def test_doppler_as_bin_numbers(read, tmp_path, signed):
    bins = np.round(CLEAN["Doppler"] / BIN_MPS)
    assert bins.min() < 0
    table = CLEAN | {"Doppler": bins if signed else bins % 2**16}
    assert all(flag in refusal(read, table) for flag in ("--cfg", "--doppler_unit", "--without"))
    (cfg := tmp_path / "radar.cfg").write_text(CFG)
    for flags in ({"cfg": cfg}, {"cfg": cfg, "doppler_unit": "bins"}, {"doppler_unit": BIN_MPS}):
        assert_clean(read(table, **flags), atol=0.6 * BIN_MPS)
    assert read(table, without="doppler").channels == ("x", "y", "z")
    with pytest.raises(InputError, match="size of a bin"):
        read(table, doppler_unit="bins")


def test_doppler_that_is_always_zero_is_no_doppler(read, tmp_path):
    packets = (floats(frame.number, frame.points * (1, 1, 1, 0, 1)) for frame in WALKER)
    (tmp_path / "a.bin").write_bytes(b"".join(packets))
    damaged = CLEAN | {"Doppler": np.where(np.arange(480) == 7, 3.0, 0)}
    for recording in (data_pipeline.read(tmp_path / "a.bin"), read(damaged)):
        assert "doppler" not in recording.channels
        assert "Doppler is left out" in recording.notes[-1]


@pytest.mark.parametrize("column", ["X", "Y", "Z", "Doppler"])
@pytest.mark.parametrize("value", [-4.5e33, 9000, np.nan])
def test_one_wild_point_is_left_out(read, column, value):
    table = table_of(walker(10, 6))
    table[column][14] = value
    recording = read(table)
    assert (len(recording), len(recording.points)) == (10, 59)
    assert (recording.losses, recording.notes) == ({"invalid points": 1}, ())


@pytest.mark.parametrize(("factor", "wild"), [(1, 912.3), (1, -1e9), (10, 65535.5)])
def test_one_wild_snr_does_not_decide_the_scale(read, factor, wild):
    short = walker(10, 6)
    snr = (short.points[:, 4].astype(float) * factor).round(1)
    snr[14] = wild
    recording = read(table_of(short) | {"SNR": snr})
    assert (recording.intensity, recording.losses) == ("db", {"damaged intensities": 1})
    np.testing.assert_allclose(*(np.delete(r.points[:, 4], 14) for r in (recording, short)), 1e-5)
    assert 12 < recording.points[14, 4] < 26
    assert read(table_of(short) | {"SNR": snr}, without="intensity").intensity is None


def test_one_wild_height_does_not_hide_a_flat_cloud(read):
    recording = read(CLEAN | {"Z": np.where(np.arange(480) == 7, 3.0, 0)})
    assert "sigProcChainCfg" in summary.of_recording(recording)["warnings"][0]


@pytest.mark.parametrize(
    "flags",
    [
        {"axes": "x,y,z"},
        {"axes": "right,left,up"},
        {"axes": "right,ahead"},
        {"doppler_unit": "knots"},
        {"doppler_unit": "0"},
        {"doppler_sign": "-1"},
        {"without": "z"},
    ],
)
def test_a_wrong_flag_is_named(flags):
    with pytest.raises(InputError, match=f"--{next(iter(flags))}"):
        Options(**flags)


def assert_untouched(recording):
    """Whole and in short cuts, as a file that says nothing of its radar."""
    whole, rate = replace(recording, format="csv", mounting=None), recording.frame_rate
    middle = len(whole) // 2
    for cut in (whole, part(whole, 0, round(rate)), part(whole, middle, middle + round(4 * rate))):
        found = corrected(cut, Options())
        assert (found.notes, found.losses) == (cut.notes, cut.losses), recording.name
        np.testing.assert_array_equal(found.points, cut.points)


def test_real_captures_are_untouched(real_data, real_mars, mars_capture):
    for path in (mars_capture, *real_data.glob("radhar/*.txt"), *real_data.glob("ti_rosbag/*.bag")):
        assert_untouched(data_pipeline.read(path, as_is=True))
    for recording in (*real_mars.recordings, *mmpose_nlp.read(real_data / "mmpose_nlp").recordings):
        assert_untouched(recording)


@pytest.mark.parametrize("degrees", [-65, 50])
def test_a_real_person_off_to_one_side_is_untouched(real_mars, degrees):
    recording = part(real_mars.recordings[5], 0, 100)
    points = recording.points.copy()
    points[:, 0] += 1.9 * np.tan(np.radians(degrees))
    assert_untouched(replace(recording, points=points))


def test_many_simulated_radars_are_untouched():
    rng = np.random.default_rng(0)
    for seed, activity in enumerate([*ACTIVITIES[::4], "pace", "lie_down", "lie_on_side"]):
        radar = replace(radar_for(activity, rng), doppler_sign=1)
        if seed % 3 == 2:
            radar = replace(radar, mounting=Mounting(2.9, 90))
        assert_untouched(simulate_activity(activity, 6, radar, MARS_19, seed))


@pytest.mark.parametrize("top_mps", [0.32, 0.7, 1.0])
def test_doppler_that_wraps_is_not_reversed(top_mps):
    radar = Radar(max_speed_mps=top_mps, doppler_step_mps=top_mps / 8)
    assert_untouched(simulate_activity("pace", 10, radar, MARS_19, 1))
    fast = walker(speed=1.3)
    fast.points[:, 3] = (fast.points[:, 3] + top_mps) % (2 * top_mps) - top_mps
    assert_untouched(fast)


def test_what_is_wide_or_still_is_untouched():
    assert_untouched(walker(speed=0, size=(0.45, 0.1, 0.08)))  # Lying across the view.
    abreast = walker(points=24, size=(0.1, 0.1, 0.18))
    abreast.points[::2, 0] -= 0.9
    assert_untouched(abreast)
    wall = np.tile(
        np.float32([(2, 0.2, 0, 0, 20), (3, 0.3, 1, 0, 20), (2, 0.3, 1, 0, 9)]), (160, 1)
    )
    assert_untouched(replace(WALKER, points=wall))  # An empty room.


def test_a_long_capture_is_judged_where_something_moves():
    room = walker(2000, speed=0)
    room.points[:, 3] = 0
    room.points[12 * 1490 : 12 * 1530] = WALKER.points * (1, 1, 1, 100, 1)
    assert_clean(part(corrected(room, Options()), 1490, 1530))
