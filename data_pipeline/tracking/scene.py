"""From a radar's frames to each person's points, as a streaming model takes them.

Training and prediction both come through here.
"""

from collections.abc import Sequence

import numpy as np

from data_pipeline.mounting import FLAT_M, LEVEL_HEIGHT_M, Mounting, levelled
from data_pipeline.tracking.evidence import TALL_M
from data_pipeline.tracking.floor import FloorFinder
from data_pipeline.tracking.steps import SceneSteps
from data_pipeline.tracking.target import HOLD_S
from data_pipeline.tracking.tracker import Track, Tracker

LOWEST_M, HIGHEST_M = -0.5, 2.7  # Above the floor. Beyond lie ghosts and the ceiling.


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
        self._time_s = np.inf

    @property
    def _finder(self) -> FloorFinder | None:
        return self._floor if self.steps.find_mounting and self._given is None else None

    @property
    def mounting(self) -> Mounting | None:
        """The one given, or else the estimate so far."""
        return self._finder.mounting if self._finder else self._given

    @property
    def knows_floor(self) -> bool:
        return self._finder is None or self._finder.is_sure

    @property
    def hints(self) -> np.ndarray:
        """[HINTS]: what a model is told, so that it knows how far to trust the floor."""
        tilt = mounting.tilt_degrees if (mounting := self.mounting) else 0
        return np.array([self._given is not None, self.knows_floor, tilt / 15], np.float32)

    def step(
        self, points: np.ndarray, time_s: float, vouched: np.ndarray | None = None
    ) -> list[Track]:
        if self._given and np.abs(points[:, 2]).max(initial=0) < FLAT_M:
            points = points[:0]  # Undoing a tilt would give a flat cloud a false height.
        tracks = self._tracker.step(levelled(points, self._given), time_s, vouched)
        elapsed_s, self._time_s = max(time_s - self._time_s, 0), time_s
        if self._finder and (lead := self._tracker.lead_target):
            self._finder.guess(lead.evidence.height)
            if track := next((t for t in tracks if t.id == lead.id and not lead.held), None):
                xyz = track.points[~track.fixed, :3]
                own = np.abs(xyz[:, 2] - lead.evidence.height) < TALL_M
                self._finder.add(xyz[own], lead.motion.strolling, elapsed_s)
        return [self._for_model(track) for track in tracks]

    def lead(self) -> Track:
        """The tracker's `lead_track`, which is what training takes."""
        return self._for_model(self._tracker.lead_track())

    def _for_model(self, track: Track) -> Track:
        points = levelled(track.points, self.mounting) if self._finder else track.points
        kept = ~track.fixed if self.steps.drop_fixtures else np.ones(len(points), bool)
        if self.steps.find_mounting:
            heights = points[:, 2] + LEVEL_HEIGHT_M
            kept &= (heights > LOWEST_M) & (heights < HIGHEST_M)
        return track._replace(points=points[kept], fixed=track.fixed[kept])
