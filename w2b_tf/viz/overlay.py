"""Prepared data with its labels in one picture, where a wrong axis, unit or clock shows."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from data_pipeline.errors import InputError
from data_pipeline.heatmaps.scaling import log_maps
from data_pipeline.store.heatmaps import HeatmapStore
from data_pipeline.store.points import Store
from w2b_tf.viz.pictures import (
    FRONT,
    SIDE,
    draw_bones,
    draw_points,
    frame_axes,
    pixels,
    write_png,
)
from w2b_tf.viz.planes import PicturedFrame, pictured, planes_picture

SHOWN = 4
ENOUGH_POINTS = 100


def write_overlay(store: Store, path: Path) -> None:
    skeleton = store.manifest.skeleton
    if skeleton is None or not store.manifest.channels:
        raise InputError(f"{store.folder}: --picture needs prepared data with points and labels.")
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
            draw_points(axes, points, view)
            for joints in people:
                draw_bones(axes, skeleton, joints, view)
    write_png(pixels(figure), path)


def _recent_points(store: Store, position: int) -> np.ndarray:
    """A sparse radar needs a few frames to show a body."""
    clouds: list[np.ndarray] = []
    for earlier in range(position, max(position - 4, -1), -1):
        same_shard = store.index["shard"][earlier] == store.index["shard"][position]
        if same_shard and sum(map(len, clouds)) < ENOUGH_POINTS:
            clouds.append(store.frame(earlier).points)
    return np.concatenate(clouds)


def write_heatmap_overlay(store: HeatmapStore, path: Path) -> None:
    if problem := store.source_problem():
        raise InputError(problem)
    people = store.index["people"]
    fullest = np.flatnonzero(people >= min(people.max(), 1))
    scenes = []
    for position in sorted(pictured(fullest)):
        store.check(position)
        frame = store.frame(position)
        title = f"{store.entry_at(position).name[-28:]}, frame {frame.number}"
        scenes.append(PicturedFrame(log_maps(frame.maps), true=frame.people, title=title))
    write_png(planes_picture(scenes), path)
