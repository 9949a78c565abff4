"""Where the tracker found people in a block of frames, and the points that are theirs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from data_pipeline.tracking.clouds import Clouds
from data_pipeline.tracking.clutter import Described

REACH_M = 1.1  # Outstretched arms and lunges stay within this of the centre.
MAX_RANGE_M = 100.0


class Track(NamedTuple):
    id: int  # 0, 1, ... in order of confirmation, never reused.
    state: Literal["tracked", "held"]
    centre: np.ndarray  # [2]: x and y
    points: np.ndarray  # This frame's rows that belong to the person. May be empty.
    fixed: np.ndarray  # [points]: whether each is a fixed reflector's, and not their body's.


class Sighting(NamedTuple):
    """One target in one frame."""

    frame: int  # Its place in the block.
    id: int  # -1 for a candidate.
    held: bool
    place: complex  # Its centre, as x + iy.
    height: float = 0.0  # The mean of its points.
    strolling: bool = False

    @property
    def state(self) -> Literal["tracked", "held"]:
        return "held" if self.held else "tracked"

    @property
    def centre(self) -> np.ndarray:
        # Single precision, so that a centre stored beside the points cuts the same rows.
        return np.array([self.place.real, self.place.imag], np.float32)


@dataclass(frozen=True)
class Tracks:
    """A cloud for each sighting."""

    sightings: Sequence[Sighting]
    clouds: Clouds
    fixed: np.ndarray  # [all points]

    def where(self, kept: np.ndarray) -> "Tracks":
        return Tracks(self.sightings, self.clouds.where(kept), self.fixed[kept])

    def __iter__(self) -> Iterator[Track]:
        for seen, (start, stop) in zip(self.sightings, self.clouds.spans(), strict=True):
            own = self.clouds.points[start:stop], self.fixed[start:stop]
            yield Track(seen.id, seen.state, seen.centre, *own)


class Located(NamedTuple):
    people: list[Sighting]  # By frame, then by id.
    leads: list[Sighting | None]  # Each frame's most convincing person, or else best candidate.
    clouds: Clouds  # Each frame's usable points.
    described: Described

    def cut(self, sightings: Sequence[Sighting]) -> Tracks:
        """Each point goes to the nearest of its frame's sightings, if that is within reach."""
        clouds = self.clouds
        frames = np.array([seen.frame for seen in sightings], int)
        firsts = frames.searchsorted(np.arange(clouds.count))
        slots = np.arange(len(frames)) - firsts[frames]
        places = np.full((slots.max(initial=0) + 1, clouds.count), np.inf, np.complex64)
        places[slots, frames] = [seen.place for seen in sightings]
        each = _distances(clouds.points, *(p[:, clouds.owners] for p in (places.real, places.imag)))
        distances = each.min(axis=0)
        kept = np.flatnonzero(distances <= REACH_M)
        owners = firsts[clouds.owners[kept]]
        if len(each) > 1:
            owners += each[:, kept].argmin(axis=0)
            order = owners.argsort(kind="stable")
            kept, owners = kept[order], owners[order]
        own = Clouds(clouds.points.take(kept, axis=0), owners, len(sightings))
        return Tracks(sightings, own, self.described.fixed(distances)[kept])


def near(points: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The rows within REACH_M of `centre` horizontally, less those that are not measurements."""
    points = points[are_usable(points)]
    return points[_distances(points, float(centre[0]), float(centre[1])) <= REACH_M]


def are_usable(points: np.ndarray) -> np.ndarray:
    """Not rows that are not finite, lie absurdly far away, or are padding at the origin."""
    columns = np.abs(points.T, order="C")  # NumPy is slow along a short last axis.
    extent = columns[:3].max(axis=0)
    return (columns.max(axis=0) < np.inf) & (extent > 0) & (extent < MAX_RANGE_M)


def _distances(points: np.ndarray, x: np.ndarray | float, y: np.ndarray | float) -> np.ndarray:
    return np.hypot(points[:, 0] - x, points[:, 1] - y)
