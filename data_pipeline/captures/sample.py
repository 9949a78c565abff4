"""Some of a capture's points, and what they show of how things lie and move.

Every figure is a median, a share or a sum of bounded votes, so that no one value decides it.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from data_pipeline.captures.convention import Convention
from data_pipeline.captures.profile import NEAREST_M
from data_pipeline.io.spool import blocks, column, count, gathered
from data_pipeline.records import Recording

_STRETCHES, _STRETCH_FRAMES = 12, 60  # Of a long capture.
_ALL_FRAMES = _STRETCHES * _STRETCH_FRAMES
_BLOCK_S, _BLOCK_POINTS = 0.1, 64  # A fast radar's frames are taken together.
_LONGEST_STEP_S = 0.45
_FEWEST_STEPS = 8
_SAME_BODY_M, _SAME_LIMB_M, _SAME_PLACE_M = 0.7, 0.25, 0.04
_WALK_MPS = 0.35


class _Block(NamedTuple):
    time_s: np.ndarray
    xyz: np.ndarray
    range_m: np.ndarray
    doppler: np.ndarray


class _Steps(NamedTuple):
    """A value for each step from one block to the next."""

    along_mps: np.ndarray  # How fast range changes in the direction that Doppler gives.
    receding_mps: np.ndarray
    doppler: np.ndarray
    repeated: np.ndarray  # The share of points that stay where they were.


class Sample:
    def __init__(self, points: np.ndarray, time_s: np.ndarray, channels: Sequence[str]) -> None:
        """`time_s` has a value for each point."""
        self._given = points, time_s, tuple(channels)
        ranges = np.linalg.norm(points[:, :3].astype(float), axis=1)
        kept = np.isfinite(points).all(axis=1) & (ranges > NEAREST_M)
        self.xyz, self.range_m, self._time_s = points[kept, :3], ranges[kept], time_s[kept]
        given = points[:, channels.index("doppler")] if "doppler" in channels else None
        # A value or two in a long column of zeros is damage.
        self.is_all_zero = given is not None and np.count_nonzero(given) <= min(2, len(given) / 200)
        self.doppler = 0 * self.range_m if given is None else given[kept].astype(float)
        self.has_speeds = np.count_nonzero(self.doppler) > 2
        self.moving = self.doppler != 0 if self.has_speeds else np.ones(len(self.doppler), bool)

    @classmethod
    def of(cls, recording: Recording) -> "Sample":
        """All of a short capture. Of a long one, stretches that lie where its moving points do."""
        lengths, frames = recording.lengths, np.arange(min(len(recording), _ALL_FRAMES))
        if len(recording) > _ALL_FRAMES:
            firsts = np.searchsorted(np.cumsum(lengths), _first_rows(recording), side="right")
            frames = np.unique(firsts[:, None] + np.arange(_STRETCH_FRAMES))
            frames = frames[frames < len(recording)]
        points = np.asarray(gathered(recording.points, lengths, frames))
        return cls(points, np.repeat(recording.time_s[frames], lengths[frames]), recording.channels)

    def under(self, convention: Convention) -> "Sample":
        points, time_s, channels = self._given
        return Sample(convention.apply(points, channels), time_s, convention.kept(channels))

    @cached_property
    def speeds(self) -> np.ndarray:
        """The size of each Doppler but 0."""
        return np.abs(self.doppler[self.doppler != 0])

    @property
    def size_m(self) -> float:
        """How far a moving point usually is from the middle of its cloud. NaN if few tell."""
        clouds = [block.xyz for block in self._blocks if len(block.xyz) >= 3]
        if len(clouds) < _FEWEST_STEPS:
            return np.nan
        offsets = np.concatenate([cloud - np.median(cloud, axis=0) for cloud in clouds])
        return float(np.median(np.linalg.norm(offsets, axis=1)))

    @property
    def is_restless(self) -> bool:
        """Furniture returns the same points again and again. Someone who moves does not."""
        repeated = self._steps.repeated
        return len(repeated) >= _FEWEST_STEPS and bool(np.median(repeated) < 0.3)

    @property
    def agreement(self) -> float:
        """Of Doppler's sign with the change of range, in standard errors. Negative is reversed."""
        return _significance(self._steps.along_mps)

    @property
    def doppler_scale(self) -> tuple[float, float]:
        """The m/s at which range changes for each unit of Doppler, and how significant that is."""
        _, receding_mps, doppler, _ = self._steps
        products = receding_mps * doppler
        scale = abs(products.sum()) / (doppler @ doppler + 1e-12)
        return float(scale), abs(_significance(products))

    @property
    def has_walker(self) -> bool:
        return bool(np.count_nonzero(self._paces_mps > _WALK_MPS) >= _FEWEST_STEPS)

    @property
    def may_wrap(self) -> bool:
        """Whoever outruns a radar's top speed gets Doppler of the other sign."""
        top, walking = np.percentile(self.speeds, 99.5), self._paces_mps > _WALK_MPS
        if not self.has_walker:  # Or too brief a one to have a pace.
            return bool(-np.mean(self._steps.receding_mps * np.sign(self._steps.doppler)) > top)
        at_both_ends = [min(b.doppler.max(), -b.doppler.min()) > 0.8 * top for b in self._blocks]
        pace_mps = np.median(self._paces_mps[walking])
        return bool(pace_mps > top or np.mean(at_both_ends, where=walking) > 0.25)

    def is_on_azimuth_grid(self, axis: int) -> bool:
        """TI's out-of-box firmware takes the sine of azimuth from a 64-point FFT, unrefined."""
        bins = 32 * self.xyz[:, axis] / self.range_m
        whole = np.round(bins)
        return bool(np.mean(np.abs(bins - whole) < 0.1) > 0.9 and np.mean(whole % 2) > 0.25)

    def shape_m(self, walking: bool) -> tuple[float, float] | None:
        """The width and the height of one person, while they walk or at any time."""
        bodies = []
        for block, pace_mps in zip(self._blocks, self._paces_mps, strict=True):
            if pace_mps > _WALK_MPS or not walking:
                offsets = block.xyz - np.median(block.xyz, axis=0)
                bodies.append(offsets[(np.abs(offsets) < (1.2, 0.5, 1.2)).all(axis=1)])
        bodies = [body for body in bodies if len(body) >= 6]
        if len(bodies) < 2 * _FEWEST_STEPS:
            return None
        width, _, height = np.ptp(np.percentile(np.concatenate(bodies), [5, 95], axis=0), axis=0)
        gap = np.median([np.diff(np.sort(body[:, 0])).max() for body in bodies])
        return None if gap > 0.3 * width else (width, height)  # A gap parts two people abreast.

    @cached_property
    def _blocks(self) -> list[_Block]:
        columns = [a[self.moving] for a in (self._time_s, self.xyz, self.range_m, self.doppler)]
        time_s = columns[0]
        numbers = np.floor((time_s - time_s[:1]) / _BLOCK_S + 0.3)
        edges = [*np.flatnonzero(np.diff(numbers, prepend=np.nan) != 0), len(numbers)]
        parts = (slice(a, b, 1 + (b - a - 1) // _BLOCK_POINTS) for a, b in pairwise(edges))
        return [_Block(*(values[part] for values in columns)) for part in parts]

    @cached_property
    def _paces_mps(self) -> np.ndarray:
        """For each block: how fast the middle range changes over the second round it, where it
        does so steadily. It leaps when a cloud is now one person's and now another's."""
        if not self._blocks:
            return np.zeros(0)
        time_s, range_m = np.transpose([(b.time_s[0], np.median(b.range_m)) for b in self._blocks])
        order = np.argsort(time_s)
        around = np.interp(
            time_s + np.linspace(-0.6, 0.6, 4)[:, None], time_s[order], range_m[order]
        )
        thirds = np.diff(around, axis=0) / 0.4
        return np.where((thirds * thirds[0] > 0).all(axis=0), np.abs(np.median(thirds, axis=0)), 0)

    @cached_property
    def _steps(self) -> _Steps:
        rows = []
        for old, new in pairwise(self._blocks):
            if not old.time_s.max() < new.time_s.min() < old.time_s[0] + _LONGEST_STEP_S:
                continue
            apart_m = np.linalg.norm(old.xyz[:, None] - new.xyz, axis=-1)
            i, j = np.nonzero(apart_m < _SAME_BODY_M)
            if len(i) < 3:
                continue
            receding_mps = (new.range_m[j] - old.range_m[i]) / (new.time_s[j] - old.time_s[i])
            # Points that are near and move the same way are likely to be of one limb.
            alike = old.doppler[i] * new.doppler[j] > 0
            weights = alike * np.exp(-0.5 * (apart_m[i, j] / _SAME_LIMB_M) ** 2)
            along_mps = weights @ (receding_mps * np.sign(old.doppler[i])) / (weights.sum() + 1)
            doppler = np.clip(old.doppler[i] + new.doppler[j], -self._most, self._most).mean() / 2
            repeated = (apart_m.min(axis=1) < _SAME_PLACE_M).mean()
            rows.append((along_mps, receding_mps.mean(), doppler, repeated))
        return _Steps(*np.reshape(rows, (-1, 4)).T)

    @cached_property
    def _most(self) -> float:
        """Of the sum of two Dopplers. It keeps a wild one from outweighing the rest."""
        return 4 * float(np.percentile(self.speeds, 90)) if len(self.speeds) else 0.0


def _first_rows(recording: Recording) -> np.ndarray:
    """Of the stretches: evenly among the points that move, or else among all."""
    if "doppler" in recording.channels:
        doppler = column(recording.points, recording.channels.index("doppler"))
        if (total := count(np.asarray, doppler)) > 2:
            stride, found, row, seen = 1 + total // _STRETCHES, [], 0, 0
            for block in blocks(doppler):
                moving = np.flatnonzero(block)
                found += (row + moving[-seen % stride :: stride]).tolist()
                row, seen = row + len(block), seen + len(moving)
            return np.array(found)
    return np.linspace(0, len(recording.points), _STRETCHES, endpoint=False)


def _significance(votes: np.ndarray) -> float:
    return float(votes.sum() / np.sqrt(votes @ votes + 1e-18)) if len(votes) >= _FEWEST_STEPS else 0
