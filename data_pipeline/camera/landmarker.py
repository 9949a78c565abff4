"""MediaPipe's pose landmarker, with its usage reports stopped."""

import importlib
import os
import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from data_pipeline.camera.keypoints import LANDMARKS
from data_pipeline.errors import InputError

WEIGHTS_URL = (
    "https://storage.googleapis.com/mediapipe-models/pose_landmarker/pose_landmarker_full/"
    "float16/1/pose_landmarker_full.task"
)
GET_WEIGHTS = f"Download Google's from {WEIGHTS_URL}, and give the file with --weights."


class Landmarks(NamedTuple):
    """One person in one picture. Rows are in the order of LANDMARKS."""

    pixels: np.ndarray  # [33, 2]
    metres: np.ndarray  # [33, 3]: right, down and away, from between the hips
    scores: np.ndarray  # [33]: the chance that each is in the picture and not hidden
    mask: np.ndarray  # [height, width] bool


# Takes the pictures in order, each with its time in seconds.
Detector = Callable[[np.ndarray, float], list[Landmarks]]


@contextmanager
def pose_landmarker(weights: Path, most_people: int) -> Iterator[Detector]:
    if not weights.is_file():
        raise InputError(f"{weights}: no such file. {GET_WEIGHTS}")
    wrong = InputError(f"{weights}: cut off, or not a MediaPipe pose landmarker. {GET_WEIGHTS}")
    if not zipfile.is_zipfile(weights):
        raise wrong
    with _no_usage_reports():
        mediapipe = _import_mediapipe()
        vision = mediapipe.tasks.vision
        options = vision.PoseLandmarkerOptions(
            mediapipe.tasks.BaseOptions(model_asset_buffer=weights.read_bytes()),
            vision.RunningMode.VIDEO,
            num_poses=most_people,
            # By default it drops someone who is beside another. Now it may give a person twice.
            min_pose_detection_confidence=0.3,
            min_tracking_confidence=0.8,
            output_segmentation_masks=True,
        )
        try:
            with _no_native_logs():
                landmarker = vision.PoseLandmarker.create_from_options(options)
        except (RuntimeError, ValueError, OSError) as error:
            raise wrong from error
        last_ms = -1

        def detect(rgb: np.ndarray, time_s: float) -> list[Landmarks]:
            nonlocal last_ms
            last_ms = max(round(1000 * time_s), last_ms + 1)  # It needs whole, rising ones.
            image = mediapipe.Image(mediapipe.ImageFormat.SRGB, np.ascontiguousarray(rgb))
            with _no_native_logs():
                found = landmarker.detect_for_video(image, last_ms)
            people = found.pose_landmarks, found.pose_world_landmarks, found.segmentation_masks
            return (
                [_detection(*person) for person in zip(*people, strict=True)] if people[0] else []
            )

        try:
            yield detect
        finally:
            with _no_native_logs():
                landmarker.close()


def _detection(flat: list[Any], world: list[Any], mask: Any) -> Landmarks:
    assert len(flat) == len(LANDMARKS)
    shares = np.array([(point.x, point.y) for point in flat])
    is_inside = ((shares >= 0) & (shares <= 1)).all(axis=1)
    return Landmarks(
        pixels=shares * (mask.width, mask.height),
        metres=np.array([(point.x, point.y, point.z) for point in world]),
        scores=np.where(is_inside, [min(point.visibility, point.presence) for point in flat], 0),
        mask=mask.numpy_view()[..., 0] > 0.5,
    )


def _import_mediapipe() -> Any:
    """It would import TensorFlow, for seconds, only to mark up its own documentation."""
    hidden: Any = None
    sys.modules.setdefault("tensorflow", hidden)
    try:
        mediapipe = importlib.import_module("mediapipe")
        mediapipe.Image(mediapipe.ImageFormat.SRGB, np.zeros((4, 4, 3), np.uint8))  # Loads its .so.
    except ModuleNotFoundError:
        raise
    except (ImportError, OSError) as error:
        raise InputError(
            f"MediaPipe cannot load ({error}). On Debian or Ubuntu, run "
            "`apt-get install libegl1 libgles2 libgl1 libglib2.0-0`."
        ) from error
    finally:
        if sys.modules["tensorflow"] is hidden:
            del sys.modules["tensorflow"]
    return mediapipe


@contextmanager
def _no_usage_reports() -> Iterator[None]:
    """MediaPipe posts usage metrics to Google, and has no switch for that. It posts with libcurl,
    which gives up before it opens a socket if its proxy has an unknown scheme."""
    names = ("https_proxy", "no_proxy", "NO_PROXY")
    before = {name: os.environ.pop(name) for name in names if name in os.environ}
    os.environ["https_proxy"] = "none://none"
    try:
        yield
    finally:
        del os.environ["https_proxy"]
        os.environ.update(before)


@contextmanager
def _no_native_logs() -> Iterator[None]:
    """It writes dozens of lines about its own workings. Its errors come as exceptions."""
    kept = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
