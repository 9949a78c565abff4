"""What each step of `w2b calibrate` does. Each writes --out, and gives a report."""

import csv
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from data_pipeline.calibration import channels
from data_pipeline.calibration.clock import fit_clock, read_key_frames
from data_pipeline.calibration.pose import fit_pose, read_sightings
from data_pipeline.calibration.start import find_showing
from data_pipeline.camera.rig import MMVR_POSES, Clock, Pose, Rig, axes_matrix, read_rig
from data_pipeline.captures.formats import read_capture
from data_pipeline.errors import InputError
from data_pipeline.heatmaps.geometry import CAMERA, NEAREST_M, VIEWS, View
from data_pipeline.io.files import atomic_write, check_targets, write_json
from w2b_tf.cli.flags.raw import open_raw
from w2b_tf.cli.flags.reading import reading_options

Report = dict[str, Any]


def _rig_to_add_to(flags: Namespace, part: str, views: Iterable[View]) -> Rig:
    if not flags.out.exists():
        return Rig()
    try:
        rig = read_rig(flags.out)
    except InputError as error:
        raise InputError(
            f"{flags.out}: is no calibration to add to. Choose another --out."
        ) from error
    if not flags.overwrite and (taken := [view for view in views if view in getattr(rig, part)]):
        raise InputError(
            f"{flags.out}: already has the {taken[0]} radar's {part[:-1]}. Choose another --out or "
            "--view, or add --overwrite."
        )
    return rig


def _of_pose(pose: Pose) -> Report:
    return {
        "rotation": (np.round(pose.rotation, 6) + 0.0).tolist(),
        "translation_m": (np.round(pose.translation_m, 4) + 0.0).tolist(),
        "determinant": round(np.linalg.det(pose.rotation)),
        "radar_axes": pose.radar_axes,
        "turn_degrees": round(pose.turn_degrees, 1),
    }


def _camera(flags: Namespace) -> Report:
    rig = _rig_to_add_to(flags, "poses", [flags.view])
    camera = flags.intrinsics or rig.camera
    seen = read_sightings(flags.places, camera, flags.camera_axes)
    fit = fit_pose(seen, flags.radar_axes, flags.tolerance)
    write_json(flags.out, replace(rig, camera=camera, poses=rig.poses | {flags.view: fit.pose}))
    by_radar = fit.pose.to_camera(seen.radar @ axes_matrix(fit.pose.radar_axes).T)
    pixels = camera.project(by_radar) - camera.project(
        seen.camera @ axes_matrix(seen.camera_axes).T
    )
    return {
        **_of_pose(fit.pose),
        "residuals_mm": (1000 * fit.residuals_m).round(1).tolist(),
        "rms_mm": round(1000 * fit.rms_m, 1),
        "rms_pixels": round(float(np.sqrt((pixels**2).sum(axis=1).mean())), 1),
        "notes": fit.notes,
    }


def _mmvr(flags: Namespace) -> Report:
    rig = _rig_to_add_to(flags, "poses", VIEWS)
    write_json(flags.out, replace(rig, camera=CAMERA, poses=MMVR_POSES))
    return {f"{v}_{k}": value for v in VIEWS for k, value in _of_pose(MMVR_POSES[v]).items()}


def _start(flags: Namespace) -> Report:
    rig = _rig_to_add_to(flags, "starts", [flags.view])
    capture = open_raw(flags.capture, flags, flags.cfg)
    rate = capture.radar.chirps.frame_rate
    ratio = rate / (flags.camera_rate or rate)
    if not (0 <= flags.camera_frame <= 1e8 and 0.01 <= ratio <= 100):
        raise InputError("--camera_frame counts from 0, and --camera_rate is in frames a second.")
    showing = find_showing(capture, flags.within, flags.seconds)
    frame = getattr(showing, flags.moment)
    if frame is None:
        fault = {
            "first": "already there when the capture starts. Match its leaving, with --moment last",
            "last": "still there when the search ends. Raise --seconds, or give --moment first",
        }
        raise InputError(f"{capture.path}: the reflector is {fault[flags.moment]}.")
    start = Clock(flags.camera_frame, frame, ratio)
    write_json(flags.out, replace(rig, starts=rig.starts | {flags.view: start}))
    outranked = "The clock from key frames in this file outranks it, but for where the maps begin."
    return {
        "radar_frame": frame,
        "camera_frame": flags.camera_frame,
        "range_m": round(showing.range_m, 2),
        "rise_db": round(showing.rise_db, 1),
        "notes": [outranked] if flags.view in rig.clocks else [],
    }


