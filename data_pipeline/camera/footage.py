"""The pictures of a video or of a folder, upright, each with its own time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps

from data_pipeline.camera.coco_file import MAX_SIDE, number_in
from data_pipeline.errors import InputError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")
_SHORTFALL_S = 0.25  # A whole video's frames may end this long before its header says.
_COPY_AGAIN = "Copy it from the camera again."


class Still(NamedTuple):
    number: int  # A video's count from 0. An image's is in its name.
    name: str
    time_s: float | None  # From the first picture. None for images with no frame rate.
    rgb: np.ndarray  # [height, width, 3] uint8


@dataclass(frozen=True)
class Footage:
    pictures: Iterator[Still]
    count: int
    focal_length_mm: float | None = None  # As on 35 mm film, where the camera recorded it.


def open_footage(source: Path, frame_rate: float | None = None, every: int = 1) -> Footage:
    """`frame_rate` replaces a video's own clock."""
    if not source.exists():
        raise InputError(f"{source}: no such file or folder. Give a video or a folder of images.")
    return (_folder if source.is_dir() else _video)(source, frame_rate, every)


def _video(path: Path, frame_rate: float | None, every: int) -> Footage:
    def pictures() -> Iterator[Still]:
        with _video_stream(path) as stream:
            stream.thread_type = "AUTO"
            first_s, last_s = None, -np.inf
            for number, frame in enumerate(stream.container.decode(stream)):
                if (time_s := number / frame_rate if frame_rate else frame.time) is None:
                    raise InputError(f"{path}: its frames have no times. Give --frame_rate.")
                first_s = time_s if first_s is None else first_s
                if number % every == 0 and time_s > last_s:
                    yield Still(number, f"{number:06d}.jpg", time_s - first_s, _upright(frame))
                    last_s = time_s

    with _video_stream(path) as stream:
        return Footage(pictures(), -(-_count_frames(path, stream) // every))


@contextmanager
def _video_stream(path: Path) -> Iterator[Any]:
    import av

    try:
        # A playlist could otherwise have FFmpeg fetch from the network.
        with av.open(str(path.resolve()), options={"protocol_whitelist": "file"}) as container:
            if (stream := container.streams.best("video")) is None:
                raise InputError(f"{path}: has no video in it. Give a video or a folder of images.")
            _require_size(path, stream.codec_context)
            yield stream
    except av.FFmpegError as error:
        raise InputError(
            f"{path}: cut off, damaged or not a video ({error.strerror}). {_COPY_AGAIN}"
        ) from error


def _require_size(path: Path, picture: Any) -> None:
    if picture is None:
        raise InputError(f"{path}: its video has an unknown encoding. Convert it to H.264.")
    if max(picture.width, picture.height) > MAX_SIDE:
        raise InputError(f"{path}: is over {MAX_SIDE} pixels across. Scale it down.")


def _count_frames(path: Path, stream: Any) -> int:
    """Decodes nothing, so a file that is cut off is refused before the slow work."""
    count, end = 0, stream.start_time or 0
    for packet in stream.container.demux(stream):
        if packet.size and not (packet.is_corrupt or packet.is_discard):
            count, end = count + 1, max(end, (packet.pts or 0) + (packet.duration or 0))
    found_s = float((end - (stream.start_time or 0)) * stream.time_base)
    stated_s = float((stream.duration or 0) * stream.time_base)
    if not stated_s and len(stream.container.streams) == 1:  # Sound may outlast the pictures.
        stated_s = (stream.container.duration or 0) / 1e6 - (
            stream.start_time or 0
        ) * stream.time_base
    # A header counts frames that an edit has hidden, so the count alone proves nothing.
    if not count or (count != stream.frames and found_s < stated_s - _SHORTFALL_S):
        raise InputError(
            f"{path}: cut off after {found_s:.1f} of its {stated_s:.1f} s. {_COPY_AGAIN}"
        )
    return count


def _upright(frame: Any) -> np.ndarray:
    """A phone stores frames as its sensor lies, with a matrix that turns or mirrors them."""
    rgb = frame.to_ndarray(format="rgb24")
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return rgb
    (x_to_x, x_to_y, _), (y_to_x, y_to_y, _), _ = np.frombuffer(bytes(matrix), "=i4").reshape(3, 3)
    if abs(x_to_y) > abs(x_to_x):
        rgb, x_to_x, y_to_y = rgb.swapaxes(0, 1), y_to_x, x_to_y
    return rgb[:: -1 if y_to_y < 0 else 1, :: -1 if x_to_x < 0 else 1]


def _folder(folder: Path, frame_rate: float | None, every: int) -> Footage:
    paths = [p for p in folder.iterdir() if p.suffix.lower() in IMAGE_SUFFIXES and p.name[0] != "."]
    if not paths:
        raise InputError(
            f"{folder}: has no images ({', '.join(IMAGE_SUFFIXES)}). Give a folder that does, or "
            "a video. Export HEIC photos as JPEG."
        )
    paths.sort(key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name))
    numbers = [number_in(path.name) or 0 for path in paths]
    # Numbers that skip now and then are dropped frames. Any others, such as times, only order.
    steps = np.diff(numbers)
    is_counted = bool(len(steps)) and steps.min() > 0 and np.median(steps) == 1
    if not is_counted:
        numbers = list(range(len(paths)))

    def pictures() -> Iterator[Still]:
        for number, path in list(zip(numbers, paths, strict=True))[::every]:
            with _image(path) as image:
                rgb = np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
            time_s = (number - numbers[0]) / frame_rate if frame_rate else None
            yield Still(number, path.name, time_s, rgb)

    with _image(paths[0]) as image:
        lens = image.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.FocalLengthIn35mmFilm)
    return Footage(pictures(), len(paths[::every]), lens or None)


@contextmanager
def _image(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            _require_size(path, image)
            yield image
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(
            f"{path}: cut off, or not an image. Remove it, or copy it again."
        ) from error
