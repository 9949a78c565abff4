"""COCO's JSON, as annotation tools (a data set) or camera models (a list of results) write it."""

import json
import re
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from data_pipeline.errors import InputError
from data_pipeline.io.files import first_fault

FORMAT_VERSION = 1  # Of what `w2b label` adds to COCO's fields.
USUAL_RATE = 30.0  # Of images that have no times.
MAX_BYTES = 1 << 30
MAX_SIDE = 8192  # Of an image, in pixels.
REMEDY = "Give a COCO data set, with `images` and `annotations`, or a list of COCO results."

Number = Annotated[float, Field(allow_inf_nan=False, ge=-1e6, le=1e6)]
Side = Annotated[int, Field(gt=0, le=MAX_SIDE)]
Pixels = Annotated[float, Field(gt=0, le=1e6)]
Id = Annotated[int | str, Field(union_mode="left_to_right")]  # So that "7" is 7.
Four = tuple[Number, Number, Number, Number]
_EmptyIsNone = BeforeValidator(lambda value: value or None)


class RunLengths(BaseModel):
    size: tuple[Side, Side]  # Height and width.
    counts: str | list[Annotated[int, Field(ge=0, le=MAX_SIDE**2)]]

    def decode(self) -> np.ndarray:
        """pycocotools would not notice runs that are too short, and leave the rest to chance."""
        runs = _unpack(self.counts) if isinstance(self.counts, str) else self.counts
        height, width = self.size
        if sum(runs) != height * width or min(runs) < 0:
            raise InputError(f"its mask's runs do not fill {width} x {height} pixels")
        return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(width, height).T


def _unpack(text: str) -> list[int]:
    """Five bits a character, and a sixth for "more". Later runs are differences."""
    runs: list[int] = []
    value = shift = 0
    for code in text.encode():
        bits = code - 48
        value, shift = value | (bits & 31) << shift, min(shift + 5, 60)
        if not bits & 32:
            value -= bool(bits & 16) << shift
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


class Annotation(BaseModel):
    image_id: Id
    category_id: int = 1
    iscrowd: bool = False
    score: Annotated[float, Field(ge=0, le=1e6)] = 1.0
    bbox: Annotated[Four | None, _EmptyIsNone] = None  # x, y, width and height
    keypoints: Annotated[list[Number] | None, _EmptyIsNone] = None
    segmentation: Annotated[RunLengths | list[list[Number]] | None, _EmptyIsNone] = None
    # Not COCO's own: in the cells of the maps, as `w2b predict` writes them.
    horizontal_box: Four | None = None
    vertical_box: Four | None = None
    # As `w2b label` writes them: who it is, and x, y, z and perhaps a score for each point.
    track_id: Id | None = None
    keypoints_3d: Annotated[list[Number] | list[list[Number]] | None, _EmptyIsNone] = None


class LabelledImage(BaseModel):
    id: Id
    file_name: str = ""
    width: Side | None = None
    height: Side | None = None
    time_s: Annotated[float, Field(allow_inf_nan=False)] | None = None


class Category(BaseModel):
    id: int
    name: str = ""
    keypoints: list[str] = []
    keypoints_3d: list[str] = []


class Lens(BaseModel):
    fx: Pixels
    fy: Pixels
    cx: Pixels
    cy: Pixels
    assumed: bool = False


class CocoFile(BaseModel):
    annotations: list[Annotation]
    images: list[LabelledImage] = []
    categories: list[Category] = []
    w2b_camera: Lens | None = None
    w2b_format_version: Annotated[int, Field(le=FORMAT_VERSION)] | None = None

    def person(self) -> Category:
        named = [c for c in self.categories if c.name.casefold() in ("person", "people", "human")]
        if len(self.categories) > 1 and not named:
            raise InputError("has no category named person. Rename the one that is")
        # COCO counts categories from 1, and some detectors from 0. People come first in both.
        from_zero = any(annotation.category_id == 0 for annotation in self.annotations)
        return (named or self.categories or [Category(id=0 if from_zero else 1)])[-1]

    def image_size(self) -> tuple[int, int] | None:
        """Height and width, where the images or the masks give them."""
        sizes = {(i.height, i.width) for i in self.images if i.height and i.width}
        masks = (annotation.segmentation for annotation in self.annotations)
        sizes |= {mask.size for mask in masks if isinstance(mask, RunLengths)}
        if len(sizes) > 1:
            listed = " and ".join(f"{width} x {height}" for height, width in sorted(sizes)[:2])
            raise InputError(f"has images or masks of {listed} pixels. Give one camera's labels")
        return next(iter(sizes), None)

    def image_numbers(self) -> dict[int | str, int]:
        """By id: the last number in each image's file name, or with no name in its id."""
        if self.w2b_format_version:  # `w2b label` has numbered them already.
            return {image.id: image.id for image in self.images if isinstance(image.id, int)}
        names = {image.id: image.file_name or str(image.id) for image in self.images}
        names = names or {a.image_id: str(a.image_id) for a in self.annotations}
        numbers: dict[int | str, int] = {}
        taken: dict[int, str] = {}
        for key, name in names.items():
            if (number := number_in(name)) is None:
                raise InputError(f"image {name!r} has no frame number. Name it as in 00042.jpg")
            numbers[key] = number
            if (other := taken.setdefault(number, name)) != name:
                raise InputError(
                    f"images {other!r} and {name!r} are both frame {number}. Give a file for each "
                    "recording"
                )
        return numbers

    def image_times(self) -> dict[int | str, float] | None:
        """By id, if every image has one."""
        times = {image.id: image.time_s for image in self.images if image.time_s is not None}
        return times if 1 < len(times) == len(self.images) else None


def number_in(name: str) -> int | None:
    """The last one in an image's file name."""
    # Roboflow adds ".rf." and a digest.
    stem = re.sub(r"\.rf\..*|\.[a-zA-Z]\w*$", "", re.split(r"[/\\]", name)[-1])
    digits = re.findall(r"\d+", stem)
    return int(digits[-1]) if digits and len(digits[-1]) <= 18 else None


def read_coco(path: Path) -> CocoFile:
    if not path.is_file():
        raise InputError(f"{path}: no such file. {REMEDY}")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: over the limit of {MAX_BYTES >> 20} MiB. Split the recording.")
    try:
        found: Any = json.loads(path.read_bytes())
        return CocoFile.model_validate({"annotations": found} if isinstance(found, list) else found)
    except ValidationError as error:
        raise InputError(f"{path}: not COCO's format ({first_fault(error)}). {REMEDY}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not JSON, or cut off ({error}). {REMEDY}") from error
