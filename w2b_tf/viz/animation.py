"""A GIF of radar points beside the predicted skeleton."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from PIL import Image

from data_pipeline.files import whole
from data_pipeline.skeletons import Skeleton
from w2b_tf.viz.pictures import FRONT, POINTS, PREDICTED, SIDE, TRUE, bones, frame_axes, pixels


def write_animation(
    path: Path,
    title: str,
    skeleton: Skeleton,
    frames: Sequence[tuple[np.ndarray, np.ndarray, np.ndarray]],
    frame_rate: float,
) -> None:
    """Each frame is its points, its predicted joints and its true joints."""
    figure = Figure(figsize=(8, 3.6), dpi=90)
    figure.subplots_adjust(left=0.08, right=0.99, top=0.82, bottom=0.13, wspace=0.08)
    figure.suptitle(title, parse_math=False)
    panels = figure.subplots(1, 3, sharey=True, width_ratios=(1.2, 1.2, 0.8))
    centre = np.mean([true[0] for _, _, true in frames], axis=0)
    for axes, name, view, reach in zip(
        panels,
        ("Radar points", "Skeleton", "From the side"),
        (FRONT, FRONT, SIDE),
        (1.2, 1.2, 0.8),
        strict=True,
    ):
        frame_axes(axes, centre, view, reach)
        axes.set_title(name, fontsize=10)
    panels[0].set(ylabel="z (m)")
    dots = panels[0].scatter([], [], s=12, color=POINTS, linewidths=0)
    lines = []
    for axes, view in zip(panels[1:], (FRONT, SIDE), strict=True):
        true_lines = LineCollection([], color=TRUE, linewidth=1.2, label="true")
        predicted_lines = LineCollection([], color=PREDICTED, linewidth=2.2, label="predicted")
        lines.append((view, axes.add_collection(true_lines), axes.add_collection(predicted_lines)))
    panels[1].legend(loc="lower center", ncols=2, frameon=False, fontsize=8)

    images = []
    for points, predicted, true in frames:
        dots.set_offsets(points[:, FRONT])
        for view, true_lines, predicted_lines in lines:
            true_lines.set_segments(bones(skeleton, true, view))
            predicted_lines.set_segments(bones(skeleton, predicted, view))
        images.append(Image.fromarray(pixels(figure)))
    palette = images[0].quantize(48)
    first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    with whole(path) as draft:
        first.save(
            draft, "GIF", save_all=True, append_images=rest, duration=1000 / frame_rate, loop=0
        )
