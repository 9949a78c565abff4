"""Windows that keep only the points round one person, for radars that see the whole room."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.loading.examples import StoredWindows
from data_pipeline.records import Piece
from data_pipeline.store.points import LabelLevel, Store
from data_pipeline.tracking.tracker import Tracker, near

AUTHORS_REACH_M = 1.0
_CENTRES: WeakKeyDictionary[Store, dict[Piece, np.ndarray]] = WeakKeyDictionary()


def _lead_centres(store: Store, piece: Piece) -> np.ndarray:
    """[frames, 2]: x and y. NaN until someone is seen, and their last place once they are lost.

    The tracker starts afresh at the piece's first frame.
    """
    found = _CENTRES.setdefault(store, {})
    if piece not in found:
        tracker = Tracker(store.manifest.channels)
        positions = store.positions(piece)
        centres = np.full((len(positions), 2), np.nan, np.float32)
        for i, position in enumerate(positions.tolist()):
            tracker.step(store.frame(position).points, float(store.index["time_s"][position]))
            lead = tracker.lead
            centres[i] = centres[i - 1] if lead is None else lead
        found[piece] = centres
    return found[piece]


class TrackedWindows(StoredWindows):
    """Round the person whom the tracker finds, from no label and no later frame."""

    def __init__(self, *arguments: Any) -> None:
        self._centres: dict[Store, np.ndarray] = {}
        super().__init__(*arguments)

    def _describe(self, source: int, store: Store, piece: Piece) -> np.ndarray:
        if store not in self._centres:
            self._centres[store] = np.empty((len(store.index), 2), np.float32)
        self._centres[store][store.positions(piece)] = _lead_centres(store, piece)
        return super()._describe(source, store, piece)

    def _crop(self, store: Store, position: int, clouds: list[np.ndarray]) -> list[np.ndarray]:
        return [near(cloud, self._centres[store][position]) for cloud in clouds]


class AuthorsWindows(StoredWindows):
    """Wave2Body's authors' windows on mmBody: centred in time, and cropped round the true pelvis.

    They see the label and the future, so they serve only to compare with published figures.
    """

    def _spans(self, time_s: np.ndarray, frame_rate: float) -> tuple[np.ndarray, np.ndarray]:
        first = np.maximum(np.arange(len(time_s)) - self._window.frames // 2, 0)
        return first, np.minimum(first + self._window.frames, len(time_s)) - 1

    def _usable(self, store: Store, positions: np.ndarray) -> np.ndarray:
        if store.manifest.skeleton is None:
            raise InputError(
                f"{store.folder}: has no labels, which input.protocol=authors crops round. "
                "Leave it out."
            )
        return store.known(positions) >= LabelLevel.ROOT

    def _crop(self, store: Store, position: int, clouds: list[np.ndarray]) -> list[np.ndarray]:
        pelvis = store.frame(position).joints[0, 0]
        return [c[(np.abs(c[:, :3] - pelvis) <= AUTHORS_REACH_M).all(axis=1)] for c in clouds]
