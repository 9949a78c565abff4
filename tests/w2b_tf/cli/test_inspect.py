import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from data_pipeline.skeletons import SKELETONS
from data_pipeline.store.manifest import Manifest
from tests.support import miniatures, w2b

CAPTURE = """frame,timestamp,x,y,z,doppler
1,0.0,-1,2,0.5,0
1,0.0,1,3,-0.25,0
2,0.05,0,2,0,0
3,0.10,0,2,0,0
9,0.40,0,2.5,0,0
"""


@pytest.fixture
def inspect(capsys):
    def described(path):
        capsys.readouterr()
        assert w2b(f"inspect {path} --json") == 0
        return json.loads(capsys.readouterr().out)

    return described


def test_a_capture_and_its_prepared_copy_are_counted_alike(inspect, tmp_path):
    (tmp_path / "a.csv").write_text(CAPTURE)
    assert w2b(f"prepare {tmp_path}/a.csv --format capture --out {tmp_path}/data") == 0
    expected = {
        "frames": 4,
        "points": 5,
        "frame_rate": 20,
        "points_per_frame": {"least": 1, "median": 1, "most": 2},
        "empty_frames": 0,
        "gaps": 1,
        "longest_gap_s": 0.3,
        "extent_m": {"x": [-1, 1], "y": [2, 3], "z": [-0.25, 0.5]},
        "channels": ["x", "y", "z", "doppler"],
    }
    for path in ("a.csv", "data"):
        found = inspect(tmp_path / path)
        assert {key: found[key] for key in expected} == expected


def test_a_flat_cloud_is_warned_of(inspect, tmp_path):
    (tmp_path / "a.csv").write_text(CAPTURE)
    (tmp_path / "flat.csv").write_text(CAPTURE.replace(",0.5,", ",0,").replace("-0.25", "0"))
    assert "elevation antenna" in inspect(tmp_path / "flat.csv")["warnings"][0]
    assert "elevation antenna" not in str(inspect(tmp_path / "a.csv"))


def test_labelled_data_has_its_splits_and_an_overlay(inspect, tmp_path):
    miniatures.mmfi(tmp_path / "mmfi")
    assert w2b(f"prepare {tmp_path}/mmfi --format mmfi --out {tmp_path}/data --workers 1") == 0
    found = inspect(tmp_path / "data")
    assert found["empty_frames"] == found["recordings"]
    assert sum(found["splits"]["cross_subject"].values()) == found["frames"]
    with Image.open(found["overlay"]) as picture:
        colours = {tuple(pixel) for pixel in np.asarray(picture)[::2, ::2, :3].reshape(-1, 3)}
    assert {(0x1F, 0x78, 0xB4), (0xD9, 0x5F, 0x02)} <= colours  # Points and bones.


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("ti_rosbag/demo_ti_mmwave_rospkg_format.bag", {"format": "rosbag", "frames": 412}),
        ("radhar/___20_walk_8.txt", {"format": "radhar"}),
        ("ti_cfg/darkszchao/IWR1843_3D_20fps_9db.cfg", {"format": "ti_cfg", "frame_rate": 20}),
        ("cmu/bvh/02_01.bvh", {"format": "bvh", "kind": "poses", "skeleton": "smpl22"}),
    ],
)
def test_real_files_are_described_without_the_slow_libraries(real_data, path, expected):
    script = "import sys; from w2b_tf.cli.main import run; run(sys.argv[1:]);"
    script += "print({'tensorflow', 'matplotlib', 'scipy.spatial', 'h5py'} & {*sys.modules})"
    command = [sys.executable, "-c", script, "inspect", real_data / path, "--json"]
    description, slow = subprocess.check_output(command, text=True).splitlines()
    assert expected.items() <= json.loads(description).items()
    assert slow == "set()"


@pytest.mark.parametrize("skeleton", SKELETONS)
def test_every_skeleton_that_a_message_advises_can_be_simulated(skeleton, tmp_path):
    assert w2b(f"simulate --skeleton {skeleton} --minutes 0.05 --workers 1 --out {tmp_path}/d") == 0
    assert Manifest.read(tmp_path / "d").skeleton == SKELETONS[skeleton]
