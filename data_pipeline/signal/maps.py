"""From a cube to one view of MMVR's Cartesian maps."""

import numpy as np
from scipy import ndimage

from data_pipeline.camera.rig import Pose
from data_pipeline.errors import InputError
from data_pipeline.heatmaps.geometry import View, cell_centres
from data_pipeline.signal.radar import RawRadar
from data_pipeline.signal.spectra import RangeDoppler, Tapers, angle_bins, range_angle

ARRAY_AXIS: dict[View, int] = {"horizontal": 0, "vertical": 2}  # Of (right, ahead, up).


class Mapper:
    """From the cube of `channels` to a [256, 128] map, with NaN where the radar does not see.

    With no `pose`, the radar is taken to be where the camera is.
    """

    def __init__(
        self,
        radar: RawRadar,
        view: View = "horizontal",
        pose: Pose | None = None,
        tapers: Tapers | None = None,
        corrections: np.ndarray | None = None,
        remove_static: bool = False,
    ) -> None:
        self._tapers = tapers or Tapers()
        self.channels = radar.row_channels()
        self._places = radar.places[self.channels, 0]
        cells = _cells_from_radar(view, pose)
        metres = np.linalg.norm(cells, axis=-1)
        ranges = metres / radar.chirps.range_step_m
        self._seen = (cells[..., 1] > 0) & (ranges <= radar.chirps.range_bins - 1)
        if len(self.channels) < 2 or not self._seen.any():
            raise InputError(
                f"The {view} radar sees none of the map. It needs two antennas in a row, and must "
                "look the way that the camera does. Check its settings and --calibration."
            )
        sines = cells[self._seen][:, ARRAY_AXIS[view]] / metres[self._seen]
        angles = sines * radar.spacing * angle_bins(self._places - self._places.min())
        self._coordinates = np.stack([angles, ranges[self._seen]])
        needed = int(ranges[self._seen].max()) + 2
        self._range_doppler = RangeDoppler(
            radar, self.channels, self._tapers, corrections, remove_static, needed
        )

    def polar(self, cube: np.ndarray) -> np.ndarray:
        """[angle, range], as far as the map reaches."""
        return range_angle(self._range_doppler(cube), self._places, self._tapers.angle)

    def __call__(self, cube: np.ndarray) -> np.ndarray:
        cartesian = np.full(self._seen.shape, np.nan, np.float32)
        cartesian[self._seen] = ndimage.map_coordinates(
            self.polar(cube), self._coordinates, order=1, mode="grid-wrap"
        )
        return cartesian


def _cells_from_radar(view: View, pose: Pose | None) -> np.ndarray:
    """[rows, columns, 3]. A row of antennas tells nothing of the third axis, so the map is the
    level (or upright) plane through the radar."""
    rotation, translation = pose.radar_to_camera() if pose else (np.eye(3), np.zeros(3))
    axis = ARRAY_AXIS[view]
    if abs(rotation[2 - axis, axis]) > np.sqrt(0.5):
        raise InputError(
            f"By --calibration, the {view} radar's antennas lie across the {view} plane. Give "
            "`w2b calibrate camera` the right --view and --radar_axes."
        )
    across, ahead = cell_centres(view)
    cells = np.zeros((*ahead.shape, 3))
    cells[..., axis], cells[..., 1] = across - translation[axis], ahead - translation[1]
    return cells @ rotation
