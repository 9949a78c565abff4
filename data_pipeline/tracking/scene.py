"""From a radar's frames to each person's points, as a streaming model takes them.

Training and prediction both come through here.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from data_pipeline.mounting import FLAT_M, LEVEL_HEIGHT_M, Mounting, levelled
from data_pipeline.tracking.clouds import Clouds, by_mounting
from data_pipeline.tracking.evidence import TALL_M
from data_pipeline.tracking.floor import FloorFinder
from data_pipeline.tracking.steps import HINTS, SceneSteps
from data_pipeline.tracking.target import HOLD_S
from data_pipeline.tracking.tracker import Tracker
from data_pipeline.tracking.tracks import Located, Sighting, Track, Tracks

LOWEST_M, HIGHEST_M = -0.5, 2.7  # Above the floor. Beyond lie ghosts and the ceiling.


class View(NamedTuple):
    """A block of frames, as a model is to see it."""

    tracks: Tracks
    mountings: list[Mounting | None]  # [frames]: what each was levelled by.
    knows_floor: list[bool]  # [frames]
    hints: np.ndarray  # [frames, HINTS]: so that a model knows how far to trust the floor.


class Scene:
    """Takes points in the sensor frame, and gives them `levelled` by `mounting`."""

    def __init__(
        self,
        channels: Sequence[str],
        mounting: Mounting | None,
        steps: SceneSteps,
        hold_s: float = HOLD_S,
    ) -> None:
        self.steps = steps  # They may change between frames, as a server's model does.
        self._given, self._tracker, self._floor = mounting, Tracker(channels, hold_s), FloorFinder()
        self._time_s, self._last_lead = np.inf, complex(np.nan, np.nan)

    @property
    def _finder(self) -> FloorFinder | None:
        return self._floor if self.steps.find_mounting and self._given is None else None

    @property
    def mounting(self) -> Mounting | None:
        """The one given, or else the estimate so far."""
        return self._finder.mounting if self._finder else self._given

    def step(
        self, points: np.ndarray, time_s: float, vouched: np.ndarray | None = None
    ) -> list[Track]:
        return list(self.view(Clouds.of([points]), [time_s], [vouched]).tracks)

    def view(
        self,
        clouds: Clouds,
        times: Sequence[float],
        vouched: Sequence[np.ndarray | None] | None = None,
        lead_only: bool = False,
    ) -> View:
        """Of the next frames. Training takes `lead_only`: a track for each frame, round its lead
        or where the lead last was."""
        if self._given:  # Undoing a tilt would give a flat cloud a false height.
            is_flat = clouds.sums(~(np.abs(clouds.points[:, 2]) < FLAT_M)) == 0
            clouds = clouds.where(~is_flat[clouds.owners])
            clouds = clouds.holding(levelled(clouds.points, self._given))
        located = self._tracker.locate(clouds, times, vouched or [None] * len(times))
        tracks = located.cut(located.people)
        mountings, knows_floor = self._find_floor(located, tracks, times)
        if lead_only:
            tracks = located.cut([self._lead(i, lead) for i, lead in enumerate(located.leads)])
        hints = np.empty((len(times), HINTS), np.float32)
        hints[:, 0], hints[:, 1] = self._given is not None, knows_floor
        hints[:, 2] = [mounting.tilt_degrees / 15 if mounting else 0 for mounting in mountings]
        return View(self._for_model(tracks, mountings), mountings, knows_floor, hints)

    def _find_floor(
        self, located: Located, tracks: Tracks, times: Sequence[float]
    ) -> tuple[list[Mounting | None], list[bool]]:
        """Each frame's mounting, and whether that is more than a guess."""
        befores, self._time_s = [self._time_s, *times[:-1]], times[-1]
        if (finder := self._finder) is None:
            return [self._given] * len(times), [True] * len(times)
        clouds, heights = tracks.clouds, np.array([seen.height for seen in tracks.sightings])
        own = ~tracks.fixed & (np.abs(clouds.points[:, 2] - heights[clouds.owners]) < TALL_M)
        bodies = clouds.holding(clouds.points[:, 1:3]).where(own)
        seen = {sighting[:2]: body for sighting, body in zip(tracks.sightings, bodies, strict=True)}
        mountings, knows_floor = [], []
        for lead, before_s, time_s in zip(located.leads, befores, times, strict=True):
            if lead:
                finder.guess(lead.height)
                if lead.id >= 0 and not lead.held:
                    finder.add(seen[lead[:2]], lead.strolling, max(time_s - before_s, 0))
            mountings.append(finder.mounting)
            knows_floor.append(finder.is_sure)
        return mountings, knows_floor

    def _lead(self, frame: int, lead: Sighting | None) -> Sighting:
        self._last_lead = lead.place if lead else self._last_lead
        return Sighting(frame, -1, False, self._last_lead)

    def _for_model(self, tracks: Tracks, mountings: list[Mounting | None]) -> Tracks:
        if self.steps.drop_fixtures:
            tracks = tracks.where(~tracks.fixed)
        if self._finder:
            clouds, own = tracks.clouds, [mountings[seen.frame] for seen in tracks.sightings]
            points = by_mounting(levelled, clouds.points, clouds.bounds.tolist(), own)
            tracks = replace(tracks, clouds=clouds.holding(points))
        if self.steps.find_mounting:
            heights = tracks.clouds.points[:, 2] + LEVEL_HEIGHT_M
            tracks = tracks.where((heights > LOWEST_M) & (heights < HIGHEST_M))
        return tracks
