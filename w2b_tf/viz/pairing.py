"""A pairing in one picture, where a wrong offset or transform shows at once."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from data_pipeline.pairing.pair import Pairing
from data_pipeline.skeletons import Skeleton
from w2b_tf.viz.moments import POINTS
from w2b_tf.viz.pictures import (
    FRONT,
    PREDICTED,
    SIDE,
    draw_bones,
    draw_points,
    frame_axes,
    pixels,
    write_png,
)

MOMENTS = 3
AROUND_S = 0.15  # A sparse radar needs a few frames to show a body.
MOVEMENT_S = 12.0


def write_pairing(pairing: Pairing, skeleton: Skeleton, title: str, path: Path) -> None:
    figure = Figure(figsize=(13, 9.5), dpi=90, layout="constrained")
    figure.suptitle(f"{title}\nRadar points in blue, skeletons in orange", parse_math=False)
    above, below = figure.subfigures(2, squeeze=False, height_ratios=(2.6, 1))[:, 0]
    grid = above.add_gridspec(2, MOMENTS + 2)
    seen, joints = pairing.seen, pairing.joints
    posed = np.flatnonzero(np.isfinite(joints[:, 0, 0]))
    counts = np.bincount(seen.frame, minlength=len(joints))
    for column, part in enumerate(p for p in np.array_split(posed, 2 * MOMENTS)[::2] if len(p)):
        frame = part[counts[part].argmax()]
        points = seen.xyz[abs(seen.time_s - seen.frame_time_s[frame]) <= AROUND_S]
        for row, (view, name) in enumerate(((FRONT, "From the radar"), (SIDE, "From the side"))):
            axes = above.add_subplot(grid[row, column])
            frame_axes(axes, np.nanmean(joints[frame], axis=0), view)
            axes.set_title(f"{name}, at {seen.frame_time_s[frame]:.1f} s", fontsize=10)
            draw_points(axes, points, view)
            draw_bones(axes, skeleton, joints[frame], view)
    _draw_paths(above.add_subplot(grid[:, MOMENTS:]), pairing)
    if len(posed):
        first_s, last_s = seen.frame_time_s[posed[[0, -1]]]
        starts = {"start": first_s, "end": max(first_s, last_s - MOVEMENT_S)}
        for axes, (name, start_s) in zip(below.subplots(1, 2), starts.items(), strict=True):
            _draw_movement(axes, pairing, start_s)
            axes.set_title(f"At the {name}: the two should rise and fall together", fontsize=10)
    write_png(pixels(figure), path)


def _draw_paths(axes: Axes, pairing: Pairing) -> None:
    points = pairing.seen.thinned(4000).xyz
    axes.scatter(points[:, 0], points[:, 1], s=3, color=POINTS, alpha=0.4, linewidths=0)
    axes.plot(*pairing.joints[:, 0, :2].T, color=PREDICTED, linewidth=1)
    axes.plot(0, 0, "k^")
    axes.annotate("radar", (0, 0), xytext=(8, 0), textcoords="offset points")
    axes.set_aspect("equal", "datalim")
    axes.set_title("From above, with the path of the pelvis", fontsize=10)
    axes.set(xlabel="x (m)", ylabel="y (m)")


def _draw_movement(axes: Axes, pairing: Pairing, start_s: float) -> None:
    """The points' summed Doppler, or with none their number, beside the joints' mean speed."""
    seen, time_s = pairing.seen, pairing.seen.frame_time_s
    weights = None if seen.doppler is None else abs(seen.doppler)
    radar = np.bincount(seen.frame, weights, len(time_s))
    steps = np.linalg.norm(np.gradient(pairing.joints, axis=0), axis=-1)
    # A mean, so that a joint that the camera has lost does not look like rest.
    body = np.ma.masked_invalid(steps).mean(axis=1) / np.maximum(np.gradient(time_s), 1e-3)
    shown = (time_s >= start_s) & (time_s <= start_s + MOVEMENT_S)
    for values, colour in ((radar[shown], POINTS), (body[shown], PREDICTED)):
        axes.plot(time_s[shown], values / (values.mean() + 1e-9), color=colour, linewidth=1.2)
    axes.set(xlabel="time in the capture (s)", ylabel="movement, over its mean", ylim=(0, 3.5))
