"""Gives a recording a camera model's labels: curated, and as MMVR's camera would have seen them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image
from pycocotools import mask as rle

from data_pipeline.camera import curation
from data_pipeline.camera.coco_file import Annotation, CocoFile, Lens, RunLengths, read_coco
from data_pipeline.camera.depth import estimate_radar_boxes
from data_pipeline.errors import InputError
from data_pipeline.heatmaps.geometry import CAMERA, HEIGHT, IMAGE_SHAPE, WIDTH, Camera
from data_pipeline.heatmaps.mmvr_files import read_origin
from data_pipeline.heatmaps.records import KEYPOINTS, HeatmapRecording, People
from data_pipeline.options import Options

MOST_APART_S = 0.06  # Between a frame and its image, unless the frames are further apart.

_CORNER = np.array([WIDTH, HEIGHT])


def with_labels(recording: HeatmapRecording, path: Path, options: Options) -> HeatmapRecording:
    labels = _Labels(path, recording, options)
    notes = tuple(labels.notes)
    return replace(recording, people=labels.people, losses=labels.losses, notes=notes)


class _Labels:
    def __init__(self, path: Path, recording: HeatmapRecording, options: Options) -> None:
        self._path, self._numbers = path, recording.frame_numbers
        self._maps = lru_cache(maxsize=4)(recording.maps)
        self.losses: Counter[str] = Counter()
        self.notes: list[str] = []
        file = read_coco(path)
        with self._error_context():
            person, size = file.person(), file.image_size()
            frames = self._frames_of_images(file, options.first_image or 0, recording.frame_rate)
            covered = {number for own in frames.values() for number in own}
            self._labelled = self._frames_covered(covered, bool(file.images))
        every = {i: a for i, a in enumerate(file.annotations) if a.category_id == person.id}
        self._read_conventions(list(every.values()), person.keypoints)
        has_radar_boxes = all(a.horizontal_box and a.vertical_box for a in every.values())
        camera = self._camera(size, file.w2b_camera, recording, options, has_radar_boxes)
        is_assumed = camera is CAMERA
        self._scale = np.array([CAMERA.fx / camera.fx, CAMERA.fy / camera.fy])
        self._shift = (CAMERA.cx, CAMERA.cy) - self._scale * (camera.cx, camera.cy)

        self._kept: dict[int, list[tuple[int, Annotation, np.ndarray]]] = defaultdict(list)
        for i, annotation in every.items():
            with self._error_context(i):
                if annotation.image_id not in frames:
                    raise InputError(f"its image, {annotation.image_id!r}, is not in `images`")
                box = self._box(annotation)
                if not size and is_assumed and (box[2:] > 1.25 * _CORNER).any():
                    raise InputError(f"lies outside {WIDTH} x {HEIGHT} pixels. Give --intrinsics")
            seen = self._moved(box).clip(0, np.tile(_CORNER, 2))
            for number in frames[annotation.image_id]:
                if loss := self._loss(annotation, number, box, seen, options):
                    self.losses[loss] += 1
                else:
                    self._kept[number].append((i, annotation, seen))
        if not self._kept:
            why = curation.in_words(self.losses)
            raise InputError(
                f"{path}: no person is left ({why or 'it has none'}). Check the file, --min_score "
                "and --exclude."
            )
        if not has_radar_boxes:
            self.notes.append("The radar boxes are estimated from the image boxes and the maps.")

    def _frames_of_images(
        self, file: CocoFile, first: int, rate: float
    ) -> dict[int | str, list[int]]:
        """By id. Images with no times count as the radar's frames do. If they have times, each
        frame takes the nearest, so an image may serve several frames or none."""
        numbers = file.image_numbers()
        if not (times := file.image_times()):
            return {key: [number - first] for key, number in numbers.items()}
        keys = sorted(numbers, key=numbers.__getitem__)
        counted, time_s = np.array([(numbers[key], times[key]) for key in keys]).T
        if not (np.diff(time_s) > 0).all():
            raise InputError("its images' `time_s` do not rise. Correct them, or remove them")
        beyond = first - np.clip(first, counted[0], counted[-1])  # The camera may start later.
        start_s = np.interp(first, counted, time_s) + beyond * np.ptp(time_s) / np.ptp(counted)
        moments_s = start_s + self._numbers / rate
        nearest = np.searchsorted((time_s[1:] + time_s[:-1]) / 2, moments_s)
        is_near = abs(time_s[nearest] - moments_s) <= max(0.5 / rate, MOST_APART_S)
        if not is_near.any():
            raise InputError(
                f"labels {time_s[0] - start_s:.1f} to {time_s[-1] - start_s:.1f} s, but the maps "
                f"are of {self._numbers[0] / rate:.1f} to {self._numbers[-1] / rate:.1f} s. Give "
                "--first_image, the number of the image that is frame 0"
            )
        frames: dict[int | str, list[int]] = {key: [] for key in keys}
        for number, i in zip(self._numbers[is_near].tolist(), nearest[is_near], strict=True):
            frames[keys[i]].append(number)
        self.notes.append(
            f"Each frame, at {rate:g} Hz, has the labels of the image that is nearest in time. "
            f"Frame 0 is image {first}; --first_image changes that."
        )
        return frames

    def _frames_covered(self, numbers: set[int], listed: bool) -> set[int]:
        """A list of results says nothing of empty images, so it covers its first to its last."""
        own = set(self._numbers.tolist())
        first, last = min(numbers, default=0), max(numbers, default=0)
        if numbers and not numbers & own:
            raise InputError(
                f"labels frames {first} to {last}, but the maps are of frames {min(own)} to "
                f"{max(own)}. Give --first_image, the number of the image that is frame 0"
            )
        return own & numbers if listed else {n for n in own if first <= n <= last}

    def _read_conventions(self, annotations: list[Annotation], names: list[str]) -> None:
        names = [name.casefold().replace(" ", "_").replace("-", "_") for name in names]
        is_named = set(KEYPOINTS) <= set(names)
        self._joints = len(names) if is_named else len(KEYPOINTS)
        self._order = [names.index(name) if is_named else i for i, name in enumerate(KEYPOINTS)]
        thirds = {value for a in annotations for value in (a.keypoints or [])[2::3]}
        self._has_flags = 2 in thirds and thirds <= {0, 1, 2}
        self._has_keypoints = bool(thirds)
        self._has_masks = any(annotation.segmentation for annotation in annotations)

    def _camera(
        self,
        size: tuple[int, int] | None,
        lens: Lens | None,
        recording: HeatmapRecording,
        options: Options,
        has_radar_boxes: bool,
    ) -> Camera:
        if options.intrinsics:
            return Camera(*options.intrinsic_values)
        origin = read_origin(recording.folder, int(self._numbers[0])) if recording.folder else None
        if origin and (camera := origin.camera):
            middle = 2 * np.array([camera.cy, camera.cx])
            if size is None or np.allclose(middle, size, rtol=0.15):  # Or the images were resized.
                self.notes.append("The camera is the one that the maps were calibrated with.")
                return camera
        if lens:
            self.notes.append(
                "The camera's lens is only assumed to be a phone's main one. A wrong angle of view "
                "puts people in the wrong places, so give --intrinsics if you know them."
                if lens.assumed
                else "The camera is the one that the labels state."
            )
            return Camera(lens.fx, lens.fy, lens.cx, lens.cy)
        # Labels with radar boxes are as w2b writes them, which is for MMVR's camera.
        if (has_radar_boxes or not origin) and size in (None, IMAGE_SHAPE):
            self.notes.append("The labels are like MMVR's, so its camera is assumed.")
            return CAMERA
        images = f"{size[1]} x {size[0]} images" if size else "images"
        raise InputError(
            f"{self._path}: labels the {images} of an unknown camera, and a wrong angle of view "
            "would put people in the wrong places. Give --intrinsics FX,FY,CX,CY, in the pixels of "
            f"those images. MMVR's are {CAMERA.fx},{CAMERA.fy},{CAMERA.cx},{CAMERA.cy}."
        )

    def _box(self, annotation: Annotation) -> np.ndarray:
        """In the user's own pixels. With no `bbox`, what encloses the mask or the keypoints."""
        if annotation.bbox:
            corner, extent = np.reshape(annotation.bbox, (2, 2))
            return np.append(corner, corner + extent)
        if isinstance(annotation.segmentation, RunLengths):
            places = np.argwhere(annotation.segmentation.decode())[:, ::-1]
            places = np.concatenate([places, places + 1])
        elif annotation.segmentation:
            places = np.concatenate(_polygons(annotation.segmentation))
        elif annotation.keypoints:
            keypoints = self._keypoints(annotation)
            places = keypoints[keypoints[:, 2] > 0.1, :2]
        else:
            raise InputError("has no bbox, segmentation or keypoints. Give at least one")
        return np.append(places.min(axis=0), places.max(axis=0)) if len(places) else np.zeros(4)

    def _loss(
        self, annotation: Annotation, number: int, box: np.ndarray, seen: np.ndarray, o: Options
    ) -> str | None:
        if number not in self._labelled:
            return "labels_without_maps"
        if annotation.iscrowd:
            return "crowds"
        is_outside = (seen[2:] - seen[:2] < 1).any()
        loss = curation.reason_to_drop(annotation.score, box, o)
        return loss or ("out_of_view" if is_outside else None)

    def people(self, number: int) -> People | None:
        if number not in self._labelled:
            return None
        kept = self._kept.get(number, [])
        boxes = np.reshape([box for _, _, box in kept], (-1, 4))
        keypoints = np.zeros((len(kept), len(KEYPOINTS), 3), np.float32)
        masks = np.zeros((len(kept), *IMAGE_SHAPE), bool)
        for row, (i, annotation, _) in enumerate(kept):
            with self._error_context(i):
                if annotation.keypoints:
                    keypoints[row] = self._keypoints(annotation)
                    keypoints[row, :, :2] = self._moved(keypoints[row, :, :2])
                if annotation.segmentation:
                    masks[row] = self._mask(annotation.segmentation)
        keypoints[..., 2] *= ((keypoints[..., :2] >= 0) & (keypoints[..., :2] <= _CORNER)).all(-1)
        has_masks = self._has_masks and all(a.segmentation for _, a, _ in kept)
        return People(
            boxes.astype(np.float32),
            np.array([min(a.score, 1) for _, a, _ in kept], np.float32),
            keypoints if self._has_keypoints else None,
            masks if has_masks else None,
            *self._radar_boxes(number, [a for _, a, _ in kept], boxes),
        )

    def _radar_boxes(self, number: int, kept: list[Annotation], boxes: np.ndarray) -> np.ndarray:
        """[views, people, 4]."""
        if all(a.horizontal_box and a.vertical_box for a in kept):
            given = [a.horizontal_box for a in kept], [a.vertical_box for a in kept]
            return np.array(given, np.float32).reshape(2, -1, 4)
        place = int(np.searchsorted(self._numbers, number))
        near = self._numbers[max(place - 1, 0) : place + 2].tolist()
        return estimate_radar_boxes(boxes, np.stack([self._maps(n)[0] for n in near]))

    def _moved(self, pixels: np.ndarray) -> np.ndarray:
        return (pixels.reshape(-1, 2) * self._scale + self._shift).reshape(pixels.shape)

    def _keypoints(self, annotation: Annotation) -> np.ndarray:
        values = np.array(annotation.keypoints)
        if len(values) != 3 * self._joints:
            raise InputError(
                f"has {len(values)} keypoint values, not {3 * self._joints}. Give x, y and a score "
                "for each of COCO's 17 joints"
            )
        values = values.reshape(-1, 3)[self._order]
        values[:, 2] = (values[:, 2] / (2 if self._has_flags else 1)).clip(0, 1)
        return values

    def _mask(self, segmentation: RunLengths | list[list[float]]) -> np.ndarray:
        if isinstance(segmentation, RunLengths):
            (across, down), (x, y) = 1 / self._scale, -self._shift / self._scale
            image, back = Image.fromarray(segmentation.decode()), (across, 0, x, 0, down, y)
            return np.asarray(image.transform((WIDTH, HEIGHT), Image.Transform.AFFINE, back))
        outlines = [
            self._moved(p).clip(-1e4, 1e4).ravel().tolist() for p in _polygons(segmentation)
        ]
        return rle.decode(rle.frPyObjects(outlines, HEIGHT, WIDTH)).any(axis=-1)

    @contextmanager
    def _error_context(self, annotation: int | None = None) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            place = "" if annotation is None else f" annotations.{annotation}:"
            raise InputError(f"{self._path}:{place} {error}.") from None


def _polygons(segmentation: list[list[float]]) -> list[np.ndarray]:
    whole = [values for values in segmentation if len(values) >= 6]
    if not whole or any(len(values) % 2 for values in whole):
        raise InputError("its polygons need three or more corners, each as x and y")
    return [np.reshape(values, (-1, 2)) for values in whole]
