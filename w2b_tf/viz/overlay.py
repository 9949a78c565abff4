"""Points and labels of prepared data in one picture, where a wrong axis or unit shows at once."""

from pathlib import Path

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from data_pipeline.errors import InputError
from data_pipeline.io.files import atomic_write
from data_pipeline.store.points import Store
from w2b_tf.viz.moments import POINTS
from w2b_tf.viz.pictures import FRONT, PREDICTED, SIDE, bones, frame_axes

SHOWN = 4
ENOUGH_POINTS = 100


def write_overlay(store: Store, path: Path) -> None:
    skeleton = store.manifest.skeleton
    if skeleton is None or not store.manifest.channels:
        raise InputError(f"{store.folder}: --picture needs prepared data with points and labels.")
    if path.exists():
        raise InputError(f"{path}: already exists. Choose another --picture.")
    figure = Figure(figsize=(3 * SHOWN, 6.4), dpi=90, layout="constrained")
    figure.suptitle("Points (blue) and labels (orange), from the radar and from the side")
    positions = np.linspace(0, len(store.index) - 1, SHOWN + 2).astype(int)[1:-1]
    for position, column in zip(positions.tolist(), figure.subplots(2, SHOWN).T, strict=True):
        store.check(position)
        frame, points = store.frame(position), _recent_points(store, position)
        name = store.entry_at(position).name
        title = f"{name[-28:]}\nframe {store.index['number'][position]}"
        column[0].set_title(title, fontsize=9, parse_math=False)
        people = np.where(frame.valid[..., None], frame.joints, np.nan)
        known = frame.joints[frame.valid]
        centre = known.mean(axis=0) if len(known) else np.zeros(3)
        for axes, view in zip(column, (FRONT, SIDE), strict=True):
            frame_axes(axes, centre, view)
            axes.set(ylabel="z (m)")
            axes.scatter(*points[:, view].T, s=6, color=POINTS, linewidths=0)
            for joints in people:
                axes.add_collection(LineCollection(bones(skeleton, joints, view), color=PREDICTED))
    with atomic_write(path) as draft:
        figure.savefig(draft, format="png")


def _recent_points(store: Store, position: int) -> np.ndarray:
    """A sparse radar needs a few frames to show a body."""
    clouds: list[np.ndarray] = []
    for earlier in range(position, max(position - 4, -1), -1):
        same_shard = store.index["shard"][earlier] == store.index["shard"][position]
        if same_shard and sum(map(len, clouds)) < ENOUGH_POINTS:
            clouds.append(store.frame(earlier).points)
    return np.concatenate(clouds)
