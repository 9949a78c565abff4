"""What each of TI's firmwares insists on, against a played board that insists on it too."""

import itertools
from pathlib import Path

import numpy as np
import pytest
import serial

import data_pipeline
from data_pipeline.boards import dialogue, presets, running
from tests.support import w2b
from tests.support.played_board import FIRMWARE, TRACKERS
from tests.w2b_tf.cli.boards.test_record import (
    CFG,
    CLOUDS,
    COMMANDS,
    CP2105,
    QUESTIONS,
    XDS110,
    assert_holds,
    cfg_with,
    on_usb,
    ports_of,
)

RECORD = "record --overwrite --out a.w2b"
CROWD = [[0.5, 2, 0.25, 0, 20]] * 500
# In the form of TI's own files: no statistics, and the rate changes before the last line.
LOW_POWER_CFG = """sensorStop 0
channelCfg 7 3 0
chirpComnCfg 16 0 0 128 4 28 0
chirpTimingCfg 6 32 0 40 60.5
frameCfg 2 0 200 64 50 0
antGeometryCfg 0 0 1 1 0 2 0 1 1 2 0 3 2.418 2.418
guiMonitor 1 0 0 0 0 0 0 0 0 0 0
sigProcChainCfg 32 8 1 2 8 8 1 0.3
cfarCfg 2 8 4 3 0 12.0 0 0.5 0 1 1 1
baudRate 1250000
aoaFovCfg -70 70 -40 40
rangeSelCfg 0.1 10.0
clutterRemoval 1
compRangeBiasAndRxChanPhase 0 1 0 -1 0 1 0 -1 0 1 0 -1 0
adcLogging 0
lowPowerCfg 0
factoryCalibCfg 1 0 40 0 0x1ff000
sensorStart 0 0 0 0
"""


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(dialogue, "GREETING_S", 0.5)
    monkeypatch.setattr(running, "MEASURE_S", 1.5)


def tracking_cfg(name="iwr6843isk"):
    return (presets.FOLDER / f"{name}_tracking.cfg").read_text()


def streaming(plug_in, firmware, cfg, **keywords):
    board = plug_in(itertools.cycle(CLOUDS), firmware, is_paced=True, **keywords)
    board.set_up(cfg)
    return board


def assert_is_part_of_the_stream(rate):
    recording = data_pipeline.read("a.w2b")
    assert recording.frame_rate == pytest.approx(rate, rel=0.05)
    assert recording.lengths.tolist() == [
        len(CLOUDS[(number - 1) % len(CLOUDS)]) for number in recording.frame_numbers
    ]
    assert len(recording) == 5


@pytest.mark.parametrize("name", ["iwr6843isk", "iwr6843aop", "iwr6843ods"])
def test_boards_that_share_a_name_are_asked_about_once(plug_in, said, monkeypatch, name):
    board = plug_in(CLOUDS, name)
    on_usb(monkeypatch, (CP2105, "00/A", ports_of(board)))
    assert w2b(f"{RECORD} --frames 1") == 1
    assert "iwr6843aop or iwr6843ods" in said()
    assert set(board.heard) <= QUESTIONS
    assert w2b(f"{RECORD} --frames 20 --board {name}") == 0
    assert_holds("a.w2b", CLOUDS)
    for ports in ("", board.flags):
        board.clouds = iter(CLOUDS)
        assert w2b(f"{RECORD} --frames 20 {ports}") == 0
        assert_holds("a.w2b", CLOUDS)
    on_usb(monkeypatch, (CP2105, "00/B", ports_of(plug_in(CLOUDS, name))))
    assert w2b(f"{RECORD} --frames 20") == 1


