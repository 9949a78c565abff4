"""What one ordinary camera gives: a pose that is poor in depth, and a rough path or none."""

from dataclasses import dataclass, replace

import numpy as np

from data_pipeline.mounting import Mounting
from data_pipeline.pairing.fit import Meeting, Placement
from data_pipeline.pairing.rest_pose import ANKLES, FEET, RestPose
from data_pipeline.pairing.sightings import Sightings
from data_pipeline.pairing.track import STEP_S, BodySamples, SkeletonTrack, smoothed

# Movement over the floor that is slower than this is the radar's to tell. Chosen on MARS's
# subjects 2 and 3 and mmPose-NLP's training clips.
_WITH_PATH_S, _HIP_CENTRED_S = 1.0, 0.4
_SETTLED_S, _PLACED_S = 0.3, 20.0  # Likewise for the labels: along the camera's view, and across.
_JITTER_S, _DEPTH_JITTER_S = 0.07, 0.15
_QUICK_S, _DEPTH_NOISE_M = 0.7, 0.1
_JITTER_MPS = (0.15, 0.4, 0.15)
_CENTRED_M = 0.05
_DEPTH_SCALES = np.exp(np.linspace(-0.7, 0.7, 57))

NO_REST = (
    "The person hardly ever stands with their arms down, so more of the camera's error in depth "
    "stays in the labels. Stand so for ten seconds of the take."
)


def is_hip_centred(joints: np.ndarray) -> bool:
    distances = np.linalg.norm(joints[:, 0], axis=1)
    return bool(np.mean(distances[np.isfinite(distances)] < _CENTRED_M) > 0.95)


