"""Poses about the hips in COCO JSON, as `w2b label` and other tools for one camera write them."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from data_pipeline.camera.coco_file import USUAL_RATE, Annotation, CocoFile, Lens, read_coco
from data_pipeline.camera.keypoints import LANDMARKS
from data_pipeline.captures import clock
from data_pipeline.errors import InputError
from data_pipeline.heatmaps.records import KEYPOINTS
from data_pipeline.mocap import named_points
from data_pipeline.options import Options
from data_pipeline.records import Recording

FORMAT = "camera"
MOST_BODIES = 8  # Those who are seen longest.
NO_TIMES = f"The images have no times, so {USUAL_RATE:g} Hz is assumed. Else give --frame_rate."

_HIPS = [KEYPOINTS.index("left_hip"), KEYPOINTS.index("right_hip")]


def read_clip(path: Path, options: Options) -> Recording:
    file = read_coco(path)
    try:
        person, numbers = file.person(), file.image_numbers()
        frames = {key: i for i, key in enumerate(sorted(numbers, key=numbers.__getitem__))}
        posed = [a for a in file.annotations if a.category_id == person.id and a.keypoints_3d]
        if not posed:
            raise InputError(
                "has no `keypoints_3d`, and pairing needs poses in 3D. Make them with `w2b label`"
            )
        if stray := next((a for a in posed if a.image_id not in frames), None):
            raise InputError(f"has a person in image {stray.image_id!r}, which is not in `images`")
        names = person.keypoints_3d or _usual_names(posed[0])
        bodies = {}
        for name, own in _bodies(posed).items():
            points = bodies[name] = np.full((len(frames), len(names), 4), np.nan)
            points[[frames[a.image_id] for a in own]] = _points(own, names, file.w2b_camera)
    except InputError as error:
        raise InputError(f"{path}: {error}.") from None
    [found, *_] = named_points.find_bodies(path, names).values()
    people = {body: {k: points[:, i] for k, i in found.items()} for body, points in bodies.items()}
    if file.w2b_format_version:
        options = replace(options, unit=options.unit or "m", up=options.up or "y")
    times = _clock(path, file, list(frames), np.sort(list(numbers.values())), options)
    return replace(named_points.motion(path, people, None, times, options), format=FORMAT)


def _usual_names(annotation: Annotation) -> list[str]:
    count = np.size(np.hstack(annotation.keypoints_3d or []))
    return list(LANDMARKS if count >= 3 * len(LANDMARKS) else KEYPOINTS)


def _bodies(annotations: list[Annotation]) -> dict[str, list[Annotation]]:
    """Whoever leaves the picture comes back with a new id, so ids that never meet are one body."""
    tracks = defaultdict(list)
    for annotation in annotations:
        tracks[annotation.track_id].append(annotation)
    bodies: list[tuple[list[str], set[int | str], list[Annotation]]] = []
    for track, own in sorted(tracks.items(), key=lambda item: -len(item[1])):
        if len(images := {annotation.image_id for annotation in own}) < len(own):
            raise InputError("has people in one image with no `track_id` of their own. Add one")
        body = next((body for body in bodies if body[1].isdisjoint(images)), None)
        if body is None:
            bodies.append(body := ([], set(), []))
        body[0].append(str(track))
        body[1].update(images)
        body[2].extend(own)
    return {f"id {' and '.join(ids)}": own for ids, _, own in bodies[:MOST_BODIES]}


def _points(annotations: list[Annotation], names: list[str], lens: Lens | None) -> np.ndarray:
    """[annotations, names, 4]: x, y, z and a score."""
    points = np.ones((len(annotations), len(names), 4))
    for row, annotation in zip(points, annotations, strict=True):
        values = np.hstack(annotation.keypoints_3d or [])
        if len(values) not in (3 * len(names), 4 * len(names)):
            raise InputError(
                f"image {annotation.image_id!r} has {len(values)} values in `keypoints_3d`. Give "
                f"x, y, z and perhaps a score for each of {len(names)} points: COCO's 17, "
                "MediaPipe's 33, or those that the category's `keypoints_3d` names"
            )
        row[:, : len(values) // len(names)] = values.reshape(len(names), -1)
    flat = [a.keypoints for a in annotations if len(a.keypoints or ()) == 3 * len(KEYPOINTS)]
    if lens and len(flat) == len(points) and set(KEYPOINTS) <= set(names):
        pixels = np.reshape(np.array(flat), (len(points), -1, 3))[..., :2]
        points[..., :3] = _in_view(points, pixels, names, lens)
    return points


def _in_view(points: np.ndarray, pixels: np.ndarray, names: list[str], lens: Lens) -> np.ndarray:
    """From the camera, and no longer from the hips.

    The model sees a crop, so its poses are as if the camera looked straight at the person. A body
    is at the depth where its size matches its picture's. Each keypoint is then put on its own ray,
    since the picture is more exact than the pose.
    """
    rows = [names.index(name) for name in KEYPOINTS]
    rays = np.insert((pixels - (lens.cx, lens.cy)) / (lens.fx, lens.fy), 2, 1, axis=-1)
    towards = rays[:, _HIPS].mean(axis=1)
    towards /= np.linalg.norm(towards, axis=1, keepdims=True)
    halfway = np.column_stack([np.cross((0, 0, 1), towards), 1 + towards[:, 2]])
    pose = points[..., :3] @ Rotation.from_quat(halfway).as_matrix().transpose(0, 2, 1)

    weights = np.square(points[:, rows, 3:]) + 1e-6
    weights /= weights.sum(axis=1, keepdims=True)
    slopes, across = rays[..., :2], pose[:, rows, :2] - rays[..., :2] * pose[:, rows, 2:]
    slopes, across = (v - (weights * v).sum(axis=1, keepdims=True) for v in (slopes, across))
    depths = (weights * slopes * across).sum((1, 2)) / ((weights * slopes**2).sum((1, 2)) + 1e-12)
    on_rays = rays * (depths[:, None, None] + pose[:, rows, 2:])
    # Any other point moves with the keypoint that is usually nearest to it.
    nearest = (
        np.linalg.norm(pose[::10, :, None] - pose[::10, None, rows], axis=-1).mean(0).argmin(1)
    )
    return pose + (on_rays - pose[:, rows])[:, nearest]


def _clock(
    path: Path, file: CocoFile, images: list[int | str], numbers: np.ndarray, options: Options
) -> clock.FrameTimes:
    times = file.image_times()
    if options.frame_rate or not times:
        rate = options.frame_rate or USUAL_RATE
        time_s = (numbers - numbers[0]) / rate
        return clock.FrameTimes(time_s, rate, () if options.frame_rate else (NO_TIMES,))
    time_s = np.array([times[image] for image in images])
    if not (np.diff(time_s) > 0).all():
        raise InputError(f"{path}: its images' `time_s` do not rise. Give --frame_rate.")
    return clock.FrameTimes(time_s - time_s[0], 1 / float(np.median(np.diff(time_s))))
