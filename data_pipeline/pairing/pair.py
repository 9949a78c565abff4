"""Pairs a capture with a skeleton track, and says whether the result can be trusted."""

import math
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from data_pipeline.camera.keypoints import SEEN
from data_pipeline.errors import InputError
from data_pipeline.mocap import camera_json
from data_pipeline.mocap.kinect import NO_CLOCK
from data_pipeline.mocap.named_points import ScoredPoses
from data_pipeline.mounting import LEVEL_HEIGHT_M
from data_pipeline.pairing.filmed import Filmed, is_hip_centred
from data_pipeline.pairing.fit import Meeting, Placement
from data_pipeline.pairing.rhythm import LEAST_OVERLAP_S
from data_pipeline.pairing.search import (
    LEAST_LOCK,
    LEAST_MARGIN,
    Match,
    mirror_lead,
    refined,
    search,
)
from data_pipeline.pairing.sightings import Sightings
from data_pipeline.pairing.track import JOINT, SkeletonTrack
from data_pipeline.records import Recording
from data_pipeline.skeletons import MARS_19, joint_map
from data_pipeline.store.manifest import RecordingEntry
from data_pipeline.store.summary import FLAT_CLOUD, is_flat

WITHIN_S = 60.0
NEAR_S = 1.0  # How well a user who gives an offset is taken to know it.
LONGEST_S = 3600.0
LEAST_SPREAD_M = 0.35  # Of a path that fixes the yaw. Lunges reach 0.15, and walks start at 0.5.
_HEIGHT_SLACK_M = 0.45
# How wrong a fitted height may be: so much, and so much more for each metre of range.
_FIT_SLACK_M, _FIT_SLACK_RADIANS = 0.27, 0.04
_MIRROR_SHARE, _MIRROR_ERRORS = 0.005, 3.0  # Mirrored, MARS's takes have at least 0.008 and 4.2.
# One camera's errors loosen the lock, and are not the same on the left as on the right. With a
# simulated one, no stranger among MARS's subjects 2 and 3 has a lock of over 0.78.
_FILMED_LOCK, _FILMED_MIRROR_SHARE = 0.8, 0.05

# From the best to the worst.
Verdict = Literal[
    "paired",
    "ambiguous_body",
    "wrong_height",
    "mirrored",
    "ambiguous_yaw",
    "ambiguous_offset",
    "mismatch",
]


@dataclass(frozen=True)
class PairingHints:
    """What the user knows, which the motion then need not show."""

    offset_s: float | None = None
    within_s: float | None = None
    yaw_degrees: float | None = None
    facing_radar: bool = False
    body: int | None = None  # From 1.
    mirrored: str | None = None  # "skeletons" or "neither"
    stature_m: float | None = None

    def __post_init__(self) -> None:
        given = {"offset": self.offset_s, "within": self.within_s, "yaw": self.yaw_degrees}
        for flag, value in given.items():
            if value is not None and not math.isfinite(value):
                raise InputError(f"--{flag} must be a number, not {value}.")
        if (self.within_s or 0) < 0:
            raise InputError(f"--within is in seconds, from 0 up, not {self.within_s}.")
        if self.stature_m is not None and not 0.8 <= self.stature_m <= 2.4:
            raise InputError(f"--stature is in metres, from 0.8 to 2.4, not {self.stature_m}.")

    @property
    def window_s(self) -> tuple[float, float]:
        usual = WITHIN_S if self.offset_s is None else NEAR_S
        middle, within = self.offset_s or 0.0, usual if self.within_s is None else self.within_s
        return middle - within, middle + within


@dataclass(frozen=True)
class Pairing:
    verdict: Verdict
    match: Match
    rotation: np.ndarray  # With `translation`, from the skeletons as read to the sensor frame.
    translation: np.ndarray
    spread_m: float  # Of the person's path about its middle.
    residual_m: float  # The median distance from a point to the nearest place on the bones.
    joints: np.ndarray  # For each frame of the capture, in the sensor frame. NaN where unknown.
    seen: Sightings
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    fitted_height_m: float = math.nan
    bodies: tuple[int, ...] = (1,)  # The one that was paired, then any that fit as well.
    is_filmed: bool = False  # By one ordinary camera, so that the radar gave the position.
    camera_m: np.ndarray | None = None  # That camera's place in the sensor frame, if it shows.


