"""What a camera and a good pose model would say of a frame: only what can be seen is labelled."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial import ConvexHull

from data_pipeline.heatmaps.geometry import CAMERA, HEIGHT, WIDTH, to_radar_boxes
from data_pipeline.heatmaps.records import KEYPOINTS, People
from data_pipeline.simulate.body import JOINT, SIDES, unit
from data_pipeline.simulate.heatmaps.people import Actor
from data_pipeline.simulate.heatmaps.rooms import Room

LEAST_SEEN_M2 = 0.15  # Of a person who is noticed: about a head and a chest.
SEEN_SCORES, HIDDEN_SCORES = (0.7, 0.95), (0.0, 0.05)

# From the middle of the head, in metres: to the left, forwards and up.
_FACE = np.array(
    [(0, 0.08, -0.01), (0.032, 0.07, 0.03), (-0.032, 0.07, 0.03), (0.07, 0, 0), (-0.07, 0, 0)]
)
_TURNED_AWAY = np.array([-0.35, -0.35, -0.35, -0.75, -0.75])  # The cosine at which each is lost.
_LEG, _ARM = ("hip", "knee", "ankle", "foot"), ("collar", "shoulder", "elbow", "wrist")
_MARGIN_M = np.array([0.05, 0.15, 0.0])  # Radar boxes are loose, most of all in depth.


class Figure:
    """One actor in every frame, as capsules and keypoints in the image."""

    def __init__(self, actor: Actor) -> None:
        def at(name: str) -> np.ndarray:
            return actor.joints[:, JOINT[name]]

        up = unit(at("head") - at("neck"))
        forwards = unit(np.cross(at("left_shoulder") - at("right_shoulder"), up))
        head = at("head") + 0.05 * up
        face = _FACE @ np.stack([np.cross(up, forwards), forwards, up], axis=1)
        body = np.stack([at(name) for name in KEYPOINTS[len(_FACE) :]], axis=1)
        self.keypoints = CAMERA.project(np.concatenate([head[:, None] + face, body], axis=1))
        self.turned_away = np.zeros(self.keypoints.shape[:2], bool)
        cosines = (unit(face) * unit(-head)[:, None]).sum(-1)
        self.turned_away[:, : len(_FACE)] = cosines < _TURNED_AWAY

        capsules = [(head - 0.03 * up, head + 0.03 * up, 0.09), (at("neck"), head, 0.055)]
        for side in SIDES:
            hip, knee, ankle, foot = (at(f"{side}_{joint}") for joint in _LEG)
            collar, shoulder, elbow, wrist = (at(f"{side}_{joint}") for joint in _ARM)
            fleshy = [
                (0.75 * hip + 0.25 * at("pelvis"), collar - 0.07 * up, 0.115),
                (at("neck"), shoulder, 0.055),
                (shoulder, elbow, 0.052),
                (elbow, 1.5 * wrist - 0.5 * elbow, 0.04),
                (hip, knee, 0.082),
                (knee, ankle, 0.058),
            ]
            capsules += [(a, b, radius * actor.girth) for a, b, radius in fleshy]
            capsules.append((ankle, foot + np.array([0, 0, 0.04]), 0.04))
        ends = np.stack([np.stack(capsule[:2], axis=1) for capsule in capsules], axis=1)
        radii = np.array([capsule[2] for capsule in capsules])[:, None, None]
        self._ends = CAMERA.project(ends)  # [frames, capsules, 2, 2]
        self._radii = CAMERA.fx * radii / ends[..., 1:2]
        self.ahead = at("pelvis")[:, 1]
        extent = (ends - radii).min((1, 2)) - _MARGIN_M, (ends + radii).max((1, 2)) + _MARGIN_M
        # MMVR's are in half cells.
        self.radar_boxes = np.round(2 * np.stack(to_radar_boxes(np.stack(extent, 1)), 1)) / 2

    def draw(self, pen: ImageDraw.ImageDraw, frame: int, colour: int) -> None:
        ends, radii = self._ends[frame], self._radii[frame]
        across = unit(ends[:, 1] - ends[:, 0])[:, None, ::-1] * (1, -1) * radii
        sides = np.concatenate([ends + across, (ends - across)[:, ::-1]], axis=1)
        for corners in np.rint(sides - 0.5).reshape(-1, 8).tolist():
            pen.polygon(corners, colour)
        circles = np.concatenate([ends - radii, ends + radii - 1], axis=-1)
        for box in np.rint(circles).reshape(-1, 4).tolist():
            pen.ellipse(box, colour)


class Labeller:
    def __init__(self, room: Room, actors: Sequence[Actor]) -> None:
        self._figures = [Figure(actor) for actor in actors]
        self._furniture = [(piece[:, 1].mean(), _outline(piece)) for piece in room.furniture]

    def people(self, frame: int, rng: np.random.Generator) -> People:
        owners = self._owners(frame)
        found = []
        for colour, figure in enumerate(self._figures, start=1):
            mask = owners == colour
            if np.count_nonzero(mask) * (figure.ahead[frame] / CAMERA.fx) ** 2 < LEAST_SEEN_M2:
                continue
            columns, rows = np.flatnonzero(mask.any(axis=0)), np.flatnonzero(mask.any(axis=1))
            box = (columns[0], rows[0], columns[-1] + 1, rows[-1] + 1)
            places = figure.keypoints[frame]
            inside = places.clip(0, (WIDTH - 1, HEIGHT - 1))
            x, y = inside.astype(int).T
            seen = mask[y, x] & (inside == places).all(axis=1) & ~figure.turned_away[frame]
            scores = rng.uniform(*np.where(seen[:, None], SEEN_SCORES, HIDDEN_SCORES).T)
            keypoints = np.column_stack([inside, scores])
            found.append((box, rng.uniform(0.9, 0.99), keypoints, mask, *figure.radar_boxes[frame]))
        if not found:
            return People.nobody()
        fields = (np.array(values) for values in zip(*found, strict=True))
        return People(*(v if v.dtype == bool else v.astype(np.float32) for v in fields))

    def _owners(self, frame: int) -> np.ndarray:
        """For each pixel, which person it shows, from 1. Nearer things are drawn over farther."""
        image = Image.new("L", (WIDTH, HEIGHT))
        pen = ImageDraw.Draw(image)
        depths = [figure.ahead[frame] for figure in self._figures]
        for i in np.argsort([*depths, *(ahead for ahead, _ in self._furniture)])[::-1].tolist():
            if i < len(depths):
                self._figures[i].draw(pen, frame, i + 1)
            else:
                pen.polygon(self._furniture[i - len(depths)][1], 0)
        return np.asarray(image)


def _outline(box: np.ndarray) -> list[float]:
    corners = CAMERA.project(box[np.indices((2, 2, 2)).reshape(3, 8).T, np.arange(3)])
    return corners[ConvexHull(corners).vertices].ravel().tolist()
