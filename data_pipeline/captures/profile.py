"""A few figures of radar data, to tell whether a capture is like a model's training data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from data_pipeline.mounting import levelled
from data_pipeline.records import Recording

NEAREST_M = 0.5  # Nearer points are mostly the antennas' own leakage.
HEIGHT_SLACK_M = 0.35
DISTANCE_SLACK_M = 0.75
TILT_SLACK = 10.0


@dataclass(frozen=True)
class Profile:
    frame_rate: float
    points_per_frame: float  # The mean.
    # The lowest tenth, the median and the highest tenth of each frame's median moving point.
    distance_m: tuple[float, ...]
    height_m: tuple[float, ...]

    @classmethod
    def of(cls, clouds: Iterable[np.ndarray], channels: Sequence[str], rate: float) -> "Profile":
        counts, middles = [], []
        for cloud in clouds:
            distances = np.hypot(cloud[:, 0], cloud[:, 1])
            moving = distances > NEAREST_M
            if "doppler" in channels:
                moving &= cloud[:, channels.index("doppler")] != 0
            counts.append(len(cloud))
            if moving.any():
                middles.append(np.median([distances[moving], cloud[moving, 2]], axis=1))
        spreads = np.percentile(middles, [10, 50, 90], axis=0).T if middles else np.zeros((2, 0))
        distance, height = (tuple(spread) for spread in spreads.astype(float).round(2).tolist())
        return cls(rate, round(float(np.mean(counts or [0])), 1), distance, height)

    @classmethod
    def of_recording(cls, recording: Recording, level: bool) -> "Profile":
        ends, mounting = np.cumsum(recording.lengths), recording.mounting if level else None
        some = range(0, len(recording), 1 + len(recording) // 500)
        clouds = (recording.points[ends[i] - recording.lengths[i] : ends[i]] for i in some)
        level_clouds = (levelled(cloud, mounting) for cloud in clouds)
        return cls.of(level_clouds, recording.channels, recording.frame_rate)

    def differences(self, training: "Profile") -> list[str]:
        found = []
        if not 0.8 < self.frame_rate / training.frame_rate < 1.25:
            found.append(f"It runs at {self.frame_rate:.3g} Hz, not {training.frame_rate:.3g}.")
        count, usual = self.points_per_frame, training.points_per_frame
        if not 0.5 * usual <= count <= 2 * usual:
            found.append(f"It has {count:.0f} points a frame, not {usual:.0f}.")
        if not self.distance_m or not training.distance_m:
            return found if self.distance_m else [*found, "Nothing in it moves."]
        nearest, _, farthest = training.distance_m
        if not nearest - DISTANCE_SLACK_M <= self.distance_m[1] <= farthest + DISTANCE_SLACK_M:
            found.append(
                f"What moves is about {self.distance_m[1]:.1f} m away, "
                f"not {nearest:.1f} to {farthest:.1f}."
            )
        if abs(gap := self.height_m[1] - training.height_m[1]) > HEIGHT_SLACK_M:
            found.append(
                f"What moves appears {abs(gap):.1f} m {'higher' if gap > 0 else 'lower'}. If the "
                "radar is mounted differently, a streaming model needs --height and --tilt."
            )
        return found


@dataclass(frozen=True)
class Coverage:
    """The range of radars that a model has been trained on."""

    frame_rates: tuple[float, float]
    most_points: float  # A frame, on one person.
    farthest_m: float
    heights_m: tuple[float, float]
    most_tilt_degrees: float

    def excesses(self, recording: Recording) -> list[str]:
        """Each limit has some slack: nothing breaks just beyond it."""
        profile, mounting = Profile.of_recording(recording, level=True), recording.mounting
        (slowest, fastest), (lowest, highest) = self.frame_rates, self.heights_m
        found = []
        if not 0.8 * slowest <= profile.frame_rate <= 1.25 * fastest:
            found.append(f"It runs at {profile.frame_rate:.3g} Hz, not {slowest:g} to {fastest:g}.")
        if profile.points_per_frame > 3 * self.most_points:  # Room for a few people.
            count = profile.points_per_frame
            found.append(f"It has {count:.0f} points a frame, not up to {self.most_points:g}.")
        if profile.distance_m and profile.distance_m[1] > self.farthest_m + DISTANCE_SLACK_M:
            away_m = profile.distance_m[1]
            found.append(f"What moves is about {away_m:.1f} m away, not up to {self.farthest_m:g}.")
        if mounting and not (
            lowest - HEIGHT_SLACK_M <= mounting.height_m <= highest + HEIGHT_SLACK_M
            and -TILT_SLACK <= mounting.tilt_degrees <= self.most_tilt_degrees + TILT_SLACK
        ):
            found.append(
                f"The radar is {mounting.height_m:g} m high and {mounting.tilt_degrees:g}° down, "
                f"not {lowest:g} to {highest:g} m and up to {self.most_tilt_degrees:g}°."
            )
        return found
