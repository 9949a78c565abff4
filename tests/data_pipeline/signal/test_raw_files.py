import json
import struct
from dataclasses import replace

import numpy as np
import pytest

from data_pipeline.boards.presets import PRESETS, path_of
from data_pipeline.captures.ti_cfg import read_cfg
from data_pipeline.errors import InputError
from data_pipeline.signal.capture import RawOptions, open_capture
from data_pipeline.signal.settings import read_settings
from tests.support.adc import CASCADE, Sensor, at

SENSOR = Sensor()
FRAME_BYTES = 16 * 3 * 4 * 64 * 4


def numbered(sensor, numbers):
    return [sensor.echoes([], noise=0) + number for number in numbers]


def first_samples(capture):
    return [int(capture.cube(n)[-1, -1, -1].real) for n in range(capture.frames)]


def test_a_cut_off_file_gets_both_sizes_and_can_be_read_in_part(tmp_path):
    path = SENSOR.write(tmp_path, numbered(SENSOR, range(3)), stated_frames=3)
    path.write_bytes(path.read_bytes()[:-1456])
    with pytest.raises(InputError, match=r"has 146,000 .* 147,456 were expected.* stopped early"):
        open_capture(path)
    assert first_samples(open_capture(path, RawOptions(partial=True))) == [0, 1]


def test_real_samples_read_as_complex_are_named_as_the_cause(tmp_path):
    path = replace(SENSOR, real=True).write(tmp_path, numbered(SENSOR, range(4)))
    (tmp_path / "radar.cfg").write_text(SENSOR.cfg(frames=4))
    with pytest.raises(InputError, match=r"98,304 .* 196,608 .* real and complex"):
        open_capture(path)


@pytest.mark.parametrize(
    ("head", "message"),
    [
        (struct.pack("<7h", 1, 0, 1456, 0, 0, 0, 0), "header on every network packet"),
        (struct.pack("<Q", 0x0CDA0ADC0CDA0ADC), "header on every chirp"),
        (bytes([2, 1, 4, 3, 6, 5, 8, 7]), "w2b predict"),
        (b"", f"has 0 bytes of samples, and {FRAME_BYTES:,}"),
    ],
)
def test_other_kinds_of_file_are_named(head, message, tmp_path):
    path = SENSOR.write(tmp_path, [])
    path.write_bytes(head and head.ljust(FRAME_BYTES, b"\0"))
    with pytest.raises(InputError, match=message):
        open_capture(path, RawOptions(partial=True))


def test_a_frame_may_straddle_two_parts(tmp_path):
    path = SENSOR.write(tmp_path, numbered(SENSOR, range(12)), stated_frames=12)
    data, size = path.read_bytes(), FRAME_BYTES + 1000
    path.rename(tmp_path / "adc_data_Raw_0.bin")
    for i in range(12):
        (tmp_path / f"adc_data_{i}.bin").write_bytes(data[i * size : (i + 1) * size])
    assert first_samples(open_capture(tmp_path)) == list(range(12))
    with pytest.raises(InputError, match="first of several parts"):
        open_capture(tmp_path / "adc_data_0.bin")


def test_a_cascades_sets_are_joined_and_its_index_counts_the_frames(tmp_path):
    CASCADE.write(tmp_path, [])
    CASCADE.write_set(tmp_path, numbered(CASCADE, [0, 1]), 0, slack=200_000)
    CASCADE.write_set(tmp_path, numbered(CASCADE, [2]), 1)
    assert first_samples(open_capture(tmp_path / "master_0000_data.bin")) == [0, 1, 2]

    (tmp_path / "take.mmwave.json").write_text(json.dumps(replace(CASCADE, loops=4).studio()))
    with pytest.raises(InputError, match=r"master_0000_data.bin: has 196,608 .* 98,304 were"):
        open_capture(tmp_path)


def test_a_cascade_with_a_short_or_missing_file_is_refused(tmp_path):
    CASCADE.write(tmp_path, numbered(CASCADE, range(2)))
    path = tmp_path / "slave2_0000_data.bin"
    path.write_bytes(path.read_bytes()[:150_000])
    with pytest.raises(InputError, match=r"slave2_0000_data.bin: has 150,000 .* 196,608 were"):
        open_capture(tmp_path)
    assert open_capture(tmp_path, RawOptions(partial=True)).frames == 1
    path.unlink()
    with pytest.raises(InputError, match="lacks slave2_0000_data"):
        open_capture(tmp_path)


