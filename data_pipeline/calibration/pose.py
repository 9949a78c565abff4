"""Where a radar is from the camera, fitted by SVD to a reflector that both saw in many places."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from data_pipeline.camera.rig import CAMERA_AXES, MMVR_AXES, SENSOR_AXES, Pose, axes_matrix
from data_pipeline.errors import InputError
from data_pipeline.heatmaps.geometry import CAMERA, HEIGHT, WIDTH, Camera
from data_pipeline.io.tables import NumberTable, find_header, read_table
from data_pipeline.options import METRES

LEAST_SPREAD_M = 0.05
MOST_GUESSED_TURN = 45.0  # Degrees. A larger one more likely means that the axes were misread.
_RADAR, _CAMERA = (tuple(f"{name}_{axis}" for axis in "xyz") for name in ("radar", "camera"))
_PIXELS = ("u", "v", "depth")


@dataclass(frozen=True)
class ReflectorPlaces:
    """[places, 3] each, in metres and in the file's own axes."""

    path: Path
    radar: np.ndarray
    camera: np.ndarray
    camera_axes: str
    lines: np.ndarray


@dataclass(frozen=True)
class Fit:
    pose: Pose
    residuals_m: np.ndarray
    notes: tuple[str, ...] = ()

    @property
    def rms_m(self) -> float:
        return float(np.sqrt(np.mean(self.residuals_m**2)))


def read_sightings(path: Path, camera: Camera, camera_axes: str = CAMERA_AXES) -> ReflectorPlaces:
    remedy = "Name the columns radar_x, _y and _z, then camera_x, _y and _z, or u, v and depth."
    header = find_header(path, _RADAR + _CAMERA, _RADAR + _PIXELS, remedy=remedy)
    in_pixels = bool(header.lacks(_CAMERA))
    table = read_table(path, _RADAR + (_PIXELS if in_pixels else _CAMERA))
    for name, values in table.columns.items():
        table.require(name, np.abs(values) < 1e6, "a finite number")
    if in_pixels:
        pixels = np.column_stack([table.columns["u"], table.columns["v"]])
        if camera == CAMERA and (pixels > (WIDTH, HEIGHT)).any():
            raise InputError(
                f"{path}: has pixels outside MMVR's {WIDTH} x {HEIGHT}, so the camera is another. "
                "Give its --intrinsics FX,FY,CX,CY."
            )
        depth = _metres(table, ("depth",))[:, 0]
        table.require("depth", depth > 0, "a distance ahead of the camera")
        seen = camera.unproject(pixels, depth) @ axes_matrix(camera_axes)
    else:
        seen = _metres(table, _CAMERA)
    return ReflectorPlaces(path, _metres(table, _RADAR), seen, camera_axes, table.lines)


def _metres(table: NumberTable, names: tuple[str, ...]) -> np.ndarray:
    values = np.column_stack([table.in_unit(name, METRES) for name in names])
    if np.median(np.abs(values).max(axis=1)) > 50:
        raise InputError(
            f"{table.path}: most places in {', '.join(names)} are over 50 m away, so they are "
            f"probably not in metres. Put the unit in the header, as in '{names[0]} [mm]'."
        )
    return values


