"""The tracks of people-tracking firmware, which are kept as the points are."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from data_pipeline.io.spool import Array, gathered


def track_blocks(each: Sequence[np.ndarray | None]) -> dict[str, np.ndarray]:
    """For a `Spool`, from the tracks of each packet or frame."""
    found = [np.empty((0, 2), np.float32), *(own for own in each if own is not None)]
    counts = np.array([0 if own is None else len(own) for own in each], np.int32)
    return {"tracks": np.concatenate(found), "track_counts": counts}


def by_time(
    spooled: Mapping[str, Array], time_s: np.ndarray, *choices: Array | None
) -> Mapping[float, np.ndarray]:
    """Each of `choices` picks among the packets or frames that the one before it left."""
    if not len(places := spooled["tracks"]):
        return {}
    counts = np.asarray(spooled["track_counts"])
    for chosen in choices:
        if chosen is not None:
            places, counts = gathered(places, counts, np.asarray(chosen)), counts[chosen]
    return _Tracks(places, np.r_[0, np.cumsum(counts)], time_s)


class _Tracks(Mapping[float, np.ndarray]):
    def __init__(self, places: Array, edges: np.ndarray, time_s: np.ndarray) -> None:
        self._places, self._edges, self._time_s = places, edges, time_s
        self._count = int(np.count_nonzero(edges[1:] > edges[:-1]))

    def __getitem__(self, time_s: float) -> np.ndarray:
        i = min(int(self._time_s.searchsorted(time_s)), len(self._time_s) - 1)
        start, stop = self._edges[i : i + 2].tolist()
        if self._time_s[i] != time_s or start == stop:
            raise KeyError(time_s)
        return self._places[start:stop]

    def __iter__(self) -> Iterator[float]:
        return iter(self._time_s[np.diff(self._edges) > 0].tolist())

    def __len__(self) -> int:
        return self._count
