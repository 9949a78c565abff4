import re

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from data_pipeline.errors import InputError
from data_pipeline.mocap import bvh
from data_pipeline.options import Options
from data_pipeline.skeletons import SMPL_22
from tests.support import miniatures

# SMPL's joints 0, 3, 6, 9, 12 and 15; a leg; an arm. {S} is Left, {s} left and {L} L.
# fmt: off
SCHEMES = {
    "smpl": "pelvis,spine1,spine2,spine3,neck,head,{s}_hip,{s}_knee,{s}_ankle,{s}_foot,"
            "{s}_collar,{s}_shoulder,{s}_elbow,{s}_wrist",
    "smpl_fbx": "m_avg_*Pelvis,Spine1,Spine2,Spine3,Neck,Head,{L}_Hip,{L}_Knee,{L}_Ankle,{L}_Foot,"
                "{L}_Collar,{L}_Shoulder,{L}_Elbow,{L}_Wrist",
    "mixamo": "mixamorig1:*Hips,Spine,Spine1,Spine2,Neck,Head,{S}UpLeg,{S}Leg,{S}Foot,{S}ToeBase,"
              "{S}Shoulder,{S}Arm,{S}ForeArm,{S}Hand",
    "biped": "Bip01 *Pelvis,Spine,Spine1,Spine2,Neck,Head,{L} Thigh,{L} Calf,{L} Foot,{L} Toe0,"
             "{L} Clavicle,{L} UpperArm,{L} Forearm,{L} Hand",
    "xsens": "Hips,Chest,Chest2,Chest3,Neck,Head,{S}Hip,{S}Knee,{S}Ankle,{S}Toe,"
             "{S}Collar,{S}Shoulder,{S}Elbow,{S}Wrist",
    "unreal": "pelvis,spine_01,spine_02,spine_03,neck_01,head,thigh_{L},calf_{L},foot_{L},ball_{L},"
              "clavicle_{L},upperarm_{L},lowerarm_{L},hand_{L}",
    "blender": "hips,spine,chest,chest1,neck,head,up_leg.{L},leg.{L},foot.{L},toe.{L},"
               "shoulder.{L},upper_arm.{L},forearm.{L},hand.{L}",
}
# fmt: on
ANGLES = miniatures.gait(0, 6, rate=60)
TRUTH = (
    miniatures.posed(ANGLES) - miniatures.REST[0] + np.linspace((0, 0, 0), (0, -0.1, 0), 6)[:, None]
)
AXES = {"y": Rotation.identity(), "z": Rotation.from_euler("x", 90, degrees=True)}


def bvh_text(scheme="mixamo", metres=0.01, up="y", angles=ANGLES, order="ZXY"):
    """The motion of TRUTH, from a T-pose that stands along `up`."""
    prefix, _, template = SCHEMES[scheme].rpartition("*")
    names = {}
    for side, limbs in (
        ("Left", (1, 4, 7, 10, 13, 16, 18, 20)),
        ("Right", (2, 5, 8, 11, 14, 17, 19, 21)),
    ):
        own = template.format(S=side, s=side.lower(), L=side[0]).split(",")
        names |= dict(zip((0, 3, 6, 9, 12, 15, *limbs), own, strict=True))
    axes, from_world = AXES[up], AXES[up] * AXES["z"].inv()
    rest = axes.apply(miniatures.REST) / metres
    columns = [from_world.apply(TRUTH[:, 0] + (0, 0, 1)) / metres]

    def block(j):
        turn = (axes if j else from_world) * Rotation.from_rotvec(angles[:, j]) * axes.inv()
        columns.append(turn.as_euler(order, degrees=True))
        offset = rest[j] - rest[miniatures.PARENTS[j] if j else 0]
        channels = "3" if j else "6 Xposition Yposition Zposition"
        children = [block(child) for child, parent in enumerate(miniatures.PARENTS) if parent == j]
        return (
            f"{'JOINT' if j else 'ROOT'} {prefix}{names[j]}\n{{\n"
            f"OFFSET {' '.join(f'{value:.5f}' for value in offset)}\n"
            f"CHANNELS {channels} {' '.join(f'{axis}rotation' for axis in order)}\n"
            + ("".join(children) or "End Site\n{\nOFFSET 0 0 0\n}\n")
            + "}\n"
        )

    hierarchy = block(0)
    rows = "".join(" ".join(f"{v:.5f}" for v in row) + "\n" for row in np.hstack(columns))
    return f"HIERARCHY\n{hierarchy}MOTION\nFrames: 6\nFrame Time: 0.016667\n{rows}"


