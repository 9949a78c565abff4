"""Miniature copies of the data sets in their real layouts, written without the readers' help.

Each function fills `folder` and returns it. `person` gives the truth behind every recording.
"""

import gzip
import itertools
import pickle
import struct
from contextlib import ExitStack

import lmdb
import msgpack
import numpy as np
from scipy.spatial.transform import Rotation

PARENTS = [-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19]
# fmt: off
# A T-pose in SMPL's axes: +x to the person's left, +y up, +z forward.
REST = np.array([
    (0, -.35, 0), (.07, -.44, 0), (-.07, -.44, 0), (0, -.24, -.02), (.1, -.82, 0), (-.1, -.82, 0),
    (0, -.11, -.01), (.09, -1.22, -.04), (-.09, -1.22, -.04), (0, -.05, .01), (.11, -1.28, .08),
    (-.11, -1.28, .08), (0, .14, -.02), (.06, .05, -.01), (-.06, .05, -.01), (0, .27, 0),
    (.17, .09, -.02), (-.17, .09, -.02), (.43, .06, -.04), (-.43, .06, -.04), (.68, .06, -.04),
    (-.68, .06, -.04),
])
# fmt: on


def gait(seed, frames, rate=10):
    """Axis-angle rotations [frames, 22, 3] of someone who marches, z up, facing -y."""
    rng = np.random.default_rng(seed)
    swing = np.sin(rng.uniform(3, 5) * np.arange(frames) / rate + rng.uniform(0, 6))
    angles = np.zeros((frames, 22, 3))
    angles[:, 0, 0] = np.pi / 2
    angles[:, 1, 0], angles[:, 2, 0] = 0.5 * swing, -0.5 * swing
    angles[:, 4, 0], angles[:, 5, 0] = 0.3 + 0.3 * swing, 0.3 - 0.3 * swing
    angles[:, 16, 2], angles[:, 17, 2] = -0.8 + 0.6 * swing, 1.1 + 0.2 * swing
    angles[:, 18, 1], angles[:, 19, 1] = -0.4, 0.4 + 0.3 * swing
    return angles


def posed(angles, rest=REST):
    """Joints [frames, 22, 3]. As in SMPL, the root stays at its rest position."""
    turns = [Rotation.from_rotvec(angles[:, 0])]
    joints = [np.tile(rest[0], (len(angles), 1))]
    for joint, parent in list(enumerate(PARENTS))[1:]:
        joints.append(joints[parent] + turns[parent].apply(rest[joint] - rest[parent]))
        turns.append(turns[parent] * Rotation.from_rotvec(angles[:, joint]))
    return np.stack(joints, axis=1)


def person(seed, frames, points=48):
    """Joints [frames, 22, 3] and clouds [frames, points, (x, y, z, Doppler, strength)], in the
    sensor frame, of someone about 3 m away who marches to and fro."""
    rng = np.random.default_rng(seed)
    phase = np.arange(frames + 1)[:, None] / 10 + rng.uniform(0, 6)
    path = np.sin(phase) * (0.3, 0.6, 0) + (rng.uniform(-0.5, 0.5), 3.2, 0)
    joints = posed(gait(seed, frames + 1)) - REST[0] + path[:, None]
    speed = 10 * np.diff(np.linalg.norm(joints, axis=-1), axis=0)
    joints = joints[:-1]
    bone = rng.integers(1, 22, points)
    along = rng.random((frames, points, 1))
    xyz = along * joints[:, bone] + (1 - along) * joints[:, np.take(PARENTS, bone)]
    xyz += rng.uniform(-0.04, 0.04, xyz.shape)
    return joints, np.dstack([xyz, speed[:, bone], rng.uniform(0.1, 1, (frames, points))])


def _smplx_55(joints):
    return np.concatenate([joints, np.repeat(joints[..., 15:16, :], 33, axis=-2)], axis=-2)


# fmt: off
M4HUMAN_BAD = {
    (1, 12, 58), (1, 13, 491), (1, 31, 324), (1, 36, 284), (1, 37, 43), (5, 43, 551), (5, 43, 552),
    (5, 47, 136), (5, 47, 140),
}
# fmt: on
# Subjects and actions. The first three reach every subset, and the next two every action group.
M4HUMAN_FIRST = [(1, 12), (17, 10), (5, 2), (8, 33), (10, 47), (2, 31), (3, 36), (14, 5)]


