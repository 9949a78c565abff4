"""Takes a camera model's steady errors out of a person's poses.

Such a model bends knees and lifts arms towards the camera, and has joints of its own. That shows
where the true pose is known: in someone who stands with their arms down.
"""

import numpy as np

from data_pipeline.pairing.track import JOINT
from data_pipeline.skeletons import MARS_19

# How far ahead of the pelvis, and to the side of it, each joint then is: the mean of MARS's
# subjects 2 and 3, in mm.
_AT_REST = {
    "spine_base": (0, 0),
    "spine_mid": (-4, 0),
    "spine_shoulder": (2, 0),
    "neck": (6, 0),
    "head": (19, 0),
    "shoulder": (10, 181),
    "elbow": (-2, 246),
    "wrist": (56, 276),
    "hip": (39, 85),
    "knee": (1, 110),
    "ankle": (-17, 117),
    "foot": (69, 130),
}
_AHEAD_M, _OUT_M = np.array([_AT_REST[n.split("t_")[-1]] for n in JOINT]).T / 1000
_LEFT_M = _OUT_M * [name.startswith("left") - name.startswith("right") for name in JOINT]
_SHOULDERS, _ELBOWS, _WRISTS, _HIPS, ANKLES, FEET = (
    [JOINT[f"left_{name}"], JOINT[f"right_{name}"]]
    for name in ("shoulder", "elbow", "wrist", "hip", "ankle", "foot")
)
_LEGS = [i for name, i in JOINT.items() if name.endswith(("knee", "ankle", "foot"))]
_TWINS = list(MARS_19.mirror)

_SHOULDERS_TO_ANKLES = 0.78  # Of a person's stature.
_ANKLE_HEIGHT_M = 0.06
_LEAST_S = 2.0
_PRIOR_S = 1.5  # An error that is seen for this long is half believed.
_HEADINGS = 24
_UNEVEN_M = 0.03  # More than this between left and right is how the person stands, and no error.
_WIDTHS = 0.15  # The weight of the usual widths: people differ more in those than in profile.


class RestPose:
    def __init__(self, pose: np.ndarray, rate: float) -> None:
        """`pose` is level and about the pelvis, with x across the camera's picture."""
        self._pose, self._rate = pose, rate
        # Mostly heights and widths tell a rest, because the picture shows those well.
        x, _, z = np.moveaxis(pose, -1, 0)
        tall = (z[:, _SHOULDERS] - z[:, ANKLES]).mean(axis=1)
        full = np.nanpercentile(tall, 90)
        lean = np.maximum(*(abs(x[:, ends].mean(axis=1)) for ends in (_SHOULDERS, ANKLES)))
        stride = np.linalg.norm(pose[:, ANKLES[0]] - pose[:, ANKLES[1]], axis=1)
        stands = (tall > 0.93 * full) & (stride < 0.3 * full) & (lean < 0.06 * full)
        self._rests = stands[:, None] & np.isfinite(x)
        for arm in (_ELBOWS, _WRISTS):
            self._rests[:, arm] &= z[:, _SHOULDERS] - z[:, _WRISTS] > 0.27 * full
        self.is_seen = self._rests[:, _WRISTS].sum(axis=0).min() >= _LEAST_S * rate
        self.stature_m = (np.median(tall[stands]) if stands.any() else full) / _SHOULDERS_TO_ANKLES

        left, right = np.moveaxis(pose[:, _SHOULDERS, :2] + pose[:, _HIPS, :2], 1, 0)
        self._heading = np.nan_to_num(np.angle((left - right) @ (1, 1j)))

    def corrected(self, line_of_sight: np.ndarray) -> np.ndarray:
        """Depths come from the usual rest. Across the picture, the person keeps their own build,
        and only their left is made to match their right."""
        cos, sin = np.cos(self._heading)[:, None], np.sin(self._heading)[:, None]
        x, y, _ = np.moveaxis(self._pose, -1, 0)
        too_left, too_ahead = cos * x + sin * y - _LEFT_M, sin * x - cos * y - _AHEAD_M
        too_far = (_WIDTHS * sin * too_left - cos * too_ahead) / (_WIDTHS * sin**2 + cos**2)
        too_far = self._usual(too_far, self._rests)
        uneven = (too_far - too_far[:, _TWINS])[:, _LEGS] / 2
        too_far[:, _LEGS] += uneven.clip(-_UNEVEN_M, _UNEVEN_M) - uneven
        pose = self._pose - too_far[..., None] * line_of_sight / line_of_sight[1]

        left, up = cos * pose[..., 0] + sin * pose[..., 1], pose[..., 2]
        too_left, too_high = (left + left[:, _TWINS]) / 2, (up - up[:, _TWINS]) / 2
        too_left[:, _HIPS] = left[:, _HIPS] - _LEFT_M[_HIPS]  # Each model has its own hips.
        both = self._rests & self._rests[:, _TWINS]
        too_left, too_high = (self._usual(errors, both) for errors in (too_left, too_high))
        too_left[:, _LEGS] = too_left[:, _LEGS].clip(-_UNEVEN_M, _UNEVEN_M)
        too_high = too_high.clip(-_UNEVEN_M, _UNEVEN_M)
        return pose - np.stack([cos * too_left, sin * too_left, too_high], axis=-1)

    def feet(self, pose: np.ndarray) -> np.ndarray:
        """[frames, 2, 3]: where they would be from the ankles, if they were flat on the floor."""
        ahead = np.stack([np.sin(self._heading), -np.cos(self._heading), 0 * self._heading], -1)
        reach = (_AHEAD_M[FEET] - _AHEAD_M[ANKLES])[:, None]
        return pose[:, ANKLES] + reach * ahead[:, None] - (0, 0, _ANKLE_HEIGHT_M)

    def _usual(self, errors: np.ndarray, rests: np.ndarray) -> np.ndarray:
        """[frames, joints]: the mean error at those rests in which they face about this way."""
        step, prior = 2 * np.pi / _HEADINGS, _PRIOR_S * self._rate
        likeness = np.exp(3 * (np.cos(step * np.arange(_HEADINGS)[:, None] - self._heading) - 1))
        counts = likeness @ rests
        doubts = prior**2 / (prior**2 + counts**2)
        means = (1 - doubts) * (likeness @ np.where(rests, errors, 0)) / (counts + 1e-9)
        for arm in (_ELBOWS, _WRISTS):  # An arm that never hangs moves with its shoulder.
            means[:, arm] += means[:, _SHOULDERS] * doubts[:, arm]
        return means[np.round(self._heading / step).astype(int) % _HEADINGS]