def read_file(path, **options):
    (clip,) = bvh.read(path, Options(**options)).recordings
    return clip.read()


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (tmp_path / "walk.bvh").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_file(tmp_path / "walk.bvh", **options)

    return read_text


def assert_on_the_floor(clip, truth, joints=slice(None)):
    ours = clip.poses.joints[:, 0]
    lift = (ours - truth)[:, joints, 2].mean()
    np.testing.assert_allclose(ours[:, joints], truth[:, joints] + (0, 0, lift), atol=1e-4)
    assert abs(np.median(ours[..., 2].min(axis=1))) < 0.08


@pytest.mark.parametrize("scheme", SCHEMES)
def test_naming_schemes(read, scheme):
    clip = read(bvh_text(scheme))
    assert_on_the_floor(clip, TRUTH)
    assert clip.frame_rate == 60


@pytest.mark.parametrize(
    ("metres", "up", "order"), [(1, "z", "XYZ"), (0.001, "y", "YZX"), (0.0254, "z", "ZYX")]
)
def test_units_and_up_axes_are_inferred(read, metres, up, order):
    assert_on_the_floor(read(bvh_text(metres=metres, up=up, order=order)), TRUTH)


def test_a_doubtful_unit_needs_the_flag(read):
    with pytest.raises(InputError, match=r"walk.bvh: .*--unit"):
        read(bvh_text(metres=0.002))
    clip = read(bvh_text(metres=0.002), unit="mm")
    assert_on_the_floor(clip, TRUTH / 2)
    assert "legs are 0.39 m" in clip.notes[1]


def test_lying_down_is_not_taken_for_another_up_axis(read):
    angles = ANGLES.copy()
    angles[:, 0] = (np.pi, 0, 0)  # Face down, with the head along the file's +z.
    with pytest.raises(InputError, match=r"walk.bvh: .*--up y"):
        read(bvh_text(angles=angles, order="XYZ"))
    joints = read(bvh_text(angles=angles, order="XYZ"), up="y").poses.joints[0, 0]
    assert joints[15] - joints[0] == pytest.approx([0, -0.62, 0], abs=1e-4)


def test_only_an_added_t_pose_is_dropped(read):
    angles = ANGLES.copy()
    angles[0, 1:] = 0
    clip = read(bvh_text(angles=angles, order="XYZ"))
    assert_on_the_floor(clip, TRUTH[1:])
    assert "T-pose" in " ".join(clip.notes)
    angles[:, 1:] = 0
    assert len(read(bvh_text(angles=angles, order="XYZ"))) == 6


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", " \n\n").rstrip(),
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace("\n{", " {"),
        lambda text: "Exported take 3\n" + text.replace("mixamorig1", "Zoë"),
    ],
)
def test_other_spellings_give_the_same_motion(read, respell):
    assert_on_the_floor(read(respell(bvh_text())), TRUTH)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:900], "cut off"),
        (lambda text: text[:-900], "Frames: 6, but 5 lines"),
        (lambda text: text[:-30], "line 140 has 66 values, not 69"),
        (lambda text: text.replace("Frames: 6", "Frames: 5"), "but 6 lines"),
        (lambda text: text.replace("Frames: 6", "Frames: 9999999999"), "limit"),
        (lambda text: text.replace("0.016667", "0"), "--frame_rate"),
        (lambda text: text.replace("0.016667", "0,016667"), "line 134.*decimal points"),
        (lambda text: re.sub(r"\S+\n$", "nan\n", text), "line 140 has NaN"),
        (lambda text: text.replace("}\nMOTION", "MOTION"), "hierarchy is damaged"),
        (lambda text: text.replace("OFFSET 0 0 0", "OFFSET 0 0"), "at 'OFFSET 0 0'"),
        (lambda text: text.replace("Yrotation", "Yscale"), "CHANNELS"),
        (lambda text: text.replace("LeftForeArm", "Bone7"), "no left elbow"),
        (lambda text: text.replace("LeftLeg", "x").replace("LeftToeBase", "LeftLeg"), "hang from"),
        (lambda text: text.encode("utf-16"), "UTF-8"),
    ],
)
def test_damage_is_named(read, damage, message):
    with pytest.raises(InputError, match=f"walk.bvh: .*{message}"):
        read(damage(bvh_text()))


