"""The data of a run on heatmaps, and what a model takes from it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.loading.heatmap_windows import HeatmapWindows, training_statistics
from data_pipeline.records import Subset
from data_pipeline.store.heatmap_shards import Label
from data_pipeline.store.heatmaps import HeatmapStore
from w2b_tf.models.heatmaps.config import HeatmapInput, HeatmapStatistics


class HeatmapData(NamedTuple):
    store: HeatmapStore
    split: str

    def windows(
        self, config: HeatmapInput, subset: Subset, labels: Sequence[Label] = ("boxes",)
    ) -> HeatmapWindows:
        """One for each labelled frame."""
        self.require_labels(subset)
        sizes = config.view_names, config.frames, config.downsample
        return HeatmapWindows(self.store, self.split, subset, *sizes, labels, config.most_people)

    def statistics(self, config: HeatmapInput) -> HeatmapStatistics:
        """From training frames only, and rounded so that every machine finds the same."""
        found = training_statistics(*self, config.view_names, config.downsample)
        means, deviations = np.round(found, 3).tolist()
        frame_rate = self.store.manifest.frame_rate
        return HeatmapStatistics(means=means, deviations=deviations, frame_rate=frame_rate)

    def require_labels(self, subset: Subset) -> None:
        store = self.store
        positions = store.all_positions(store.manifest.pieces(self.split, subset))
        if not store.index["boxes"][positions].any():
            raise InputError(
                f"{store.folder}: split {self.split!r} has no labelled {subset} frames. Choose "
                "another split or subset."
            )
