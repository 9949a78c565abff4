"""Still pictures of points and skeletons, seen from the radar."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from PIL import Image

from data_pipeline.io.files import atomic_write
from data_pipeline.skeletons import Skeleton
from w2b_tf.viz.moments import LABELS, PEOPLE, POINTS

PREDICTED, TRUE = PEOPLE[0], LABELS
FRONT, SIDE = (0, 2), (1, 2)


def pose_picture(
    skeleton: Skeleton,
    predicted: np.ndarray,
    true: np.ndarray,
    clouds: Sequence[np.ndarray] | None = None,
) -> np.ndarray:
    figure, panels = _grid(true[:, 0])
    for i, axes in enumerate(panels):
        if clouds is not None:
            draw_points(axes, clouds[i], label="radar")
        draw_bones(axes, skeleton, true[i], color=TRUE, label="true")
        draw_bones(axes, skeleton, predicted[i], label="predicted")
    return _finish(figure, panels)


def cloud_picture(
    hidden: Sequence[np.ndarray], shown: Sequence[np.ndarray], rebuilt: Sequence[np.ndarray]
) -> np.ndarray:
    everything = (
        np.concatenate([cloud.reshape(-1, 3) for cloud in clouds])
        for clouds in zip(hidden, shown, rebuilt, strict=True)
    )
    figure, panels = _grid(np.array([np.median(p, 0) if len(p) else [0] * 3 for p in everything]))
    for i, axes in enumerate(panels):
        draw_points(axes, hidden[i], colour=TRUE, label="hidden")
        draw_points(axes, shown[i], colour=POINTS, label="shown")
        draw_points(axes, rebuilt[i], colour=PREDICTED, label="rebuilt")
    return _finish(figure, panels)


def draw_points(
    axes: Axes,
    points: np.ndarray,
    view: tuple[int, int] = FRONT,
    colour: str = POINTS,
    **style: Any,
) -> None:
    across, up = points.reshape(-1, points.shape[-1])[:, view].T
    axes.scatter(across, up, s=6, c=colour, lw=0, **style)


def draw_bones(
    axes: Axes, skeleton: Skeleton, joints: np.ndarray, view: tuple[int, int] = FRONT, **style: Any
) -> None:
    lines = list(joints[np.array(skeleton.bones)][..., view])
    style.setdefault("color", PREDICTED)
    axes.add_collection(LineCollection(lines, **style))


def frame_axes(axes: Axes, centre: np.ndarray, view: tuple[int, int], span: float = 2.4) -> None:
    across, up = centre[list(view), None] + [-span / 2, span / 2]
    axes.set(xlim=across, ylim=up, aspect="equal", xlabel=f"{'xyz'[view[0]]} (m)", ylabel="z (m)")
    axes.spines[["top", "right"]].set_visible(False)


def write_png(image: np.ndarray, path: Path) -> None:
    with atomic_write(path) as draft:
        Image.fromarray(image).save(draft, "png")


def pixels(figure: Figure) -> np.ndarray:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()


def _grid(centres: np.ndarray) -> tuple[Figure, list[Axes]]:
    """Two by two, which suits TensorBoard's cards."""
    figure = Figure(figsize=(6, 6), dpi=80)
    figure.subplots_adjust(left=0.12, right=0.98, top=0.92, bottom=0.08, wspace=0.3, hspace=0.25)
    panels = list(figure.subplots(2, 2).flat)[: len(centres)]
    for axes, centre in zip(panels, centres, strict=True):
        frame_axes(axes, centre, FRONT)
    return figure, panels


def _finish(figure: Figure, panels: list[Axes]) -> np.ndarray:
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="upper center", ncols=3, frameon=False
    )
    return pixels(figure)