def test_a_wrong_answer_gives_wrong_angles_and_can_be_put_right(plug_in, monkeypatch):
    board = plug_in(CLOUDS, "iwr6843ods")
    on_usb(monkeypatch, (CP2105, "A", ports_of(board)))
    assert w2b(f"{RECORD} --frames 20 --board iwr6843aop") == 0
    with pytest.raises(AssertionError):
        assert_holds("a.w2b", CLOUDS)
    for flag in ("--board iwr6843ods", ""):
        board.clouds = iter(CLOUDS)
        assert w2b(f"{RECORD} --frames 20 {flag}") == 0
        assert_holds("a.w2b", CLOUDS)


def test_an_answer_that_cannot_be_kept_still_counts(plug_in, said, monkeypatch):
    Path("config").write_text("not a folder")
    on_usb(monkeypatch, (CP2105, "A", ports_of(plug_in(CLOUDS, "iwr6843ods"))))
    assert w2b(f"{RECORD} --frames 20 --board iwr6843ods") == 0
    assert "not remembered" in said()


@pytest.mark.parametrize("name", ["iwr6843aop", "iwr6843ods"])
def test_the_isks_firmware_is_refused_on_other_antennas(plug_in, said, name):
    assert w2b(f"{RECORD} {plug_in(CLOUDS, 'iwr6843isk').flags} --board {name} --frames 1") == 1
    assert "Flash" in said()


@pytest.mark.parametrize("name", [name for name in FIRMWARE if FIRMWARE[name].sdk[0] == 3])
def test_the_fullest_frames_do_not_halt_the_firmware(plug_in, said, name):
    board = plug_in([CROWD] * 3, name)
    assert w2b(f"{RECORD} {board.flags} --board {name} --frames 3 --seconds 2") == 0
    assert_holds("a.w2b", [CROWD] * 3)
    assert "halts" not in said()


def test_a_cfg_that_could_halt_it_is_told_a_period_that_cannot(plug_in, said):
    flags = f"{plug_in([CROWD] * 3).flags} --frames 3 --seconds 0.5"
    assert w2b(f"{RECORD} {flags} {cfg_with(' 140 1 0', ' 100 1 0')}") == 0
    assert_holds("a.w2b", [CROWD])
    period = said().split("5th number ")[1].split(",")[0]
    flags = f"{plug_in([CROWD] * 3).flags} --frames 3 --seconds 2"
    assert w2b(f"{RECORD} {flags} {cfg_with(' 140 1 0', f' {period} 1 0')}") == 0
    assert_holds("a.w2b", [CROWD] * 3)


@pytest.mark.parametrize("name", TRACKERS)
def test_people_tracking_gets_the_cfg_for_its_antennas(plug_in, said, name):
    board = plug_in(CLOUDS, TRACKERS[name])
    assert w2b(f"{RECORD} {board.flags} --frames 1") == 1
    assert "--board iwr6843isk or iwr6843aop or iwr6843ods" in said()
    assert w2b(f"{RECORD} {board.flags} --frames 20 --board {name}") == 0
    recording = data_pipeline.read("a.w2b")
    expected = np.array(list(itertools.chain(*CLOUDS)))
    np.testing.assert_allclose(recording.points[:, :4], expected[:, :4], atol=0.03)
    assert (recording.frame_rate, recording.mounting) == (10, None)


def test_people_tracking_runs_again_with_no_reset_but_takes_no_new_settings(
    plug_in, said, monkeypatch
):
    board = plug_in(itertools.cycle(CLOUDS), TRACKERS["iwr6843ods"], is_paced=True)
    on_usb(monkeypatch, (CP2105, "A", ports_of(board)))
    assert w2b(f"{RECORD} --frames 5 --board iwr6843aop --height 2 --tilt 15") == 0
    assert board.heard[-3:] == [
        "sensorPosition 2 0 15",
        "trackingCfg 1 2 800 8 46 96 100",
        "sensorStart",
    ]
    board.heard.clear()
    assert w2b(f"{RECORD} --frames 5") == 0
    assert_is_part_of_the_stream(10)
    assert w2b(f"{RECORD} --frames 5 --board iwr6843ods") == 1
    assert "Press the board's reset button" in said()
    assert set(board.heard) == QUESTIONS
    board.reset()
    assert w2b(f"{RECORD} --frames 5 --board iwr6843ods") == 0


