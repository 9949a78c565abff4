"""Causal windows of frames. Training, evaluation and prediction all form them here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

Arrays = dict[str, np.ndarray]

# A point whose values add up to this size counts as not finite: no radar measures one, and the
# networks' squares of it would overflow.
LARGEST_VALUE = 1e9


@dataclass(frozen=True)
class Window:
    frames: int
    max_gap_periods: float

    def follows(self, step_s: np.ndarray | float, frame_rate: float) -> np.ndarray:
        """Whether a frame `step_s` after the one before it may share a window with that one."""
        periods = np.round(np.asarray(step_s) * frame_rate, 3)  # 0.1 s is not exact in binary.
        return (np.asarray(step_s) > 0) & (periods <= self.max_gap_periods)

    def depths(self, time_s: np.ndarray, frame_rate: float) -> np.ndarray:
        """How many frames the window that ends at each frame holds."""
        position = np.arange(len(time_s))
        continues = self.follows(np.diff(time_s, prepend=np.inf), frame_rate)
        run_start = np.maximum.accumulate(np.where(continues, 0, position))
        return np.minimum(position - run_start + 1, self.frames)

    def stack(self, clouds: Sequence[Sequence[np.ndarray]], times: Sequence[np.ndarray]) -> Arrays:
        """The model's inputs, given each window's clouds and times, oldest first.

        The newest frame is always last; a short window starts with empty frames.
        """
        widest = max(len(cloud) for window in clouds for cloud in window)
        shape = (len(clouds), self.frames)
        points = np.zeros((*shape, widest, clouds[0][0].shape[1]), np.float32)
        lengths, time_s = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
        for row, (window, when) in enumerate(zip(clouds, times, strict=True)):
            first = self.frames - len(window)
            lengths[row, first:] = [len(cloud) for cloud in window]
            time_s[row, first:] = when - when[-1]
            for slot, cloud in enumerate(window, start=first):
                points[row, slot, : len(cloud)] = cloud
        return {"points": points, "lengths": lengths, "time_s": time_s}
