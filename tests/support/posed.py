"""People posed by hand, who face the radar: forward is -y, and their left is +x."""

import numpy as np
from scipy.spatial.transform import Rotation

from data_pipeline.records import TI_CHANNELS, Frame
from data_pipeline.skeletons import MARS_19
from data_pipeline.windows import Window
from w2b_tf.inference.card import Card, Streaming
from w2b_tf.inference.person import Person

HIP_Z, THIGH, SHANK = -0.02, 0.45, 0.4


def card(skeleton=MARS_19, streaming=True):
    stream = Streaming(64, {}, 0.0) if streaming else None
    inputs = {"channels": TI_CHANNELS, "intensity": "linear", "window": Window(4, 5)}
    return Card(**inputs, skeleton=skeleton, frame_rate=10.0, stream=stream, tracked=streaming)


def turned(axis, degrees):
    return Rotation.from_euler(axis, degrees, degrees=True)


def pose(skeleton=MARS_19, at=(0, 2, 0), left=None, right=None):
    """Stands upright, but for the angles in `left` and `right`, named as w2b names them."""
    joints = {"head": (0, 0, 0.75), "neck": (0, 0, 0.6), "spine_shoulder": (0, 0, 0.5)}
    for side, sign, angles in (("left", 1, left), ("right", -1, right)):
        limbs = _left_side(**(angles or {}))
        joints |= {f"{side}_{name}": xyz * (sign, 1, 1) for name, xyz in limbs.items()}
    return np.array([joints.get(name, (0, 0, HIP_Z)) for name in skeleton.joints]) + at


def _left_side(
    hip_flexion=0,
    hip_abduction=0,
    knee_flexion=0,
    ankle_angle=90,
    shoulder_elevation=0,
    shoulder_plane=0,
    elbow_flexion=0,
):
    down = np.array([0, 0, -1.0])
    thigh = turned("x", -hip_flexion) * turned("y", -hip_abduction)
    shank = thigh * turned("x", knee_flexion)
    arm = turned("z", -shoulder_plane) * turned("y", -shoulder_elevation)
    at = {"hip": np.array([0.1, 0, HIP_Z]), "shoulder": np.array([0.2, 0, 0.5])}
    at["knee"] = at["hip"] + THIGH * thigh.apply(down)
    at["ankle"] = at["knee"] + SHANK * shank.apply(down)
    at["foot"] = at["ankle"] + 0.12 * (shank * turned("x", ankle_angle)).apply(-down)
    at["elbow"] = at["shoulder"] + 0.3 * arm.apply(down)
    at["wrist"] = at["elbow"] + 0.25 * (arm * turned("x", -elbow_flexion)).apply(down)
    return at


def person(number=0, state="tracked", **posed):
    joints = pose(**posed).astype(np.float32)
    radius, names = np.linspace(0.05, 0.2, len(joints), dtype="f"), posed.get("skeleton", MARS_19)
    return Person(number, state, joints, radius, joint_names=names.joints)


def frame(number, points=()):
    """At 20 Hz, which is not the card's rate."""
    return Frame(100 + number, number / 20, np.array(points, np.float32).reshape(-1, 5))
