"""Runs an export on heatmaps as they come. It needs none of the model's code."""

from collections import deque
from collections.abc import Iterator

import numpy as np
from absl import logging

from data_pipeline.errors import InputError
from data_pipeline.heatmaps.geometry import MAP_SHAPE, VIEWS
from data_pipeline.heatmaps.records import HeatmapFrame, HeatmapRecording, People
from data_pipeline.heatmaps.scaling import log_maps
from w2b_tf.inference.card import HeatmapCard
from w2b_tf.inference.decoding import decode
from w2b_tf.inference.export import Export
from w2b_tf.inference.runtimes import load_runtime

FAR_DEVIATIONS = 2.0  # MMVR's days lie within about one of their mean.


class HeatmapEstimator:
    """Finds the people in one stream of frames."""

    def __init__(self, export: Export, runtime: str) -> None:
        self.card, self.runtime = export.card_as(HeatmapCard), load_runtime(runtime, export)
        self.reset()

    def reset(self, frame_rate: float | None = None) -> None:
        """Forgets the frames so far. The next come at this rate: by default, as in training."""
        self._frame_rate, self._time_s = frame_rate or self.card.frame_rate, -np.inf
        self._history: deque[np.ndarray] = deque(maxlen=self.card.window.frames)

    def step(self, maps: np.ndarray, time_s: float) -> People:
        """Takes the next frame, [views, 256, 128] as MMVR stores it, and gives the best person
        first. Some score low: keep those over 0.5, or the cut-off that suits you."""
        logs = self._logs(maps)
        if not self.card.window.follows(time_s - self._time_s, self._frame_rate):
            self._history.clear()
        self._time_s = time_s
        # As in training, a window with too little history repeats its oldest frame.
        self._history.extend([logs] * (1 if self._history else self.card.window.frames))
        return decode(self.runtime({"log_maps": np.stack(self._history, axis=1)[None]}))[0]

    def predict(self, recording: HeatmapRecording) -> Iterator[tuple[HeatmapFrame, People]]:
        """Each frame of a recording, without its labels, and whoever is seen in it."""
        self.reset(recording.frame_rate)
        for number, time_s in zip(recording.frame_numbers.tolist(), recording.time_s, strict=True):
            frame = HeatmapFrame(number, recording.maps(number))
            if not time_s:
                self._compare_levels(recording.name, frame.maps)
            yield frame, self.step(frame.maps, time_s)

    def _logs(self, maps: np.ndarray) -> np.ndarray:
        count, shape = len(self.card.views), np.shape(maps)
        if shape[1:] != MAP_SHAPE or not count <= shape[0] <= len(VIEWS):
            raise InputError(f"A frame needs maps of shape {(count, *MAP_SHAPE)}, not {shape}.")
        return log_maps(maps[:count], self.card.downsample)

    def _compare_levels(self, name: str, maps: np.ndarray) -> None:
        gaps = self._logs(maps).mean(axis=(1, 2)) - self.card.means
        if (np.abs(gaps) > FAR_DEVIATIONS * np.array(self.card.deviations)).any():
            logging.warning(
                "%s has values %.2g times those that the model was trained on, so expect it to "
                "fail. Train on maps that were made as these were.",
                name,
                np.exp(gaps[np.abs(gaps).argmax()]),
            )
