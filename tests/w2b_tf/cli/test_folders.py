"""What a folder says of itself: which data set it is, and how its maps were made."""

import json

import numpy as np
import pytest

from data_pipeline.errors import InputError
from data_pipeline.formats import read_dataset
from data_pipeline.options import Options
from tests.support import miniatures, w2b
from tests.support.adc import Sensor
from tests.support.heatmap_miniatures import write_mmvr

WRITERS = {
    "mmvr": lambda folder: write_mmvr(folder, frames=1),
    "m4human": lambda folder: miniatures.m4human(folder, frames=2),
    "mmbody": lambda folder: miniatures.mmbody(folder, frames=2),
    "mmfi": lambda folder: miniatures.mmfi(folder, frames=2),
    "amass": lambda folder: miniatures.amass(folder, frames=4),
}


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def inspected(path, capsys):
    capsys.readouterr()
    assert w2b(f"inspect {path} --json") == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("name", WRITERS)
def test_a_data_set_is_named_with_the_command_that_prepares_it(name, tmp_path, capsys):
    WRITERS[name](tmp_path / "P1")
    found = inspected("P1", capsys)
    assert found["format"] == name
    assert w2b(found["notes"][-1].split("`")[1].removeprefix("w2b ") + " --workers 1") == 0


@pytest.mark.parametrize("name", ["mars", "mmpose_nlp"])
def test_a_clone_is_named(name, real_data, capsys):
    assert inspected(real_data / name, capsys)["format"] == name


@pytest.fixture
def process(tmp_path):
    sensor = Sensor(period=40)
    sensor.write(tmp_path / "raw", [sensor.echoes([(0, 2, 0, 0, 100)])] * 2)
    return lambda flags="": w2b(f"process raw --out maps {flags}")


def test_maps_keep_their_frame_rate(process, capsys):
    process()
    assert w2b("prepare maps --format mmvr --out data --workers 1") == 0
    assert [inspected(name, capsys)["frame_rate"] for name in ("maps", "data")] == [25, 25]


def first_box(folder, size, **options):
    labels = {
        "images": [{"id": 0, "file_name": "0.jpg", "width": size[0], "height": size[1]}],
        "annotations": [{"image_id": 0, "bbox": [320, 240, 90, 180]}],
    }
    (folder.parent / "labels.json").write_text(json.dumps(labels))
    [take] = read_dataset(folder, "mmvr", Options(labels="labels.json", **options)).recordings
    return take.read().people(0).boxes[0]


# The box as MMVR's camera sees it, if its own has a focal length of 900 and is centred.
SEEN = np.array([0, 0, 0.1, 0.2]) * 379.476 + (322.457, 241.627) * 2


def test_labels_of_an_unknown_camera_need_its_intrinsics(process, tmp_path):
    process()
    mmvr = write_mmvr(tmp_path, ["d1s1/000"], frames=1, first=0) / "d1s1"
    for folder, size in ((tmp_path / "maps", (640, 480)), (mmvr, (1280, 720))):
        with pytest.raises(InputError, match="Give --intrinsics"):
            first_box(folder, size)
        found = first_box(folder, size, intrinsics="900,900,320,240")
        np.testing.assert_allclose(found, SEEN, atol=0.01)


def test_labels_take_the_camera_that_the_maps_were_calibrated_with(process, tmp_path):
    camera = {"fx": 900, "fy": 900, "cx": 320, "cy": 240}
    (tmp_path / "rig.json").write_text(json.dumps({"format_version": 1, "camera": camera}))
    process("--calibration rig.json")
    np.testing.assert_allclose(first_box(tmp_path / "maps", (640, 480)), SEEN, atol=0.01)
    with pytest.raises(InputError, match="1280 x 960 images"):
        first_box(tmp_path / "maps", (1280, 960))
