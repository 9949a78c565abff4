"""Kinect CSV and TRC files, written here from a known motion."""

import json

import numpy as np
import pytest

from data_pipeline.errors import InputError
from data_pipeline.formats import read_dataset
from data_pipeline.options import Options
from data_pipeline.simulate.body import Physique, in_skeleton
from data_pipeline.simulate.motion import perform
from data_pipeline.skeletons import MARS_19
from tests.support import w2b

_RNG = np.random.default_rng(0)
# Facing the sensor from 2 m: x to its right, y ahead, z up.
TRUTH = in_skeleton(perform(Physique.draw(_RNG), "left_arm", 8, _RNG), MARS_19) + np.array(
    [0, 2, -1]
)
JOINT = dict(zip(MARS_19.joints, TRUTH.transpose(1, 0, 2), strict=True))
TIME_S = np.arange(8) / 30
# fmt: off
KINECT_2 = [
    "SpineBase", "SpineMid", "Neck", "Head", "ShoulderLeft", "ElbowLeft", "WristLeft",
    "ShoulderRight", "ElbowRight", "WristRight", "HipLeft", "KneeLeft", "AnkleLeft", "FootLeft",
    "HipRight", "KneeRight", "AnkleRight", "FootRight", "SpineShoulder",
]
SHORT = [
    "Head", "LShoulder", "LElbow", "LWrist", "RShoulder", "RElbow", "RWrist", "LHip", "LKnee",
    "LAnkle", "LBigToe", "RHip", "RKnee", "RAnkle", "RBigToe",
]
# fmt: on
LIMBS = [i for i, name in enumerate(MARS_19.joints) if name.startswith(("left", "right"))]


def csv_text(xyz=TRUTH, names=KINECT_2, column="{name}_{axis}", delimiter=",", **others):
    header = [*others, *(column.format(name=n, axis=a) for a in "XYZ" for n in names)]
    rows = zip(*others.values(), *xyz.transpose(2, 1, 0).reshape(-1, len(xyz)), strict=True)
    return "".join(delimiter.join(map(str, row)) + "\n" for row in [header, *rows])


def trc_text(markers, unit="mm", scale=1000):
    """With y up, as OpenSim has it."""
    xyz = np.stack(list(markers.values()), axis=1)[..., [0, 2, 1]] * (-scale, scale, scale)
    lines = [
        "PathFileType\t4\t(X/Y/Z)\ttake.trc",
        "DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits",
        f"30\t30\t{len(xyz)}\t{len(markers)}\t{unit}",
        "Frame#\tTime\t" + "\t\t\t".join(markers),
        "\t\t" + "\t".join(f"{axis}{i + 1}" for i in range(len(markers)) for axis in "XYZ"),
        "",
    ]
    for i, row in enumerate(xyz):
        cells = ["" if np.isnan(v) else f"{v:.5f}" for v in row.ravel()]
        lines.append("\t".join([str(i + 1), f"{TIME_S[i]:.4f}", *cells]).rstrip("\t"))
    return "\n".join(lines) + "\n"


def short_markers():
    return dict(zip(SHORT, TRUTH[:, [3, *LIMBS]].transpose(1, 0, 2).copy(), strict=True))


@pytest.fixture
def read(tmp_path):
    def read(text, kind="kinect", **options):
        path = tmp_path / ("take.trc" if kind == "trc" else "take.csv")
        path.write_text(text)
        return read_dataset(path, kind, Options(**options)).recordings[0].read()

    return read


@pytest.mark.parametrize(
    "text",
    [
        csv_text(),
        csv_text(TRUTH[..., [0, 2, 1]] * (-1, 1, 1)),  # Kinect 2's own axes.
        csv_text(TRUTH[..., [0, 2, 1]] * (1000, -1000, 1000)),  # Azure Kinect's, in mm.
        csv_text(TRUTH[..., [0, 2, 1]]),  # Unity's, which are left-handed.
        csv_text(TRUTH * 100, MARS_19.joints, "{name}.{axis} [cm]"),
        csv_text(column="JointType.{name}.Position.{axis}"),
        csv_text(column="{axis}_{name}"),
        csv_text(column="{name}{axis}").lower(),
        "Take 1\n\n" + csv_text(delimiter=";").replace(".", ","),
    ],
    ids=range(9),
)
def test_headers_units_and_axes_give_the_same_joints(read, text):
    np.testing.assert_allclose(read(text).poses.joints[:, 0], TRUTH, atol=1e-5)


@pytest.mark.parametrize(
    "clock",
    [
        {"Time": 5 + TIME_S},
        {"Timestamp [ms]": 1000 * TIME_S},
        {"timestamp": 1.7e12 + 1000 * TIME_S},
        {"RelativeTime": 3e11 + 1e7 * TIME_S},
        {"time": [f"2024-05-06T10:00:{t:09.6f}" for t in TIME_S]},
        {"Frame": 100 + np.arange(8)},
    ],
)
def test_clocks_start_at_zero_in_seconds(read, clock):
    np.testing.assert_allclose(read(csv_text(**clock)).time_s, TIME_S, atol=1e-5)


