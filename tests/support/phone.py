"""A simulated phone and pose model, which err as MediaPipe does on Pose2Sim's demonstration."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation

from data_pipeline.heatmaps.records import KEYPOINTS
from data_pipeline.pairing.track import JOINT, SkeletonTrack

# The mean and the standard deviation of each point's error in mm: across and down in the picture,
# then across, down and away in the pose. `python -m tools.benchmarks.labelling` measures them.
ERRORS_MM = {
    "nose": ((-27, 26, -16, 4, -18), (19, 17, 56, 38, 100)),
    "left_shoulder": ((20, 34, 4, 12, -67), (30, 17, 41, 25, 85)),
    "right_shoulder": ((-16, 4, -21, -36, -39), (24, 10, 34, 19, 71)),
    "left_elbow": ((30, 28, -17, -8, -133), (24, 31, 47, 48, 76)),
    "right_elbow": ((-3, -5, 21, -55, -53), (20, 19, 45, 37, 85)),
    "left_wrist": ((14, 22, -12, -15, -213), (20, 26, 38, 52, 124)),
    "right_wrist": ((10, 11, 0, -19, -3), (23, 22, 39, 35, 148)),
    "left_hip": ((33, 45, 33, 17, -8), (36, 21, 18, 12, 13)),
    "right_hip": ((-16, 17, -33, -17, 9), (19, 22, 18, 12, 13)),
    "left_knee": ((10, -12, -38, -16, 91), (19, 19, 25, 26, 74)),
    "right_knee": ((13, -1, -9, 7, 46), (27, 20, 51, 22, 106)),
    "left_ankle": ((25, 5, 12, -15, 46), (18, 23, 32, 41, 76)),
    "right_ankle": ((26, 2, 23, -1, 20), (22, 22, 50, 29, 145)),
}
# For the same five: the correlation after 1/60 s and after 0.1 s, and with the joint above.
AFTER_A_FRAME = np.array([0.55, 0.80, 0.71, 0.81, 0.87])
AFTER_A_TENTH = np.array([0.22, 0.42, 0.47, 0.41, 0.59])
ALONG_A_LIMB = np.array([0.24, 0.42, 0.66, 0.75, 0.82])
SCALE = 0.98
ABOVE = {"elbow": "shoulder", "wrist": "elbow", "ankle": "knee"}
# `w2b label` loses nobody in either clip. With its own thresholds, MediaPipe loses this many.
LOST, LOST_S = 0.11, 0.3
HIDDEN, HIDDEN_S = 0.03, 0.5  # Each limb, at worst.

RATE = 30.0
WIDTH, HEIGHT = 1080, 1920
FOCAL, ASSUMED_FOCAL = 1681.0, 1442.2  # That clip's lens, and the one that `w2b label` assumes.
NAMES = [*KEYPOINTS, "left_foot_index", "right_foot_index"]


class Phone(NamedTuple):
    place: np.ndarray
    rotation: np.ndarray  # Its columns are the phone's right, down and ahead in the room.
    yaw_degrees: float  # To the left of y.

    @classmethod
    def watching(cls, joints: np.ndarray, rng: np.random.Generator, most_yaw: float = 40):
        """2.5 to 3.5 m from the person, 0.6 to 1.7 m above their feet, and aimed roughly."""
        middle, floor = np.nanmean(joints[:, 0], axis=0), np.nanmin(joints[..., 2], axis=1).mean()
        reach = np.nanmax(np.linalg.norm((joints[:, 0] - middle)[:, :2], axis=1))
        bearing = np.radians(rng.uniform(-most_yaw, most_yaw))
        distance = rng.uniform(2.5, 3.5) + reach
        place = middle + distance * np.array([np.sin(bearing), -np.cos(bearing), 0])
        place[2] = floor + rng.uniform(0.6, 1.7)
        aim = np.degrees([bearing, np.arctan2(middle[2] - place[2], distance), 0])
        angles = aim + rng.uniform(-1, 1, 3) * (5, 5, 3)
        turn = Rotation.from_euler("ZXY", angles, degrees=True).as_matrix()
        return cls(place, turn @ np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]]), angles[0])


def film(
    joints: np.ndarray,
    time_s: np.ndarray,
    phone: Phone,
    rng: np.random.Generator,
    noise: float = 1.0,
) -> dict:
    """What `w2b label` would write of mars19 joints in a room, less the boxes and masks."""
    steps = rng.uniform(0.8, 1.2, round((time_s[-1] - time_s[0]) * RATE)) / RATE
    times = np.cumsum(steps) - steps[0]
    seen = (SkeletonTrack(time_s - time_s[0], joints).at(times) - phone.place) @ phone.rotation
    sources = ["head"] * 5 + [name.removesuffix("_index") for name in NAMES[5:]]
    true = seen[:, [JOINT[name] for name in sources]]
    hips = np.nan_to_num(seen[:, [JOINT["left_hip"], JOINT["right_hip"]]].mean(axis=1), nan=1)
    axes = np.cross((0, 0, 1), hips / np.linalg.norm(hips, axis=1, keepdims=True))
    errors = noise * _errors(len(times), rng)
    pose = SCALE * (
        (true - hips[:, None]) @ Rotation.from_rotvec(axes).as_matrix() + errors[..., 2:]
    )
    pixels = FOCAL * (true[..., :2] + errors[..., :2]) / true[..., 2:] + (WIDTH / 2, HEIGHT / 2)

    scores = np.full(true.shape[:2], 0.95)
    for side in ("left", "right"):
        for limb in (("elbow", "wrist"), ("knee", "ankle", "foot_index")):
            rows = np.flatnonzero(_spells(len(times), HIDDEN, HIDDEN_S, rng))
            scores[np.ix_(rows, [NAMES.index(f"{side}_{name}") for name in limb])] = 0.3
    scores[((pixels < 0) | (pixels > (WIDTH, HEIGHT))).any(axis=-1)] = 0
    # What the model cannot see, it guesses.
    pose += noise * (scores < 0.5)[..., None] * _errors(len(times), rng)[..., 2:]
    found = np.isfinite(true).all(axis=(1, 2)) & ~_spells(len(times), LOST, LOST_S, rng)
    flat, solid = (np.dstack([values, scores]).round(3) for values in (pixels, pose))
    lens = {"fx": ASSUMED_FOCAL, "fy": ASSUMED_FOCAL, "cx": WIDTH / 2, "cy": HEIGHT / 2}
    return {
        "w2b_format_version": 1,
        "w2b_camera": lens | {"assumed": True},
        "categories": [{"id": 1, "name": "person", "keypoints_3d": NAMES}],
        "images": [{"id": i, "time_s": time} for i, time in enumerate(times.tolist())],
        "annotations": [
            {
                "image_id": i,
                "track_id": 1,
                "keypoints": flat[i, : len(KEYPOINTS)].ravel().tolist(),
                "keypoints_3d": solid[i].ravel().tolist(),
            }
            for i in np.flatnonzero(found).tolist()
        ],
    }


def write_labels(path: Path, labels: dict, hip_centred: bool = False) -> Path:
    """`hip_centred` leaves only the poses, as other tools give them."""
    path.write_text(json.dumps(labels | {"w2b_camera": None} if hip_centred else labels))
    return path


def _errors(frames: int, rng: np.random.Generator) -> np.ndarray:
    """[frames, NAMES, 5] in metres: a bias, white noise, and noise that fades slowly."""
    fading = (AFTER_A_TENTH / AFTER_A_FRAME) ** (1 / 5)  # In 1/60 s.
    slow_share, kept = np.minimum(AFTER_A_FRAME / fading, 1), fading ** (60 / RATE)
    white, slow = rng.normal(size=(2, frames, len(ERRORS_MM), 5))
    for i, keep in enumerate(kept):
        slow[..., i] = lfilter([np.sqrt(1 - keep**2)], [1, -keep], slow[..., i], axis=0)
    draws = np.sqrt(slow_share) * slow + np.sqrt(1 - slow_share) * white
    own = dict(zip(ERRORS_MM, draws.transpose(1, 0, 2), strict=True))
    for side in ("left", "right"):
        for name, above in ABOVE.items():
            fresh = np.sqrt(1 - ALONG_A_LIMB**2) * own[f"{side}_{name}"]
            own[f"{side}_{name}"] = ALONG_A_LIMB * own[f"{side}_{above}"] + fresh
    own["right_hip"][:, 2:] = -own["left_hip"][:, 2:]  # The pose is about their middle.
    errors = {name: (mean + own[name] * sd) / 1000 for name, (mean, sd) in ERRORS_MM.items()}
    # The reference has no eyes or ears, and marks the toes elsewhere.
    like = [name.replace("foot_index", "ankle") for name in NAMES]
    return np.stack([errors.get(name, errors["nose"]) for name in like], axis=1)


def _spells(frames: int, share: float, mean_s: float, rng: np.random.Generator) -> np.ndarray:
    spells = np.zeros(frames, bool)
    for start in rng.integers(0, frames, rng.poisson(share * frames / RATE / mean_s)):
        spells[start : start + 1 + int(rng.exponential(mean_s * RATE))] = True
    return spells
