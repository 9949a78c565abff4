"""Finds people in point clouds, a frame at a time, and keeps their ids. See docs/tracking.md."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from data_pipeline.errors import InputError
from data_pipeline.tracking.clutter import BODY_M, FIXED, FREE, MOVING, UPRIGHT, XY, XYZ, Clutter, Z
from data_pipeline.tracking.evidence import LASTING_S, RECENT_S, TALL_M, Evidence, Sums
from data_pipeline.tracking.motion import Motion
from data_pipeline.tracking.target import HOLD_S, UNSURE_S, Target

REACH_M = 1.1  # Outstretched arms and lunges stay within this of the centre.
APART_M = 0.9  # A new person is at least this far from the others. Nearer, it is a limb.
CROWDED_M = 0.5  # Two people who stay nearer than this are one.
MAX_RANGE_M = 100.0
MAX_POINTS = 128  # For each person. More would place nobody better.
MAX_TARGETS = 64
NOISE_SHARE = 0.15  # Several times the share of a room's false alarms that falls on one body.
CLOUD_POINTS = 6  # So many in one frame and one place are no false alarms.
VOUCHED_M = 0.75


class Track(NamedTuple):
    id: int  # 0, 1, ... in order of confirmation, never reused.
    state: Literal["tracked", "held"]
    centre: np.ndarray  # [2]: x and y
    points: np.ndarray  # This frame's rows that belong to the person. May be empty.
    fixed: np.ndarray  # [points]: whether each is a fixed reflector's, and not their body's.


def near(points: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The rows within REACH_M of `centre` horizontally, less those that are not measurements."""
    points = _usable(points)
    return points[_distances(points, centre) <= REACH_M]


