"""Skeletons with no head, with several header rows, with several bodies, and in C3D."""

import struct
from contextlib import suppress

import numpy as np
import pytest

from data_pipeline.errors import InputError
from data_pipeline.formats import read_motion
from data_pipeline.mocap.formats import motion_format
from data_pipeline.options import Options
from tests.data_pipeline.mocap.test_named_points import (
    KINECT_2,
    LIMBS,
    TIME_S,
    TRUTH,
    csv_text,
    short_markers,
    trc_text,
)
from tests.support import w2b

OTHER = TRUTH[::-1] + np.array([1.2, 0.5, 0])
BOTH = np.stack([TRUTH, OTHER], axis=1)
ROWS = BOTH.reshape(16, 19, 3)
TWICE = np.repeat(TIME_S, 2)


@pytest.fixture
def read(tmp_path):
    def read(content, suffix=".csv", **options):
        path = tmp_path / f"take{suffix}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_motion(path, motion_format(path), Options(**options))

    return read


def test_a_skeleton_with_no_head_leaves_it_unlabelled(read):
    markers = short_markers()
    del markers["Head"]
    poses = read(trc_text(markers), ".trc").poses
    assert np.flatnonzero(~poses.valid[0, 0]).tolist() == [3]
    np.testing.assert_allclose(poses.joints[:, 0, LIMBS], TRUTH[:, LIMBS], atol=1e-5)
    assert np.linalg.norm(poses.joints[:, 0] - TRUTH, axis=-1)[poses.valid[:, 0]].max() < 0.06


def bvh_with_no_head():
    def chain(*joints, end):
        starts = (f"JOINT {name}\n{{\nOFFSET {at}\nCHANNELS 1 Xrotation\n" for name, at in joints)
        return "".join(starts) + end + "}\n" * len(joints)

    def tip(at):
        return f"End Site\n{{\nOFFSET {at}\n}}\n"

    legs = arms = ""
    for side, x in (("Left", ""), ("Right", "-")):
        leg = zip(("UpLeg", "Leg", "Foot"), (f"{x}10 0 0", "0 -43 0", "0 -43 0"), strict=True)
        legs += chain(*((side + name, at) for name, at in leg), end=tip("0 -7 15"))
        arm = [(side + name, f"{x}25 0 0") for name in ("Arm", "ForeArm", "Hand")]
        arms += chain(*arm, end=tip(f"{x}8 0 0"))
    neck = chain(("Neck", "0 10 0"), end=tip("0 11 0"))
    body = legs + chain(("Spine", "0 24 0"), ("Spine1", "0 24 0"), end=arms + neck)
    root = f"HIERARCHY\nROOT Hips\n{{\nOFFSET 0 0 0\nCHANNELS 1 Xrotation\n{body}}}\n"
    return f"{root}MOTION\nFrames: 1\nFrame Time: 0.033333\n{'0 ' * 16}\n"


@pytest.mark.parametrize("case", [str, str.lower, str.upper, lambda text: text.replace(".", ",")])
def test_the_end_of_the_neck_is_the_head(read, case):
    assert read(case(bvh_with_no_head()), ".bvh").poses.joints[0, 0, 15, 2] == pytest.approx(1.62)


def test_a_unit_that_makes_a_bvh_body_no_human_is_refused(read):
    with pytest.raises(InputError, match="Give the true --unit"):
        read(bvh_with_no_head(), ".bvh", unit="m")


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("over", ["{0};;", "{0};{0};{0}", ";{0};", "Ann:{0};;"])
def test_two_header_rows(read, over, step):
    rows = [
        ["Take 1"],
        ["Time", *map(over.format, KINECT_2)],
        ["", *"XYZ" * 19],
        *([str(t), *map(str, pose.ravel())] for t, pose in zip(2 * TIME_S, TRUTH, strict=True)),
    ]
    take = read("".join(";".join(";".join(row).split(";")[::step]) + ";\n" for row in rows))
    np.testing.assert_allclose(take.poses.joints[:, 0], TRUTH, atol=1e-5)
    assert take.frame_rate == pytest.approx(15)


def test_rotations_under_the_same_names_are_not_taken_for_positions(read):
    turns = np.random.default_rng(0).random((8, 19, 4))
    rows = [
        ["", *np.repeat(KINECT_2, 7)],
        ["", *np.repeat(range(19), 7)],
        ["", *(["Rotation"] * 4 + ["Position"] * 3) * 19],
        ["Frame", *"XYZWXYZ" * 19],
        *([i, *row.ravel()] for i, row in enumerate(np.concatenate([turns, TRUTH], axis=-1))),
    ]
    take = read("".join(",".join(map(str, row)) + "\n" for row in rows))
    np.testing.assert_allclose(take.poses.joints[:, 0], TRUTH, atol=1e-5)