@pytest.mark.parametrize("fault", [None, "deaf once started"])
def test_a_stream_that_another_program_started_is_taken_at_its_own_rate(plug_in, said, fault):
    cfg = tracking_cfg().replace("96 0 100 1 0", "96 0 55 1 0")
    board = streaming(plug_in, TRACKERS["iwr6843isk"], cfg, fault=fault)
    assert w2b(f"{RECORD} {board.flags} --frames 5") == 0
    assert_is_part_of_the_stream(1000 / 55)
    assert board.is_running
    if not fault:
        Path("mine.cfg").write_text(tracking_cfg())
        assert w2b(f"{RECORD} {board.flags} --frames 5 --cfg mine.cfg") == 1
        assert "other settings" in said()
        Path("mine.cfg").write_text(cfg)
        assert w2b(f"{RECORD} {board.flags} --frames 5 --cfg mine.cfg") == 0
        assert data_pipeline.read("a.w2b").frame_rate == 1000 / 55


def test_people_tracking_that_was_stopped_needs_a_reset(plug_in, said, monkeypatch):
    board = plug_in([], TRACKERS["iwr6843isk"])
    board.set_up(f"{tracking_cfg()}sensorStop")
    board.clouds = iter(CLOUDS)
    line = f"{RECORD} {board.flags} --frames 20 --board iwr6843isk"
    monkeypatch.setattr(dialogue, "REPLY_S", 1.5)
    assert w2b(line) == 1
    assert "one configuration for each reset, so press reset" in said()
    board.reset()
    assert w2b(line) == 0


@pytest.mark.parametrize("ports", ["", "--command_port {0}", "--command_port {0} --data_port {0}"])
def test_an_iwrl6432_runs_a_users_cfg_on_one_port(plug_in, said, monkeypatch, ports):
    board = plug_in(CLOUDS, "iwrl6432")
    if not ports:
        on_usb(monkeypatch, (XDS110, "A", ports_of(board)))
    Path("mine.cfg").write_text(LOW_POWER_CFG)
    assert w2b(f"{RECORD} {ports.format(board.command_port)} --frames 20 --cfg mine.cfg") == 0
    recording = assert_holds("a.w2b", CLOUDS)  # The empty frames too.
    assert (recording.frame_rate, recording.losses) == (20, {})
    assert board.heard[-2:] == ["sensorStart 0 0 0 0", "sensorStop 0"]
    assert not board.is_running


def test_an_iwrl6432_left_streaming_at_its_fast_rate_is_set_up_again(plug_in, monkeypatch):
    board, sizes, write = streaming(plug_in, "iwrl6432", LOW_POWER_CFG), set(), serial.Serial.write

    def watched(port, data):
        sizes.add((port.baudrate, len(data)))
        return write(port, data)

    monkeypatch.setattr(serial.Serial, "write", watched)
    assert w2b(f"{RECORD} --command_port {board.command_port} --frames 5") == 0
    assert data_pipeline.read("a.w2b").frame_rate == 10
    assert "frameCfg 2 0 219 32 100 0" in board.heard
    # At that rate the firmware loses characters that come together.
    assert {size for baud, size in sizes if baud == 1_250_000} == {1}


def test_an_iwrl6432_that_sleeps_between_frames_is_taken_as_it_is(plug_in):
    cfg = LOW_POWER_CFG.replace("guiMonitor 1 0 0 0 0 0", "guiMonitor 1 0 0 0 0 1")
    board = streaming(plug_in, "iwrl6432", cfg, fault="deaf once started")
    assert w2b(f"{RECORD} --command_port {board.command_port} --frames 5") == 0
    assert_is_part_of_the_stream(20)


