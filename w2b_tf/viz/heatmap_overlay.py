"""Maps and labels of prepared heatmaps in one picture, where a wrong clock or camera shows."""

from pathlib import Path

import numpy as np
from PIL import Image

from data_pipeline.errors import InputError
from data_pipeline.heatmaps.scaling import log_maps
from data_pipeline.io.files import atomic_write
from data_pipeline.store.heatmaps import HeatmapStore
from w2b_tf.viz.planes import PicturedFrame, pictured, planes_picture


def write_heatmap_overlay(store: HeatmapStore, path: Path) -> None:
    if path.exists():
        raise InputError(f"{path}: already exists. Choose another --picture.")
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
    with atomic_write(path) as draft:
        Image.fromarray(planes_picture(scenes)).save(draft, format="png")