class Tracker:
    """Takes level points (z up), with the sensor at x = y = 0 and at any height.

    Someone who keeps still is held for `hold_s` after they were last seen.
    """

    def __init__(self, channels: Sequence[str], hold_s: float = HOLD_S) -> None:
        if not hold_s > 0:
            raise InputError(f"The time to hold someone still must be positive, not {hold_s} s.")
        self._channels, self._hold_s = channels, hold_s
        self._next_id = 0
        self._time_s = -math.inf
        self._last_lead = np.full(2, np.nan, np.float32)
        self._forget()

    def _forget(self) -> None:
        self._targets: list[Target] = []  # People by id, then candidates.
        self._clutter = Clutter(self._channels)
        self._frames: float = 0.0  # Fades over LASTING_S.
        self._noise: float = 0.0  # The most recent points that false alarms would give one target.
        self._moving_noise: float = 0.0  # Those with Doppler, fading over LASTING_S.

    @property
    def lead_target(self) -> Target | None:
        """The most convincing person, or failing one, the best candidate."""
        return _strongest(self._people() or self._targets) if self._targets else None

    @property
    def lead(self) -> np.ndarray | None:
        """The centre of `lead_target`."""
        return _centre(target) if (target := self.lead_target) else None

    def lead_track(self) -> Track:
        """The newest frame's points round the lead, or where the lead last was. It has no id."""
        if (lead := self.lead) is not None:
            self._last_lead = lead
        return Track(-1, "tracked", self._last_lead, *self._cut(self._last_lead))

    def step(
        self, points: np.ndarray, time_s: float, vouched: np.ndarray | None = None
    ) -> list[Track]:
        """The confirmed people, by id, given the next frame's [points, channels].

        `vouched` is [tracks, 2]: the x and y of whomever the radar's own firmware tracks.
        """
        elapsed_s = float(time_s) - self._time_s
        self._time_s = float(time_s)
        if not 0 <= elapsed_s <= max(self._hold_s, UNSURE_S):
            self._forget()
            elapsed_s = 0.0
        self._frames = self._frames * math.exp(-elapsed_s / LASTING_S) + 1
        self._noise *= math.exp(-elapsed_s / RECENT_S)
        self._moving_noise *= math.exp(-elapsed_s / LASTING_S)
        for target in self._targets:
            target.predict(elapsed_s)
        self._targets = [target for target in self._targets if not target.is_gone(self._hold_s)]

        self._points = _usable(points)
        rows = self._clutter.describe(self._points, elapsed_s)
        most = MAX_POINTS * max(1, sum(t.evidence.rate > 2 for t in self._targets))
        rows = rows[:: max(1, math.ceil(rows[:, FREE].sum() / most))]
        self._start_candidates(rows)
        if self._targets:
            self._associate(rows, elapsed_s)
            self._drop_duplicates()
            self._vouch(vouched)
            self._judge(elapsed_s)
        return self._tracks()

    def _people(self) -> list[Target]:
        return [target for target in self._targets if target.id is not None]

    def _start_candidates(self, rows: np.ndarray) -> None:
        """At the densest cluster that no target explains, and at any others that are dense."""
        free = rows[rows[:, FREE] > 0, XYZ]
        if self._targets:
            room = [2 * BODY_M if t.id is None else APART_M for t in self._targets]
            free = free[(cdist(free[:, :2], _expected(self._targets)) > room).all(axis=1)]
        free = free[:: 1 + len(free) // (4 * MAX_POINTS)]
        least = 2 if self._targets else 1
        while len(free) >= least and len(self._targets) < MAX_TARGETS:
            scaled = free * UPRIGHT
            neighbours = cdist(scaled, scaled) < BODY_M
            cluster = free[neighbours[neighbours.sum(axis=1).argmax()]]
            if len(cluster) < least:
                return
            x, y, _ = cluster.mean(axis=0).tolist()
            self._targets.append(Target(Motion(complex(x, y)), Evidence()))
            free, least = free[_distances(free, (x, y)) > APART_M], CLOUD_POINTS

    def _associate(self, rows: np.ndarray, elapsed_s: float) -> None:
        """Updates each target with the points that it explains best."""
        known = [(t.evidence.recent, t.evidence.height, t.evidence.age_s) for t in self._targets]
        recent, height, age_s = np.array(known).T[..., None]
        squared = cdist(_expected(self._targets), rows[:, XY], "sqeuclidean")
        nearness = np.exp(squared / -(2 * BODY_M**2))  # [targets, points]
        nearness *= (np.abs(rows[:, Z] - height) < TALL_M) | (age_s == 0)
        # The busier target has the better claim, so a passer-by does not drag someone who is held.
        claims = nearness * (recent + 1)
        weights = nearness * (claims == claims.max(axis=0))
        totals = (weights * rows[:, FREE]) @ rows
        totals[:, FIXED:] = weights @ rows[:, FIXED:]

        likely = totals[:, FREE] >= CLOUD_POINTS / 2  # The other candidates may be noise.
        likely[: len(self._people()) + 3] = True
        stray = (nearness[likely].max(axis=0) < 0.05) @ rows
        # A crowd's own ghosts are spread over as much more room as it takes up.
        share = NOISE_SHARE / max(1, np.count_nonzero(likely) / 4)
        self._noise += share * float(stray[FREE])
        self._moving_noise += share * float(stray[MOVING])
        for target, sums in zip(self._targets, totals.tolist(), strict=True):
            target.evidence.has_doppler = self._clutter.has_doppler
            target.update(Sums(*sums), elapsed_s, self._noise)

    def _drop_duplicates(self) -> None:
        """Drops candidates that are part of a better target, and ranks the rest."""
        kept = self._people()
        candidates = self._targets[len(kept) :]
        for target in sorted(candidates, key=lambda t: -t.evidence.strength):
            if all(_gap(target, t) > (BODY_M if t.id is None else APART_M) for t in kept):
                kept.append(target)
        self._targets = kept

    def _vouch(self, places: np.ndarray | None) -> None:
        """Each of the firmware's tracks speaks for the target nearest to it."""
        chosen = set()
        if places is not None and len(places):
            gaps = np.nan_to_num(cdist(places, _expected(self._targets)), nan=np.inf)
            chosen = set(gaps.argmin(axis=1)[gaps.min(axis=1) < VOUCHED_M].tolist())
        for i, target in enumerate(self._targets):
            target.vouched = i in chosen

    def _judge(self, elapsed_s: float) -> None:
        """Reviews the people, and confirms candidates."""
        people = self._people()
        bodies = [
            target
            for target in self._targets[len(people) :]
            if target.evidence.is_body(self._noise, self._moving_noise, target.motion.walking)
            or (target.vouched and target.evidence.is_seen(self._noise))
        ]
        if not people and not bodies:
            return
        strongest = _strongest(people + bodies)

        def ghostly(t: Target) -> bool:
            mirrors = t.motion.mirrors(strongest.motion)
            return t is not strongest and t.evidence.is_ghost_of(
                strongest.evidence, self._frames, mirrors
            )

        alone = sum(not person.held for person in people) == 1
        for i, person in enumerate(people):
            crowded = any(_gap(person, earlier) < CROWDED_M for earlier in people[:i])
            share = (person.evidence.strength + 1e-9) / (strongest.evidence.strength + 1e-9)
            person.review(elapsed_s, ghostly(person), crowded, share, alone)
        for body in bodies:
            if not ghostly(body) and all(_gap(body, p) > APART_M for p in self._people()):
                self._confirm(body)

    def _confirm(self, body: Target) -> None:
        """As someone new, unless a walker was lost within reach of them just before."""
        lost = [
            person
            for person in self._people()
            if person.held
            and not person.settled
            and person.unseen_s < UNSURE_S
            and _gap(person, body) < min(1 + 1.5 * person.unseen_s, 3)
        ]
        if lost:
            min(lost, key=lambda person: _gap(person, body)).resume_as(body)
            self._targets = [target for target in self._targets if target is not body]
            return
        body.id = self._next_id
        self._next_id += 1
        self._targets.sort(key=lambda target: target.id is None)

    def _tracks(self) -> list[Track]:
        people = self._people()
        centres = [_centre(person) for person in people]
        nearest = cdist(self._points[:, :2], centres).argmin(axis=1) if len(people) > 1 else 0
        return [
            Track(person.id, "held" if person.held else "tracked", at, *self._cut(at, nearest == i))
            for i, (person, at) in enumerate(zip(people, centres, strict=True))
            if person.id is not None
        ]

    def _cut(
        self, centre: np.ndarray, own: np.ndarray | bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        distances = _distances(self._points, centre)
        own = own & (distances <= REACH_M)
        return self._points[own], self._clutter.fixed(distances)[own]


def _strongest(targets: Sequence[Target]) -> Target:
    return max(targets, key=lambda target: target.evidence.strength)


def _gap(a: Target, b: Target) -> float:
    return abs(a.motion.centre - b.motion.centre)


def _centre(target: Target) -> np.ndarray:
    # Single precision, so that a centre stored beside the points cuts the same rows.
    return np.array([target.motion.centre.real, target.motion.centre.imag], np.float32)


def _expected(targets: Sequence[Target]) -> np.ndarray:
    """[targets, 2]"""
    return np.array([[target.motion.expected] for target in targets]).view(np.float64)


def _usable(points: np.ndarray) -> np.ndarray:
    """Drops rows that are not finite, lie absurdly far away, or are padding at the origin."""
    extent = np.abs(points[:, :3]).max(axis=1)
    return points[np.isfinite(points).all(axis=1) & (extent > 0) & (extent < MAX_RANGE_M)]


def _distances(points: np.ndarray, centre: np.ndarray | tuple[float, float]) -> np.ndarray:
    return np.hypot(points[:, 0] - float(centre[0]), points[:, 1] - float(centre[1]))
