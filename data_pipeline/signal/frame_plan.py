"""Which frames to make from raw captures, and which of each radar's frames they take."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from data_pipeline.camera.rig import Clock, Rig
from data_pipeline.errors import InputError
from data_pipeline.heatmaps.geometry import View
from data_pipeline.signal.capture import RawCapture


@dataclass(frozen=True)
class FramePlan:
    """The frames to make. With clocks they are the camera's, and otherwise the radars' own."""

    numbers: Sequence[int]
    frame_rate: float
    clocks: Mapping[View, Clock]

    def radar_frame(self, view: View, number: int) -> int:
        """The nearest."""
        return math.floor(self.clocks[view].to_radar(number) + 0.5)


def plan_frames(
    captures: Mapping[View, RawCapture], rig: Rig, wanted: slice = slice(None)
) -> FramePlan:
    """Every frame from the start on that all captures have whole, and that lies in `wanted`."""
    known = {view: clock for view, clock in (rig.starts | rig.clocks).items() if view in captures}
    rates = {view: capture.radar.chirps.frame_rate for view, capture in captures.items()}
    if len(known) < len(captures) and (known or max(rates.values()) > 1.001 * min(rates.values())):
        unknown = next(view for view in captures if view not in known)
        reason = "only the other has a clock" if known else "their frame rates differ"
        raise InputError(
            f"{captures[unknown].path}: cannot be put in step with the other radar, as {reason}. "
            f"Run `w2b calibrate start` or `clock` with --view {unknown}, and give --calibration."
        )
    clocks = {view: known.get(view, Clock(0, 0)) for view in captures}
    first = max(0, *(rig.starts[v].camera_frame if v in rig.starts else 0 for v in captures))
    stop = math.inf
    for view, clock in clocks.items():  # Just inside the half frame that rounds to either end.
        first = max(first, math.ceil(clock.to_camera(-0.499)))
        stop = min(stop, math.floor(clock.to_camera(captures[view].frames - 0.501)) + 1)
    numbers = range(max(first, wanted.start or 0), int(min(stop, wanted.stop or stop)))
    view = next(iter(captures))
    plan = FramePlan(numbers, rates[view] / clocks[view].radar_frames_per_camera_frame, clocks)
    whole = [n for n in numbers if all(c.has(plan.radar_frame(v, n)) for v, c in captures.items())]
    if not whole:
        covered = f"frames {first} to {stop - 1}" if first < stop else "none of the camera's frames"
        raise InputError(
            f"{captures[view].path}: no frame to make, as it covers {covered}"
            f"{', and those asked for lost packets' * bool(numbers)}. "
            "Check --frames, and that --calibration has this recording's clocks."
        )
    return replace(plan, numbers=whole)
