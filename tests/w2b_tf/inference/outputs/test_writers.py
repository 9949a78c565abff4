import csv
import json

import numpy as np
import pytest

from data_pipeline.errors import InputError
from data_pipeline.mounting import Mounting
from data_pipeline.skeletons import MARS_19
from tests.support.posed import HIP_Z, SHANK, THIGH, card, frame, person
from w2b_tf.inference.outputs.context import Context
from w2b_tf.inference.outputs.formats import companions, write_poses
from w2b_tf.inference.outputs.json_lines import frame_line

CONTEXT = Context(card(), 20.0, angles=True)
VISITOR = person(1, at=(1.234567, 3, 0))


def lunging(i):
    angles = {"hip_flexion": 10 * i, "hip_abduction": 3 * i, "knee_flexion": 12 * i}
    return person(3, "held" if i == 6 else "tracked", left=angles)


# Nobody, then a visitor, then someone who stays longer and is missed for two frames.
FRAMES = [
    (frame(0), []),
    (frame(1), [VISITOR]),
    (frame(2), [VISITOR, lunging(2)]),
    (frame(3), [lunging(3)]),
    (frame(4), []),
    (frame(5), []),
    (frame(6), [lunging(6)]),
]
KEYS = [(101, 0.05, 1), (102, 0.1, 1), (102, 0.1, 3), (103, 0.15, 3), (106, 0.3, 3)]
PEOPLE = [p for _, people in FRAMES for p in people]


def from_csv(path):
    with path.open() as file:
        for row in csv.DictReader(file):
            yield (
                (int(row["frame"]), float(row["time_s"]), int(row["person"])),
                row["state"],
                [[float(row[f"{joint}_{axis}"]) for axis in "xyz"] for joint in MARS_19.joints],
                [float(row[f"{joint}_radius"]) for joint in MARS_19.joints],
                {k[:-4]: float(v) for k, v in row.items() if k.endswith("_deg") and v},
            )


def from_json_lines(path):
    for line in path.read_text().splitlines():
        fields = json.loads(line, parse_constant=pytest.fail)
        for p in fields["people"]:
            yield (
                (fields["frame"], fields["time_s"], p["id"]),
                p["state"],
                [p["joints"][joint] for joint in MARS_19.joints],
                [p["radius"][joint] for joint in MARS_19.joints],
                {name: value for name, value in p["angles"].items() if value is not None},
            )


def from_npz(path):
    with np.load(path, allow_pickle=False) as file:
        a = dict(file)
    assert (tuple(a["joint_names"]), tuple(a["parents"])) == (MARS_19.joints, MARS_19.parents)
    assert (a["format_version"], a["frame_rate"]) == (1, 20)
    for i, key in enumerate(zip(a["frame"], a["time_s"], a["person"], strict=True)):
        angles = zip(a["angle_names"], a["angles"][i], strict=True)
        known = {name: value for name, value in angles if not np.isnan(value)}
        yield key, a["state"][i], a["joints"][i], a["radius"][i], known


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("a.csv", from_csv),
        ("a.txt", from_csv),
        ("a", from_csv),
        ("a.NPZ", from_npz),
        ("a.jsonl", from_json_lines),
    ],
)
def test_every_format_holds_the_same_poses(tmp_path, name, read):
    assert write_poses(tmp_path / name, CONTEXT, iter(FRAMES)) == ([tmp_path / name], 4, 2)
    keys, states, joints, radii, angles = zip(*read(tmp_path / name), strict=True)
    assert (list(keys), states) == (KEYS, ("tracked",) * 4 + ("held",))
    np.testing.assert_allclose(joints, [p.joints for p in PEOPLE], atol=5.1e-6, rtol=0)
    np.testing.assert_allclose(radii, [p.radius for p in PEOPLE], atol=5.1e-6, rtol=0)
    assert [a["left_knee_flexion"] for a in angles] == pytest.approx([0, 0, 24, 36, 72], abs=0.01)
    assert len(angles[0]) == 12  # Arms that hang have no plane.


def test_a_model_of_windows_gives_no_radius_and_angles_come_only_on_request(tmp_path):
    plain = Context(card(streaming=False), 20.0)
    for name in ("a.csv", "a.npz", "a.jsonl", "a.trc"):
        write_poses(tmp_path / name, plain, [(frame(0), [VISITOR._replace(radius=None)])])
    header, row = (tmp_path / "a.csv").read_text().splitlines()
    assert header.startswith("frame,time_s,person,state,spine_base_x,")
    assert row.startswith("100,0.0000,1,tracked,1.23457,3.00000,-0.02000,")
    assert header.count(",") == row.count(",") == 3 + 57 + 2
    with np.load(tmp_path / "a.npz") as file:
        assert not {"radius", "angles"} & set(file)
    [found] = json.loads((tmp_path / "a.jsonl").read_text())["people"]
    assert list(found) == ["id", "state", "joints", "posture", "speed_mps"]
    assert list(read_sto(tmp_path / "a_details.sto")) == [
        "time",
        "frame",
        "person",
        "held",
        "posture",
        "speed_mps",
    ]


