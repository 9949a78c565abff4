"""What a command's output may never cost: an input, another command's work, or a file's rights."""

import resource
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from data_pipeline.captures import point_csv
from data_pipeline.errors import InputError
from data_pipeline.io.files import atomic_write
from data_pipeline.simulate.scenes import simulate_activity
from data_pipeline.simulate.settings import Radar
from data_pipeline.skeletons import MARS_19
from tests.support import ROOT, contents, w2b, wire
from w2b_tf.cli.commands import predict
from w2b_tf.inference.export import SHIPPED

SCENE = simulate_activity("squat", 2, Radar(), MARS_19, 1)
PREDICT = "predict --runtime litert"
WRITER = """
import sys
from pathlib import Path
from data_pipeline.io.files import atomic_write
with atomic_write(Path(sys.argv[1])) as draft:
    draft.write_text("theirs")
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    point_csv.write(tmp_path / "capture.csv", SCENE)
    return tmp_path


def hidden(folder):
    return sorted(path.name for path in folder.rglob(".*"))


@pytest.mark.parametrize(
    "line",
    [
        f"{PREDICT} walk.dat --cfg walk.cfg --out walk.cfg",
        f"{PREDICT} walk.dat --cfg walk.cfg --out link",
        f"{PREDICT} walk.dat --out walk.cfg",
        f"{PREDICT} pieces --frame_rate 10 --out pieces/pHistBytes_2.bin",
        f"{PREDICT} capture.csv --model model --out model/1/saved_model.pb",
        f"{PREDICT} capture.csv --model model/1 --out model/1/assets.extra/origin.npz",
        f"{PREDICT} bag --out bag/bag_0.db3",
        "process walk.dat --channels capture.csv --out capture.csv",
        "record --cfg walk.cfg --out walk.cfg --command_port none --data_port none",
    ],
)
def test_overwrite_never_replaces_an_input(work, capsys, line):
    packets = [wire.floats(number, [(0, 2, 0, 0.1, 20)]) for number in range(1, 7)]
    for name, content in {
        "walk.dat": b"".join(packets),
        "walk.cfg": (ROOT / "data_pipeline/boards/cfg/iwr6843isk.cfg").read_bytes(),
        "pieces/pHistBytes_1.bin": b"".join(packets[:3]),
        "pieces/pHistBytes_2.bin": b"".join(packets[3:]),
        "bag/bag_0.db3": b"SQLite",
    }.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(content)
    Path("link").symlink_to("walk.cfg")
    shutil.copytree(SHIPPED, "model")
    before = contents(work)
    assert w2b(f"{line} --overwrite") == 1
    assert "input of this command" in capsys.readouterr().err
    assert contents(work) == before


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_overwrite_keeps_the_permissions(mode):
    (out := Path("poses.csv")).write_text("old")
    out.chmod(mode)
    assert w2b(f"{PREDICT} capture.csv --out {out} --overwrite") == 0
    assert out.read_text().startswith("frame,")
    assert out.stat().st_mode & 0o777 == mode
    with atomic_write(out) as draft:
        draft.write_text("new")
        assert draft.stat().st_mode & 0o777 & ~mode == 0


@pytest.mark.parametrize(("name", "flag"), [("a.csv", ""), ("a.csv", "--overwrite"), ("a.trc", "")])
def test_a_command_keeps_what_another_wrote_while_it_ran(work, monkeypatch, capsys, name, flag):
    load = predict.load_estimator

    def while_another_finishes(*arguments):
        Path(name).write_text("theirs")
        return load(*arguments)

    if flag:
        Path(name).write_text("old")
    monkeypatch.setattr(predict, "load_estimator", while_another_finishes)
    assert w2b(f"{PREDICT} capture.csv --out {name} {flag}") == 1
    assert "another command wrote it" in capsys.readouterr().err
    assert Path(name).read_text() == "theirs"
    assert {path.name for path in work.iterdir()} == {name, "capture.csv"}


def test_of_two_folders_the_first_to_finish_stays(work):
    def write(then=lambda: None):
        with atomic_write(work / "out") as draft:
            draft.mkdir()
            (draft / then.__name__).touch()
            then()

    with pytest.raises(InputError, match="another command wrote it"):
        write(then=write)
    assert [path.name for path in (work / "out").iterdir()] == ["<lambda>"]


def test_a_killed_commands_draft_is_removed_and_a_live_ones_is_not(work):
    def writer(name):
        command = [sys.executable, "-c", WRITER, work / name]
        return subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    Path(".partial-notes").write_text("mine")
    with writer("killed.csv") as killed, writer("live.csv") as live:
        killed.stdout.readline(), live.stdout.readline()
        killed.kill()
        killed.wait()
        assert list(work.glob(".*killed.csv"))
        assert w2b(f"{PREDICT} capture.csv --out poses.csv") == 0
        assert not list(work.glob(".*killed.csv"))
    assert Path("live.csv").read_text() == "theirs"
    assert hidden(work) == [".partial-notes"]


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("run", ["", ROOT / "tests/stored/format1/baseline_run"])
def test_no_room_for_an_export_gets_one_line(work, capsys, run):
    with files_limited_to(20_000):
        assert w2b(f"export {run} --out model") == 1
    assert capsys.readouterr().err == (
        f"w2b export: {work}/model/1: File too large. Make room, or write to another disk.\n"
    )
    assert not Path("model").exists()
