"""From a heatmap model's outputs to people. `HeatmapModel` says what the outputs are."""

from collections.abc import Iterator, Mapping

import numpy as np

from data_pipeline.heatmaps.geometry import COLUMNS, HEIGHT, ROWS, WIDTH
from data_pipeline.heatmaps.records import KEYPOINTS, LIMBS, SHAPES, People

LEAST_SCORE = 0.02  # Of a person who is given at all.

LEAST_PEAK, MOST_PEAKS = 0.05, 12  # In one joint's map.
LEAST_JOINTS = 3
LEAST_FLOW = 0.05  # Of a field along a limb, at 9 of its 10 samples.
NEAR_CELLS = 4.0  # Joints this near may be linked whatever the field: it is too coarse for a face.
_ALONG = np.linspace(0, 1, 10)[:, None]
_HALF_SURE = 3.0  # The sum of a pose's peaks at which it scores 0.5.

Outputs = Mapping[str, np.ndarray]


def decode(outputs: Outputs) -> list[People]:
    """Each frame of a batch, best person first."""
    arrays = {name: np.asarray(values, np.float32) for name, values in outputs.items()}
    rows = zip(*arrays.values(), strict=True)
    frames = [dict(zip(arrays, row, strict=True)) for row in rows]
    if "joint_maps" in arrays:
        return [linked_people(frame["joint_maps"], frame["fields"]) for frame in frames]
    return [detected_people(frame) for frame in frames]


def detected_people(frame: Outputs) -> People:
    """Of a model that gives boxes."""
    order = np.argsort(-frame["scores"], kind="stable")
    order = order[frame["scores"][order] >= LEAST_SCORE]
    known = {name: frame[name][order] for name in SHAPES if name in frame}
    known["boxes"] = known["boxes"].clip(0, np.array([WIDTH, HEIGHT] * 2, np.float32))
    for name in {"horizontal_boxes", "vertical_boxes"} & known.keys():
        known[name] = known[name].clip(0, np.array([COLUMNS, ROWS] * 2, np.float32))
    # Stored by columns, which is the order of COCO's run lengths.
    known["masks"] = np.zeros((len(order), WIDTH, HEIGHT), bool).swapaxes(1, 2)
    for image, i in zip(known["masks"], order, strict=True):
        _paste(frame["masks"][i], frame["mask_boxes"][i], image)
    return People(**known)


def _paste(mask: np.ndarray, box: np.ndarray, image: np.ndarray) -> None:
    spans, weights = [], []
    for (low, high), cells, pixels in zip(
        (box[1::2], box[::2]), mask.shape, image.shape, strict=True
    ):
        start, stop = np.clip(np.rint([low, high]), 0, pixels).astype(int)
        places = (np.arange(start, stop, dtype=np.float32) + 0.5 - low) / (high - low) * cells - 0.5
        gaps = places.clip(0, cells - 1)[:, None] - np.arange(cells, dtype=np.float32)
        spans.append(slice(start, stop))
        weights.append(np.maximum(1 - np.abs(gaps), 0))
    image[*spans] = (weights[1] @ (weights[0] @ mask).T > 0.5).T