def pair(
    capture: Recording, motion: Recording, known: PairingHints, seen: Sightings | None = None
) -> Pairing:
    """`seen` saves tracking the capture again."""
    _check(capture, motion)
    seen = seen or Sightings.of(capture)
    if len(seen.frame) < 100:
        raise InputError(f"{capture.name}: the radar saw nobody. Look at it with `w2b view`.")
    assert motion.poses is not None
    count = motion.poses.joints.shape[1]
    if known.body is not None and not 1 <= known.body <= count:
        raise InputError(f"{motion.name}: --body must be from 1 to {count}, not {known.body}.")
    found = [
        replace(pairing, bodies=(body,))
        for body in ([known.body] if known.body else range(1, count + 1))
        if (pairing := _on_best_clock(capture, seen, _one_body(motion, body, known), known))
    ]
    if not found:
        low, high = known.window_s
        raise InputError(
            f"{capture.name} and {motion.name}: at offsets from {low:g} to {high:g} s they do not "
            f"overlap for {LEAST_OVERLAP_S:g} s, and for half of the shorter. Record for longer, "
            "or change --offset or --within."
        )
    best, *others = sorted(found, key=lambda p: (get_args(Verdict).index(p.verdict), -p.match.lock))
    # Someone else who keeps step, as in a class, fits wherever they stand.
    rivals = [p.bodies[0] for p in others if p.verdict == best.verdict == "paired"]
    if rivals:
        return replace(best, verdict="ambiguous_body", bodies=(*best.bodies, *rivals))
    return best


def _one_body(motion: Recording, body: int, known: PairingHints) -> Recording:
    poses = motion.poses
    assert poses is not None
    scores = poses.scores if isinstance(poses, ScoredPoses) else poses.valid.astype(np.float32)
    joints, scores = poses.joints[:, [body - 1]], scores[:, [body - 1]]
    if known.mirrored == "skeletons":
        twins = list(poses.skeleton.mirror)
        joints, scores = joints[:, :, twins] * np.array([-1, 1, 1], np.float32), scores[:, :, twins]
    return replace(motion, poses=ScoredPoses(joints, scores >= SEEN, poses.skeleton, scores))


def _on_best_clock(
    capture: Recording, seen: Sightings, motion: Recording, known: PairingHints
) -> Pairing | None:
    clocks = [(seen, motion)]
    if NO_CLOCK in motion.notes:
        clocks.insert(0, _row_for_row(seen, capture.frame_rate, motion))
    found = []
    for own_seen, own_motion in clocks:
        if pairing := _pair(capture, own_seen, own_motion, known):
            found.append(pairing)
            if pairing.match.lock >= LEAST_LOCK and pairing.match.margin >= LEAST_MARGIN:
                break
    return max(found, key=lambda p: (p.verdict != "mismatch", p.match.lock), default=None)


def _check(capture: Recording, motion: Recording) -> None:
    if is_flat(RecordingEntry.of(capture, capture.name)):
        raise InputError(f"{capture.name}: {FLAT_CLOUD}")
    for recording in (capture, motion):
        seconds = recording.time_s[-1] - recording.time_s[0] if len(recording) else 0
        if not LEAST_OVERLAP_S / 3 <= seconds <= LONGEST_S:
            raise InputError(
                f"{recording.name}: lasts {seconds:,.0f} s. Pairing takes from "
                f"{LEAST_OVERLAP_S:g} s to an hour."
            )


def _row_for_row(seen: Sightings, rate: float, motion: Recording) -> tuple[Sightings, Recording]:
    """As in MARS's files, which have a row for each frame that the radar sent."""
    note = "The skeletons have no time column, and are taken to have a row for each radar frame."
    notes = tuple(note if old == NO_CLOCK else old for old in motion.notes)
    counted = replace(seen, frame_time_s=np.arange(len(seen.frame_time_s)) / rate)
    time_s = motion.time_s * motion.frame_rate / rate
    return counted, replace(motion, time_s=time_s, notes=notes)