@pytest.mark.parametrize("has_one_port", [False, True])
def test_baud_rate_moves_whichever_port_has_an_iwrl6844s_points(plug_in, has_one_port):
    board = plug_in(CLOUDS, FIRMWARE["iwrl6844"]._replace(has_one_port=has_one_port))
    cfg = presets.path_of("iwrl6844").read_text()
    Path("mine.cfg").write_text(cfg.replace("lowPowerCfg", "baudRate 3125000\nlowPowerCfg"))
    assert w2b(f"{RECORD} {board.flags} --frames 20 --cfg mine.cfg") == 0
    assert_holds("a.w2b", CLOUDS)


@pytest.mark.parametrize("name", ["iwrl6432", "iwrl6844"])
def test_our_low_power_files_have_the_doppler_step_of_the_models_radar(name):
    lines = {
        words[0]: words[1:]
        for words in map(str.split, presets.path_of(name).read_text().split("\n"))
        if words
    }
    ghz, idle = float(lines["chirpTimingCfg"][4]), float(lines["chirpTimingCfg"][0])
    chirps, _, burst_us, bursts = map(float, lines["frameCfg"][:4])
    seconds = (
        bursts * burst_us if bursts > 1 else chirps * (idle + float(lines["chirpComnCfg"][5]))
    ) / 1e6
    assert 0.3 / ghz / (2 * seconds) == pytest.approx(0.356, rel=0.01)


@pytest.mark.parametrize(
    ("name", "cfg", "cause"),
    [
        ("iwrl6432", CFG, "is for no low-power board"),
        ("iwr1843", LOW_POWER_CFG, "is for a low-power board"),
        ("iwrl6432", LOW_POWER_CFG.replace("64 50 0", "64 50 9"), "Make its 6th number 0"),
        ("iwrl6432", LOW_POWER_CFG.replace("guiMonitor 1", "guiMonitor 0"), "1st number 1"),
        ("iwrl6432", LOW_POWER_CFG.replace("1250000", "fast"), "not a baud rate"),
    ],
    ids=range(5),
)
def test_a_cfg_that_cannot_work_is_not_sent(plug_in, said, name, cfg, cause):
    board = plug_in(CLOUDS, name)
    Path("mine.cfg").write_text(cfg)
    assert w2b(f"{RECORD} {board.flags} --frames 1 --cfg mine.cfg") == 1
    assert cause in said()
    assert set(board.heard) <= QUESTIONS


def test_a_line_that_the_board_ignores_is_a_failure(plug_in, said, monkeypatch):
    board = plug_in(CLOUDS)
    answer = board._answer
    ignoring = "Ignored: This command is not allowed after sensor has started\nDone\n"
    monkeypatch.setattr(board, "_answer", lambda w: ignoring if "frameCfg" in w else answer(w))
    assert w2b(f"{RECORD} {board.flags} --frames 1") == 1
    assert "did not take `frameCfg" in said()


@pytest.mark.parametrize(
    "saved",
    [
        CFG.upper(),
        f"Settings for the hall, 2nd try\n\n{CFG}",
        "\n".join(line.replace(" ", ";") + ";;" for line in COMMANDS),
    ],
    ids=["capitals", "title", "spreadsheet"],
)
def test_the_board_gets_the_same_lines_from_a_cfg_saved_another_way(plug_in, saved):
    board = plug_in(CLOUDS)
    Path("mine.cfg").write_text(saved)
    assert w2b(f"{RECORD} {board.flags} --frames 1 --cfg mine.cfg") == 0
    assert board.heard[1:-1] == COMMANDS


def test_a_recording_never_replaces_the_cfg(plug_in):
    Path("a.w2b").write_text(CFG)
    assert w2b(f"{RECORD} {plug_in(CLOUDS).flags} --frames 1 --cfg a.w2b") == 1
    assert Path("a.w2b").read_text() == CFG
