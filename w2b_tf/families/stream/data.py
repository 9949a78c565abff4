"""A streaming model's data: sequences of the tracked person, and what it takes from them."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from functools import cached_property

import numpy as np

from data_pipeline.loading.examples import Source
from data_pipeline.loading.following import Begun, Followed, Rules, begin, follow
from data_pipeline.loading.sequences import Mixture, Sequences
from data_pipeline.records import Subset
from data_pipeline.tracking.tracker import near
from w2b_tf.families.pose.data import SAMPLED_FRAMES, PoseData, sampled
from w2b_tf.families.stream.recipe import SequenceTraining
from w2b_tf.models.config import PoseStatistics
from w2b_tf.models.stream.config import StreamInput

SPARE_POINTS = 2  # A dense frame keeps this many times what the model takes, to choose among.
POOLED_FRAMES = 8000  # Fewer are tracked sooner than a process starts.


class StreamData(PoseData):
    @cached_property
    def _followed(self) -> dict[tuple, Followed]:
        return {}

    @cached_property
    def _begun(self) -> dict[tuple, Begun]:
        return {}

    def sequences(
        self,
        config: StreamInput,
        source: Source,
        end_to_end: bool = False,
        informative: bool = False,
    ) -> Sequences:
        manifest, followed = source.store.manifest, self._follow(config, source)
        if is_unlabelled := source in (*self.upright, *self.unlabelled):  # Whatever labels it has.
            unknown = {
                name: np.zeros_like(getattr(followed, name)) for name in ("valid", "strayed")
            }
            followed = followed._replace(**unknown)
        return Sequences(
            followed,
            config.frames,
            end_to_end,
            informative,
            simulated=manifest.simulated,
            placed=not manifest.root_aligned,
            unlabelled=is_unlabelled,
        )

    def begin_following(self, config: StreamInput, start_pool: Callable[[], Executor]) -> None:
        """In the order that the stages need them."""
        sources = [self.source("train"), *self.unlabelled, self.source("validation")]
        sources += [*self.simulation, *self.labelled, *self.upright]
        if sum(p.stop - p.start for source in sources for p in source.pieces) >= POOLED_FRAMES:
            pool = start_pool()
            for source in sources:
                self._begun[_key(config, source)] = begin(source, self._rules(config), pool)

    def _rules(self, config: StreamInput) -> Rules:
        sizes = len(self.skeleton.joints), SPARE_POINTS * config.max_points
        return Rules(config.window, config.scene, *sizes)

    def _follow(self, config: StreamInput, source: Source) -> Followed:
        """Once for all stages: the tracker takes longer than some of them."""
        key, own = _key(config, source), self.source("train")
        if source.store is own.store and set() < set(source.pieces) < set(own.pieces):
            return self._follow(config, own).among(own.store.all_positions(source.pieces))
        if key not in self._followed:
            # Another radar may lack what the model learns to do without.
            is_other = source in (*self.labelled, *self.upright)
            optional = config.channels[3:] if is_other else self.optional_channels
            select = source.selection(self.channels(config), optional)
            self._followed[key] = follow(source, select, self._rules(config), self._begun.get(key))
        return self._followed[key]

    def training_sequences(
        self, config: StreamInput, source: Source, schedule: SequenceTraining
    ) -> Mixture:
        """Each kind of extra data has its share of them, if there is any, and `source` the rest."""
        config = replace(config, frames=schedule.frames or config.frames)
        shares = [
            (extra, share / len(sources))
            for sources, share in (
                (self.simulation, schedule.simulated_share),
                (self.labelled, schedule.labelled_share),
                (self.upright, schedule.upright_share),
                (self.unlabelled, schedule.unlabelled_share),
            )
            for extra in sources
        ]
        shares.insert(0, (source, 1 - sum(share for _, share in shares)))
        mixture = Mixture(
            [(self.sequences(config, s, informative=True), n) for s, n in shares if n > 1e-6]
        )
        self._require(len(mixture), "train")
        return mixture

    def captured_sequences(self, config: StreamInput) -> Mixture:
        """One for each frame of the unlabelled data that has points on a person."""
        parts = [self.sequences(config, source, informative=True) for source in self.unlabelled]
        return Mixture([(part, len(part)) for part in parts])

    def unlabelled_sequences(self, config: StreamInput, subset: Subset) -> Mixture:
        sources = [self.source(subset), *(self.unlabelled if subset == "train" else [])]
        parts = [self.sequences(config, s, end_to_end=subset != "train") for s in sources]
        self._require(len(parts[0]), subset)
        return Mixture([(part, len(part)) for part in parts])


def _key(config: StreamInput, source: Source) -> tuple:
    return source.store, tuple(source.pieces), replace(config, frames=1)


def with_body(statistics: PoseStatistics, data: PoseData) -> PoseStatistics:
    poses = data.poses("train")
    joints = poses.load(np.arange(0, len(poses), -(-len(poses) // SAMPLED_FRAMES)))["joints"]
    parents, children = np.array(data.skeleton.bones).T
    lengths = np.linalg.norm(joints[:, children] - joints[:, parents], axis=-1).mean(axis=0)
    lengths = (lengths + np.append(0, lengths)[list(data.skeleton.mirror)][1:]) / 2
    bone_lengths = lengths.astype(float).round(3).tolist()
    return replace(statistics, bone_lengths=bone_lengths, label_offset_m=_label_offset_m(data))


def _label_offset_m(data: PoseData) -> float:
    # People use both sides alike, so what is left in the mean is the two sensors' misalignment.
    gaps = []
    for position in sampled(data):
        frame = data.store.frame(position)
        if frame.valid[:1, 0].any() and len(own := near(frame.points, frame.joints[0, 0, :2])):
            gaps.append(frame.joints[0, 0, 0] - np.median(own[:, 0]))
    return 0.0 if data.store.manifest.simulated or not gaps else round(float(np.mean(gaps)), 2)
