"""What an estimator gives for each person."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.mounting import Mounting
from w2b_tf.inference.posture import Posture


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
