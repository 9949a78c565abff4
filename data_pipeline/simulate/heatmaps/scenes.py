"""Short clips of up to three people in furnished rooms, as heatmaps with labels."""

from functools import partial

import numpy as np

from data_pipeline.heatmaps.geometry import VIEWS
from data_pipeline.heatmaps.records import HeatmapRecording, People
from data_pipeline.records import Dataset, Pending, Piece, Split, Subset
from data_pipeline.simulate.heatmaps.labels import Labeller
from data_pipeline.simulate.heatmaps.maps import MapRenderer
from data_pipeline.simulate.heatmaps.paths import moving_reflectors
from data_pipeline.simulate.heatmaps.people import cast
from data_pipeline.simulate.heatmaps.rooms import Room

CLIP_FRAMES = 40  # Over half of them have the 17 frames of history that the longest window needs.
HEAD_COUNTS = (0.02, 0.48, 0.32, 0.18)  # The shares of clips with nobody, one, two and three.
FRAME_BYTES = 290_000  # On disk.
SPLIT = "unseen_rooms"
CAVEAT = "The rooms and people are simulated. Accuracy on them says little of accuracy on MMVR."


class RoomScene:
    """A room and its people, all drawn from the seed. Frames can be made in any order."""

    def __init__(self, seed: tuple[int, ...], frames: int, people: int | None = None) -> None:
        self._seed, self.frames = seed, frames
        rng = np.random.default_rng(seed)
        self.room = Room.draw(rng)
        count = int(rng.choice(len(HEAD_COUNTS), p=HEAD_COUNTS)) if people is None else people
        self.actors = cast(self.room, count, frames, rng)
        self.moving = moving_reflectors(self.room, self.actors, frames, rng)
        self._renderers = [MapRenderer(view, self.room.still) for view in VIEWS]
        self._labeller = Labeller(self.room, self.actors)

    def maps(self, frame: int) -> np.ndarray:
        rng, moving = np.random.default_rng([*self._seed, frame, 1]), self.moving.select(frame)
        return np.stack([renderer.render(moving, rng) for renderer in self._renderers])

    def people(self, frame: int) -> People:
        return self._labeller.people(frame, np.random.default_rng([*self._seed, frame, 2]))


def simulate_rooms(frames: int, seed: int = 0, clip_frames: int = CLIP_FRAMES) -> Dataset:
    """At least `frames`, in three clips or more. Every clip has its own room and people.

    A tenth of the clips validate and a tenth test. More frames keep the clips that fewer had.
    """
    clips = max(-(-frames // clip_frames), 3)
    tenth = max(round(clips / 10), 1)
    counts: dict[Subset, int] = {"train": clips - 2 * tenth, "validation": tenth, "test": tenth}
    recordings, split = [], Split()
    for group, (subset, count) in enumerate(counts.items()):
        split[subset] = [Piece(f"{subset}/{clip:05d}", 0, clip_frames) for clip in range(count)]
        for clip, (name, _, _) in enumerate(split[subset]):
            # The first of each subset has two people, so that even the least data has labels.
            scene = partial(RoomScene, (seed, group, clip), clip_frames, None if clip else 2)
            recordings.append(Pending(name, partial(_record, name, scene), ()))
    return Dataset(recordings, {SPLIT: split}, simulated=True, caveats=(CAVEAT,))


def _record(name: str, make: partial[RoomScene]) -> HeatmapRecording:
    scene = make()
    action = "+".join(actor.activity for actor in scene.actors)
    return HeatmapRecording(name, np.arange(scene.frames), scene.maps, scene.people, action=action)
