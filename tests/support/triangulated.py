"""Labels of Pose2Sim's demonstration, against the joints that its four cameras triangulate."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from scipy.spatial.transform import Rotation

from data_pipeline.camera.keypoints import LANDMARKS
from data_pipeline.heatmaps.records import KEYPOINTS
from tests.support.phone import ERRORS_MM
from w2b_tf.evaluation.pose.metrics import procrustes_align

SHARED = list(ERRORS_MM)
_HIPS = [SHARED.index("left_hip"), SHARED.index("right_hip")]


def procrustes_mm(labels: dict, folder: Path) -> float:
    """The mean error of the poses, each aligned by itself."""
    pose, true = _rows(labels, "keypoints_3d", LANDMARKS)[..., :3], _reference(folder)[0]
    aligned = procrustes_align(pose, true, np.ones(pose.shape[:2], bool))
    return 1000 * float(np.linalg.norm(aligned - true, axis=-1).mean())


def errors_mm(labels: dict, folder: Path) -> np.ndarray:
    """[frames, SHARED, 5], as in ERRORS_MM."""
    true, focal, centre = _reference(folder)
    pixels = _rows(labels, "keypoints", KEYPOINTS)[..., :2]
    in_picture = (pixels - centre) / focal * true[..., 2:] - true[..., :2]
    hips = true[:, _HIPS].mean(axis=1)
    axes = np.cross((0, 0, 1), hips / np.linalg.norm(hips, axis=1, keepdims=True))
    posed = (true - hips[:, None]) @ Rotation.from_rotvec(axes).as_matrix()
    pose = _rows(labels, "keypoints_3d", LANDMARKS)[..., :3]
    scale = np.linalg.norm(pose[..., :2]) / np.linalg.norm(posed[..., :2])
    return 1000 * np.dstack([in_picture, pose / scale - posed])


def _rows(labels: dict, key: str, names: tuple[str, ...]) -> np.ndarray:
    values = np.array([annotation[key] for annotation in labels["annotations"]])
    return values.reshape(len(values), len(names), -1)[:, [names.index(name) for name in SHARED]]


def _reference(folder: Path) -> tuple[np.ndarray, float, np.ndarray]:
    """The joints as right, down and ahead of the first camera, and its focal length and centre."""
    lines = (folder / "one_person.trc").read_text().splitlines()
    markers = [name.lower() for name in lines[3].split()[2:]]
    rows = [markers.index(name.replace("left_", "l").replace("right_", "r")) for name in SHARED]
    room = np.loadtxt(lines[5:])[:, 2:].reshape(-1, len(markers), 3)[:, rows][..., [2, 0, 1]]
    camera = ElementTree.parse(folder / "Calib.qca.txt").find("cameras/camera")
    pose, lens = (
        {key: float(value) for key, value in camera.find(tag).items()}
        for tag in ("transform", "intrinsic")
    )
    rotation = np.array([[pose[f"r{i}{j}"] for j in "123"] for i in "123"])
    true = (room - np.array([pose[axis] for axis in "xyz"]) / 1000) @ rotation.T * (1, -1, -1)
    # Qualisys counts in 64ths of a pixel.
    return true, lens["focalLengthU"] / 64, np.array([lens[f"centerPoint{a}"] for a in "UV"]) / 64
