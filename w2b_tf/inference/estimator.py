"""Runs an export on frames as they come. It needs none of the model's code."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from data_pipeline.captures.convention import Convention
from data_pipeline.captures.faults import Known
from data_pipeline.captures.formats import open_capture
from data_pipeline.captures.sense import StreamCheck
from data_pipeline.channels import Channels, Selection
from data_pipeline.errors import InputError
from data_pipeline.io.files import StrPath
from data_pipeline.mounting import FLAT_M, LEVEL_HEIGHT_M, Mounting, levelled, unlevelled
from data_pipeline.options import Options
from data_pipeline.records import Frame, Recording
from data_pipeline.store.summary import FLAT_CLOUD
from data_pipeline.tracking.clouds import BLOCK_FRAMES, Clouds, blocks, by_mounting
from data_pipeline.tracking.scene import Scene, View
from data_pipeline.tracking.steps import SceneSteps
from data_pipeline.tracking.target import HOLD_S
from data_pipeline.tracking.tracks import Sighting, Tracks
from data_pipeline.windows import Arrays
from w2b_tf.inference.card import Card
from w2b_tf.inference.export import Export
from w2b_tf.inference.followers import Follower
from w2b_tf.inference.person import Person
from w2b_tf.inference.posture import PostureTracker, stances
from w2b_tf.inference.runtimes import load_runtime

_FLAT_POINTS = 50  # So many in a row with no height are no chance.


class Estimator:
    """Follows people through one stream of frames."""

    hold_s = HOLD_S  # How long someone still stays present. It counts from the next `reset`.
    _block_frames = 1  # How many `predict` takes at once.

    def __init__(self, export: Export, runtime: str, mounting: Mounting | None = None) -> None:
        self.card, self._usual_mounting = export.card_as(Card), mounting
        self.runtime = load_runtime(runtime, export)
        if runtime == "litert":  # TensorFlow's rounding depends on the batch, and can flip a token.
            self._block_frames = BLOCK_FRAMES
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
        frame = Frame(0, time_s, cloud.reshape(-1, len(self._channels))).with_tracks(tracks)
        return self._steps([frame])[0]

    def _steps(self, frames: Sequence[Frame]) -> list[list[Person]]:
        for frame in frames:
            self._check.add(frame.points, frame.time_s)
            if not self.card.tracked:
                self._refuse_if_flat(frame.points)
        times = np.array([self._time_s, *(frame.time_s for frame in frames)])
        follows = self.card.window.follows(times[1:] - times[:-1], self._frame_rate).tolist()
        self._time_s, people = frames[-1].time_s, []
        starts = [i for i, unbroken in enumerate(follows) if not (i and unbroken)]
        for start, stop in pairwise([*starts, len(frames)]):
            if not follows[start]:
                self._follower = Follower(self.card, self.runtime, self._select)
                self._watchers = {}
            people += self._unbroken_steps(frames[start:stop])
        return people

    def _unbroken_steps(self, frames: Sequence[Frame]) -> list[list[Person]]:
        clouds = Clouds.of([np.asarray(frame.points, np.float32) for frame in frames])
        times, count = [frame.time_s for frame in frames], len(frames)
        if self.card.stream:
            self._scene.steps = self.card.stream.scene
        if self.card.tracked:
            view = self._scene.view(clouds, times, [frame.tracks for frame in frames])
        else:  # The whole scene is one person.
            whole = [Sighting(i, 0, False, 0j) for i in range(count)]
            tracks = Tracks(whole, clouds, np.zeros(len(clouds.points), bool))
            view = View(tracks, [None] * count, [True] * count, np.zeros((count, 0)))
        return self._described(view, times, self._follow(clouds, times, view))

    def _refuse_if_flat(self, cloud: np.ndarray) -> None:
        """The tracker finds nobody in a flat cloud. A model with none would give a pose."""
        is_flat = (np.abs(cloud[:, 2]) < FLAT_M).all()
        self._flat_points = self._flat_points + len(cloud) if is_flat else 0
        if self._flat_points >= _FLAT_POINTS:
            raise InputError(f"{self._source}: {FLAT_CLOUD}")

    def _follow(self, clouds: Clouds, times: Sequence[float], view: View) -> Arrays:
        return self._follower.follow(clouds, times, view)

    def _described(self, view: View, times: Sequence[float], poses: Arrays) -> list[list[Person]]:
        skeleton, sightings = self.card.skeleton, view.tracks.sightings
        counts, valid = view.tracks.clouds.lengths.tolist(), poses["valid"].tolist()
        mountings = [self._given or view.mountings[seen.frame] for seen in sightings]
        if self.card.stream:
            # A pose with no new points stays where it was measured, whatever the estimate does.
            level, measured_by = poses["joints"], []
            for seen, count, mounting in zip(sightings, counts, mountings, strict=True):
                if count and not seen.held:
                    self._levelled_by[seen.id] = mounting
                measured_by.append(self._levelled_by.get(seen.id, mounting))
            joints = by_mounting(unlevelled, level, range(len(level) + 1), measured_by)
        else:
            level, joints = levelled(poses["joints"], self._given), poses["joints"]

        floor_z, radii = -LEVEL_HEIGHT_M if self._given else None, poses.get("radius")
        people: list[list[Person]] = [[] for _ in times]
        for row, (seen, stance) in enumerate(zip(sightings, stances(skeleton, level), strict=True)):
            if seen.id not in self._watchers:
                self._watchers[seen.id] = PostureTracker(floor_z)
            if valid[row]:
                moment = times[seen.frame], counts[row], seen.held, view.knows_floor[seen.frame]
                doing = self._watchers[seen.id].step(stance, *moment)
                pose = joints[row], None if radii is None else radii[row]
                person = Person(seen.id, seen.state, *pose, *doing, mountings[row], skeleton.joints)
                people[seen.frame].append(person)
        for gone in self._watchers.keys() - {s.id for s in sightings if s.frame == len(times) - 1}:
            del self._watchers[gone]
            self._levelled_by.pop(gone, None)
        return people

    def predict(self, recording: Recording | StrPath) -> Iterator[tuple[Frame, list[Person]]]:
        """Each frame of a recording, or of the capture at a path, with whoever is seen in it."""
        if not isinstance(recording, Recording):
            recording = open_capture(Path(recording), Options())
        channels = Channels(recording.channels, recording.intensity)
        # A capture was judged whole when it was read, and a data set's reader knows its axes.
        is_judged = bool(recording.format or recording.poses)
        self.reset(recording.frame_rate, channels, recording.mounting, recording.name, is_judged)
        self.card.warn_of_differences(recording)
        some = blocks(iter(recording), self._block_frames)
        return (pair for block in some for pair in zip(block, self._steps(block), strict=True))