SEVERAL = {
    "named": csv_text(ROWS, Time=TWICE, PersonID=[0, 1] * 8),
    "any name": csv_text(ROWS, Time=TWICE, Hand=[0, 0, 1, 1] * 4, Wer=["Ann", "Bob"] * 8),
    "long ids": csv_text(ROWS, Frame=np.arange(16) // 2, TrackingId=[2**56, 2**56 + 1] * 8),
    "own stamps": csv_text(ROWS, Time=TWICE + np.tile([0, 0.002], 8), id=[0, 1] * 8),
    "renamed": csv_text(ROWS, Time=TWICE, Body=[1, 2] * 5 + [1, 3] * 3),
    "blocks": csv_text(np.concatenate([TRUTH, OTHER]), Time=[*TIME_S] * 2, who=[4] * 8 + [5] * 8),
    "side by side": csv_text(
        BOTH.reshape(8, 38, 3), [f"Body{i}_{name}" for i in (1, 2) for name in KINECT_2]
    ),
}


@pytest.mark.parametrize("form", SEVERAL)
def test_several_bodies_are_kept_apart(read, form):
    take = read(SEVERAL[form])
    np.testing.assert_allclose(take.poses.joints, BOTH, atol=1e-5)
    np.testing.assert_allclose(take.time_s, TIME_S, atol=1e-6)


def test_rows_for_bodies_that_are_not_there_add_no_frames(read):
    take = read(csv_text(ROWS * np.tile([1, 0], 8)[:, None, None], Time=TWICE, Body=[7, 0] * 8))
    np.testing.assert_allclose(take.poses.joints, TRUTH[:, None], atol=1e-5)


def test_several_bodies_with_no_id_are_refused(read):
    with pytest.raises(InputError, match="Add a Body column"):
        read(csv_text(ROWS, Time=TWICE))


def c3d_bytes(markers, rate=30.0):
    """As the format's user guide has it: Intel order, floats, and no analog channels."""

    def entry(group, name, body):
        return struct.pack("bb", len(name), group) + name + struct.pack("<h", len(body) + 2) + body

    def parameter(name, size, data, *shape):
        return entry(1, name, struct.pack("bB", size, len(shape)) + bytes(shape) + data + b"\0")

    xyz = 1000 * np.stack(list(markers.values()), axis=1)
    frames, count, _ = xyz.shape
    labels = "".join(name.ljust(16) for name in markers).encode()
    parameters = b"".join(
        [
            bytes([1, 80, 2, 84]),
            entry(-1, b"POINT", b"\0"),
            parameter(b"USED", 2, struct.pack("<h", count)),
            parameter(b"FRAMES", 2, struct.pack("<h", frames)),
            parameter(b"DATA_START", 2, struct.pack("<h", 4)),
            parameter(b"SCALE", 4, struct.pack("<f", -1)),
            parameter(b"RATE", 4, struct.pack("<f", rate)),
            parameter(b"UNITS", -1, b"mm", 2),
            parameter(b"LABELS", -1, labels, 16, count),
        ]
    )
    header = struct.pack("<2B5Hf2Hf", 2, 80, count, 0, 1, frames, 0, -1, 4, 0, rate)
    lost = np.isnan(xyz[..., :1])
    words = np.concatenate([np.where(lost, 9, xyz), -1.0 * lost], axis=-1).astype("<f4")
    return header.ljust(512, b"\0") + parameters.ljust(1024, b"\0") + words.tobytes()


def test_c3d_gives_the_markers_and_knows_the_lost_ones(read, tmp_path):
    markers = short_markers()
    markers["LWrist"][5] = np.nan
    take = read(c3d_bytes(markers, 100), ".c3d")
    assert (take.frame_rate, np.argwhere(~take.poses.valid).tolist()) == (100, [[5, 0, 6]])
    np.testing.assert_allclose(take.poses.joints[:5, 0, LIMBS], TRUTH[:5, LIMBS], atol=1e-5)
    assert w2b(f"prepare {tmp_path} --format c3d --out {tmp_path}/data --workers 1") == 0


@pytest.mark.parametrize(("write", "suffix"), [(c3d_bytes, ".c3d"), (trc_text, ".trc")])
def test_markers_of_two_people(read, tmp_path, write, suffix):
    markers = {
        f"{person}:{name}": xyz + np.array([x, 0, 0])
        for person, x in (("Ann", 0), ("Bob", 1))
        for name, xyz in short_markers().items()
    }
    joints = read(write(markers), suffix).poses.joints[:, :, LIMBS]
    np.testing.assert_allclose(joints[:, 0], TRUTH[:, LIMBS], atol=1e-5)
    np.testing.assert_allclose(joints[:, 1] - (1, 0, 0), TRUTH[:, LIMBS], atol=1e-5)
    assert w2b(f"prepare {tmp_path} --format {suffix[1:]} --out {tmp_path}/data --workers 1") == 0


def test_damaged_c3d_is_read_or_refused(read):
    rng, whole = np.random.default_rng(0), c3d_bytes(short_markers())
    for _ in range(100):
        data = bytearray(whole[: rng.choice([len(whole), rng.integers(1, len(whole))])])
        data[rng.choice([rng.integers(24), rng.integers(512, 640)]) % len(data)] = rng.integers(256)
        with suppress(InputError):
            read(bytes(data), ".c3d")
