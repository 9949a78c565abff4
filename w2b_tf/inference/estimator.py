"""Runs an export on frames as they come. It needs none of the model's code."""

from collections.abc import Iterator

import numpy as np

import data_pipeline
from data_pipeline.captures.convention import Convention
from data_pipeline.captures.faults import Known
from data_pipeline.captures.sense import StreamCheck
from data_pipeline.channels import Channels, Selection
from data_pipeline.errors import InputError
from data_pipeline.io.files import StrPath
from data_pipeline.mounting import FLAT_M, LEVEL_HEIGHT_M, Mounting, levelled, unlevelled
from data_pipeline.options import Options
from data_pipeline.records import Frame, Recording
from data_pipeline.store.summary import FLAT_CLOUD
from data_pipeline.tracking.scene import Scene
from data_pipeline.tracking.steps import SceneSteps
from data_pipeline.tracking.target import HOLD_S
from data_pipeline.tracking.tracker import Track
from w2b_tf.inference.card import Card
from w2b_tf.inference.export import Export
from w2b_tf.inference.followers import Follower, Person
from w2b_tf.inference.posture import PostureTracker
from w2b_tf.inference.runtimes import load_runtime

_FLAT_POINTS = 50  # So many in a row with no height are no chance.


class Estimator:
    """Follows people through one stream of frames."""

    hold_s = HOLD_S  # How long someone still stays present. It counts from the next `reset`.

    def __init__(self, export: Export, runtime: str, mounting: Mounting | None = None) -> None:
        self.card, self._usual_mounting = export.card_as(Card), mounting
        self.runtime = load_runtime(runtime, export)
        self.reset()

    def reset(
        self,
        frame_rate: float | None = None,
        channels: Channels | None = None,
        mounting: Mounting | None = None,
        source: str = "The stream",
        as_is: bool = False,
    ) -> None:
        """Forgets everyone, and says what the next frames are like: by default, as in training.

        A height that was given to `load` outranks `mounting`. Unless `as_is`, `step` refuses
        frames once they show other axes, units or signs than w2b's.
        """
        card = self.card
        wanted = Channels(card.channels, card.intensity)
        # First, so that channels which are refused leave everything as it was.
        self._select = Selection(source, channels or wanted, wanted, card.optional_channels)
        self._channels = tuple((channels or wanted).names)
        # A streaming model counts seconds, so what is a gap does not depend on the radar's rate.
        self._frame_rate = card.frame_rate if card.stream else frame_rate or card.frame_rate
        self._given = mounting = self._usual_mounting or mounting
        known = Known(Options(as_is=as_is), Convention(), mounting)
        self._check, self._source = StreamCheck(source, self._channels, known), source
        self._flat_points = 0
        # Only a streaming model takes levelled points.
        levelling = (mounting, card.stream.scene) if card.stream else (None, SceneSteps())
        self._scene = Scene(self._channels, *levelling, self.hold_s)
        self._watchers: dict[int, PostureTracker] = {}
        self._levelled_by: dict[int, Mounting | None] = {}
        self._follower = Follower(card, self.runtime, self._select)
        self._time_s = -np.inf

    @property
    def mounting(self) -> Mounting | None:
        """The one given, or else the estimate so far, if the model makes one."""
        return self._given or self._scene.mounting

    def step(
        self, points: np.ndarray, time_s: float, tracks: np.ndarray | None = None
    ) -> list[Person]:
        """Takes the next frame, [points, channels], and gives whoever is seen, by id.

        `tracks` are the frame's own, from people-tracking firmware.
        """
        cloud = np.array(points, np.float32)
        if cloud.size and (cloud.ndim != 2 or cloud.shape[1] != len(self._channels)):
            raise InputError(f"A frame needs columns {self._channels}, not shape {cloud.shape}.")
        cloud = cloud.reshape(-1, len(self._channels))
        self._check.add(cloud, time_s)
        if not self.card.tracked:
            self._refuse_if_flat(cloud)
        if not self.card.window.follows(time_s - self._time_s, self._frame_rate):
            self._follower = Follower(self.card, self.runtime, self._select)
            self._watchers = {}
        self._time_s = time_s
        if self.card.stream:
            self._scene.steps = self.card.stream.scene
        found = self._scene.step(cloud, time_s, tracks) if self.card.tracked else None
        counts = {0: len(cloud)} if found is None else {t.id: len(t.points) for t in found}
        skeleton, watchers = self.card.skeleton, self._watchers
        floor_z = -LEVEL_HEIGHT_M if self._given else None
        people = self._follow(cloud, time_s, found)
        self._watchers = {n: watchers.get(n) or PostureTracker(skeleton, floor_z) for n in counts}
        self._levelled_by = {n: m for n, m in self._levelled_by.items() if n in counts}
        return [self._described(person, time_s, counts[person.id]) for person in people]

    def _refuse_if_flat(self, cloud: np.ndarray) -> None:
        """The tracker finds nobody in a flat cloud. A model with none would give a pose."""
        is_flat = (np.abs(cloud[:, 2]) < FLAT_M).all()
        self._flat_points = self._flat_points + len(cloud) if is_flat else 0
        if self._flat_points >= _FLAT_POINTS:
            raise InputError(f"{self._source}: {FLAT_CLOUD}")

    def _described(self, person: Person, time_s: float, points: int) -> Person:
        mounting, held = self.mounting, person.state == "held"
        if self.card.stream:
            # A pose with no new points stays where it was measured, whatever the estimate does.
            if points and not held:
                self._levelled_by[person.id] = mounting
            level = person.joints
            joints = unlevelled(level, self._levelled_by.get(person.id, mounting))
        else:
            level, joints = levelled(person.joints, mounting), person.joints
        watcher = self._watchers[person.id]
        posture, speed = watcher.step(level, time_s, points, held, self._scene.knows_floor)
        return person._replace(joints=joints, posture=posture, speed_mps=speed, mounting=mounting)

    def _follow(self, cloud: np.ndarray, time_s: float, tracks: list[Track] | None) -> list[Person]:
        return self._follower.step(cloud, time_s, tracks, self._scene.hints)

    def predict(self, recording: Recording | StrPath) -> Iterator[tuple[Frame, list[Person]]]:
        """Each frame of a recording, or of the capture at a path, with whoever is seen in it."""
        if not isinstance(recording, Recording):
            recording = data_pipeline.read(recording)
        channels = Channels(recording.channels, recording.intensity)
        # A capture was judged whole when it was read, and a data set's reader knows its axes.
        is_judged = bool(recording.format or recording.poses)
        self.reset(recording.frame_rate, channels, recording.mounting, recording.name, is_judged)
        self.card.warn_of_differences(recording)
        return ((frame, self.step(frame.points, frame.time_s, frame.tracks)) for frame in recording)
