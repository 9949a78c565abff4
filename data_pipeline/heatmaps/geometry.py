"""Where the cells of the two maps lie, and how the camera sees them.

Points are (right, ahead, up) in metres, from the camera. Boxes are (x1, y1, x2, y2), with x along
the columns and y along the rows, and cell or pixel n covers n to n + 1. In both maps row 0 is the
farthest, and the columns go right (horizontal view) or up (vertical view).
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

View = Literal["horizontal", "vertical"]
VIEWS: tuple[View, ...] = ("horizontal", "vertical")

ROWS, COLUMNS = MAP_SHAPE = (256, 128)
DEPTH_M = 8.0
SPAN_M = 5.0  # Across the columns of either view.
FIRST_COLUMN_M: dict[View, float] = {"horizontal": -1.0, "vertical": -2.0}
ROW_M, COLUMN_M = DEPTH_M / ROWS, SPAN_M / COLUMNS

HEIGHT, WIDTH = IMAGE_SHAPE = (480, 640)
NEAREST_M = 0.1  # What is nearer to the camera's plane is projected as if it were this far.


def row_to_metres(row: np.ndarray) -> np.ndarray:
    return DEPTH_M - ROW_M * row


def metres_to_row(ahead: np.ndarray) -> np.ndarray:
    return (DEPTH_M - ahead) / ROW_M


def column_to_metres(column: np.ndarray, view: View) -> np.ndarray:
    return FIRST_COLUMN_M[view] + COLUMN_M * column


def metres_to_column(across: np.ndarray, view: View) -> np.ndarray:
    return (across - FIRST_COLUMN_M[view]) / COLUMN_M


def cell_centres(view: View) -> tuple[np.ndarray, np.ndarray]:
    """Two [rows, columns] arrays of metres: across (right or up), and ahead."""
    rows, columns = np.indices(MAP_SHAPE) + 0.5
    return column_to_metres(columns, view), row_to_metres(rows)


@dataclass(frozen=True)
class Camera:
    """A pinhole, in pixels. The defaults are MMVR's."""

    fx: float = 379.476
    fy: float = 379.476
    cx: float = 322.457
    cy: float = 241.627

    def project(self, points: np.ndarray) -> np.ndarray:
        """[..., 3] points to [..., 2] pixels, as (x, y)."""
        right, ahead, up = np.moveaxis(points, -1, 0)
        ahead = np.maximum(ahead, NEAREST_M)
        return np.stack([self.cx + self.fx * right / ahead, self.cy - self.fy * up / ahead], -1)

    def unproject(self, pixels: np.ndarray, ahead: np.ndarray | float) -> np.ndarray:
        """The [..., 3] points that lie `ahead` metres behind [..., 2] pixels."""
        x, y = np.moveaxis(pixels, -1, 0)
        rays = np.stack([(x - self.cx) / self.fx, np.ones_like(x), (self.cy - y) / self.fy], -1)
        return rays * np.asarray(ahead)[..., None]


CAMERA = Camera()


def to_box_3d(horizontal: np.ndarray, vertical: np.ndarray) -> np.ndarray:
    """Radar boxes [..., 4] to [..., 2, 3]: the lowest corner and the highest.

    The depth is the horizontal box's, which in MMVR is the vertical one's too.
    """
    right = column_to_metres(horizontal[..., [0, 2]], "horizontal")
    up = column_to_metres(vertical[..., [0, 2]], "vertical")
    return np.stack([right, row_to_metres(horizontal[..., [3, 1]]), up], axis=-1)


def to_radar_boxes(box_3d: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of `to_box_3d`."""
    right, ahead, up = np.moveaxis(box_3d, -1, 0)
    rows = metres_to_row(ahead[..., ::-1])
    horizontal, vertical = (
        np.stack([metres_to_column(across, view), rows], axis=-1).reshape(*rows.shape[:-1], 4)
        for across, view in zip((right, up), VIEWS, strict=True)
    )
    return horizontal, vertical


def to_image_box(box_3d: np.ndarray, camera: Camera = CAMERA) -> np.ndarray:
    """[..., 4]: what encloses the eight projected corners. It is not clipped to the image."""
    sides = np.indices((2, 2, 2)).reshape(3, 8).T
    pixels = camera.project(box_3d[..., sides, np.arange(3)])
    return np.concatenate([pixels.min(axis=-2), pixels.max(axis=-2)], axis=-1)


def box_iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Of boxes [..., 4] that broadcast together. It is 0 where both are empty."""

    def area(low: np.ndarray, high: np.ndarray) -> np.ndarray:
        return np.maximum(high - low, 0).prod(axis=-1)

    shared = area(np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:]))
    union = area(a[..., :2], a[..., 2:]) + area(b[..., :2], b[..., 2:]) - shared
    return shared / np.maximum(union, 1e-9)