def fit_pose(
    sightings: ReflectorPlaces, radar_axes: str | None = None, tolerance_m: float = 0.1
) -> Fit:
    """With no `radar_axes`, those of the three usual ones that fit with the least turn."""
    path, (radar_spread, camera_spread) = sightings.path, _require_spread(sightings)
    choices = [radar_axes] if radar_axes else [SENSOR_AXES, MMVR_AXES, CAMERA_AXES]
    fits = [_solve(sightings, axes) for axes in choices]
    least = min(fit.rms_m for fit in fits)
    good = [fit for fit in fits if not _is_far_better(least, fit.rms_m)]
    fit = min(good, key=lambda fit: round(fit.pose.turn_degrees))
    axes = fit.pose.radar_axes

    mirrored = _solve(sightings, MMVR_AXES if np.linalg.det(axes_matrix(axes)) > 0 else SENSOR_AXES)
    if _is_far_better(mirrored.rms_m, fit.rms_m):
        raise InputError(
            f"{path}: with these axes the two sets are mirror images: the residual is "
            f"{1000 * fit.rms_m:.0f} mm, and {1000 * mirrored.rms_m:.0f} mm with one axis "
            f"reversed. Correct --radar_axes or --camera_axes. MMVR's radars have {MMVR_AXES}."
        )
    if fit.rms_m > tolerance_m:
        worst, scale = fit.residuals_m.argmax(), camera_spread[0] / radar_spread[0]
        hint = "Measure that place again, or delete the line"
        if not 0.67 < scale < 1.5:
            hint = f"The camera's places spread {scale:.3g} times as wide: check the units"
        raise InputError(
            f"{path}: no rigid motion fits: the residual is {1000 * fit.rms_m:.0f} mm, over "
            f"--tolerance {tolerance_m:g} m. Line {sightings.lines[worst]} is the farthest off, "
            f"by {1000 * fit.residuals_m[worst]:.0f} mm. {hint}."
        )
    if radar_spread[1] < 2 * fit.rms_m:
        raise _on_a_line(path, "radar", 2 * fit.rms_m)
    if not radar_axes and fit.pose.turn_degrees > MOST_GUESSED_TURN:
        raise InputError(
            f"{path}: the best fit has the radar turned {fit.pose.turn_degrees:.0f} degrees from "
            "the camera, so an axis is probably reversed. Say where the columns point with "
            "--radar_axes and --camera_axes, or take the radar's points with --flip x."
        )
    notes = [] if radar_axes else [f"The radar's x, y and z are taken to point {axes}."]
    if radar_spread[2] < LEAST_SPREAD_M:
        notes.append("The places lie in one plane, so they cannot confirm the axes' handedness.")
    return Fit(fit.pose, fit.residuals_m, tuple(notes))


def _is_far_better(rms_m: float, than_m: float) -> bool:
    return 2 * rms_m + 0.01 < than_m


def _require_spread(sightings: ReflectorPlaces) -> list[np.ndarray]:
    """The deviations of the radar's places and the camera's, along their principal axes."""
    count, spreads = len(sightings.lines), []
    if count < 3:
        raise InputError(
            f"{sightings.path}: has {count} place(s) of the reflector. Give 3 or more, not in a "
            "line; 10 across the room are better."
        )
    for name, points in (("radar", sightings.radar), ("camera", sightings.camera)):
        spreads.append(np.linalg.svdvals(points - points.mean(axis=0)) / np.sqrt(count))
        if spreads[-1][1] < LEAST_SPREAD_M:
            raise _on_a_line(sightings.path, name, LEAST_SPREAD_M)
    return spreads


def _on_a_line(path: Path, sensor: str, within_m: float) -> InputError:
    return InputError(
        f"{path}: the {sensor}'s places lie on one line, to within {100 * within_m:.0f} cm, which "
        "leaves the turn about that line unknown. Add places to the side, and at other heights."
    )


def _solve(sightings: ReflectorPlaces, radar_axes: str) -> Fit:
    radar, camera = sightings.radar, sightings.camera
    handedness = np.linalg.det(axes_matrix(radar_axes) @ axes_matrix(sightings.camera_axes))
    left, _, right = np.linalg.svd((camera - camera.mean(axis=0)).T @ (radar - radar.mean(axis=0)))
    # The SVD alone gives either sign, and for places in one plane it gives one by chance.
    left[:, -1] *= np.sign(handedness * np.linalg.det(left @ right))
    rotation = left @ right
    translation = camera.mean(axis=0) - rotation @ radar.mean(axis=0)
    pose = Pose(rotation.tolist(), translation.tolist(), radar_axes, sightings.camera_axes)
    return Fit(pose, np.linalg.norm(radar @ rotation.T + translation - camera, axis=1))