def _pair(
    capture: Recording, seen: Sightings, motion: Recording, known: PairingHints
) -> Pairing | None:
    assert isinstance(motion.poses, ScoredPoses)
    scores = motion.poses.scores[:, 0]
    as_read = np.where(scores[..., None] > 0, motion.poses.joints[:, 0], np.nan)
    skeleton, time_s = motion.poses.skeleton, motion.time_s - motion.time_s[0]
    track = SkeletonTrack(time_s, as_read, scores)
    if skeleton != MARS_19:
        track = SkeletonTrack(time_s, joint_map(skeleton, MARS_19) @ as_read)
    mounting, filmed = capture.mounting, None
    if skeleton == MARS_19 and (motion.format == camera_json.FORMAT or is_hip_centred(as_read)):
        filmed = Filmed.of(track, known.stature_m)
        track, body, level, floor = filmed.track, filmed.body, filmed.level, np.zeros(3)
        seen = filmed.following(seen, mounting)
    else:
        if known.stature_m:
            raise InputError(f"{motion.name}: has its own scale. Leave out --stature.")
        # Motion capture is calibrated against the floor. A camera is tilted as it was put down.
        level = track.upright() if motion.format == "kinect" else np.eye(3)
        floor = np.array([0, 0, SkeletonTrack(time_s, track.joints @ level.T).floor_m()])
        track = replace(track, joints=(track.joints @ level.T - floor).astype(np.float32))
        body = track.reflectors()
    least_lock = _FILMED_LOCK if filmed else LEAST_LOCK

    def starts(points: Sightings) -> list[Placement]:
        yaw = _facing_yaw(track, points) if known.facing_radar else known.yaw_degrees
        tilt = mounting.tilt_degrees if mounting else 0.0
        return [Placement(y, 0, 0, 0, tilt) for y in (range(0, 360, 30) if yaw is None else [yaw])]

    def is_mirrored(match: Match) -> bool:
        other = seen.mirrored()
        if match.lock >= least_lock:
            share, errors = mirror_lead(seen, body, match, starts(other), free)
            least = _FILMED_MIRROR_SHARE if filmed else _MIRROR_SHARE
            return share >= least and errors >= _MIRROR_ERRORS
        again = search(other, body, known.window_s, starts(other), free)
        return again is not None and again.lock >= least_lock and again.margin >= LEAST_MARGIN

    has_yaw = known.facing_radar or known.yaw_degrees is not None
    # One camera is too poor in depth to say just where a person faces. Its path corrects that.
    is_yaw_fixed = known.yaw_degrees is not None or (has_yaw and not (filmed and filmed.path))
    # The height is fitted even if it is known, since a radar's points may all read high.
    free = ["x", "y", "height", *["yaw"] * (not is_yaw_fixed)]
    if (match := search(seen, body, known.window_s, starts(seen), free)) is None:
        return None
    if filmed:  # A noisy body gives a blunt peak, whose top takes more points to find.
        most = seen.thinned(20_000)
        offset_s = refined(most, body, match.offset_s, match.placement, known.window_s)
        match = replace(match, offset_s=offset_s)

    moments_s, placement, placed = seen.frame_time_s - match.offset_s, match.placement, seen
    posed = track.at(moments_s)
    spread_m, warnings = _spread_m(posed), list(filmed.warnings if filmed else ())
    if filmed:
        placed = filmed.settled(seen, match.offset_s, placement, mounting)
        spread_m = _spread_m(placed.on_path(placement.apply(posed)))
    walks = spread_m >= LEAST_SPREAD_M and (filmed is None or filmed.path is not None)
    meeting = Meeting(placed.thinned(5000), body, match.offset_s)
    range_m, is_misplaced = np.median(np.linalg.norm(seen.xyz, axis=1)), False
    if mounting:
        slack_m = _FIT_SLACK_M + _FIT_SLACK_RADIANS * range_m
        if is_misplaced := abs(placement.height - mounting.height_m) > slack_m:
            warnings.append(
                f"The points suggest that the radar is {placement.height:.1f} m high, not "
                f"{mounting.height_m:g}. Check --height and --tilt, or the .cfg's sensorPosition."
            )
        placement = placement._replace(height=mounting.height_m)
    else:
        ranges_m = np.linalg.norm(_path(placement.apply(posed)), axis=1)
        if walks and not filmed and np.std(ranges_m) >= LEAST_SPREAD_M / 2:
            placement = meeting.improved(placement, [*free, "tilt"], 20)
        warnings.append(_unmounted(placement))
    camera_m = None
    if filmed and filmed.path:
        fits_yaw = walks and not is_yaw_fixed
        placed, placement, camera_m = filmed.with_camera(placed, moments_s, placement, fits_yaw)
    placement = placement._replace(yaw=(placement.yaw + 180) % 360 - 180)

    verdict: Verdict = "paired"
    if not known.mirrored and (has_yaw or walks) and is_mirrored(match):
        verdict = "mirrored"
    elif match.lock < least_lock:
        verdict = "mismatch"
    elif match.margin < LEAST_MARGIN:
        verdict = "ambiguous_offset"
    elif not (has_yaw or walks):
        verdict = "ambiguous_yaw"
    elif is_misplaced:
        verdict = "wrong_height"

    rotation, translation = placement.rotation @ level, placement.apply(-floor)
    if filmed:
        joints = placed.on_path(placement.apply(posed))
        joints[track.scores_at(moments_s) < SEEN] = np.nan
        translation = np.nanmean(joints[:, 0], axis=0) if camera_m is None else camera_m
    else:
        sure = np.where(motion.poses.valid[:, 0, :, None], as_read, np.nan)
        joints = SkeletonTrack(time_s, sure).at(moments_s) @ rotation.T + translation
    if not np.isfinite(joints).all(axis=(1, 2)).any():
        warnings.append("No frame has every joint, and training needs some that do.")
    distances = meeting.distances_m(placement)
    return Pairing(
        verdict=verdict,
        match=replace(match, placement=placement),
        rotation=rotation,
        translation=translation,
        spread_m=spread_m,
        residual_m=float(np.median(distances)) if len(distances) else math.inf,
        joints=joints,
        seen=seen,
        notes=motion.notes,
        warnings=tuple(warnings),
        fitted_height_m=match.placement.height,
        is_filmed=filmed is not None,
        camera_m=camera_m,
    )


