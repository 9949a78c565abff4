"""What each kind of model remembers between frames, and the poses that it gives in the next."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.mounting import Mounting
from data_pipeline.tracking.clouds import Clouds
from data_pipeline.tracking.scene import View
from data_pipeline.tracking.tracks import near
from data_pipeline.windows import Arrays
from w2b_tf.inference.card import Card
from w2b_tf.inference.posture import Posture
from w2b_tf.inference.runtimes import LoadedNetwork, in_sequence

_WINDOWS_AT_ONCE = 64


class Person(NamedTuple):
    """One person in one frame."""

    id: int
    state: str  # `tracked`, or `held` while the radar has lost someone who is keeping still.
    joints: np.ndarray  # [joints, 3], in metres, in the sensor frame
    radius: np.ndarray | None = None  # [joints]: should hold the true joint 90% of the time.
    posture: Posture = "unknown"
    speed_mps: float = 0.0  # Over the floor.
    mounting: Mounting | None = None  # The radar's at this frame, as given or as estimated.
    joint_names: tuple[str, ...] = ()

    def joint(self, name: str) -> np.ndarray:
        """The x, y and z of the joint of this name, such as `left_wrist`."""
        if name not in self.joint_names:
            raise KeyError(
                f"No joint is named {name!r}. Choose from {', '.join(self.joint_names)}."
            )
        return self.joints[self.joint_names.index(name)]

    def in_room(self) -> "Person":
        """The same person with the joints in room coordinates: level, with z the height above the
        floor, and the origin on the floor under the radar."""
        if self.mounting is None:
            raise InputError(
                "Room coordinates need the radar's mounting, which this model does not estimate. "
                "Give --height, and --tilt if it points down."
            )
        return self._replace(joints=self.mounting.to_room(self.joints).astype(np.float32))

    def to_dict(self) -> dict[str, Any]:
        """Plain values, with the joints by name, as in a line of `w2b live`."""
        fields: dict[str, Any] = {"id": int(self.id), "state": self.state}
        for key, values in (("joints", self.joints), ("radius", self.radius)):
            if values is not None:
                fields[key] = by_name(self.joint_names, values)
        return fields | {"posture": self.posture, "speed_mps": round(self.speed_mps, 5)}


def by_name(names: Sequence[str], values: np.ndarray, decimals: int = 5) -> dict[str, Any]:
    rounded = values.astype(np.float64).round(decimals)  # In float32, 0.1 prints 17 digits.
    if not (known := np.isfinite(rounded)).all():
        rounded = np.where(known, rounded, np.array(None))  # JSON has no NaN.
    return dict(zip(names, rounded.tolist(), strict=True))


class Follower:
    """Made afresh after each gap. `select` turns a frame's columns into the model's."""

    def __init__(
        self, card: Card, runtime: LoadedNetwork, select: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        self._card, self._runtime, self._select = card, runtime, select
        self._clouds: list[np.ndarray] = []
        self._times: list[float] = []
        self._states: dict[int, Arrays] = {}

    def follow(self, clouds: Clouds, times: Sequence[float], view: View) -> Arrays:
        """`joints`, `valid` and any `radius`, with a row for each of the view's sightings.

        If the runtime fails, nothing is remembered, so the frames can be given again.
        """
        rows, joints = len(view.tracks.sightings), len(self._card.skeleton.joints)
        poses = {"joints": np.zeros((rows, joints, 3), np.float32), "valid": np.zeros(rows, bool)}
        if self._card.stream:
            poses["radius"] = np.zeros((rows, joints), np.float32)
            self._from_states(times, view, poses)
        else:
            self._from_windows(clouds, times, view, poses)
        self._times = [*self._times, *times][-self._card.window.frames :]
        return poses

    def _from_windows(
        self, clouds: Clouds, times: Sequence[float], view: View, poses: Arrays
    ) -> None:
        window, sightings = self._card.window, view.tracks.sightings
        every, when = [*self._clouds, *clouds], np.array([*self._times, *times])
        for first in range(0, len(sightings), _WINDOWS_AT_ONCE):
            rows, windows, window_times = slice(first, first + _WINDOWS_AT_ONCE), [], []
            for seen in sightings[rows]:
                stop = len(self._clouds) + seen.frame + 1
                span = slice(max(stop - window.frames, 0), stop)
                own = [near(c, seen.centre) if self._card.tracked else c for c in every[span]]
                windows.append([self._select(cloud) for cloud in own])
                window_times.append(when[span])
            _fill(poses, rows, self._runtime(window.stack(windows, window_times)))
        self._clouds = every[-window.frames :]

    def _from_states(self, times: Sequence[float], view: View, poses: Arrays) -> None:
        stream, clouds, sightings = self._card.stream, view.tracks.clouds, view.tracks.sightings
        assert stream
        # What little lies near someone who is held is clutter, and would only unsettle their pose.
        clouds = clouds.where(~np.array([seen.held for seen in sightings], bool)[clouds.owners])
        frames = np.array([seen.frame for seen in sightings], int)
        elapsed_s = np.subtract(times, [(self._times or times[:1])[-1], *times[:-1]])
        inputs = {
            "points": clouds.holding(self._select(clouds.points)).padded(),
            "lengths": clouds.lengths.astype(np.int32),
            "elapsed_s": elapsed_s[frames].astype(np.float32),
        }
        if stream.find_mounting:
            inputs["state_scene"] = view.hints[frames]
        rows_by_id, states = defaultdict(list), {}
        for row, seen in enumerate(sightings):
            rows_by_id[seen.id].append(row)
        for number, own in rows_by_id.items():
            rows, state = np.array(own), self._states.get(number) or stream.new_state()
            sequence = {name: values[rows] for name, values in inputs.items()}
            outputs, states[number] = in_sequence(self._runtime, sequence, state)
            _fill(poses, rows, outputs)
        self._states = states


def _fill(poses: Arrays, rows: np.ndarray | slice, outputs: Arrays) -> None:
    for name, values in poses.items():
        values[rows] = outputs[name]
