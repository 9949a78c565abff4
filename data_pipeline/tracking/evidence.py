"""What a target's points say about it: whether it is there, a body, and no ghost."""

from dataclasses import dataclass
from typing import NamedTuple

RECENT_S = 0.5  # Memory of whether something is there now.
LASTING_S = 2.0  # Memory of how strong and how steady it is.
FIXTURE_LEAK = 0.15  # Jitter takes up to this share of a fixture's points out of its cells.

SEEN_POINTS = 2.0
BODY_POINTS = 5.0
RICH_POINTS = 1.8  # A frame.
BODY_FRAMES = 2.2  # Three frames, once the first two have faded a little.
BODY_S = 0.19
SURGE = 1.5  # Independent returns give a count whose variance is below its mean,
WOBBLE = 0.15  # apart from this share of it, which comes and goes as the target shifts.
THIN_M = 0.08  # A body spreads more than this in height; a fan or a leaf does not.
# Without Doppler, it takes this many points a frame that are no repeats: to walk, and to stay put.
NEW_WALKING, NEW_STAYING = 1.5, 5.0
TALL_M = 1.3  # No part of a person is further above or below their middle.

# Beside a stronger person, it takes either this share of their points for this long,
RIVAL_SHARE, RIVAL_S = 0.6, 0.5
# or this smaller share, and a point in nearly every frame.
FAINT_SHARE, FAINT_FRAMES = 0.12, 0.85
ECHO_SHARE = 0.4  # In place of the smaller share, for what moves as an echo of them would.


class Sums(NamedTuple):
    """Over one frame's points on a target, each weighted by its nearness."""

    points: float  # Those on no fixture, as in the next six.
    x: float
    y: float
    z: float
    z_squared: float
    moving: float  # Those with Doppler, or with none to go by, those of a restless cloud.
    doppler: float
    fixed: float  # Those on a fixture.
    new: float  # Those, on one or not, that repeat no earlier point.


@dataclass(slots=True)
class Evidence:
    has_doppler: bool = False  # Whether the radar has given any but 0 so far.
    age_s: float = 0.0
    height: float = 0.0  # The mean of its points, which stays as it was while it has none.

    # Sums that fade over RECENT_S.
    _recent: float = 0.0
    _recent_moving: float = 0.0
    _recent_fixed: float = 0.0

    _doppler: float = 0.0  # The mean over the last few points.

    # Sums that fade over LASTING_S.
    _points: float = 0.0
    _all: float = 0.0  # Points, on a fixture or not.
    _all_squared: float = 0.0
    _moving: float = 0.0
    _new: float = 0.0
    _frames: float = 0.0
    _hits: float = 0.0  # Frames with a point.
    _z: float = 0.0
    _z_squared: float = 0.0

    @property
    def recent(self) -> float:
        """Recent points that no fixture accounts for."""
        return max(self._recent_moving, self._recent - FIXTURE_LEAK * self._recent_fixed)

    @property
    def strength(self) -> float:
        # Without Doppler, much of someone who stays in one place passes for a fixture.
        return self._points if self.has_doppler else self._all

    @property
    def doppler(self) -> float | None:
        return self._doppler if self.has_doppler else None

    @property
    def rate(self) -> float:
        """Points a frame."""
        return self.strength / (self._frames + 1e-9)

    def forget_recent(self) -> None:
        """So that it takes new points, not the afterglow of old ones, to be seen again."""
        self._recent = self._recent_moving = 0.0

    def fade(self, elapsed_s: float, recent: float, lasting: float) -> None:
        """With the shares that are left after that time, over RECENT_S and over LASTING_S."""
        self.age_s += elapsed_s
        self._recent *= recent
        self._recent_moving *= recent
        self._recent_fixed *= recent
        self._points *= lasting
        self._all *= lasting
        self._all_squared *= lasting
        self._moving *= lasting
        self._new *= lasting
        self._frames *= lasting
        self._hits *= lasting
        self._z *= lasting
        self._z_squared *= lasting

    def add(self, sums: Sums) -> None:
        self._recent += sums.points
        self._recent_moving += sums.moving
        self._recent_fixed += sums.fixed
        self._points += sums.points
        self._all += sums.points + sums.fixed
        self._all_squared += (sums.points + sums.fixed) ** 2
        self._moving += sums.moving
        self._new += sums.new
        self._frames += 1
        self._hits += min(sums.points, 1)
        self._doppler += (sums.doppler - self._doppler * sums.points) / (sums.points + 3)
        self._z += sums.z
        self._z_squared += sums.z_squared
        if self._points > 1 or self._frames == 1:
            self.height = self._z / (self._points + 1e-9)

    def is_seen(self, noise: float) -> bool:
        """`noise` is the most recent points that false alarms would give it."""
        return self.recent >= SEEN_POINTS + noise

    def is_body(self, noise: float, moving_noise: float, walking: bool) -> bool:
        if self.age_s <= BODY_S or self._hits <= BODY_FRAMES:
            return False
        if self._z_squared / self._points - (self._z / self._points) ** 2 <= THIN_M**2:
            return False
        # With coarse Doppler and no clutter removal, a body on the spot looks mostly fixed.
        is_rich = self._new > RICH_POINTS * self._frames and self.age_s > RECENT_S
        if is_rich and self._moving > 0.7 + 6 * moving_noise:
            return True
        return self.recent > BODY_POINTS + noise + (0 if walking else self._trickle()) and (
            self._moving > SEEN_POINTS or (not self.has_doppler and self._stirs(walking))
        )

    def _trickle(self) -> float:
        """What a faint, steady source keeps in `recent`. A body must rise above that."""
        is_faint = self._new < RICH_POINTS * self._frames
        return is_faint * self._points * RECENT_S / LASTING_S * min(self.age_s, 1)

    def _stirs(self, walking: bool) -> bool:
        new = self._new / self._frames
        return new > NEW_WALKING if walking else new > NEW_STAYING and self._surges()

    def _surges(self) -> bool:
        """Limbs come into view many points at a time, whereas reflectors flicker one by one."""
        mean = self._all / self._frames
        variance = self._all_squared / self._frames - mean**2
        return variance > SURGE * mean + (WOBBLE * mean) ** 2

    def is_ghost_of(self, source: "Evidence", frames: float, mirrors: bool) -> bool:
        """Ghosts are weaker than their source, come and go, and may float or lie underground.

        `frames` counts all frames, fading over LASTING_S, so a brief burst is never steady.
        """
        if abs(self.height - source.height) > TALL_M or self.age_s <= RIVAL_S:
            return True
        rate, source_rate = self.rate, source.rate
        if self._hits > FAINT_FRAMES * frames:
            return rate <= (ECHO_SHARE if mirrors else FAINT_SHARE) * source_rate
        return rate <= RIVAL_SHARE * source_rate
