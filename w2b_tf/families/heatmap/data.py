"""The data of a run on heatmaps, and what a model takes from it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.loading.heatmap_windows import HeatmapWindows, training_statistics
from data_pipeline.records import Dataset, Subset
from data_pipeline.simulate.heatmaps.scenes import simulate_rooms
from data_pipeline.store.heatmaps import HeatmapStore
from w2b_tf.models.heatmaps.config import HeatmapInput, HeatmapStatistics
from w2b_tf.training.recipes import Runtime

# For a run that is given no data. Short clips, as a short training gains most from many rooms.
SIMULATED_FRAMES, CLIP_FRAMES = 1600, 8


class HeatmapData(NamedTuple):
    store: HeatmapStore
    split: str

    def windows(self, config: HeatmapInput, subset: Subset) -> HeatmapWindows:
        """One for each labelled frame."""
        self.require_labels(subset)
        sizes = config.view_names, config.frames, config.downsample
        return HeatmapWindows(self.store, self.split, subset, *sizes, labels=["boxes"])

    def require_labels(self, subset: Subset) -> None:
        store = self.store
        positions = store.all_positions(store.manifest.pieces(self.split, subset))
        if not store.index["boxes"][positions].any():
            raise InputError(
                f"{store.folder}: split {self.split!r} has no labelled {subset} frames. Choose "
                "another split or subset."
            )


def simulate() -> Dataset:
    return simulate_rooms(SIMULATED_FRAMES, clip_frames=CLIP_FRAMES)


def open_data(folder: Path, split: str, runtime: Runtime, *_: Sequence[Path]) -> HeatmapData:
    """No recipe for heatmaps takes extra data."""
    return HeatmapData(HeatmapStore(folder, cache_bytes=int(runtime.cache_mb * 1e6)), split)


def facts_and_profile(data: HeatmapData, config: HeatmapInput) -> tuple[HeatmapStatistics, None]:
    """From training frames only, and rounded so that every machine finds the same."""
    statistics = training_statistics(*data, config.view_names, config.downsample)
    means, deviations = np.round(statistics, 3).tolist()
    frame_rate = data.store.manifest.frame_rate
    return HeatmapStatistics(means=means, deviations=deviations, frame_rate=frame_rate), None


def summarise(figures: Mapping[str, float]) -> str:
    shown = {"loss": figures["loss/total"]} | {k: v for k, v in figures.items() if "/" not in k}
    return ", ".join(f"{name} {value:.3f}" for name, value in shown.items())