def test_every_format_has_the_posture_and_the_speed(tmp_path):
    for name in ("a.csv", "a.npz", "a.jsonl", "a.trc"):
        seated = VISITOR._replace(posture="sitting", speed_mps=0.25)
        write_poses(tmp_path / name, CONTEXT, [(frame(0), [seated])])
    header, row = (tmp_path / "a.csv").read_text().splitlines()
    assert header.endswith("_deg,posture,speed_mps")
    assert row.endswith(",sitting,0.25000")
    [found] = json.loads((tmp_path / "a.jsonl").read_text())["people"]
    with np.load(tmp_path / "a.npz") as file:
        assert [found[k] for k in ("posture", "speed_mps")] == ["sitting", 0.25]
        assert [file[k].item() for k in ("posture", "speed_mps")] == ["sitting", 0.25]
    details = read_sto(tmp_path / "a_details.sto")
    assert [details[k][0] for k in ("posture", "speed_mps")] == [2, 0.25]


def test_an_empty_room_has_its_line_and_arrays_of_no_rows(tmp_path):
    assert frame_line(card(), frame(1), []) == '{"frame":101,"time_s":0.05,"people":[]}'
    write_poses(tmp_path / "a.jsonl", CONTEXT, FRAMES)
    assert len((tmp_path / "a.jsonl").read_text().splitlines()) == len(FRAMES)
    write_poses(tmp_path / "a.npz", CONTEXT, FRAMES[:1])
    with np.load(tmp_path / "a.npz", allow_pickle=False) as file:
        shapes = [file[key].shape for key in ("state", "joints", "radius", "angles")]
    assert shapes == [(0,), (0, 19, 3), (0, 19), (0, 14)]


@pytest.mark.parametrize("name", ["a.csv", "a.npz", "a.jsonl", "a.trc"])
def test_an_interruption_leaves_the_old_file(tmp_path, name):
    def interrupted():
        yield from FRAMES
        raise KeyboardInterrupt

    (tmp_path / name).write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_poses(tmp_path / name, CONTEXT, interrupted())
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [(name, "old")]


def read_trc(path):
    """Demands what OpenSim's TRCFileAdapter demands. Gives times and markers by name."""
    first, keys, values, names, axes, blank, *rows = (
        line.split("\t") for line in path.read_text().splitlines()
    )
    assert (first[:3], len(first), blank) == (["PathFileType", "4", "(X/Y/Z)"], 4, [""])
    assert " ".join(keys) == (
        "DataRate CameraRate NumFrames NumMarkers Units OrigDataRate OrigDataStartFrame "
        "OrigNumFrames"
    )
    assert values == ["20", "20", str(len(rows)), "19", "m", "20", "1", str(len(rows))]
    assert names[:2] == ["Frame#", "Time"]
    assert axes == ["", ""] + [f"{axis}{i}" for i in range(1, 20) for axis in "XYZ"]
    table = np.array(rows, float)
    assert list(table[:, 0]) == list(range(1, len(rows) + 1))
    markers = table[:, 2:].reshape(len(rows), 19, 3).swapaxes(0, 1)
    return list(table[:, 1]), dict(zip(names[2::3], markers, strict=True))


def read_sto(path):
    names, *rows = path.read_text().partition("endheader\n")[2].splitlines()
    return dict(zip(names.split("\t"), np.loadtxt(rows, ndmin=2).T.tolist(), strict=True))


def test_trc_gives_each_person_a_file_and_the_named_one_to_whoever_was_seen_most(tmp_path):
    path = tmp_path / "my\twalk [1].trc"
    files = write_poses(path, CONTEXT, FRAMES).files
    endings = [".trc", "_details.sto", "_person1.trc", "_person1_details.sto"]
    assert [file.name.removeprefix(path.stem) for file in files] == endings
    assert sorted(tmp_path.iterdir()) == sorted(files)
    (tmp_path / "my\twalk [1]_personal.trc").touch()
    assert companions(path) == sorted(files[1:])
    assert (read_trc(files[0])[0], read_trc(files[2])[0]) == ([0.1, 0.15, 0.3], [0.05, 0.1])
    details = read_sto(files[1])
    assert (details["time"], details["frame"]) == ([0.1, 0.15, 0.3], [102, 103, 106])
    assert (details["person"], details["held"]) == ([3] * 3, [0, 0, 1])
    assert details["spine_shoulder_radius"] == [0.2] * 3
    assert details["left_knee_flexion_deg"] == [24, 36, 72]