def _path(joints: np.ndarray) -> np.ndarray:
    roots = joints[:, 0, :2]
    return roots[np.isfinite(roots).all(axis=1)]


def _spread_m(joints: np.ndarray) -> float:
    path = _path(joints)
    return float(np.sqrt(path.var(axis=0).sum())) if len(path) else 0.0


def _facing_yaw(track: SkeletonTrack, seen: Sightings) -> float:
    """The yaw at which the person, on average, looks at the radar."""
    left, right = ([JOINT[f"{side}_hip"], JOINT[f"{side}_shoulder"]] for side in ("left", "right"))
    x, y, _ = np.nanmean(track.joints[:, left] - track.joints[:, right], axis=(0, 1))
    right_of_ahead = np.median(np.arctan2(seen.xyz[:, 0], seen.xyz[:, 1]))
    return float(np.degrees(-right_of_ahead - np.arctan2(y, x)))


def _unmounted(placement: Placement) -> str:
    doubt = (
        "The radar's height comes from its points alone, which may read 0.2 m too high or low"
        + (", and it is taken to be level." if placement.tilt == 0 else ".")
    )
    if abs(placement.height - LEVEL_HEIGHT_M) > _HEIGHT_SLACK_M or abs(placement.tilt) > 10:
        return (
            f"{doubt} It is far from what models assume, so measure it: give --height and --tilt."
        )
    return f"{doubt} Give --height and --tilt if you know them."
