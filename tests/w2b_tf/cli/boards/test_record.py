"""`w2b record` against a played board: what it sends, what it keeps, and what it says is wrong."""

import errno
import itertools
import os
import signal
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import serial

import data_pipeline
from data_pipeline.boards import connection, dialogue, presets
from data_pipeline.captures.recorded_file import Reader
from data_pipeline.captures.ti_cfg import read_cfg
from data_pipeline.mounting import Mounting
from data_pipeline.simulate.settings import Radar
from tests.support import w2b, wire
from tests.support.live import random_clouds, started, wait_until
from tests.support.played_board import FIRMWARE, OLDER_AOP

CLOUDS = random_clouds(20)
CFG = presets.path_of("iwr1843").read_text()
COMMANDS = [line for line in CFG.splitlines() if not line.startswith("%")]
QUESTIONS = {"version", "dynamicRACfarCfg"}
XDS110, CP2105, ARDUINO = (0x0451, 0xBEF3), (0x10C4, 0xEA70), (0x2341, 0x0043)


def assert_holds(path, clouds):
    recording = data_pipeline.read(path)
    assert recording.lengths.tolist() == [len(cloud) for cloud in clouds]
    np.testing.assert_allclose(recording.points, list(itertools.chain(*clouds)), atol=1e-3)
    return recording


def cfg_with(old, new):
    assert old in CFG
    Path("mine.cfg").write_text(CFG.replace(old, new))
    return "--cfg mine.cfg"


def on_usb(monkeypatch, *devices):
    """Each device is its USB id, its serial number and its ports."""

    def comports():
        return [
            SimpleNamespace(
                device=os.path.realpath(port),
                vid=vid,
                pid=pid,
                serial_number=number,
                location=f"1-{socket}:1.{interface}",
            )
            for socket, ((vid, pid), number, ports) in enumerate(devices)
            for interface, port in reversed(list(enumerate(ports)))
            if os.path.exists(port)
        ]

    monkeypatch.setattr("serial.tools.list_ports.comports", comports)


def ports_of(board):
    return board.command_port, board.data_port


def period_of(name):
    return 0.14 if FIRMWARE[name].sdk[0] == 3 else 0.1


@pytest.mark.parametrize("name", FIRMWARE)
def test_each_board_gets_its_own_cfg(plug_in, monkeypatch, name):
    board, other = plug_in(CLOUDS, name), plug_in()
    bridge = CP2105 if "aop" in name else XDS110
    on_usb(monkeypatch, (ARDUINO, "A", ports_of(other)), (bridge, "B", ports_of(board)))
    assert w2b("record --frames 20" + f" --board {name}" * ("6843" in name)) == 0
    [path] = Path().glob("radar-*.w2b")
    recording = assert_holds(path, CLOUDS)
    assert recording.intensity == ("linear" if name == "iwr1443" else "db")
    np.testing.assert_allclose(recording.time_s, np.arange(20) * period_of(name))
    text = presets.path_of(name).read_text()
    lines = [line for line in text.splitlines() if not line.startswith("%")]
    heard = [line for line in board.heard if line not in QUESTIONS]
    assert heard == [lines[0]] * ("wrl" in name) + [*lines, lines[0]]
    assert Reader(path).setup.cfg == text
    assert not board.is_running
    assert other.heard == []


@pytest.mark.parametrize("name", [name for name in presets.PRESETS if "wrl" not in name])
def test_our_cfg_files_are_like_the_radar_that_the_model_learned_from(name):
    path, like = presets.path_of(name), Radar()
    config = read_cfg(path)
    assert config.frame_rate == pytest.approx(1 / period_of(name))
    assert (config.has_elevation, config.clutter_removal) == (True, True)
    assert config.doppler_step_mps == pytest.approx(like.doppler_step_mps, rel=0.01)
    assert config.max_speed_mps == pytest.approx(like.max_speed_mps, rel=0.01)
    assert config.range_resolution_m < 0.05
    assert config.max_range_m >= 6
    assert "SDK {}.{}".format(*FIRMWARE[name].sdk) in path.read_text()


def test_real_files_from_tis_visualizer_start_the_played_board(plug_in, real_data):
    paths = sorted((real_data / "ti_cfg/darkszchao").glob("*.cfg"))
    assert paths
    for i, path in enumerate(paths):
        board = plug_in(CLOUDS)
        assert w2b(f"record {board.flags} --frames 20 --cfg {path} --out {i}.w2b") == 0
        assert data_pipeline.read(f"{i}.w2b").frame_rate == read_cfg(path).frame_rate


def test_a_recording_keeps_the_bytes_the_times_and_the_mounting(plug_in):
    sent = [b"noise", *(wire.floats(i, cloud) for i, cloud in enumerate(CLOUDS))]
    before = time.time()
    assert w2b(f"record {plug_in(sent).flags} --frames 20 --height 2 --tilt 15 --out a.dat") == 0
    times, data = zip(*Reader(Path("a.dat")), strict=True)
    assert b"".join(data) == b"".join(sent)
    assert before - 1 < times[0] < times[-1] < time.time() + 1
    assert assert_holds("a.dat", CLOUDS).mounting == Mounting(2, 15)
    assert data_pipeline.read("a.dat", tilt=5).mounting == Mounting(2, 5)