def m4human(folder, recordings=8, frames=24, points=48, counts=None):
    """Subject s doing action a is `person((s, a), frames, points)`. The frames count from 50 or
    90, and skip one number. The official bad frames come on top, where they are in range.

    Frame i keeps only `counts[i]` of its points, if those are given."""
    root = folder / "rf3dpose_all"
    root.mkdir(parents=True)
    others = [p for p in itertools.product(range(1, 21), range(1, 51)) if p not in M4HUMAN_FIRST]
    keys = {}
    with ExitStack() as stack:
        databases = [
            stack.enter_context(
                lmdb.open(str(root / f"{name}.lmdb"), 1 << 36, subdir=False, sync=False)
            )
            for name in ("radar_pc", "params", "calib")
        ]
        for s, a in (M4HUMAN_FIRST + others)[:recordings]:
            first = 50 if s == 1 else 90
            counted = (f for f in itertools.count(first) if f != first + 5)
            good = list(
                itertools.islice((f for f in counted if (s, a, f) not in M4HUMAN_BAD), frames)
            )
            rows = dict(zip(good, _m4human_values(s, a, frames, points, counts), strict=True))
            bad = [f for *pair, f in M4HUMAN_BAD if pair == [s, a] and first < f < good[-1]]
            rows |= dict.fromkeys(bad, (b"bad",) * 3)
            keys[s, a] = sorted(rows)
            for column, database in enumerate(databases):
                with database.begin(write=True) as transaction:
                    for f in keys[s, a]:
                        transaction.put(str([s, a, f]).encode(), rows[f][column])
    index = {scale: _m4human_splits(keys, n) for scale, n in (("p1", 1), ("p2", 2), ("p3", 4))}
    with gzip.open(root / "indeces.pkl.gz", "wb", compresslevel=1) as file:
        pickle.dump(index, file, pickle.HIGHEST_PROTOCOL)
    return folder


def _packed(**fields):
    def array(a):
        return {"__nd__": True, "dtype": str(a.dtype), "shape": a.shape, "data": a.tobytes()}

    return msgpack.packb(fields, default=array)


def _m4human_values(subject, action, frames, points, counts):
    joints, clouds = person((subject, action), frames, points)
    joints = _smplx_55(joints + np.array([0, 0, 1.5]))
    clouds = (clouds[..., [0, 1, 2, 4]] + (0, 0, 1.5, 0)).astype("<f4")
    rng = np.random.default_rng((subject, action, 1))
    # The rig moves half-way through, so that only the frame's own calibration is right.
    for half in np.array_split(np.arange(frames), 2):
        vicon, radar = (Rotation.from_rotvec(rng.normal(size=3)) for _ in range(2))
        vicon_m, radar_m = rng.normal(size=(2, 3))
        calibration = _packed(
            vicon_to_cam_rotmatrix=vicon.as_matrix(),
            vicon_to_cam_tvec=1000 * vicon_m,
            radar_to_cam_rotmatrix=radar.as_matrix(),
            radar_to_cam_tvec=radar_m,
            cam_intrinsic=np.eye(3),
        )
        in_camera = radar.apply(joints[half].reshape(-1, 3)) + radar_m
        in_vicon = vicon.inv().apply(in_camera - vicon_m).reshape(-1, 55, 3)
        rest = {"betas": np.zeros(10), "pose_body": np.zeros(63), "root_orient": np.zeros(3)}
        for i, pose in zip(half, in_vicon, strict=True):
            cloud = clouds[i, : points if counts is None else counts[i]]
            parameters = _packed(joints=pose, trans=pose[3], gender=1, **rest)
            yield struct.pack("<3I", 2, len(cloud), 4) + cloud.tobytes(), parameters, calibration