@pytest.mark.parametrize("mounting", [None, Mounting(2.2, 25), Mounting(1.5, -10, 30)])
def test_in_trc_someone_who_faces_the_radar_stands_on_the_floor_facing_x(tmp_path, mounting):
    joints = person(at=(0.5, 2, 0)).joints
    if mounting:
        joints = mounting.to_sensor(joints + np.array([0, 0, 0.95]))
    seen = [(frame(0), [VISITOR._replace(joints=joints)])]
    write_poses(tmp_path / "a.trc", Context(card(), 20.0, mounting), seen)
    at = {name: xyz[0] for name, xyz in read_trc(tmp_path / "a.trc")[1].items()}
    assert at["head"] == pytest.approx((-2, 1.7, -0.5), abs=1e-5)
    assert at["left_foot"] - at["left_ankle"] == pytest.approx((0.12, 0, 0), abs=2e-5)
    assert at["right_hip"] - at["left_hip"] == pytest.approx((0, 0, 0.2), abs=2e-5)


def test_trc_never_gets_what_opensim_cannot_read(tmp_path):
    with pytest.raises(InputError, match="nobody was found"):
        write_poses(tmp_path / "a.trc", CONTEXT, FRAMES[:1])
    assert not list(tmp_path.iterdir())
    write_poses(tmp_path / "a.trc", CONTEXT, [(frame(i), [VISITOR]) for i in (0, 1, 1, 2)])
    assert read_trc(tmp_path / "a.trc")[0] == [0, 0.05, 0.1]


def left_leg_model(opensim):
    """With the axes and signs of OpenSim's gait models."""
    model, zero, point = opensim.Model(), opensim.Vec3(0), lambda *xyz: opensim.Vec3(*xyz)
    pelvis, thigh, shank = (
        opensim.Body(name, 1, zero, opensim.Inertia(1)) for name in ("pelvis", "thigh", "shank")
    )
    hip, knee = point(0, 0, -0.1), point(0, -THIGH, 0)
    flexion_first = point(0, -np.pi / 2, 0)  # A gimbal turns about its x, then its y.
    joints = [
        opensim.FreeJoint("root", model.getGround(), pelvis),
        opensim.GimbalJoint("hip", pelvis, hip, flexion_first, thigh, zero, flexion_first),
        opensim.PinJoint("knee", thigh, knee, zero, shank, zero, zero),
    ]
    for body, joint in zip((pelvis, thigh, shank), joints, strict=True):
        model.addBody(body)
        model.addJoint(joint)
    for name, body, place in [
        ("left_hip", pelvis, hip),
        ("right_hip", pelvis, point(0, 0, 0.1)),
        ("neck", pelvis, point(0, 0.6 - HIP_Z, 0)),
        ("left_knee", thigh, knee),
        ("left_ankle", shank, point(0, -SHANK, 0)),
        ("left_foot", shank, point(0.12, -SHANK, 0)),
    ]:
        model.addMarker(opensim.Marker(name, body, place))
    model.initSystem()
    return model


def test_opensim_itself_reads_it_and_finds_the_same_angles(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # It leaves a log where it runs.
    opensim = pytest.importorskip("opensim", reason="needs `pip install opensim`")
    write_poses(tmp_path / "a.trc", CONTEXT, FRAMES)
    for_scaling = opensim.MarkerData("a.trc")
    assert (for_scaling.getNumFrames(), for_scaling.getNumMarkers()) == (3, 19)
    assert opensim.Storage("a_details.sto").getSize() == 3

    model, tool = left_leg_model(opensim), opensim.InverseKinematicsTool()
    tool.setModel(model)
    tool.setMarkerDataFileName("a.trc")
    tool.setOutputMotionFileName("a.mot")
    tool.run()
    theirs, ours = opensim.TimeSeriesTable("a.mot"), opensim.TimeSeriesTable("a_details.sto")
    assert theirs.getIndependentColumn() == pytest.approx((0.1, 0.15, 0.3))
    for coordinate, sign, angle in [
        ("hip_coord_0", 1, "left_hip_flexion_deg"),
        ("knee_coord_0", -1, "left_knee_flexion_deg"),
    ]:
        found = sign * theirs.getDependentColumn(coordinate).to_numpy()
        np.testing.assert_allclose(found, ours.getDependentColumn(angle).to_numpy(), atol=0.05)
    for turn in range(3):  # Upright, and facing the way that the model does.
        assert abs(theirs.getDependentColumn(f"root_coord_{turn}").to_numpy()).max() < 0.05
