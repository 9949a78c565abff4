"""Windows of maps with the labels of their newest frame, in the fixed shapes of training."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from data_pipeline.errors import InputError
from data_pipeline.heatmaps.geometry import COLUMNS, ROWS, VIEWS, View
from data_pipeline.heatmaps.records import SHAPES
from data_pipeline.heatmaps.scaling import LOG_STEP, log_maps, log_steps, window_places
from data_pipeline.records import Subset
from data_pipeline.store.heatmap_shards import LABELS, Label
from data_pipeline.store.heatmaps import HeatmapStore
from data_pipeline.windows import Arrays

STATISTICS_FRAMES = 256


class HeatmapWindows:
    """An `Examples`: one window for each frame of a subset that has all of `labels`.

    `load` gives float32 arrays, with people in order of score and then zeros:
      maps              [batch, views, frames, rows, columns], as `scaling.log_maps`; oldest first
      present           [batch, people], 1 for a person and 0 for padding
      boxes             [batch, people, 4], in the pixels of the 640 x 480 image
      keypoints         [batch, people, 17, 3], likewise, with scores
      horizontal_boxes  [batch, people, 4], in the cells of the whole 256 x 128 map
      vertical_boxes    likewise. Both come with the label "radar_boxes".
      masks             [batch, people, *mask_shape]: the share of each cell that is the person.
                        They span the image, or with `masks_in_boxes` each person's own box.
    With no `labels`, every frame has a window, and there are only `maps`.
    `positions` says which frame of the store each window is for.
    """

    def __init__(
        self,
        store: HeatmapStore,
        split: str | None,
        subset: Subset,
        views: Sequence[View] = VIEWS,
        frames: int = 4,
        downsample: int = 1,
        labels: Sequence[Label] = tuple(LABELS),
        most_people: int = 3,
        mask_shape: tuple[int, int] = (60, 80),
        masks_in_boxes: bool = False,
    ) -> None:
        self.store, self._views, self._downsample = store, tuple(views), downsample
        self._fields = sorted({f for label in labels for f in ("boxes", *LABELS[label])})
        self._most_people, self._masking = most_people, (tuple(mask_shape), masks_in_boxes)
        members = [np.zeros((0, frames), int)]
        for piece in store.manifest.pieces(split, subset):
            positions = store.positions(piece)
            time_s, frame_rate = store.index["time_s"][positions], store.entry(piece).frame_rate
            members.append(positions[window_places(time_s, frame_rate, frames)])
        self._members = np.concatenate(members)
        for label in labels:
            self._members = self._members[store.index[label][self._members[:, -1]]]
        self.positions = self._members[:, -1]

    def __len__(self) -> int:
        return len(self.positions)

    def load(self, indices: np.ndarray) -> Arrays:
        members = self._members[indices]
        shape = (ROWS // self._downsample, COLUMNS // self._downsample)
        maps = np.empty((len(members), len(self._views), members.shape[1], *shape), np.float32)
        steps = {p: self._steps(p) for p in np.unique(members).tolist()}
        for (row, slot), position in np.ndenumerate(members):
            np.multiply(steps[position], np.float32(LOG_STEP), out=maps[row, :, slot])
        return {"maps": maps, **(self._padded(members[:, -1].tolist()) if self._fields else {})}

    def _steps(self, position: int) -> np.ndarray:
        def make() -> Arrays:
            maps = self.store.maps(position)[[VIEWS.index(view) for view in self._views]]
            return {"steps": log_steps(maps, self._downsample)}

        return self.store.cached((position, self._views, self._downsample), make)["steps"]

    def _padded(self, positions: list[int]) -> Arrays:
        shapes = {"present": (), **{name: SHAPES[name] for name in self._fields}}
        masking = self._masking if "masks" in shapes else None
        if masking:
            shapes["masks"] = masking[0]
        size = (len(positions), self._most_people)
        batch = {name: np.zeros((*size, *shape), np.float32) for name, shape in shapes.items()}
        for row, position in enumerate(positions):
            known = self.store.cached((position, masking), partial(self._labels, position))
            count = min(len(known["boxes"]), self._most_people)
            batch["present"][row, :count] = 1
            for name in self._fields:
                batch[name][row, :count] = known[name][:count]
        if masking:
            batch["masks"] /= 255
        return batch

    def _labels(self, position: int) -> Arrays:
        people = self.store.people(position, with_masks="masks" in self._fields)
        assert people is not None
        known = people.arrays()
        if people.masks is not None:
            shape, in_boxes = self._masking
            pairs = zip(people.masks, people.boxes, strict=True)
            small = [shrink_mask(mask, shape, box if in_boxes else None) for mask, box in pairs]
            known["masks"] = np.array(small, np.uint8).reshape(-1, *shape)
        order = np.argsort(-people.scores, kind="stable")
        return {name: values[order] for name, values in known.items()}


def shrink_mask(
    mask: np.ndarray, shape: tuple[int, ...], box: np.ndarray | None = None
) -> np.ndarray:
    """How much of each cell the mask covers, from 0 to 255. The cells span `box`, or the image."""
    image = Image.fromarray(mask.view(np.uint8) * np.uint8(255))
    if box is not None:
        x1, y1, x2, y2 = np.rint(box).clip(-max(mask.shape), 2 * max(mask.shape)).tolist()
        image = image.crop((x1, y1, max(x2, x1 + 1), max(y2, y1 + 1)))
    is_whole_ratio = not (image.height % shape[0] or image.width % shape[1])
    if is_whole_ratio:  # The same, several times faster.
        return np.asarray(image.reduce((image.width // shape[1], image.height // shape[0])))
    return np.asarray(image.resize((shape[1], shape[0]), Image.Resampling.BOX))


class Statistics(NamedTuple):
    """Of the logarithms, for each view."""

    mean: tuple[float, ...]
    deviation: tuple[float, ...]


def training_statistics(
    store: HeatmapStore, split: str | None, views: Sequence[View] = VIEWS, downsample: int = 1
) -> Statistics:
    """From up to `STATISTICS_FRAMES` frames, spread evenly over the training subset."""
    positions = store.all_positions(store.manifest.pieces(split, "train"))
    if not len(positions):
        raise InputError(
            f"{store.folder}: split {split!r} has no train frames. Choose another --split."
        )
    spread = np.linspace(0, len(positions) - 1, min(len(positions), STATISTICS_FRAMES))
    chosen = [VIEWS.index(view) for view in views]
    logs = np.stack(
        [log_maps(store.maps(p)[chosen], downsample) for p in positions[spread.astype(int)]], axis=1
    )
    mean = tuple(float(view.mean(dtype=float)) for view in logs)
    return Statistics(mean, tuple(max(float(view.std(dtype=float)), LOG_STEP) for view in logs))
