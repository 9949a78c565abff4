"""A camera model's labels on some of its frames, where a wrong person, limb or turn shows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from data_pipeline.camera.coco_file import RunLengths
from data_pipeline.camera.footage import Still
from data_pipeline.camera.keypoints import COCO_ROWS, SEEN
from data_pipeline.heatmaps.records import LIMBS
from w2b_tf.viz.pictures import pixels, write_png

SHOWN = 5
_LONGEST_SIDE = 640


class Stills:
    """Keeps small copies of a few pictures as they go by, so that a video is decoded once."""

    def __init__(self, count: int) -> None:
        self._wanted = set(np.linspace(0, count - 1, SHOWN).round().astype(int).tolist())
        self.kept: dict[int, tuple[np.ndarray, int]] = {}  # By number, with the pixels' stride.

    def passing(self, pictures: Iterable[Still]) -> Iterator[Still]:
        for i, picture in enumerate(pictures):
            if i in self._wanted:
                stride = -(-max(picture.rgb.shape) // _LONGEST_SIDE)
                self.kept[picture.number] = picture.rgb[::stride, ::stride].copy(), stride
            yield picture


def write_labels(labels: dict[str, Any], stills: Stills, regions: list, path: Path) -> None:
    people = defaultdict(list)
    for annotation in labels["annotations"]:
        people[annotation["image_id"]].append(annotation)
    width, height = labels["images"][0]["width"], labels["images"][0]["height"]
    tall = min(3.2 * height / width, 6)
    figure = Figure(figsize=(3.2 * SHOWN, tall + 5), dpi=90, layout="constrained")
    title = f"{labels['info']['source']}, model-labelled. Dotted limbs were not seen."
    figure.suptitle(title, parse_math=False)
    grid = figure.add_gridspec(3, len(stills.kept), height_ratios=(tall, 2.6, 1.2))
    for column, (number, (rgb, stride)) in enumerate(stills.kept.items()):
        front, side = (figure.add_subplot(grid[row, column]) for row in (0, 1))
        shaded = rgb / 255
        for person in people[number]:
            colour = _colour(person["track_id"])
            mask = RunLengths(**person["segmentation"]).decode()[::stride, ::stride]
            shaded[mask] = 0.65 * shaded[mask] + 0.35 * np.array(to_rgb(colour))
            _draw_person(front, side, person, colour)
        front.imshow(shaded, extent=(0, width, height, 0))
        for x1, y1, x2, y2 in regions:
            front.add_patch(Rectangle((x1, y1), x2 - x1, y2 - y1, fill=False, ec="m", hatch="/"))
        front.set(xlim=(0, width), ylim=(height, 0), title=f"frame {number}")
        side.set(xlim=(-1, 1), ylim=(1.1, -1.2), aspect="equal", xlabel="from the side: away (m)")
    _draw_presence(figure.add_subplot(grid[2, :]), labels)
    write_png(pixels(figure), path)


def _colour(track: int) -> str:
    return f"C{track % 10}"


def _draw_person(front: Axes, side: Axes, person: dict[str, Any], colour: str) -> None:
    x, y, width, height = person["bbox"]
    front.add_patch(Rectangle((x, y), width, height, fill=False, ec=colour))
    tag = f"{person['track_id']}: {person['score']:.2f}"
    front.text(
        x, y, tag, color="w", va="bottom", clip_on=True, bbox={"fc": colour, "pad": 1, "lw": 0}
    )
    flat = np.reshape(person["keypoints"], (-1, 3))
    profile = np.reshape(person["keypoints_3d"], (-1, 4))[COCO_ROWS][:, [2, 1]]
    for limb in map(list, LIMBS):
        line = "-" if flat[limb, 2].min() >= SEEN else ":"
        front.plot(*flat[limb, :2].T, line, color="w", linewidth=1.2)
        side.plot(*profile[limb].T, line, color=colour)


def _draw_presence(axes: Axes, labels: dict[str, Any]) -> None:
    frames, tracks = np.array([(a["image_id"], a["track_id"]) for a in labels["annotations"]]).T
    axes.scatter(frames, tracks, c=[_colour(track) for track in tracks], marker="|")
    first, last = (labels["images"][end]["id"] for end in (0, -1))
    axes.set(xlim=(first - 1, last + 1), ylim=(tracks.max() + 0.5, 0.5))
    axes.set(xlabel="frames in which each person is labelled", ylabel="id")
    axes.yaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)  # type: ignore[call-arg]