@dataclass(frozen=True)
class Filmed:
    track: SkeletonTrack  # Level, on the floor, and without its slow movement over it.
    body: BodySamples
    level: np.ndarray  # The rotation from the camera's axes to the track's.
    path: SkeletonTrack | None  # Of the pelvis, from the camera, in its axes.
    warnings: tuple[str, ...]

    @classmethod
    def of(cls, as_read: SkeletonTrack, stature_m: float | None) -> "Filmed":
        """Of a track with the mars19 skeleton, whose y is the camera's line of sight."""
        time_s, joints = as_read.time_s, as_read.joints
        has_path = not is_hip_centred(joints)
        pose = _steadied(time_s, joints - joints[:, :1])
        # The picture gives the direction to the person far better than the distance.
        distances = np.linalg.norm(joints[:, :1], axis=-1, keepdims=True) + 1e-9
        root = smoothed(time_s, joints[:, :1] / distances, _JITTER_S)
        root *= smoothed(time_s, distances, _DEPTH_JITTER_S) * has_path
        level = SkeletonTrack(time_s, pose).upright(by_floor=False)
        rest = RestPose(pose @ level.T, len(time_s) / time_s[-1])
        pose = rest.corrected(line_of_sight=level[:, 1])
        scores, warnings = as_read.scores_at(time_s), [NO_REST] * (not rest.is_seen)
        if np.isnan(pose[:, FEET]).all():
            pose[:, FEET], scores[:, FEET] = rest.feet(pose), scores[:, ANKLES]
            warnings.append("The labels end at the ankles, so the feet are taken to lie flat.")
        if stature_m:
            pose, root = (v * stature_m / rest.stature_m for v in (pose, root))

        joints, slow_s = pose + root @ level.T, _WITH_PATH_S if has_path else _HIP_CENTRED_S
        lowest = np.fmin.reduce(joints[..., 2], axis=1)
        joints[..., 2] -= smoothed(time_s, lowest, slow_s if has_path else _DEPTH_JITTER_S)[:, None]
        body = SkeletonTrack(time_s, joints, scores).reflectors(_JITTER_MPS)
        # The radar's path is that of the echoes, so the same is taken from the body.
        steps_s = STEP_S * np.arange(len(body.shares))
        middles = np.einsum("tkp,tp->tk", body.positions, body.shares) * (1, 1, 0)
        slow = smoothed(steps_s, middles, slow_s, body.shares.sum(axis=1))
        body = body._replace(positions=(body.positions - slow[..., None]).astype(np.float32))
        joints -= np.column_stack([np.interp(time_s, steps_s, axis) for axis in slow.T])[:, None]
        track = SkeletonTrack(time_s, joints.astype(np.float32), scores)
        path = SkeletonTrack(time_s, root) if has_path else None
        return cls(track, body, level, path, tuple(warnings))

    @property
    def _slow_s(self) -> float:
        return _WITH_PATH_S if self.path else _HIP_CENTRED_S

    def following(self, seen: Sightings, mounting: Mounting | None) -> Sightings:
        """With the person's path, as the points show it."""
        time_s, counts = (
            seen.frame_time_s,
            np.bincount(seen.frame, minlength=len(seen.frame_time_s)),
        )
        means = _by_frame(seen, seen.xyz) / np.maximum(counts, 1)[:, None]
        path = smoothed(time_s, means @ _flattening(mounting), self._slow_s, np.sqrt(counts))
        if self.path or seen.doppler is None:
            return replace(seen, path=path)
        # Landmarks about the hips have only the limbs' speed, so the body's is taken out.
        velocities = np.gradient(path, axis=0) / np.maximum(np.gradient(time_s), 1e-3)[:, None]
        rays = seen.xyz / np.linalg.norm(seen.xyz, axis=1, keepdims=True)
        doppler = seen.doppler - np.sum(velocities[seen.frame] * rays, axis=1)
        return replace(seen, path=path, doppler=doppler.astype(np.float32))

    def settled(
        self, seen: Sightings, offset_s: float, placement: Placement, mounting: Mounting | None
    ) -> Sightings:
        """With the path on which the posed body lies best on the points."""
        for _ in range(4):
            assert seen.path is not None
            meeting = Meeting(seen.thinned(50_000), self.body, offset_s)
            gaps, weights = meeting.gaps(placement)
            totals = _by_frame(meeting.seen, weights[:, None])
            means = _by_frame(meeting.seen, gaps * weights[:, None]) / (totals + 1e-9)
            # Where there are few points, the path stays as it is.
            moves = means @ _flattening(mounting) * totals / (totals + 0.2)
            moves = smoothed(seen.frame_time_s, moves, _SETTLED_S, np.sqrt(totals[:, 0] + 0.2))
            seen = replace(seen, path=seen.path + moves)
        return seen

    def with_camera(
        self, seen: Sightings, time_s: np.ndarray, placement: Placement, fits_yaw: bool
    ) -> tuple[Sightings, Placement, np.ndarray]:
        """Lays the camera's path on the radar's. That gives a finer path, perhaps a better yaw,
        and the camera's place in the sensor frame. `time_s` are the frames' times in the track."""
        assert self.path is not None
        room, pelvis = Mounting(placement.height, placement.tilt), self.track.at(time_s)[:, :1]
        roots = room.to_room(seen.on_path(placement.apply(pelvis))[:, 0])
        path, fits = self.path.at(time_s)[:, 0], []
        known = np.isfinite(path + roots).all(axis=1)
        # The lens may be only guessed, which stretches the path along the line of sight.
        for scale in _DEPTH_SCALES:
            own, yaw = (path * (1, scale, 1)) @ self.level.T, placement.yaw
            if fits_yaw:
                flat = [p[known, :2] @ (1, 1j) for p in (own, roots)]
                yaw = float(np.angle(np.vdot(*(p - p.mean() for p in flat)), deg=True))
            gaps = roots - Placement(yaw, 0, 0, 0, 0).apply(own)
            # On the spot, the two paths are mostly noise, which must not decide the scale.
            fits.append((gaps[known, :2].var(axis=0).sum() + (0.2 * np.log(scale)) ** 2, yaw, gaps))
        _, yaw, gaps = min(fits, key=lambda fit: fit[0])

        # The camera is the better judge of movement across its view, and the radar of the rest.
        across = np.cross(roots - gaps, (0, 0, 1))
        across /= np.linalg.norm(across, axis=1, keepdims=True)
        roots += across * np.vecdot(across, smoothed(time_s, gaps, _PLACED_S) - gaps)[:, None]
        placement = placement._replace(yaw=yaw)
        seen = replace(seen, path=room.to_sensor(roots) - placement.apply(pelvis[:, 0]))
        return seen, placement, room.to_sensor(gaps[known].mean(axis=0))


def _steadied(time_s: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """Quick changes in depth are kept as far as they stand out from the noise, as strides do."""
    steady = smoothed(time_s, pose, _JITTER_S)
    quick = steady[..., 1] - smoothed(time_s, pose[..., 1], _QUICK_S)
    power = smoothed(time_s, np.square(quick), 3 * _QUICK_S)
    steady[..., 1] -= quick / (1 + np.square(power / _DEPTH_NOISE_M**2))
    return steady


def _by_frame(seen: Sightings, values: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(seen.frame_time_s), values.shape[1]))
    np.add.at(sums, seen.frame, values)
    return sums


def _flattening(mounting: Mounting | None) -> np.ndarray:
    """Takes the part of a vector in the sensor frame that lies along the floor."""
    up = mounting.rotation[2] if mounting else np.array([0, 0, 1])
    return np.eye(3) - np.outer(up, up)
