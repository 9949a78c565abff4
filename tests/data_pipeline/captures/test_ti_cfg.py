import re

import pytest

from data_pipeline.captures.ti_cfg import TiConfig, read_cfg
from data_pipeline.errors import InputError
from data_pipeline.mounting import Mounting
from tests.support.wire import CFG


@pytest.fixture
def read(tmp_path):
    def read_text(text, encoding="utf-8"):
        (tmp_path / "radar.cfg").write_bytes(text.encode(encoding))
        return read_cfg(tmp_path / "radar.cfg")

    return read_text


def test_real_files_agree_with_the_comments_of_tis_visualizer(real_data):
    paths = [path for path in real_data.glob("ti_cfg/*/*.cfg") if path.parent.name != "pymmw"]
    assert len(paths) == 9
    for path in paths:
        said, config = dict(re.findall(r"% (.*):(.*)", path.read_text())), read_cfg(path)
        assert 1000 / config.frame_rate == pytest.approx(float(said["Frame Duration(msec)"]))
        # One file's loops were doubled after the visualizer had written its comments.
        edited = 2 if "frameCfg 0 2 32" in path.read_text() else 1
        for value, name, tolerance in [
            (config.range_resolution_m, "Range Resolution(m)", 0.001),
            (config.doppler_step_mps * edited, "Radial velocity resolution(m/s)", 0.01),
            (config.max_speed_mps, "Maximum Radial Velocity(m/s)", 0.01),
        ]:
            assert value == pytest.approx(float(said[name]), abs=tolerance)
        assert 0.79 < float(said["Maximum unambiguous Range(m)"]) / config.max_range_m < 0.91
        has_elevation = "Elevation" in said["Azimuth Resolution(deg)"]
        assert (config.has_elevation, config.transmitters) == (has_elevation, 2 + has_elevation)
        assert (config.receivers, config.clutter_removal, config.mounting) == (4, False, None)


def test_pymmw_files_are_refused_by_name(real_data):
    paths = list(real_data.glob("ti_cfg/pymmw/*.cfg"))
    assert len(paths) == 14
    for path in paths:
        with pytest.raises(InputError, match="as pymmw writes"):
            read_cfg(path)


def test_steps_follow_the_fft_sizes(read):
    assert read(CFG).doppler_step_mps == pytest.approx(0.356, abs=1e-4)
    padded = read(CFG.replace(" 64 ", " 50 ").replace(" 32 ", " 20 "))
    assert padded.doppler_step_mps == read(CFG).doppler_step_mps
    assert (padded.range_step_m, padded.range_resolution_m) == pytest.approx((3 / 64, 3 / 50))


def test_low_power_files(read):
    text = (
        "channelCfg 7 3 0\nframeCfg 2 0 600 4 250 0\nclutterRemoval 1\nsensorPosition 0 0 1.9 5 20"
    )
    assert read(text) == TiConfig(
        frame_rate=4,
        receivers=3,
        transmitters=2,
        clutter_removal=True,
        mounting=Mounting(1.9, 20, 5),
    )


def test_subframes_add_up_to_a_frame(read):
    assert read("".join(f"subFrameCfg {i} 0 0 2 32 50 0 1 1 50\n" for i in (0, 1))).frame_rate == 10


def test_files_as_people_save_them(read):
    assert read("\ufeff" + CFG.replace("\n", " % note\r\n\r\n").replace(" ", " \t")) == read(CFG)
    assert read("% Tilted by 15°\n" + CFG, "cp1252") == read(CFG)


@pytest.mark.parametrize(
    "saved",
    [
        CFG.replace(" ", ","),
        CFG.replace(" ", ";").replace("\n", ";;\n;;;\n"),
        re.sub(r"(?m)^(\w.*)", r'"\1"', CFG),
        CFG.replace("\n", "; // note\n"),
        CFG.replace("\n", "\nDone\nmmwDemo:/>"),
        "My radar\r" + CFG.upper().replace("\n", "\r"),
    ],
    ids=["commas", "semicolons", "quotes", "as code", "console", "title and capitals"],
)
def test_other_separators_and_a_consoles_log(read, saved):
    assert read(saved) == read(CFG)


def test_an_xwrl6844_has_four_transmitters(read):
    config = read("channelCfg 153 255 0\nframeCfg 64 0 1358 1 100 0")
    assert (config.receivers, config.transmitters) == (4, 4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[metadata]\nname = x", "no frameCfg"),
        (CFG[:-8], "line 4.*frameCfg"),
        (CFG.replace(" 50 ", " 0 "), "line 4"),
        (CFG.replace(" 50 ", " 33,3 "), "line 4"),
        (CFG.replace(" 100 ", " nan "), "line 3"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(InputError, match=f"radar.cfg.*{message}"):
        read(text)
