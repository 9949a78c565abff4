"""Where the tracker sees the leading person of stored frames. Training cuts points round that."""

from weakref import WeakKeyDictionary

import numpy as np

from data_pipeline.records import Piece
from data_pipeline.store.points import Store
from data_pipeline.tracking.tracker import Tracker

_FOUND: WeakKeyDictionary[Store, dict[Piece, np.ndarray]] = WeakKeyDictionary()


def primary_centres(store: Store, piece: Piece) -> np.ndarray:
    """[frames, 2]: x and y. NaN until someone is seen, and their last place once they are lost.

    The tracker starts afresh at the piece's first frame.
    """
    found = _FOUND.setdefault(store, {})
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