def reference_positions(path):
    """Each joint's positions by name, in one pass over the file's words."""
    head, motion = path.read_text().split("MOTION")
    columns = np.loadtxt(motion.strip().splitlines()[2:])
    words, stack, found = iter(head.split()), [("", 0, Rotation.identity())], {}
    for word in words:
        if word in ("ROOT", "JOINT", "End"):
            parent, origin, turn = stack[-1]
            name = next(words).replace("Site", f"{parent}End")
            offset = np.array([next(words) for _ in range(5)][2:], float)
            found[name] = origin + turn.apply(offset)
            stack.append((name, found[name], turn))
        elif word == "CHANNELS":
            channels = [next(words) for _ in range(int(next(words)))]
            own, columns = np.hsplit(columns, [len(channels)])
            name, _, turn = stack.pop()
            if len(channels) == 6:
                found[name] = own[:, :3]
            local = Rotation.from_euler("".join(c[0] for c in channels[-3:]), own[:, -3:], True)
            stack.append((name, found[name], turn * local))
        elif word == "}":
            stack.pop()
    return found


PARTS = "pelvis neck head {s}_hip {s}_knee {s}_ankle {s}_foot {s}_shoulder {s}_elbow {s}_wrist"
CMU = "Hips Neck1 Head {S}UpLeg {S}Leg {S}Foot {S}ToeBase {S}Arm {S}ForeArm {S}Hand"
DAZ = "hip neck head {l}Thigh {l}Shin {l}Foot {l}FootEnd {l}Shldr {l}ForeArm {l}Hand"
MAX = "Hips Neck Head {S}Hip {S}Knee {S}Ankle {S}Toe {S}Shoulder {S}Elbow {S}Wrist"


@pytest.mark.parametrize(
    ("name", "scheme", "metres", "dropped"),
    [
        ("02_01", CMU, 0.0564444, 0),
        ("05_20-mb", CMU, 0.0564444, 1),
        ("10_03", DAZ, 0.01, 1),
        ("martial_04", DAZ, 0.01, 1),
        ("94_01", MAX, 0.0564444, 0),
    ],
)
def test_real_files_match_independent_kinematics(real_data, name, scheme, metres, dropped):
    path = real_data / f"cmu/bvh/{name}.bvh"
    clip, reference = read_file(path), reference_positions(path)
    truth, known = np.zeros((len(clip), 22, 3)), []
    for side in ("left", "right"):
        theirs = scheme.format(S=side.title(), l=side[0]).split()
        for ours, their in zip(PARTS.format(s=side).split(), theirs, strict=True):
            x, y, z = reference[their][dropped:].T * metres
            known.append(SMPL_22.joints.index(ours))
            truth[:, known[-1]] = np.column_stack([x, -z, y])
    assert_on_the_floor(clip, truth, known)
    assert clip.frame_rate == 120
    parents, children = np.transpose(SMPL_22.bones)
    joints = clip.poses.joints[:, 0]
    bones = np.linalg.norm(joints[:, children] - joints[:, parents], axis=-1)
    assert 0.02 < bones.min() < bones.max() < 0.5
