"""`models.grouping` and `models.frames` for one example, for runtimes without TensorFlow."""

import numpy as np

from data_pipeline.windows import LARGEST_VALUE, Arrays
from w2b_tf.inference.card import Card
from w2b_tf.ops import numpy as ops


def group_window(
    card: Card, points: np.ndarray, lengths: np.ndarray, time_s: np.ndarray
) -> Arrays | None:
    """The network's inputs, with a batch of one. None where the window is not valid."""
    how = card.grouping
    assert how
    if lengths.min() < 0 or lengths.max() > points.shape[1]:
        return None
    # Channels first: NumPy is slow along an axis of four.
    cloud = np.concatenate([frame[:n] for frame, n in zip(points, lengths, strict=True)]).T.copy()
    times = np.repeat(time_s, lengths)
    sizes = np.abs(cloud).sum(axis=0, dtype=float)
    if not ((sizes < LARGEST_VALUE).all() and (np.abs(times) < LARGEST_VALUE).all()):
        return None
    if how.age:
        cloud = np.vstack([cloud, -times * np.float32(card.frame_rate / card.window.frames)])

    kept = np.abs(cloud[:3]).sum(axis=0) > 1e-8
    if card.crop_box:
        low, high = np.array(card.crop_box, np.float32)[..., None]
        kept &= ((cloud[:3] >= low) & (cloud[:3] <= high)).all(axis=0)
    chosen = _choose(kept, how.max_points)
    if not len(chosen):
        return None
    cloud = cloud.take(chosen, axis=1)

    row = card.channels.index("intensity") if "intensity" in card.channels else None
    if row and how.log_intensity and card.intensity == "linear":
        cloud[row] = np.log1p(np.maximum(cloud[row], 0))
    cloud[:3] -= np.array(how.origin, np.float32)[:, None]
    cloud[3 : len(card.channels)] /= np.array(how.attribute_scales, np.float32)[:, None]

    patches, centres = ops.group(cloud.T[None], how.patches, how.patch_points, threads=1)
    intensity = cloud[row] if row else np.ones_like(cloud[0])
    return {
        "patches": patches,
        "centres": centres,
        "present": (np.arange(how.patches) < len(chosen)).astype(np.float32)[None],
        "statistics": _statistics(cloud[:3], intensity)[None],
    }


def cap_frame(points: np.ndarray, length: int, elapsed_s: float, most: int) -> tuple[Arrays, bool]:
    """A streaming network's inputs, and whether the frame is sound. If not, it counts as empty."""
    sizes = np.abs(points[: max(length, 0)])
    sound = 0 <= length <= len(points) and (length == 0 or abs(elapsed_s) < LARGEST_VALUE)
    sound = sound and bool((sizes.sum(axis=1, dtype=float) < LARGEST_VALUE).all())
    chosen = _choose((sizes[:, :3].sum(axis=1) > 1e-8) & sound, most)
    padded = np.zeros((1, 1, most, points.shape[1]), np.float32)
    padded[0, 0, : len(chosen)] = points[chosen]
    frame = {
        "points": padded,
        "present": (np.arange(most) < len(chosen)).astype(np.float32)[None, None],
        "elapsed_s": np.full((1, 1), elapsed_s if len(chosen) else 0, np.float32),
    }
    return frame, sound


def _choose(kept: np.ndarray, most: int) -> np.ndarray:
    chosen = np.flatnonzero(kept)
    return chosen[np.arange(most) * len(chosen) // most] if len(chosen) > most else chosen


def _statistics(xyz: np.ndarray, intensity: np.ndarray) -> np.ndarray:
    values = np.vstack([xyz, intensity])
    summary = np.array(
        [values.mean(1), np.sqrt(values.var(1) + 1e-8), values.min(1), values.max(1)]
    )
    weights = np.abs(intensity)
    prior = (xyz * weights).sum(axis=1) / max(weights.sum(), 1e-6)
    return np.concatenate([summary[:, :3].ravel(), summary[:, 3], prior], dtype=np.float32)