def test_a_recording_is_replaced_only_when_asked_and_by_a_board_that_runs(plug_in, said):
    board, path = plug_in(CLOUDS), Path("a.w2b")
    path.write_text("mine")
    line = f"record {board.flags} --frames 20 --out a.w2b"
    assert w2b(line) == 1
    assert "already exists" in said()
    assert board.heard == []
    assert w2b(f"{line} --overwrite {cfg_with('lowPower', 'lowPowr')}") == 1
    assert path.read_text() == "mine"
    assert w2b(f"{line} --overwrite") == 0
    assert_holds(path, CLOUDS)


def test_a_cfg_is_sent_clean_however_it_was_saved(plug_in):
    board = plug_in(CLOUDS)
    untidy = [f" {line}\t% caf\xe9".replace(" ", "  ").replace("-", "\u2212") for line in COMMANDS]
    Path("mine.cfg").write_text("\r\n\r\n".join(untidy[2:-1]), encoding="utf-8-sig")
    assert w2b(f"record {board.flags} --frames 1 --cfg mine.cfg") == 0
    assert board.heard[-len(COMMANDS) - 1 : -1] == COMMANDS


@pytest.mark.parametrize(
    ("old", "new", "causes"),
    [
        ("lowPower 0 0", "lowPower 0", ["mine.cfg, line 20", "rejected `lowPower 0`", "Invalid"]),
        ("lowPower", "lowPowr", ["mine.cfg, line 20", "no such command"]),
        ("calibData 0 0 0", "", ["lacks a line", "`calibData 0 0 0`"]),
        ("profileCfg 0 77", "profileCfg 0 60", ["rejected `sensorStart`", "band"]),
        ("guiMonitor -1 1", "guiMonitor -1 0", ["line 21", "turns the points off"]),
        ("32 0 140 1", "32 50 140 1", ["line 19", "stops the radar"]),
        ("32 0 140 1", "32 0 140 2", ["line 19", "wait for a pulse"]),
        ("frameCfg", "%", ["has no frameCfg"]),
        ("lowPower", "l\xf6wPower", ["line 20", "character"]),
    ],
)
def test_a_bad_line_is_named(plug_in, said, old, new, causes):
    board = plug_in(CLOUDS)
    assert w2b(f"record {board.flags} --frames 1 --out a.w2b {cfg_with(old, new)}") == 1
    text = said()
    assert [cause for cause in causes if cause not in text] == []
    assert not Path("a.w2b").exists()
    assert not board.is_running


@pytest.mark.parametrize(
    ("fault", "wait", "cause"),
    [
        ("flashing", (dialogue, "GREETING_S", 0.05), "flashing mode"),
        ("mute data", (connection, "SILENCE_S", 0.1), "started, but nothing arrived"),
        ("lossy commands", (dialogue, "REPLY_S", 1.5), "garbled"),
        ("crash at start", None, "mmw_cli.c, line 288"),
    ],
)
def test_a_fault_of_the_board_is_named(plug_in, said, monkeypatch, fault, wait, cause):
    if wait:
        monkeypatch.setattr(*wait)
    board = plug_in(CLOUDS, fault=fault)
    assert w2b(f"record {board.flags} --out a.w2b") == 1
    assert cause in said()
    assert not Path("a.w2b").exists()
    assert not board.is_running


def test_a_wrong_baud_rate_is_named_and_can_be_put_right(plug_in, said, monkeypatch):
    board = plug_in(itertools.cycle(CLOUDS), is_paced=True)
    board.data_baud = 115_200
    with monkeypatch.context() as patch:
        patch.setattr(connection, "SILENCE_S", 1.5)
        assert w2b(f"record {board.flags}") == 1
    assert "does not run at 921600 baud" in said()
    assert w2b(f"record {board.flags} --data_baud 115200 --seconds 0.2") == 0


def test_swapped_ports_are_named_if_given_and_put_right_if_found(plug_in, said, monkeypatch):
    board = plug_in(CLOUDS)
    assert w2b(f"record --command_port {board.data_port} --data_port {board.command_port}") == 1
    assert f"swapped: {board.command_port} takes commands" in said()
    on_usb(monkeypatch, (CP2105, "A", ports_of(board)[::-1]))
    assert w2b("record --frames 20 --out a.w2b") == 0
    assert_holds("a.w2b", CLOUDS)


