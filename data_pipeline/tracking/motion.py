"""Where one target is: a Kalman filter on its cloud, and a steadier centre for its body."""

import math

ACCELERATION = 1.0  # The filter's process noise, in m^2/s^3.
COAST_S = 3.0  # Speed that no point supports fades over this time.
POINT_M = 0.2  # How far a point lies from the middle of its cloud,
CLOUD_M = 0.12  # and that from the middle of the body.

STEADY_S = 2.0  # About one repeat of an exercise, which the centre averages away.
SWAY_M = 0.45  # Limbs swing the cloud's middle up to about this far. Further is walking.
ROAMING_S = 5.0  # A walker who turns round is still a walker.
WALKING_M_S = 0.6
STAY_M = 0.55  # Whoever keeps within this of one spot stays there.
STROLL_M_S = 0.3
NEAR_M, FAR_M, SIDE_RADIANS = 0.8, 6.0, math.radians(52)
SLOWED = 0.65  # Under this share of their recent pace, someone is coming to a stop.


class Motion:
    """Places are x + iy: arithmetic on Python's scalars costs far less than on small arrays."""

    def __init__(self, place: complex) -> None:
        self.centre = place
        self.walking = False  # At the last correction.
        self._position = place
        self._velocity = 0j
        # The covariance is the same along both axes.
        self._position_var, self._covariance, self._velocity_var = 0.3**2, 0.0, 0.7**2
        self._swing = 0j  # From the centre to the position.
        self._home = place  # The mean position over STEADY_S.
        self._roaming_m = 0.0  # How far from home it has lately been.
        self._pace = 0.0  # The highest recent speed.
        self._spot, self._spot_age_s = place, 0.0
        self.stayed_s = 0.0  # From reaching the spot until last seen there.

    @property
    def expected(self) -> complex:
        """Where to look for its points: halfway back to the centre, lest an arm lead it away."""
        return self._position - self._swing / 2

    @property
    def strolling(self) -> bool:
        """Walking, however slowly."""
        return abs(self._velocity) > STROLL_M_S and self._roaming_m > SWAY_M

    @property
    def range_m(self) -> float:
        return abs(self._position)

    @property
    def receding(self) -> float:
        return (self._velocity * self._position.conjugate()).real / (self.range_m + 1e-9)

    def predict(self, dt: float) -> None:
        kept = math.exp(-dt / COAST_S)
        self._position += self._velocity * dt
        self._velocity *= kept
        self._position_var += dt * (2 * self._covariance + dt * self._velocity_var)
        self._covariance = kept * (self._covariance + dt * self._velocity_var)
        self._velocity_var = kept**2 * self._velocity_var + ACCELERATION * dt

    def stop(self) -> None:
        self._velocity = 0j

    def correct(self, mean: complex, points: float, dt: float, age_s: float) -> None:
        """With the mean of a frame's points."""
        variance = self._position_var + CLOUD_M**2 + POINT_M**2 / points
        position_gain, velocity_gain = self._position_var / variance, self._covariance / variance
        error = mean - self._position
        self._position += position_gain * error
        self._velocity += velocity_gain * error
        self._velocity_var -= velocity_gain * self._covariance
        self._position_var *= 1 - position_gain
        self._covariance *= 1 - position_gain
        self._move_centre(dt, age_s + 1e-3)
        self.walking = abs(self._velocity) > WALKING_M_S and self._roaming_m > SWAY_M
        self._pace = max(abs(self._velocity), self._pace * math.exp(-dt / ROAMING_S))
        if abs(self._position - self._spot) > STAY_M:
            self._spot, self._spot_age_s = self._position, age_s
        self.stayed_s = age_s - self._spot_age_s
        # The first place on a spot is its edge.
        self._spot += (self._position - self._spot) * min(dt, 1) * (self.stayed_s > 1) / STEADY_S

    def is_under_way(self, doppler: float | None) -> bool:
        """Whether they were walking on, not stopping. Doppler shows a stop before the filter."""
        speed = abs(self._velocity)
        if self._pace < STROLL_M_S or self._roaming_m < SWAY_M / 2:
            return False
        at_edge = self._is_at_edge()
        if at_edge and speed > max(STROLL_M_S, 0.8 * self._pace):
            return True
        if doppler is not None and abs(self.receding) > 0.7 * speed and self.range_m > 2 * NEAR_M:
            return abs(doppler) > max(STROLL_M_S, self._pace / 3)
        if at_edge:  # There the cloud is cut off, and so seems to slow down.
            return speed > STROLL_M_S / 2
        return speed > max(STROLL_M_S, SLOWED * self._pace)

    def mirrors(self, source: "Motion") -> bool:
        """An echo by way of a wall lies farther than its walker, and recedes as they do."""
        in_step = abs(self.receding - source.receding) < 0.5 * abs(source.receding)
        return source.walking and in_step and self.range_m > source.range_m

    def _is_at_edge(self) -> bool:
        """Whether they are heading out of what a usual radar sees."""
        ahead = self._position + self._velocity * 0.5
        return (
            not NEAR_M < abs(ahead) < FAR_M
            or abs(math.atan2(ahead.real, ahead.imag)) > SIDE_RADIANS
        )

    def _move_centre(self, dt: float, age_s: float) -> None:
        """Slowly for someone who stays put, and at once for a walker or a new target."""
        self._home += (self._position - self._home) * (1 - math.exp(-dt / min(STEADY_S, age_s)))
        away_m = abs(self._position - self._home)
        self._roaming_m = max(away_m, self._roaming_m * math.exp(-dt / ROAMING_S))
        per_s = 1 / min(STEADY_S, age_s / 4) + (self._roaming_m / SWAY_M) ** 6
        self._swing = (self._position - self.centre) * math.exp(-dt * per_s)
        self.centre = self._position - self._swing
