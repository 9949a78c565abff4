"""The tracker on real recordings: python -m tools.benchmarks.tracking MARS RADHAR_WALK"""

import argparse
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import data_pipeline
from data_pipeline.datasets import mars
from data_pipeline.records import Recording
from data_pipeline.tracking.tracker import Track, Tracker
from tests.support.recordings import moved, overlaid, poses_of
from tools.benchmarks.common import table
from tools.real_data import recordings_of

FOUND_M = 0.7


def follow(recording: Recording) -> list[list[Track]]:
    tracker = Tracker(recording.channels)
    return [tracker.step(frame.points, frame.time_s) for frame in recording]


def score(recording: Recording) -> Counter[str]:
    """Counts frames with everyone found, frames with a false person, and changes of id."""
    start = time.process_time()
    followed = follow(recording)
    counts = Counter(frames=len(recording), us=round(1e6 * (time.process_time() - start)))
    person_of: dict[int, int] = {}
    for tracks, pelvises in zip(followed, poses_of(recording).joints[:, :, 0, :2], strict=True):
        gaps = cdist(np.reshape([track.centre for track in tracks], (-1, 2)), pelvises)
        paired = zip(*linear_sum_assignment(np.where(gaps <= FOUND_M, gaps, 1e3)), strict=True)
        matches = {tracks[i].id: int(person) for i, person in paired if gaps[i, person] <= FOUND_M}
        counts["found"] += len(matches) == len(pelvises)
        counts["false"] += len(matches) < len(tracks)
        for track_id, person in matches.items():
            if track_id in person_of:
                counts["exchanged"] += person_of[track_id] != person
            else:
                counts["renewed"] += person in person_of.values()
            person_of[track_id] = person
    return counts


def pairs(recordings: Sequence[Recording]) -> list[tuple[Recording, Recording]]:
    """Half the list apart, so that the two do different exercises."""
    half = len(recordings) // 2 + 1
    return [(a, recordings[(i + half) % len(recordings)]) for i, a in enumerate(recordings)]


def scenes(recordings: Sequence[Recording]) -> dict[str, list[Recording]]:
    return {
        "As recorded": list(recordings),
        "Moved 1 m sideways, 1.5 m away": [moved(r, 1, 1.5) for r in recordings],
        "Two, 1.5 m apart sideways": [overlaid(a, b, 1.5, 0) for a, b in pairs(recordings)],
        "Two, 1.5 m apart in depth": [overlaid(a, b, 0, 1.5) for a, b in pairs(recordings)],
        "Without Doppler or intensity": [
            replace(r, points=r.points[:, :3], channels=r.channels[:3]) for r in recordings
        ],
    }


def measure_mars(recordings: Sequence[Recording]) -> str:
    groups = {
        "tuning": [r for r in recordings if r.subject != mars.HELD_OUT_SUBJECT],
        "held out": [r for r in recordings if r.subject == mars.HELD_OUT_SUBJECT],
    }
    rows = []
    for group, members in groups.items():
        for scene, played in scenes(members).items() if members else ():
            counts = sum(map(score, played), Counter[str]())
            frames = counts["frames"]
            shares = [f"{counts[key] / frames:.2%}" for key in ("found", "false")]
            ids = [str(counts[key]) for key in ("exchanged", "renewed")]
            rows.append(
                [scene, group, f"{frames:,}", *shares, *ids, f"{counts['us'] / frames / 1e3:.2f}"]
            )
    header = ["Scene", "Data", "Frames", "All found", "False person"]
    return table([*header, "Ids exchanged", "Ids renewed", "ms a frame"], rows)


def measure_unlabelled(recording: Recording) -> str:
    """For a recording of one person."""
    followed = follow(recording)
    ids = Counter(track.id for tracks in followed for track in tracks)
    main = max(ids, key=ids.__getitem__, default=None)
    alone = sum([track.id for track in tracks] == [main] for tracks in followed)
    held = sum(t.id == main and t.state == "held" for tracks in followed for t in tracks)
    shares = [f"{count / len(recording):.1%}" for count in (alone, held)]
    header = ["Recording", "Frames", "The same one id, alone", "That id held", "Ids"]
    return table(
        header, [[Path(recording.name).name, f"{len(recording):,}", *shares, str(len(ids))]]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mars", type=Path, help="a clone of MARS")
    parser.add_argument("walk", type=Path, help="a RadHAR recording of one person")
    arguments = parser.parse_args()
    recordings = recordings_of(mars.read(arguments.mars))
    print(measure_mars(recordings), end="\n\n")
    print(measure_unlabelled(data_pipeline.read(arguments.walk)))


if __name__ == "__main__":
    main()
