"""Finds people in point clouds, a frame at a time, and keeps their ids. See docs/tracking.md."""

import math
from collections.abc import Sequence
from operator import attrgetter

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.tracking.clouds import Clouds
from data_pipeline.tracking.clutter import BODY_M, FREE, MOVING, Clutter, neighbours
from data_pipeline.tracking.evidence import LASTING_S, RECENT_S, TALL_M, Evidence, Sums
from data_pipeline.tracking.motion import Motion
from data_pipeline.tracking.target import HOLD_S, UNSURE_S, Target
from data_pipeline.tracking.tracks import REACH_M, Located, Sighting, Track, are_usable, near

__all__ = ["REACH_M", "Track", "Tracker", "near"]

APART_M = 0.9  # A new person is at least this far from the others. Nearer, it is a limb.
CROWDED_M = 0.5  # Two people who stay nearer than this are one.
MAX_POINTS = 128  # For each person. More would place nobody better.
MAX_TARGETS = 64
NOISE_SHARE = 0.15  # Several times the share of a room's false alarms that falls on one body.
CLOUD_POINTS = 6  # So many in one frame and one place are no false alarms.
VOUCHED_M = 0.75


class Tracker:
    """Takes level points (z up), with the sensor at x = y = 0 and at any height.

    Someone who keeps still is held for `hold_s` after they were last seen.
    """

    def __init__(self, channels: Sequence[str], hold_s: float = HOLD_S) -> None:
        if not hold_s > 0:
            raise InputError(f"The time to hold someone still must be positive, not {hold_s} s.")
        self._clutter, self._hold_s = Clutter(channels), hold_s
        self._next_id = 0
        self._time_s = -math.inf
        self._forget()

    def _forget(self) -> None:
        self._people: list[Target] = []  # By id.
        self._candidates: list[Target] = []
        self._frames: float = 0.0  # Fades over LASTING_S.
        self._noise: float = 0.0  # The most recent points that false alarms would give one target.
        self._moving_noise: float = 0.0  # Those with Doppler, fading over LASTING_S.

    @property
    def lead(self) -> np.ndarray | None:
        """The centre of the most convincing person, or failing one, of the best candidate."""
        return seen.centre if (seen := self._lead(0)) else None

    def step(
        self, points: np.ndarray, time_s: float, vouched: np.ndarray | None = None
    ) -> list[Track]:
        """The confirmed people, by id, given the next frame's [points, channels].

        `vouched` is [tracks, 2]: the x and y of whomever the radar's own firmware tracks.
        """
        located = self.locate(Clouds.of([points]), [time_s], [vouched])
        return list(located.cut(located.people))

    def locate(
        self, clouds: Clouds, times: Sequence[float], vouched: Sequence[np.ndarray | None]
    ) -> Located:
        """Does what `step` does for several frames, and far sooner."""
        elapsed = [self._elapsed(float(time_s)) for time_s in times]
        clouds = clouds.where(are_usable(clouds.points))
        described = self._clutter.describe(clouds, elapsed)
        sums = clouds.holding(described.sums).where(described.beyond)
        xyz = clouds.points[:, :3].compress(described.beyond, axis=0).astype(float)
        places, free = xyz[:, 0] + 1j * xyz[:, 1], sums.points[:, FREE] > 0
        frames = sums.spans(), sums.sums(free).tolist(), elapsed, described.has_doppler, vouched
        people, leads = [], []
        for i, (span, count, elapsed_s, has_doppler, tracks) in enumerate(
            zip(*frames, strict=True)
        ):
            self._predict(elapsed_s)
            own = slice(*span, self._thinning(count))
            gaps = self._start_candidates(xyz[own], places[own], free[own])
            if targets := self._people + self._candidates:
                found = self._associate(targets, gaps, xyz[own, 2], sums.points[own])
                for target, totals in zip(targets, found, strict=True):
                    target.evidence.has_doppler = has_doppler
                    target.update(Sums._make(totals), elapsed_s or 0.0, self._noise)
                self._drop_duplicates()
                self._vouch(tracks)
                self._judge(elapsed_s or 0.0)
            people += [_sighting(i, person) for person in self._people]
            leads.append(people[-1] if len(self._people) == 1 else self._lead(i))
        return Located(people, leads, clouds, described)

    def _lead(self, frame: int) -> Sighting | None:
        targets = self._people or self._candidates
        return _sighting(frame, _strongest(targets)) if targets else None

    def _elapsed(self, time_s: float) -> float | None:
        """None where time runs backwards, or so far that nobody would be left."""
        elapsed_s, self._time_s = time_s - self._time_s, time_s
        return elapsed_s if 0 <= elapsed_s <= max(self._hold_s, UNSURE_S) else None

    def _predict(self, elapsed_s: float | None) -> None:
        if elapsed_s is None:
            self._forget()
            elapsed_s = 0.0
        recent, lasting = math.exp(-elapsed_s / RECENT_S), math.exp(-elapsed_s / LASTING_S)
        self._frames = self._frames * lasting + 1
        self._noise *= recent
        self._moving_noise *= lasting
        for target in self._people + self._candidates:
            target.predict(elapsed_s, recent, lasting)
        self._people = [t for t in self._people if not t.is_gone(self._hold_s)]
        self._candidates = [t for t in self._candidates if not t.is_gone(self._hold_s)]

    def _thinning(self, free_points: float) -> int:
        if free_points <= MAX_POINTS:
            return 1
        busy = sum(target.evidence.rate > 2 for target in self._people + self._candidates)
        return math.ceil(free_points / (MAX_POINTS * max(1, busy)))

    def _start_candidates(
        self, xyz: np.ndarray, places: np.ndarray, free: np.ndarray
    ) -> np.ndarray:
        """At the densest cluster that no target explains, and at any others that are dense.

        Gives [targets, points]: how far each point is from where each target is expected.
        """
        known = len(self._people) + len(self._candidates)
        gaps, least = self._gaps(places), 2 if known else 1
        room = np.array([APART_M] * len(self._people) + [2 * BODY_M] * len(self._candidates))
        left = np.logical_and.reduce(gaps > room[:, None], axis=0) & free
        if np.count_nonzero(left) < least:
            return gaps
        xyz, count = xyz[left], known
        xyz = xyz[:: 1 + len(xyz) // (4 * MAX_POINTS)]
        while len(xyz) >= least and count < MAX_TARGETS:
            together = neighbours(xyz, xyz)
            cluster = xyz[together[together.sum(axis=1).argmax()]]
            if len(cluster) < least:
                break
            x, y, _ = (cluster.sum(axis=0) / len(cluster)).tolist()
            self._candidates.append(Target(Motion(complex(x, y)), Evidence()))
            count, least = count + 1, CLOUD_POINTS
            xyz = xyz[np.hypot(xyz[:, 0] - x, xyz[:, 1] - y) > APART_M]
        return gaps if count == known else self._gaps(places)

    def _gaps(self, places: np.ndarray) -> np.ndarray:
        expected = [target.motion.expected for target in self._people + self._candidates]
        return np.abs(np.array(expected)[:, None] - places)

    def _associate(
        self, targets: list[Target], gaps: np.ndarray, z: np.ndarray, sums: np.ndarray
    ) -> list[list[float]]:
        """Each target's `Sums`, of the points that it explains best. The rest count as noise."""
        known = [
            (e.recent + 1, e.height, TALL_M if e.age_s else math.inf)
            for e in [target.evidence for target in targets]
        ]
        busyness, height, tall_m = np.array(known).T[..., None]
        nearness = np.exp(gaps * gaps * (-0.5 / BODY_M**2))  # [targets, points]
        nearness *= np.abs(z - height) < tall_m
        # The busier target has the better claim, so a passer-by does not drag someone who is held.
        claims = nearness * busyness
        totals = (nearness * (claims == np.maximum.reduce(claims))).dot(sums).tolist()

        sure = len(self._people) + 3  # The other candidates may be noise.
        likely = [i for i, own in enumerate(totals) if i < sure or own[FREE] >= CLOUD_POINTS / 2]
        nearness = nearness[:sure] if len(likely) <= sure else nearness[likely]
        stray = (np.maximum.reduce(nearness) < 0.05).dot(sums).tolist()
        # A crowd's own ghosts are spread over as much more room as it takes up.
        share = NOISE_SHARE / max(1, len(likely) / 4)
        self._noise += share * stray[FREE]
        self._moving_noise += share * stray[MOVING]
        return totals

    def _drop_duplicates(self) -> None:
        """Drops candidates that are part of a better target, and ranks the rest."""
        self._candidates.sort(key=_strength, reverse=True)
        kept = [(person.motion.centre, APART_M) for person in self._people]
        candidates, self._candidates = self._candidates, []
        for target in candidates:
            centre = target.motion.centre
            for other, room in kept:
                if abs(centre - other) <= room:
                    break
            else:
                kept.append((centre, BODY_M))
                self._candidates.append(target)

    def _vouch(self, places: np.ndarray | None) -> None:
        """Each of the firmware's tracks speaks for the target nearest to it."""
        chosen = []
        if places is not None and len(places):
            gaps = np.nan_to_num(self._gaps(places[:, 0] + 1j * places[:, 1]), nan=np.inf)
            chosen = gaps.argmin(axis=0)[gaps.min(axis=0) < VOUCHED_M].tolist()
        for i, target in enumerate(self._people + self._candidates):
            target.vouched = i in chosen

    def _judge(self, elapsed_s: float) -> None:
        """Reviews the people, and confirms candidates."""
        people = self._people
        bodies = [
            target
            for target in self._candidates
            if target.evidence.is_body(self._noise, self._moving_noise, target.motion.walking)
            or (target.vouched and target.evidence.is_seen(self._noise))
        ]
        if not people and not bodies:
            return
        strongest = _strongest(people + bodies)

        def ghostly(t: Target) -> bool:
            return t is not strongest and t.evidence.is_ghost_of(
                strongest.evidence, self._frames, t.motion.mirrors(strongest.motion)
            )

        alone = sum(not person.held for person in people) == 1
        for i, person in enumerate(people):
            crowded = any(_gap(person, earlier) < CROWDED_M for earlier in people[:i])
            share = (person.evidence.strength + 1e-9) / (strongest.evidence.strength + 1e-9)
            person.review(elapsed_s, ghostly(person), crowded, share, alone)
        for body in bodies:
            if not ghostly(body) and all(_gap(body, p) > APART_M for p in self._people):
                self._confirm(body)

    def _confirm(self, body: Target) -> None:
        """As someone new, unless a walker was lost within reach of them just before."""
        lost = [
            person
            for person in self._people
            if person.held
            and not person.settled
            and person.unseen_s < UNSURE_S
            and _gap(person, body) < min(1 + 1.5 * person.unseen_s, 3)
        ]
        self._candidates.remove(body)
        if lost:
            min(lost, key=lambda person: _gap(person, body)).resume_as(body)
        else:
            body.id, self._next_id = self._next_id, self._next_id + 1
            self._people.append(body)


_strength = attrgetter("evidence.strength")


def _strongest(targets: Sequence[Target]) -> Target:
    return max(targets, key=_strength)


def _gap(a: Target, b: Target) -> float:
    return abs(a.motion.centre - b.motion.centre)


def _sighting(frame: int, target: Target) -> Sighting:
    number, motion = -1 if target.id is None else target.id, target.motion
    return Sighting(
        frame, number, target.held, motion.centre, target.evidence.height, motion.strolling
    )
