import numpy as np
import pytest

from data_pipeline.errors import InputError
from data_pipeline.mocap import joints22
from data_pipeline.mocap.formats import motion_format
from data_pipeline.options import Options
from tests.support import miniatures

JOINTS = miniatures.person(0, 5)[0]


def read_all(source, **options):
    return [clip.read() for clip in joints22.read(source, Options(**options)).recordings]


def test_rates_and_unknown_joints(tmp_path):
    joints = JOINTS.astype(np.float16)
    joints[2, 20] = np.nan
    np.savez(tmp_path / "a_joints22.npz", joints=joints, fps=[60])
    np.savez(tmp_path / "b_joints22.npz", joints=JOINTS)
    (tmp_path / "._b_joints22.npz").write_bytes(b"Finder")
    timed, untimed = read_all(tmp_path)
    assert (timed.frame_rate, timed.notes, untimed.frame_rate) == (60, (), 30)
    assert "no `fps`" in untimed.notes[0]
    assert np.argwhere(~timed.poses.valid).tolist() == [[2, 0, 20]]
    np.testing.assert_allclose(untimed.poses.joints[:, 0], JOINTS, atol=1e-6)
    assert read_all(tmp_path / "a_joints22.npz", frame_rate=25)[0].time_s[1] == 0.04


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"joints": np.zeros((4, 17, 3))}, "22"),
        ({"joints": 100 * JOINTS}, "metres"),
        ({"joints": np.array([{}])}, "pickle"),
        ({"joints": JOINTS, "fps": 0}, "--frame_rate"),
        ({"joints": JOINTS, "fps": "fast"}, "fps"),
    ],
)
def test_unusable_clips_are_named(tmp_path, fields, message):
    np.savez(tmp_path / "walk_joints22.npz", **fields)
    with pytest.raises(InputError, match=f"walk_joints22.npz: .*{message}"):
        read_all(tmp_path)


def test_a_file_tells_its_format(tmp_path):
    miniatures.amass(tmp_path)
    np.savez(tmp_path / "walk.npz", joints=JOINTS)
    (tmp_path / "walk.BVH").touch()
    (tmp_path / "walk.csv").touch()
    names = [
        "walk.npz",
        "walk.BVH",
        "CMU/01/01_01_poses.npz",
        "CMU/01/shape.npz",
        "walk.csv",
        "CMU",
    ]
    formats = [motion_format(tmp_path / name) for name in names]
    assert formats == ["joints22", "bvh", "amass", None, None, None]