def _clock(flags: Namespace) -> Report:
    table = read_key_frames(flags.key_frames, flags.view)
    views = [view for view in VIEWS if view in table.columns]
    rig, clocks, notes = _rig_to_add_to(flags, "clocks", views), {}, []
    report: Report = {"key_frames": len(table.lines)}
    for view in views:
        stated = rig.starts.get(view, Clock(0, 0)).radar_frames_per_camera_frame
        stated = flags.rates[1] / flags.rates[0] if flags.rates else stated
        fit = fit_clock(table, view, stated, flags.tolerance)
        clocks[view] = fit.clock
        figures = {
            "offset_frames": round(fit.clock.to_radar(0), 2),
            "drift_ppm": fit.drift_ppm and round(fit.drift_ppm),
            "drift_error_ppm": fit.drift_error_ppm and round(fit.drift_error_ppm),
            "residuals_frames": (fit.residuals.round(2) + 0.0).tolist(),
        }
        report |= {f"{view}_{name}": value for name, value in figures.items()}
        if fit.drift_ppm is None:
            notes.append(f"The key frames are too close to show the {view} radar's drift.")
        elif abs(fit.drift_ppm) > 2e4:
            ratio = f"{fit.clock.radar_frames_per_camera_frame:.4g} {view} frames for each camera's"
            if flags.rates:
                raise InputError(
                    f"{flags.key_frames}: has {ratio}, and --rates has {stated:.4g}. No clock "
                    "drifts that much. Correct the key frames, or --rates: the camera's is first."
                )
            notes.append(f"The key frames give {ratio}.")
    write_json(flags.out, replace(rig, clocks=rig.clocks | clocks))
    return {**report, "notes": notes}


def _channels(flags: Namespace) -> Report:
    check_targets([flags.out], flags.capture, flags.overwrite)
    capture = open_raw(flags.capture, flags, flags.cfg)
    calibration, range_m = channels.measure(capture, flags.range)
    channels.write(flags.out, calibration)
    return {"channels": capture.radar.chirps.channels, "range_m": round(range_m, 3)}


def _project(flags: Namespace) -> Report:
    check_targets([flags.out], flags.capture, flags.overwrite)
    rig = read_rig(flags.calibration)
    if flags.view not in rig.poses:
        raise InputError(
            f"{flags.calibration}: has no pose for the {flags.view} radar. Run `w2b calibrate "
            "camera`, or give the other --view."
        )
    recording = read_capture(flags.capture, reading_options(flags))
    points = rig.poses[flags.view].to_camera(recording.points[:, :3])
    numbers = np.repeat(recording.frame_numbers, recording.lengths)
    rows = np.column_stack([recording.points[:, :3], rig.camera.project(points), points[:, 1]])
    ahead = points[:, 1] >= NEAREST_M
    with atomic_write(flags.out) as draft, draft.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["frame", "radar_x", "radar_y", "radar_z", "u", "v", "depth"])
        for number, row in zip(numbers[ahead], rows[ahead], strict=True):
            writer.writerow([number, *(f"{value:z.4f}" for value in row)])
    return {"points": int(ahead.sum()), "behind_the_camera": int((~ahead).sum())}


STEPS = {
    "camera": _camera,
    "start": _start,
    "clock": _clock,
    "channels": _channels,
    "mmvr": _mmvr,
    "project": _project,
}
