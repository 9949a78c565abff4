"""The data of a run, and what the model takes from it."""

from collections.abc import Sequence

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.examples import StoredWindows
from data_pipeline.records import Subset
from data_pipeline.skeletons import joint_map
from data_pipeline.store import Store
from data_pipeline.windows import channel_columns, require_intensity
from w2b_tf.models.config import DataFacts, InputConfig
from w2b_tf.models.grouping import attributes

_FRAMES_FOR_SCALES = 4096


class TrainingData:
    """One split of labelled data, and extra data for the tokenizers.

    Of extra data, only the training part is used: of the split of the same name, where it has one.
    """

    def __init__(
        self,
        store: Store,
        split: str,
        poses: Sequence[Store] = (),
        unlabelled: Sequence[Store] = (),
    ) -> None:
        self.store, self.split = store, split
        self.extra_poses, self.unlabelled = poses, unlabelled
        skeleton = store.manifest.skeleton
        if skeleton is None:
            raise InputError(f"{store.folder}: has no poses. Pass it as --unlabelled, not --data.")
        self.skeleton = skeleton
        for extra in poses:
            if extra.manifest.skeleton is None:
                raise InputError(f"{extra.folder}: has no poses, so it cannot be --poses.")
            joint_map(extra.manifest.skeleton, skeleton)  # Fails now, not after the first stage.
        for extra in (store, *unlabelled):
            if extra.manifest.kind != "points":
                raise InputError(f"{extra.folder}: has poses but no points. Pass it as --poses.")

    def _training_pieces(self, extra: Store) -> list:
        return extra.manifest.pieces(
            self.split if self.split in extra.manifest.splits else None, "train"
        )

    def windows(self, config: InputConfig, subset: Subset, labelled: bool = True) -> StoredWindows:
        sources = [(self.store, self.store.manifest.pieces(self.split, subset))]
        if subset == "train" and not labelled:
            sources += [(extra, self._training_pieces(extra)) for extra in self.unlabelled]
        windows = StoredWindows(sources, config.window, config.channels, labelled)
        self._require(len(windows), subset)
        return windows

    def poses(self, subset: Subset) -> np.ndarray:
        """[poses, joints, 3] of the labelled data alone."""
        poses = self.store.whole_poses(self.store.manifest.pieces(self.split, subset))
        self._require(len(poses), subset)
        return poses

    def mapped_extra_poses(self) -> list[np.ndarray]:
        return [
            joint_map(source, self.skeleton) @ extra.whole_poses(self._training_pieces(extra))
            for extra in self.extra_poses
            if (source := extra.manifest.skeleton)
        ]

    def facts(self, config: InputConfig) -> DataFacts:
        """From training frames only, and rounded so that every machine finds the same."""
        manifest = self.store.manifest
        intensity = manifest.intensity if "intensity" in config.channels else None
        columns = channel_columns(self.store.folder, manifest.channels, config.channels)
        for extra in self.unlabelled:
            channel_columns(extra.folder, extra.manifest.channels, config.channels)
            require_intensity(extra.folder, extra.manifest.intensity, intensity)

        poses = self.poses("train").astype(float)
        pieces = manifest.pieces(self.split, "train")
        positions = np.concatenate([self.store.positions(piece) for piece in pieces])
        sample = positions[:: -(-len(positions) // _FRAMES_FOR_SCALES)]
        points = np.concatenate([self.store.frame(int(i)).points for i in sample])[:, columns]
        values = np.asarray(attributes(config, intensity, points), float)
        scales = np.sqrt(np.square(values).sum(axis=0) / max(len(values), 1))
        return DataFacts(
            skeleton=self.skeleton,
            frame_rate=float(np.median([entry.frame_rate for entry in manifest.recordings])),
            intensity=intensity,
            origin=poses[:, 0].mean(axis=0).round(3).tolist(),
            joint_box=np.round([poses.min(axis=(0, 1)), poses.max(axis=(0, 1))], 3).tolist(),
            attribute_scales=tuple(float(f"{scale:.3g}") or 1.0 for scale in scales),
        )

    def _require(self, count: int, subset: Subset) -> None:
        if not count:
            raise InputError(
                f"{self.store.folder}: split {self.split!r} has no labelled {subset} frames. "
                "Choose another --split."
            )
