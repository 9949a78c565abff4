"""`w2b predict` and `w2b view`, with the shipped model."""

import json
import re
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from data_pipeline.captures import point_csv
from data_pipeline.mounting import Mounting
from data_pipeline.preparation import write_store
from data_pipeline.records import Dataset
from data_pipeline.simulate.scenes import simulate_activity
from data_pipeline.simulate.settings import Radar
from data_pipeline.skeletons import MARS_19, SMPL_22
from tests.support import ROOT, contents, numbered_recording, w2b
from tests.support.posed import pose
from w2b_tf.viz import animation

SCENE = replace(simulate_activity("squat", 3, Radar(), MARS_19, 1), name="squat")
LITERT = "--runtime litert"


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    point_csv.write(tmp_path / "capture.csv", SCENE)
    long = replace(numbered_recording("long", range(5, 405)), mounting=Mounting(2, 10))
    write_store(Dataset([long, numbered_recording("short", [1, 2])]), tmp_path / "data", "test")
    np.savez(tmp_path / "motion.npz", joints=[pose(SMPL_22)] * 6, fps=10)
    return tmp_path


@pytest.fixture
def clips(monkeypatch):
    given = []
    monkeypatch.setattr(animation, "write_animation", lambda path, clip: given.append(clip))
    return given


def test_the_suffix_chooses_the_format_and_view_shows_the_same_poses(work, clips):
    for name in ("a.npz", "a.jsonl", "a.json", "a.trc"):
        assert w2b(f"predict capture.csv --out {name} --angles --height 1.3 {LITERT}") == 0
    with np.load("a.npz", allow_pickle=False) as file:
        joints, knees = file["joints"], file["angles"][:, 1]
    [last] = json.loads((work / "a.jsonl").read_text().splitlines()[-1])["people"]
    np.testing.assert_allclose(list(last["joints"].values()), joints[-1], atol=1e-5)
    assert last["angles"]["left_knee_flexion"] == pytest.approx(knees[-1], abs=0.01)
    assert (work / "a.json").read_text().startswith("frame,time_s,person,state,")
    heights = np.loadtxt("a.trc", skiprows=6)[:, 3::3]
    np.testing.assert_allclose(heights, joints[..., 2] + 1.3, atol=1e-5)

    assert w2b(f"view capture.csv --out a.gif --start 2 --height 1.3 {LITERT}") == 0
    [clip] = clips
    assert (clip.moments[0].time_s, clip.mounting) == (pytest.approx(2), Mounting(1.3))
    shown = [person.joints for moment in clip.moments for person in moment.people]
    np.testing.assert_array_equal(shown, joints[-len(clip.moments) :])


def test_prepared_data_shows_the_labels_of_the_chosen_frames(work, clips):
    for choice in ("", "--start 35 --seconds 0.2", "--recording short"):
        assert w2b(f"view data --no_model --out a.gif {choice}") == 0
    numbers = [[moment.number for moment in clip.moments] for clip in clips]
    assert numbers == [list(range(5, 305)), [355, 356], [1, 2]]
    assert [(c.title, c.mounting) for c in clips[1:]] == [
        ("long", Mounting(2, 10)),
        ("short", None),
    ]
    for moment in clips[1].moments:
        assert {*moment.labels.ravel(), *moment.points.ravel()} == {moment.number}


def test_a_gif_of_a_motion_file_needs_neither_viser_nor_tensorflow(work):
    script = "import sys; sys.modules.update(viser=None, tensorflow=None);"
    script += f"sys.path.insert(0, {str(ROOT)!r}); from w2b_tf.cli.main import main; main()"
    subprocess.run(
        [sys.executable, "-c", script, "view", "motion.npz", "--out", "a.gif"], check=True
    )
    with Image.open("a.gif") as gif:
        assert gif.n_frames == 6


def test_the_viewer_runs_until_it_is_interrupted(work):
    pytest.importorskip("viser", reason="needs the extra `view`")
    from tests.support.page import opened

    # A shell that starts the tests in the background has them ignore SIGINT.
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
    script += "from w2b_tf.cli.main import main; main()"
    line = [sys.executable, "-c", script, "view", work / "motion.npz", "--port", "0"]
    with subprocess.Popen(line, cwd=ROOT, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(m[0] for text in process.stderr if (m := re.search(r"http://\S+", text)))
            with opened(url) as page:
                page.wait_for("Frame")
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict capture.csv --out mine.trc", "mine_person2.trc: already exists"),
        ("view capture.csv --out mine.gif", "mine.gif: already exists"),
        ("view capture.csv --out a.mp4", "must end in .gif"),
        ("view capture.csv --out a.gif --seconds 31", "at most 30 s"),
        ("view capture.csv --out a.gif --seconds nan", "must be positive"),
        ("view capture.csv --out a.gif --start -1", "0 or more"),
        ("view capture.csv --out a.gif --start 50", "has no frames there. It lasts"),
        ("view capture.csv --out a.gif --recording long", "is not prepared data"),
        ("view capture.csv --out a.gif --no_model --model m", "contradict"),
        ("view data --out a.gif --recording shrot", "one of short, long."),
        ("view data --out a.gif --tilt 5", "--tilt does not apply"),
        ("view nothing --out a.gif", "no such file"),
        ("view poses.npz --out a.gif", "is what `w2b predict` wrote"),
        ("view capture.csv", 'pip install ".[view]"'),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(work, capsys, monkeypatch, line, message):
    monkeypatch.setitem(sys.modules, "viser", None)
    for name in ("mine_person2.trc", "mine.gif"):
        (work / name).write_text("mine")
    np.savez("poses.npz", joints=[pose(SMPL_22)], person=[0], state=["held"])
    before = contents(work)
    assert w2b(line) == 1
    assert message in capsys.readouterr().err
    assert contents(work) == before


def test_many_captures_give_what_each_gives_alone_and_one_bad_one_spoils_none(work, capsys):
    for name, seed in (("a/take.csv", 2), ("b/take.csv", 3)):
        point_csv.write(work / name, simulate_activity("walk", 3, Radar(), MARS_19, seed))
    (work / "b/notes.csv").write_text("nothing")
    assert (
        w2b(f"predict a/take.csv b/notes.csv b/take.csv --out all {LITERT} --hold-minutes=1") == 1
    )
    assert "1 of 3 captures failed" in capsys.readouterr().err
    for name in ("a/take.csv", "b/take.csv"):
        assert w2b(f"predict {name} --out alone.csv --overwrite {LITERT} --hold_minutes 1") == 0
        assert (work / "all" / name).read_text() == (work / "alone.csv").read_text()

    before = contents(work)
    for flags, message in (
        ("--out all", "already exists"),
        ("--out . --overwrite", "is one of the captures"),
        ("--out poses.npz", "give a folder"),
        ("--out new --format json", "one of csv, npz"),
    ):
        assert w2b(f"predict a/take.csv b/take.csv {flags} {LITERT}") == 1
        assert message in capsys.readouterr().err
    assert contents(work) == before