def test_ports_that_cannot_be_opened_are_named(plug_in, said, monkeypatch):
    board = plug_in(CLOUDS)
    Path("text").write_text("mine")
    for flags, cause in [
        ("", "No TI board is on USB"),
        (f"--data_port {board.data_port}", "Give both"),
        (f"--command_port gone --data_port {board.data_port}", "gone: no such port"),
        (f"--command_port text --data_port {board.data_port}", "text: cannot be used as a serial"),
    ]:
        assert w2b(f"record {flags}") == 1
        assert cause in said()
    assert Path("text").read_text() == "mine"
    with serial.Serial(board.data_port, exclusive=True):
        assert w2b(f"record {board.flags}") == 1
    assert f"{board.data_port}: is busy" in said()

    def denied(path, *arguments, open=os.open):  # File modes would not stop root.
        if path == board.command_port:
            raise PermissionError(errno.EACCES, "Permission denied")
        return open(path, *arguments)

    monkeypatch.setattr(os, "open", denied)
    assert w2b(f"record {board.flags}") == 1
    assert "no permission to open it. Run `sudo usermod -aG" in said()
    assert board.heard == []


def test_one_port_is_not_enough_for_a_board_with_two(plug_in, said):
    board = plug_in(CLOUDS)
    for more in ("", f"--data_port {board.command_port}"):
        assert w2b(f"record --command_port {board.command_port} {more}") == 1
        text = said()
        assert "as both ports" in text
        assert "Give both" in text
    assert set(board.heard) == {"version"}


def test_of_two_boards_the_user_chooses(plug_in, said, monkeypatch):
    first, second = plug_in(), plug_in(CLOUDS)
    on_usb(monkeypatch, (XDS110, "A", ports_of(first)), (XDS110, "B", ports_of(second)))
    assert w2b("record") == 1
    assert "2 devices on USB" in said()
    assert w2b(f"record --command_port {second.command_port} --frames 20") == 0
    assert first.heard == []


@pytest.mark.parametrize(
    ("firmware", "flags", "cause"),
    [
        (OLDER_AOP, "", "--board iwr6843isk or iwr6843aop"),
        (OLDER_AOP._replace(platform=None), "", "does not say what it is"),
        (OLDER_AOP._replace(platform="xWR18xx_AOP"), "", "w2b has no .cfg"),
        (FIRMWARE["iwr1443"]._replace(sdk=(1, 0)), "", "demo of SDK 2.1"),
        (FIRMWARE["iwr6843aop"], "--board iwr6843isk", "is not for"),
    ],
)
def test_a_board_in_doubt_is_not_guessed_at(plug_in, said, firmware, flags, cause):
    board = plug_in(CLOUDS, firmware)
    assert w2b(f"record {board.flags} --frames 1 {flags}") == 1
    assert cause in said()
    assert set(board.heard) == {"version"}


def test_older_firmware_runs_once_the_board_is_named(plug_in):
    assert w2b(f"record {plug_in(CLOUDS, OLDER_AOP).flags} --frames 20 --board IWR6843AOP") == 0


def test_packets_without_snr_give_no_intensity(plug_in):
    cfg = cfg_with("guiMonitor -1 1", "guiMonitor -1 2")
    assert w2b(f"record {plug_in(CLOUDS).flags} --frames 20 --out a.w2b {cfg}") == 0
    assert_holds("a.w2b", [[row[:4] for row in cloud] for cloud in CLOUDS])


@pytest.mark.parametrize("mishap", ["cable", "reset"])
def test_recording_goes_on_when_the_board_is_back(plug_in, said, monkeypatch, mishap):
    board, other = plug_in(CLOUDS), plug_in(CLOUDS)
    on_usb(monkeypatch, (XDS110, "A", ports_of(board)))
    monkeypatch.setattr(connection, "SILENCE_S", 2)
    expected = b"".join(wire.floats(0, cloud) for cloud in CLOUDS)

    def meddle():
        wait_until(lambda: Path("a.w2b").exists() and Path("a.w2b").stat().st_size)
        wait_until(lambda: sum(len(data) for _, data in Reader(Path("a.w2b"))) == len(expected))
        if mishap == "cable":
            board.unplug()
            on_usb(monkeypatch, (XDS110, "B", ports_of(other)), (XDS110, "A", ports_of(board)))
            time.sleep(1)
            board.plug_in()
        else:
            board.reset()
        board.clouds = iter(CLOUDS)

    (meddler := threading.Thread(target=meddle)).start()
    assert w2b("record --frames 40 --seconds 120 --out a.w2b") == 0
    meddler.join()
    recording = assert_holds("a.w2b", CLOUDS * 2)
    assert recording.frame_numbers.tolist() == [*range(1, 21)] * 2
    assert recording.time_s[20] - recording.time_s[19] >= 0.9
    text = said()
    assert ("the board is gone" if mishap == "cable" else "no packet for 2 s") in text
    assert "The board is back" in text
    assert other.heard == []


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_every_frame_and_if_it_can_stops_the_sensor(plug_in, number):
    board, path = plug_in(CLOUDS), Path("a.w2b")
    with started(f"record {board.flags} --out a.w2b") as process:
        assert any("Recording to" in line for line in process.stderr)
        wait_until(lambda: len(data_pipeline.read(path)) == 20)
        process.send_signal(number)
        assert process.wait(120) == (0 if number == signal.SIGTERM else -number)
    assert_holds(path, CLOUDS)
    assert board.is_running == (number == signal.SIGKILL)
