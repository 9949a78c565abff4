"""What each kind of model remembers between frames, and the poses that it gives in the next."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from data_pipeline.tracking.clouds import Clouds
from data_pipeline.tracking.scene import View
from data_pipeline.tracking.tracks import near
from data_pipeline.windows import Arrays
from w2b_tf.inference.card import Card
from w2b_tf.inference.runtimes import LoadedNetwork, in_sequence

_WINDOWS_AT_ONCE = 64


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