def test_swapped_i_and_q_are_noticed(tmp_path):
    path = SENSOR.write(tmp_path, [SENSOR.echoes([at(1.5, 0)])])
    assert "--iq_order iq" in open_capture(path, RawOptions(iq_order="qi")).notes[-1]
    assert "--iq_order" not in "".join(open_capture(path).notes)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("chirpCfg 1 1 0 0 0 0 0 4", "chirpCfg 1 1 0 0 0 0 0 5", "take turns"),
        ("chirpCfg 1 1 0 0 0 0 0 4", "chirpCfg 1 1 1 0 0 0 0 4", "mix profiles"),
        ("chirpCfg 1 1 0 0 0 0 0 4", "chirpCfg 1 1 0 9 0 0 0 4", "vary"),
        ("chirpCfg 1 1 0 0 0 0 0 4", "", "chirp 1 of the frame has no transmitter"),
        ("frameCfg", "% frameCfg", "has no frameCfg"),
        ("frameCfg 0 2 16", "frameCfg 0 2 1000000", "larger than the limit"),
        ("frameCfg 0 2 16", "frameCfg 0 999999999 16", "1 to 512 chirps"),
        (" 64 2000", " 63 2000", "even number"),
        (" 64 2000", " 64 fast", "line 5"),
        ("IWR1843", "Platform:xWR18xx_AOP", "does not know"),
        ("IWR1843", "IWR1642", "antennas that the iwr1642 lacks"),
    ],
)
def test_settings_that_cannot_be_processed_are_refused(old, new, message, tmp_path):
    path = SENSOR.write(tmp_path, numbered(SENSOR, [0]))
    (tmp_path / "radar.cfg").write_text(SENSOR.cfg().replace(old, new))
    with pytest.raises(InputError, match=message):
        open_capture(path)


@pytest.mark.parametrize("text", ["", "[]", '{"mmWaveDevices": [{}]}', '{"configUsed": "a"}'])
def test_json_that_is_not_studios_is_refused(text, tmp_path):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(InputError, match=r"a.json: .*\.mmwave\.json"):
        read_settings(tmp_path / "a.json")


def test_the_board_is_guessed_only_where_all_candidates_agree(tmp_path):
    path = Sensor("iwr1443", lanes=4).write(tmp_path / "a", numbered(SENSOR, [0]), "json")
    assert open_capture(path).layout.lanes == 4
    sensor = Sensor("iwr6843ods", ghz=60)
    with pytest.raises(InputError, match="Give --board"):
        open_capture(sensor.write(tmp_path / "b", numbered(sensor, [0]), "json"))


@pytest.mark.parametrize("name", [name for name in PRESETS if "wrl" not in name])
def test_our_own_cfg_files_name_their_boards(name):
    settings = read_settings(path_of(name))
    assert (settings.board, settings.q_first) == (name, True)


def test_real_cfg_files_agree_with_the_firmwares_figures(real_data):
    paths = [p for p in (real_data / "ti_cfg").rglob("*.cfg") if "pymmw" not in p.parts]
    assert len(paths) == 9
    for path in paths:
        settings, config = read_settings(path), read_cfg(path)
        chirps = settings.chirps
        assert (settings.board, len(chirps.transmitters)) == ("iwr1843", config.transmitters)
        np.testing.assert_allclose(chirps.range_step_m, config.range_resolution_m, rtol=1e-3)
        # The firmware takes the wavelength at the ramp's start, and not at its middle.
        np.testing.assert_allclose(chirps.doppler_step_mps, config.doppler_step_mps, rtol=0.035)


@pytest.mark.parametrize(
    ("comment", "board"),
    [
        ("IWR6843ISK-ODS", "iwr6843ods"),
        ("IWR6843AOP", "iwr6843aop"),
        ("Platform:xWR68xx_AOP", None),
    ],
)
def test_antennas_are_not_guessed_from_a_name_that_boards_share(comment, board, tmp_path):
    (tmp_path / "radar.cfg").write_text(SENSOR.cfg().replace("IWR1843", comment))
    assert read_settings(tmp_path / "radar.cfg").board == board
