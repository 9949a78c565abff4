"""Radar boxes for people whom a camera with no depth has labelled."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from data_pipeline.heatmaps.geometry import CAMERA, cell_centres, to_radar_boxes
from data_pipeline.heatmaps.scaling import log_maps

DEEP_M = 0.7  # Of every box. That of a real frame of MMVR is 0.73.
NEAREST_M = 0.7
TALLEST_M = 2.4  # With raised arms. It says how far away a box of some height can be.


def estimate_radar_boxes(boxes: np.ndarray, maps: np.ndarray) -> np.ndarray:
    """[views, people, 4], from image boxes and the horizontal maps of a few frames in a row.

    A person is at the depth where most changes behind the middle of their box. Even someone who
    stands still changes from frame to frame, and furniture does not.
    """
    levels = np.exp(log_maps(maps))
    change = np.ptp(levels, axis=0) if len(maps) > 1 else levels[0]
    right, ahead = cell_centres("horizontal")
    x, depths = CAMERA.cx + CAMERA.fx * right / ahead, ahead[:, 0]
    found = np.zeros((len(boxes), 2, 3))
    for corners, (x1, y1, x2, y2) in zip(found, boxes, strict=True):
        behind = abs(x - (x1 + x2) / 2) < max((x2 - x1) / 4, 8)
        profile = gaussian_filter1d((change * behind).max(axis=1), 2)
        farthest = max(TALLEST_M * CAMERA.fy / (y2 - y1), 2 * NEAREST_M)
        # Echoes fade with the square of range, which would favour whoever stands in front.
        scores = np.where((depths > NEAREST_M) & (depths < farthest), profile * depths, -1)
        depth = depths[scores.argmax()]
        corners[:] = CAMERA.unproject(np.array([(x1, y2), (x2, y1)]), depth)
        corners[:, 1] += (-DEEP_M / 2, DEEP_M / 2)
    return np.array(to_radar_boxes(found), np.float32)
