"""Runs a pose model over footage, and gives its labels as a COCO data set."""

import math
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as rle

from data_pipeline.camera import curation
from data_pipeline.camera.coco_file import FORMAT_VERSION, USUAL_RATE
from data_pipeline.camera.footage import Footage
from data_pipeline.camera.identities import Identities
from data_pipeline.camera.keypoints import COCO_ROWS, LANDMARKS, SEEN
from data_pipeline.camera.landmarker import Detector, Landmarks
from data_pipeline.errors import InputError
from data_pipeline.heatmaps.geometry import Camera
from data_pipeline.heatmaps.records import KEYPOINTS, LIMBS
from data_pipeline.io.progress import progress
from data_pipeline.options import Options

PHONE_MM = 26.0  # The usual main camera's focal length, as on 35 mm film.
_FILM_DIAGONAL_MM = math.hypot(36, 24)
PERSON = {
    "id": 1,
    "name": "person",
    "keypoints": KEYPOINTS,
    "skeleton": [(a + 1, b + 1) for a, b in LIMBS],
    "keypoints_3d": LANDMARKS,
}


def label(
    source: Path, footage: Footage, detect: Detector, model: str, options: Options
) -> dict[str, Any]:
    """`options` give the curation and any intrinsics. `model` names the detector."""
    identities, losses = Identities(), Counter[str]()
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for number, name, time_s, rgb in progress(footage.pictures, footage.count, "frames"):
        height, width = rgb.shape[:2]
        if images and (width, height) != (images[0]["width"], images[0]["height"]):
            raise InputError(
                f"{source}: {name} is {width} x {height} pixels, unlike {images[0]['file_name']}. "
                "Give the pictures of one camera that stood still."
            )
        clock = {} if time_s is None else {"time_s": round(time_s, 6)}
        images.append({"id": number, "file_name": name, "width": width, "height": height, **clock})
        if time_s is None:
            time_s = (number - images[0]["id"]) / USUAL_RATE
        kept = []
        for person in detect(rgb, time_s):
            if loss := curation.reason_to_drop(_score(person), _box(person), options):
                losses[loss] += 1
            else:
                kept.append(person)
        for track, person in identities.step(kept, time_s).items():
            ids = {"id": len(annotations) + 1, "image_id": number, "track_id": track}
            annotations.append(ids | _annotation(person))
    if losses and not annotations:
        raise InputError(
            f"{source}: no person is left ({curation.in_words(losses)}). Lower --min_score, or "
            "change --exclude."
        )
    if not annotations:
        raise InputError(
            f"{source}: nobody was found in its {len(images):,} frames. Film in good light, with "
            "the whole person in view and filling at least a third of the picture's height."
        )
    info = {
        "description": f"Model-labelled by {model}. No person has checked these labels.",
        "source": source.resolve().name,
        "dropped": dict(losses),
    }
    camera = _camera(images[0]["width"], images[0]["height"], footage.focal_length_mm, options)
    return {
        "info": info,
        "w2b_format_version": FORMAT_VERSION,
        "w2b_camera": camera,
        "categories": [PERSON],
        "images": images,
        "annotations": annotations,
    }


def _camera(width: int, height: int, lens_mm: float | None, options: Options) -> dict[str, Any]:
    if options.intrinsics:
        return asdict(Camera(*options.intrinsic_values)) | {"assumed": False}
    # The figure is for the diagonal of a 4:3 sensor, and a wider video crops its short side.
    focal = (lens_mm or PHONE_MM) / _FILM_DIAGONAL_MM * 1.25 * max(width, height)
    camera = Camera(round(focal, 1), round(focal, 1), width / 2, height / 2)
    return asdict(camera) | {"assumed": lens_mm is None}


def _score(person: Landmarks) -> float:
    """The landmarker has no score for a person as a whole."""
    return float(person.scores[COCO_ROWS].mean())


def _box(person: Landmarks) -> np.ndarray:
    """Round the mask and the points that are seen, since a mask may lack a thin limb."""
    columns, rows = (np.flatnonzero(person.mask.any(axis=axis)) for axis in (0, 1))
    corners = [(columns[0], rows[0]), (columns[-1] + 1, rows[-1] + 1)] if len(rows) else []
    places = np.array([*corners, *person.pixels[person.scores >= SEEN]]).reshape(-1, 2)
    return np.append(places.min(axis=0), places.max(axis=0)) if len(places) else np.zeros(4)


def _annotation(person: Landmarks) -> dict[str, Any]:
    box, scores = _box(person), person.scores.round(3)
    runs = rle.encode(np.asfortranarray(person.mask).view(np.uint8))
    return {
        "category_id": PERSON["id"],
        "iscrowd": 0,
        "score": round(_score(person), 3),
        "bbox": np.append(box[:2], box[2:] - box[:2]).round(1).tolist(),
        "area": int(rle.area(runs)),
        "num_keypoints": int((scores[COCO_ROWS] >= SEEN).sum()),
        "keypoints": np.column_stack([person.pixels.round(1), scores])[COCO_ROWS].ravel().tolist(),
        "keypoints_3d": np.column_stack([person.metres.round(3), scores]).ravel().tolist(),
        "segmentation": {"size": runs["size"], "counts": runs["counts"].decode()},
    }