def linked_people(joint_maps: np.ndarray, fields: np.ndarray) -> People:
    """Of joint maps [17, ...] and part affinity fields [19, 2, ...], each over the whole image.

    Links are taken from the best down. Each joins two partial people unless both have the same
    joint. A joint that was not found lies on its nearest neighbour that was, and scores 0.
    """
    kinds, peaks = _peaks(joint_maps)
    cell = np.array([WIDTH, HEIGHT]) / joint_maps.shape[:0:-1]
    owners = [{kind: i} for i, kind in enumerate(kinds.tolist())]  # Each peak's person so far.
    for _, a, b in sorted(_links(kinds, peaks, fields, cell), reverse=True):
        if owners[a].keys().isdisjoint(owners[b]):
            both = owners[a] | owners[b]
            for i in both.values():
                owners[i] = both
    people = [p for i, p in enumerate(owners) if len(p) >= LEAST_JOINTS and i == min(p.values())]

    keypoints = np.zeros((len(people), len(KEYPOINTS), 3), np.float32)
    for pose, person in zip(keypoints, people, strict=True):
        pose[list(person)] = peaks[list(person.values())]
        _fill(pose, set(person))
    keypoints[..., :2] = (keypoints[..., :2] + 0.5) * cell
    boxes = np.concatenate([keypoints[..., :2].min(axis=1), keypoints[..., :2].max(axis=1)], -1)
    scores = 1 - 0.5 ** (keypoints[..., 2].sum(axis=1) / _HALF_SURE)
    return People(boxes, scores, keypoints).select(np.argsort(-scores, kind="stable"))


def _peaks(maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each peak's joint, and its column, row and height."""
    _, rows, columns = maps.shape
    padded, is_peak = np.pad(maps, ((0, 0), (1, 1), (1, 1))), maps >= LEAST_PEAK
    for y, x in np.ndindex(3, 3):
        other = padded[:, y : y + rows, x : x + columns]
        is_peak &= maps > other if (y, x) < (1, 1) else maps >= other  # One of a tied pair stays.
    found = np.argwhere(is_peak)
    found = found[np.lexsort((-maps[*found.T], found[:, 0]))]
    ranks = np.arange(len(found)) - np.searchsorted(found[:, 0], found[:, 0])  # Within its joint.
    kinds, y, x = found[ranks < MOST_PEAKS].T

    logs = np.log(np.pad(maps, ((0, 0), (1, 1), (1, 1)), "reflect") + 1e-9)
    places = []
    for whole, dy, dx in ((x, 0, 1), (y, 1, 0)):  # A Gaussian's logarithm is a parabola.
        before, top, after = (logs[kinds, y + 1 + i * dy, x + 1 + i * dx] for i in (-1, 0, 1))
        places.append(whole + (after - before) / np.maximum(2 * (2 * top - before - after), 1e-6))
    return kinds, np.column_stack([*places, maps[kinds, y, x]])


def _links(
    kinds: np.ndarray, peaks: np.ndarray, fields: np.ndarray, cell: np.ndarray
) -> Iterator[tuple[float, int, int]]:
    """The score and the two peaks of everything that may be a limb."""
    starts, ends = (kinds == np.array(LIMBS)[:, [end]] for end in (0, 1))
    limbs, a, b = np.nonzero(starts[:, :, None] & ends[:, None])
    steps = peaks[b, :2] - peaks[a, :2]
    cells, pixels = np.linalg.norm(steps, axis=1), np.linalg.norm(steps * cell, axis=1)
    along = (peaks[a, :2] + 0.5 + _ALONG[..., None] * steps) * cell / (WIDTH, HEIGHT)
    x, y = (along * fields.shape[:1:-1]).astype(int).T
    x, y = x.clip(0, fields.shape[3] - 1), y.clip(0, fields.shape[2] - 1)
    directions = steps * cell / np.maximum(pixels, 1e-6)[:, None]
    flow = np.einsum("nsd,nd->ns", fields[limbs[:, None], :, y, x], directions)

    scores = flow.mean(axis=1) + np.minimum(peaks[a, 2], peaks[b, 2]) - pixels / HEIGHT
    allowed = ((flow > LEAST_FLOW).mean(axis=1) > 0.8) | (cells < NEAR_CELLS)
    return zip(scores[allowed].tolist(), a[allowed].tolist(), b[allowed].tolist(), strict=True)


def _fill(pose: np.ndarray, known: set[int]) -> None:
    while len(known) < len(pose):
        for limb in LIMBS:
            for source, target in (limb, limb[::-1]):
                if source in known and target not in known:
                    pose[target, :2] = pose[source, :2]
                    known.add(target)
