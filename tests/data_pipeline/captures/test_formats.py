import subprocess
import sys

import pytest

import data_pipeline
from data_pipeline.captures.formats import find_captures
from data_pipeline.errors import InputError
from tests.support import ROOT
from tests.support.wire import floats


def test_captures_are_found_in_natural_order(tmp_path):
    captures = ["a/2.csv", "a/10.DAT", "bag", "dump.txt", "pieces", "replays"]
    files = ["bag/metadata.yaml", "bag/a.db3", "pieces/pHistBytes_1.bin", "replays/replay_1.json"]
    others = [".git/x.csv", "a/._2.csv", "a/x.cfg", "LICENSE", "notes.txt", "meta.json", "a.png"]
    for name in [*captures[:2], *files, *others]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("text")
    for name in ("dump.txt", "README.txt"):
        (tmp_path / name).write_text("header:\npoint_id: 0\n")
    (tmp_path / "a/up").symlink_to(tmp_path)
    assert find_captures(tmp_path) == [tmp_path / name for name in captures]
    assert find_captures(tmp_path / "bag") == [tmp_path / "bag"]
    with pytest.raises(InputError, match=r"one of the captures in it, such as .*2\.csv"):
        data_pipeline.read(tmp_path)


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [
        ("a.csv", 3 << 30, "no header row"),
        ("a.dat", 5 << 30, "no whole TI packet"),
        ("a.json", 1 << 30, "not JSON"),
        ("a.cfg", 9, "--cfg"),
        ("a.png", 9, "not a capture"),
        ("a.db3", 9, "not a ROS bag"),
        ("a.mcap", 9, "not a ROS bag"),
    ],
)
def test_what_is_no_capture_is_refused_however_large(tmp_path, name, size, message):
    with (tmp_path / name).open("wb") as file:
        file.truncate(size)  # Sparse, so it takes no room.
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        data_pipeline.read(tmp_path / name)


def test_reading_loads_no_heavy_library(tmp_path):
    (tmp_path / "serial.log").write_bytes(floats(1, [[0, 1, 0, 0, 9]]))
    (tmp_path / "points.txt").write_text("frame x y z\n1 0 2 0\n")
    script = (
        "import sys, data_pipeline\n"
        "print(*(data_pipeline.read(path, 10).format for path in sys.argv[1:]))\n"
        "print({'h5py', 'matplotlib', 'rosbags', 'scipy', 'tensorflow'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, tmp_path / "serial.log", tmp_path / "points.txt"]
    assert subprocess.check_output(command, cwd=ROOT, text=True) == "ti_packets csv\nset()\n"
