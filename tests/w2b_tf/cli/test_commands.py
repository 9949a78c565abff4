import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import w2b_tf
from data_pipeline.captures import point_csv
from data_pipeline.preparation import write_store
from data_pipeline.simulate.dataset import simulate_dataset, simulate_recording
from tests.support import STAGES, TINY, contents, copy_run, cut_off, w2b


@pytest.fixture(scope="module")
def originals(trained, exported, tmp_path_factory):
    folder = tmp_path_factory.mktemp("work")
    copy_run(trained, folder / "run")
    copy_run(trained, folder / "unfinished", without=["localization"])
    shutil.copytree(exported.parent, folder / "model")
    write_store(simulate_dataset(people=3, frames=3), folder / "other", "simulated")
    point_csv.write(folder / "capture.csv", simulate_recording(50, "squat", 12))
    (folder / "mine.csv").write_text("precious")
    return folder


@pytest.fixture
def work(originals, tmp_path, monkeypatch):
    """The current folder, with a run, an unfinished run, a model, other data and a capture."""
    monkeypatch.chdir(shutil.copytree(originals, tmp_path / "work"))
    return tmp_path / "work"


def assert_refused(line, message, work, capsys):
    before = contents(work)
    assert w2b(line) in (1, 2)
    output = capsys.readouterr()
    assert message in output.err.splitlines()[-1]
    assert not output.out
    assert contents(work) == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("prepare nowhere --format mars --out new", "nowhere: no such file"),
        ("prepare . --format marz --out new", "Choose from mars"),
        ("prepare capture.csv --format csv --out other", "already exists"),
        ("prepare capture.csv --format csv --out new --up z", "--up does not apply"),
        ("prepare capture.csv --format csv --out new --workers 0", "--workers"),
        ("inspect capture.csv --picture new.png", "needs prepared data"),
        ("inspect other --picture mine.csv", "already exists"),
        ("train --data nowhere", "nowhere: no such folder"),
        ("train --data model", "not prepared data"),
        ("train --stage translater", "Choose from radar_tokenizer"),
        ("train --recipe huge", "Choose from paper"),
        ("train --data other --split random", "has cross_subject"),
        ("train --seed one", "--seed"),
        ("train --flagfile nowhere.txt", "nowhere.txt"),
        ("train --set batch=2", "not a setting"),
        ("train --run model", "not a run"),
        ("train --run run --data other", "belongs to other data"),
        ("train --run run --split time", "belongs to split"),
        ("evaluate run --data other", "belongs to other data"),
        ("evaluate unfinished", "before localization"),
        ("evaluate nowhere", "not a run"),
        ("export unfinished --out new", "before localization"),
        ("export run --out model/1", "must be a folder to hold versions"),
        ("predict nowhere.csv --model model --out new.csv", "nowhere.csv: no such file"),
        ("predict capture.csv --model run --out new.csv", "not an export"),
        ("predict capture.csv --model model --out mine.csv", "--overwrite"),
        ("predict capture.csv --model model --out capture.csv --overwrite", "the capture itself"),
        ("predict capture.csv --model model --out mine.csv/new.csv", "mine.csv"),
        ("demo --out model", "already exists"),
    ],
)
def test_mistakes_get_one_message_and_lose_nothing(work, capsys, line, message):
    assert_refused(line, message, work, capsys)


PREDICT = "predict capture.csv --model model --out new.csv"


@pytest.mark.parametrize("damage", [cut_off, lambda path: path.unlink()], ids=["cut", "missing"])
@pytest.mark.parametrize(
    ("pattern", "line", "message"),
    [
        ("run/run.json", "evaluate run", "run.json"),
        ("run/stages/translator-*/weights.npz", "export run --out new", "weights.npz"),
        ("model/1/saved_model.pb", f"{PREDICT} --runtime saved_model", "model/1"),
        ("model/1/variables/*data*", f"{PREDICT} --runtime saved_model", "model/1"),
        ("model/1/variables/*index", f"{PREDICT} --runtime saved_model", "model/1"),
        ("model/1/*/network.tflite", PREDICT, "network.tflite"),
        ("model/1/*/w2b.json", PREDICT, "w2b.json"),
    ],
)
def test_damaged_files_are_named(work, capsys, damage, pattern, line, message):
    damage(next(work.glob(pattern)))
    assert_refused(line, message, work, capsys)


def read_rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_predict_writes_what_the_estimator_gives(work):
    assert w2b("predict capture.csv --model=model --out mine.csv --overwrite") == 0
    rows = read_rows(work / "mine.csv")
    assert list(rows[0])[:6] == ["frame", "time_s", "person", "state", "pelvis_x", "pelvis_y"]
    assert list(rows[3].values())[:4] == ["3", "0.3000", "0", "tracked"]
    seen = w2b_tf.load("model").predict(simulate_recording(50, "squat", 12))
    expected = [people[0].joints.ravel() for _, people in seen]
    np.testing.assert_allclose(
        [list(map(float, list(r.values())[4:-2])) for r in rows], expected, atol=1e-4
    )


def test_predict_reads_the_real_capture(work, mars_capture):
    assert w2b(f"predict {mars_capture} --model model --out poses.csv") == 0
    numbers = np.unique(np.loadtxt(mars_capture, delimiter=",", skiprows=1, usecols=0))
    assert [int(row["frame"]) for row in read_rows(work / "poses.csv")] == numbers.tolist()


def test_json_is_one_object(work, capsys):
    assert w2b("evaluate run --json") == 0
    keys = {"frames", "mpjpe_mm", "root_mm", "root_aligned_mm", "pa_mpjpe_mm", "mean_pose"}
    assert keys <= json.loads(capsys.readouterr().out).keys()
    assert w2b("inspect capture.csv --json") == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["frames"], found["points"]) == (12, len(read_rows(work / "capture.csv")))


def test_help_and_inspect_import_no_tensorflow(work):
    script = "import sys; from w2b_tf.cli.main import run; run(['inspect', 'other']);"
    script += "run(['inspect', 'capture.csv']); print('tensorflow' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("False\n")


def test_demo_goes_from_nothing_to_an_animation(tmp_path, monkeypatch, capsys):
    few = simulate_dataset(people=3, frames=10)
    monkeypatch.setattr("data_pipeline.simulate.dataset.simulate_dataset", lambda: few)
    settings = [*TINY, *(f"{stage}.steps=1" for stage in STAGES)]
    assert w2b(f"demo --out {tmp_path} " + " ".join(f"--set {s}" for s in settings)) == 0
    assert "simulated test frames" in capsys.readouterr().out
    assert (tmp_path / "model/1/saved_model.pb").exists()
    with Image.open(tmp_path / "demo.gif") as animation:
        assert animation.n_frames == len(read_rows(tmp_path / "poses.csv")) == 80