def _m4human_splits(keys, divisor):
    splits = {name: {"train": [], "val": [], "test": []} for name in ("s1", "s2", "s3")}
    for (s, a), numbers in keys.items():
        numbers = numbers[: len(numbers) // divisor]
        by_subject = "test" if s in (5, 8, 10, 19) else "val" if s == 17 else "train"
        tested = a in (2, 11, 23, 28, 29, 33, 38, 43, 47, 50)
        by_action = "test" if tested else "val" if a in (10, 24, 32) else "train"
        for i, f in enumerate(numbers):
            share = i / len(numbers)
            by_time = "test" if 0.4 <= share < 0.6 else "val" if share < 0.05 else "train"
            for name, subset in (("s1", by_time), ("s2", by_subject), ("s3", by_action)):
                splits[name][subset].append([s, a, f])
    return splits


MMBODY_SEQUENCES = [
    *(f"train/sequence_{n}" for n in (0, 1, 2, 10, 15)),
    *(f"test/{scene}/sequence_{n}" for scene, n in (("lab1", 0), ("lab1", 1), ("rain", 0))),
]


def mmbody(folder, frames=16):
    """Sequence i of MMBODY_SEQUENCES is `person(i, frames, 120)`, then 200 points of clutter."""
    rng = np.random.default_rng(0)
    # Walls to each side, and furniture behind the person.
    things = rng.uniform((-6, 5.5, -1), (6, 20, 2), (20, 3))
    things[:6, :2] = [(x, y) for x in (-3, 3) for y in (1.5, 3, 4.5)]
    for seed, name in enumerate(MMBODY_SEQUENCES):
        sequence = folder / name
        for part in ("radar", "mesh"):
            (sequence / part).mkdir(parents=True)
        (sequence / "calib.txt").write_text("{'kinect_master': {'R': [], 't': []}}")
        for n, (joints, cloud) in enumerate(zip(*person(seed, frames, 120), strict=True)):
            still = np.repeat(things, 10, axis=0) + rng.normal(0, 0.03, (200, 3))
            clutter = np.column_stack([still, np.zeros(200), rng.uniform(0.1, 1, 200)])
            *xyz, doppler, strength = np.vstack([cloud, clutter]).T
            radar = np.column_stack([*xyz, 2e-38 * strength**4, doppler, 90 + 50 * strength])
            np.save(sequence / f"radar/frame_{n}.npy", radar)
            np.savez(
                sequence / f"mesh/frame_{n}.npz",
                joints=_smplx_55(joints),
                pose=np.zeros(69),
                pose_hand=np.zeros(90),
                shape=np.zeros(16),
                vertices=np.zeros((20, 3)),
            )
    return folder


MMFI_SUBJECTS = (1, 2, 5, 7, 12, 17, 31, 35)
MMFI_ACTIONS = (1, 2, 13)


def mmfi(folder, frames=12):
    """Subject s doing action a is `person((s, a), frames, 30)`. Frame 4 is a zero-byte file."""
    for s, a in itertools.product(MMFI_SUBJECTS, MMFI_ACTIONS):
        recording = folder / f"E{(s + 9) // 10:02d}/S{s:02d}/A{a:02d}"
        (recording / "mmwave").mkdir(parents=True)
        joints, clouds = person((s, a), frames, 30)
        joints = joints[:, [0, 2, 5, 8, 1, 4, 7, 6, 12, 15, 15, 16, 18, 20, 17, 19, 21]]
        joints[:, 10, 2] += 0.12
        right, ahead, up = np.moveaxis(joints, -1, 0)
        np.save(recording / "ground_truth.npy", np.dstack([right, -up, ahead]).astype("f"))
        for n, cloud in enumerate(clouds, 1):
            right, ahead, up, doppler, strength = cloud.T
            rows = np.column_stack([ahead, right, -up, 40 * strength, doppler])
            (recording / f"mmwave/frame{n:03d}.bin").write_bytes(b"" if n == 4 else rows.tobytes())
    (folder / "E01/.DS_Store").write_bytes(b"\0")
    return folder


# Each clip's release, gender and frame rate.
AMASS_CLIPS = {
    "CMU/01/01_01_poses.npz": ("smplh", np.array("male"), 120.00004578),
    "CMU/02/01_01_poses.npz": ("smplh", np.array(b"female"), 60.0),
    "KIT/3/walk slow 01_stageii.npz": ("smplx", np.array("neutral"), 100.0),
}


def amass(folder, frames=40):
    """Clip i of AMASS_CLIPS has the rotations `gait(i, frames)`, and its betas are all i / 10."""
    for seed, (name, (release, gender, rate)) in enumerate(AMASS_CLIPS.items()):
        path = folder / name
        path.parent.mkdir(parents=True)
        poses = np.full((frames, 156 if release == "smplh" else 165), 0.2)
        poses[:, :66] = gait(seed, frames).reshape(frames, 66)
        trans = np.linspace((0, 0.35, 0.95), (0.3, -0.5, 0.95), frames)
        shape = {"gender": gender, "betas": np.full(16, seed / 10)}
        if release == "smplh":
            extra = {"mocap_framerate": rate, "dmpls": np.zeros((frames, 8))}
        else:
            markers = np.array({"pickled": True})
            extra = {"mocap_frame_rate": rate, "surface_model_type": "smplx", "markers": markers}
        np.savez(path, poses=poses, trans=trans, **shape, **extra)
        np.savez(
            path.with_name("shape.npz" if release == "smplh" else "neutral_stagei.npz"), **shape
        )
    return folder


def body_model(path, joints, directions, size):
    """Joint j lies midway between vertices 2j and 2j + 1. The body is `size` times REST, and grows
    by a hundredth of REST with each unit of any direction."""
    rest = np.vstack([REST, np.ones((joints - 22, 3))]).repeat(2, axis=0)
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(
        path,
        v_template=size * rest + np.tile([[0.3], [-0.3]], (joints, 1)),
        shapedirs=np.repeat(rest[..., None] / 100, directions, axis=-1),
        J_regressor=np.eye(joints).repeat(2, axis=1) / 2,
        joint2num=np.array({"pickled": 0}),
    )
    return path


def body_models(folder):
    body_model(folder / "smplh/male/model.npz", 52, 16, 1.1)
    body_model(folder / "smplh/female/model.npz", 52, 16, 0.8)
    body_model(folder / "smplh/neutral/model.npz", 52, 16, 3)
    body_model(folder / "smplx/SMPLX_NEUTRAL.npz", 55, 400, 1)
    return folder