def test_lost_joints_are_unknown_and_not_at_the_origin(read):
    xyz = TRUTH.copy()
    xyz[2], xyz[4, 6] = 0, np.nan
    valid = read(csv_text(xyz).replace("nan", "")).poses.valid[:, 0]
    assert (~valid).sum(axis=1).tolist() == [0, 0, 19, 0, 1, 0, 0, 0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (csv_text().replace("KneeLeft", "Patella"), "no positions for left knee"),
        (csv_text(Body=[1, 2] * 4), "line 3: has rows for several bodies"),
        (csv_text(Time=TIME_S[::-1]), "line 3: time is .* not in order"),
        (csv_text(TRUTH * 1000, column="{name}_{axis} (m)"), "Give the true --unit"),
        (csv_text()[:-200], "line 9: .* cut off"),
        ("frame,joint,x,y,z\n0,Head,0,2,1\n", "a row a frame"),
        ("", "no header row"),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_read_is_named_with_the_cause(read, text, cause):
    with pytest.raises(InputError, match=rf"take\.csv.*{cause}"):
        read(text)


def test_trc_keeps_the_limbs_and_estimates_the_spine(read):
    markers = short_markers()
    markers["RBigToe"][3] = markers["LWrist"][5] = np.nan  # The last marker, and an inner one.
    take = read(trc_text(markers), "trc")
    joints, valid = take.poses.joints[:, 0], take.poses.valid[:, 0]
    assert np.argwhere(~valid).tolist() == [[3, 17], [5, 6]]
    np.testing.assert_allclose(joints[0, LIMBS], TRUTH[0, LIMBS], atol=1e-5)
    assert np.linalg.norm(joints - TRUTH, axis=-1)[valid].max() < 0.06
    np.testing.assert_allclose(take.time_s, TIME_S, atol=1e-4)


def test_trc_with_skin_markers_gives_joints_near_the_true_ones(read):
    markers = {"SACR": JOINT["spine_base"] + (0, 0.12, 0.08)}
    for side, x in (("left", 1), ("right", -1)):
        places = {
            "ASI": ("hip", 0.04, -0.06, 0.07),
            "KNE": ("knee", 0.04, 0, 0),
            "ANK": ("ankle", 0.03, 0, 0),
            "TOE": ("foot", 0, 0, 0.02),
            "SHO": ("shoulder", 0, 0, 0.04),
            "ELB": ("elbow", 0.03, 0, 0),
            "WRA": ("wrist", 0, 0.03, 0),
            "WRB": ("wrist", 0, -0.03, 0),
        }
        for name, (joint, *gap) in places.items():
            markers[side[0].upper() + name] = JOINT[f"{side}_{joint}"] + np.multiply(gap, (x, 1, 1))
        for name, y in (("FHD", -0.08), ("BHD", 0.08)):
            markers[side[0].upper() + name] = JOINT["head"] + (0.06 * x, y, 0)
    take = read(trc_text({f"Ann:{name}": xyz for name, xyz in markers.items()}, "m", 1), "trc")
    assert np.linalg.norm(take.poses.joints[:, 0] - TRUTH, axis=-1).max() < 0.07


def test_trc_that_is_cut_off_says_so(read):
    text = trc_text(short_markers())
    assert "7 of the 8 frames" in read(text[: text.rindex("\n8\t")], "trc").notes[0]
    with pytest.raises(InputError, match=r"line 14: .* cut off"):
        read(text[: text.rindex("\t")], "trc")


def test_inspect_and_prepare_take_both(tmp_path, capsys):
    (tmp_path / "a.csv").write_text(csv_text())
    (tmp_path / "a.trc").write_text(trc_text(short_markers()))
    for name, kind in (("a.csv", "kinect"), ("a.trc", "trc")):
        assert w2b(f"prepare {tmp_path} --format {kind} --out {tmp_path / kind} --workers 1") == 0
        capsys.readouterr()
        assert w2b(f"inspect {tmp_path / name} --json") == 0
        found = json.loads(capsys.readouterr().out)
        assert (found["format"], found["frames"], found["skeleton"]) == (kind, 8, "mars19")


def test_mars_own_file_gives_its_labels(real_data, real_mars):
    path = real_data / "mars/synced_data/woutlier/subject4/timesplit/kinect_data_train.csv"
    take = read_dataset(path, "kinect", Options()).recordings[0].read()
    [first] = (r for r in real_mars.recordings if r.name == "subject4/radar_data1")
    np.testing.assert_array_equal(take.poses.joints[:300], first.poses.joints[:300])
