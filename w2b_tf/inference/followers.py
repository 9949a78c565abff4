"""What each kind of model remembers between frames, and whom it sees in the next."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from data_pipeline.mounting import Mounting
from data_pipeline.tracking.tracker import Track, near
from data_pipeline.windows import Arrays
from w2b_tf.inference.card import Card
from w2b_tf.inference.posture import Posture
from w2b_tf.inference.runtimes import LoadedNetwork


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

    def step(
        self, cloud: np.ndarray, time_s: float, tracks: list[Track] | None, hints: np.ndarray
    ) -> list[Person]:
        """With no `tracks`, the whole scene is one person.

        If the runtime fails, nothing is remembered, so the frame can be given again.
        """
        elapsed_s = time_s - self._times[-1] if self._times else 0.0
        frames, stream = self._card.window.frames, self._card.stream
        clouds, times = [*self._clouds, cloud][-frames:], [*self._times, time_s][-frames:]
        people, states = [], {}
        if tracks is None:
            people = self._person(0, "tracked", self._from_window(clouds, times))
        for track in tracks or ():
            if stream:
                state = self._states.get(track.id) or stream.new_state()
                if stream.find_mounting:
                    state = state | {"state_scene": hints[None]}
                result = self._from_state(track, elapsed_s, state)
                states[track.id] = {name: result[name] for name in state}
            else:
                result = self._from_window([near(cloud, track.centre) for cloud in clouds], times)
            people += self._person(track.id, track.state, result)
        self._clouds, self._times, self._states = clouds, times, states
        return people

    def _from_window(self, clouds: list[np.ndarray], times: list[float]) -> Arrays:
        selected = [self._select(cloud) for cloud in clouds]
        return self._runtime(self._card.window.stack([selected], [np.array(times)]))

    def _from_state(self, track: Track, elapsed_s: float, state: Arrays) -> Arrays:
        # What little lies near someone who is held is clutter, and would only unsettle their pose.
        points = self._select(track.points if track.state == "tracked" else track.points[:0])
        frame = {
            "points": points[None],
            "lengths": np.array([len(points)], np.int32),
            "elapsed_s": np.array([elapsed_s], np.float32),
        }
        return self._runtime(frame | state)

    def _person(self, number: int, state: str, result: Arrays) -> list[Person]:
        radius = result["radius"][0] if "radius" in result else None
        names = self._card.skeleton.joints
        person = Person(number, state, result["joints"][0], radius, joint_names=names)
        return [person] if result["valid"][0] else []
