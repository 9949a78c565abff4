"""MMVR's four splits (tables 7 and 8 of its paper), and splits for other recordings."""

from collections.abc import Mapping

from data_pipeline.datasets.common import SUBSETS, empty_split, empty_subset_notes
from data_pipeline.records import OVERFIT, Piece, Split

# How many segments each session has. They are numbered from 000.
PROTOCOLS = {
    "P1": {"d1s1": 39, "d1s2": 20, "d2s2": 20, "d3s1": 19, "d3s2": 9, "d4s1": 15},
    "P2": {f"d{day}s{n}": 10 for day in range(5, 10) for n in range(1, 6 if day == 7 else 7)}
    | {"d5s1": 9, "d5s2": 9, "d5s4": 9, "d5s5": 6, "d6s5": 1, "d9s1": 9},
}
# Validation, then test: whole sessions, or some of their segments. The rest of the protocol trains.
_HELD_OUT = {
    "P1S1": (
        "d1s1/9,10,37 d1s2/16 d2s2/6 d3s1/8,12,16 d3s2/2,3 d4s1/4,14",
        "d1s1/6,7,38 d1s2/3 d2s2/7,14 d3s1/9,11,13 d3s2/1 d4s1/6,13",
    ),
    "P1S2": ("d3s1 d3s2", "d4s1"),
    "P2S1": (
        "d5s1/0,6 d5s2/3,4 d5s3/0 d5s4/2,8 d5s5/1,5 d6s2/2 d6s3/4,8 d6s6/7,8 d7s2/2 d7s5/0 d8s3/5 "
        "d8s5/2 d9s1/4 d9s2/2 d9s3/0,2 d9s4/0,4,8,9 d9s6/5",
        "d5s3/2 d5s4/7 d5s5/3 d5s6/6 d6s2/4,6,7 d6s3/6 d6s4/9 d7s1/2,8 d7s3/2,4 d7s4/9 d7s5/6 "
        "d8s2/1 d8s4/0 d8s5/7,9 d8s6/2,8 d9s1/0,3 d9s2/9 d9s4/5 d9s6/4,9",
    ),
    "P2S2": ("d5s2 d6s4 d7s5 d9s6", "d5s1 d6s1 d7s2 d9s3 d8s1 d8s2 d8s3 d8s4 d8s5 d8s6"),
}
FEWEST_TO_SPLIT = 30  # Frames.
OVERFIT_CAVEAT = (
    f"Split {OVERFIT} trains, validates and tests on the same frames. It shows whether a model can "
    "fit them, and says nothing of its accuracy."
)


def official_segments(split: str) -> dict[str, list[str]]:
    """Names such as d1s1/000, by subset."""
    sessions = PROTOCOLS[split[:2]]

    def named(listing: str) -> list[str]:
        return [
            f"{session}/{int(number):03d}"
            for session, _, some in (item.partition("/") for item in listing.split())
            for number in (some.split(",") if some else map(str, range(sessions[session])))
        ]

    validation, test = map(named, _HELD_OUT[split])
    train = [name for name in named(" ".join(sessions)) if name not in {*validation, *test}]
    return dict(zip(SUBSETS, (train, validation, test), strict=True))


def make_splits(frames: Mapping[str, int]) -> tuple[dict[str, Split], list[str]]:
    """For recordings of these names and lengths, with notes. Those with every subset come first."""
    splits: dict[str, Split] = {}
    notes, listed = [], set()
    for name in _HELD_OUT:
        segments = official_segments(name)
        every = {segment for part in segments.values() for segment in part}
        if not (present := every & frames.keys()):
            continue
        listed |= present
        splits[name] = {
            subset: [Piece(s, 0, frames[s]) for s in segments[subset] if s in frames]
            for subset in SUBSETS
        }
        if present != every:
            notes.append(
                f"A partial download: {len(present)} of {name[:2]}'s {len(every)} segments."
            )
    notes += empty_subset_notes(splits)
    if len(listed) < len(frames) or not any(all(split.values()) for split in splits.values()):
        splits |= _own_split(frames)
    return dict(sorted(splits.items(), key=lambda item: not all(item[1].values()))), notes


def _own_split(frames: Mapping[str, int]) -> dict[str, Split]:
    """The last tenth tests and the tenth before it validates: of the recordings, or of each one."""
    whole = [Piece(name, 0, count) for name, count in frames.items()]
    if len(whole) >= 3:
        tenth = max(round(len(whole) / 10), 1)
        parts = whole[: -2 * tenth], whole[-2 * tenth : -tenth], whole[-tenth:]
        return {"by_recording": dict(zip(SUBSETS, parts, strict=True))}
    if max(frames.values()) < FEWEST_TO_SPLIT:
        return {OVERFIT: dict.fromkeys(SUBSETS, whole)}
    split = empty_split()
    for name, count in frames.items():
        edges = (0, count - 2 * (count // 10), count - count // 10, count)
        for subset, start, stop in zip(SUBSETS, edges, edges[1:], strict=False):
            split[subset] += [Piece(name, start, stop)] * (start < stop)
    return {"by_time": split}
