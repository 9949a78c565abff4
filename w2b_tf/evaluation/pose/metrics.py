"""Pose errors in millimetres. Poses are [frames, joints, 3] in metres, with the root first."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


class Totals(NamedTuple):
    """A sum and a count for each frame, so that the mean of any frames weighs all values alike."""

    sums: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, valid: np.ndarray) -> "Totals":
        return cls(np.where(valid, values, 0).sum(axis=1), valid.sum(axis=1))

    def mean(self, frames: np.ndarray | slice = slice(None)) -> float | None:
        count = self.counts[frames].sum()
        return float(self.sums[frames].sum() / count) if count else None


@dataclass(frozen=True)
class Errors:
    """Each [frames, joints]."""

    absolute: np.ndarray
    root_aligned: np.ndarray
    procrustes: np.ndarray
    valid: np.ndarray

    @classmethod
    def between(cls, predicted: np.ndarray, true: np.ndarray, valid: np.ndarray) -> "Errors":
        """The root must be valid in every frame."""
        predicted, true = np.broadcast_arrays(predicted.astype(float), true.astype(float))
        gaps = predicted - true
        aligned = procrustes_align(predicted, true, valid)
        absolute, root_aligned, procrustes = (
            1000 * np.linalg.norm(gap, axis=-1)
            for gap in (gaps, gaps - gaps[:, :1], aligned - true)
        )
        return cls(absolute, root_aligned, procrustes, valid)

    def totals(self) -> dict[str, Totals]:
        return {
            "mpjpe_mm": Totals.of(self.absolute, self.valid),
            "root_mm": Totals.of(self.absolute[:, :1], self.valid[:, :1]),
            "root_aligned_mm": Totals.of(self.root_aligned, self.valid),
            "pa_mpjpe_mm": Totals.of(self.procrustes, self.valid),
        }

    def overall(self) -> dict[str, float]:
        return {key: float(t.sums.sum() / t.counts.sum()) for key, t in self.totals().items()}

    def against(self, radius_mm: np.ndarray) -> dict[str, Any]:
        """How often the radii hold the true joints, and whether they grow with the errors."""
        errors, radii = self.absolute[self.valid], radius_mm[self.valid]
        fifths = [part for part in np.array_split(errors[np.argsort(radii)], 5) if len(part)]
        return {
            "mean_mm": float(radii.mean()),
            "coverage": float(np.mean(errors <= radii)),
            "error_by_fifth_mm": [float(part.mean()) for part in fifths],
        }

    def of_joint(self, joint: int) -> dict[str, float]:
        frames = self.valid[:, joint]
        return {
            "mpjpe_mm": float(self.absolute[frames, joint].mean()),
            "root_aligned_mm": float(self.root_aligned[frames, joint].mean()),
            "pa_mpjpe_mm": float(self.procrustes[frames, joint].mean()),
        }


def procrustes_align(predicted: np.ndarray, true: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Each predicted pose after the rotation, scale and shift that fit its valid joints best.

    It is never mirrored: that would hide a swap of left and right.
    """
    weights = (valid / valid.sum(axis=1, keepdims=True))[..., None]
    true_centre = (weights * true).sum(axis=1, keepdims=True)
    source = predicted - (weights * predicted).sum(axis=1, keepdims=True)
    u, singular, vt = np.linalg.svd((weights * source).mT @ (true - true_centre))
    handedness = np.sign(np.linalg.det(u @ vt))
    u[..., 2] *= handedness[:, None]
    singular[:, 2] *= handedness
    scale = singular.sum(axis=1) / np.maximum((weights * source**2).sum(axis=(1, 2)), 1e-12)
    return scale[:, None, None] * (source @ u @ vt) + true_centre


def bone_errors(
    predicted: np.ndarray, true: np.ndarray, valid: np.ndarray, bones: Sequence[tuple[int, int]]
) -> Totals:
    """How much too long or too short each bone is whose two ends are known."""
    parents, children = np.transpose(bones)
    ours, theirs = (
        np.linalg.norm(pose[:, children].astype(float) - pose[:, parents], axis=-1)
        for pose in (predicted, true)
    )
    return Totals.of(1000 * np.abs(ours - theirs), valid[:, parents] & valid[:, children])


def jitter(joints: np.ndarray, valid: np.ndarray, follows: np.ndarray) -> Totals:
    """The length of each joint's second difference, in mm a frame squared.

    `follows` says of each frame whether it comes straight after the one before it here. A frame
    counts only with such a neighbour on both sides.
    """
    values, counted = np.zeros(valid.shape), np.zeros_like(valid)
    values[1:-1] = 1000 * np.linalg.norm(np.diff(joints.astype(float), 2, axis=0), axis=-1)
    counted[1:-1] = valid[:-2] & valid[1:-1] & valid[2:] & (follows[1:-1] & follows[2:])[:, None]
    return Totals.of(values, counted)
