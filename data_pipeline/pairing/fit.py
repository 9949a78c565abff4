"""How well points lie on a body, in place and in speed, and the placement where they lie best."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from data_pipeline.mounting import Mounting
from data_pipeline.pairing.sightings import Sightings
from data_pipeline.pairing.track import RADII_M, STEP_S, BodySamples

# A single-chip radar's scatter about a place on the body: along the ray, across it, and upwards.
_SCATTER_M = np.array([0.06, 0.07, 0.12])
_SCATTER_RADIANS = np.array([0.0, 0.03, 0.06])
_SCATTER_MPS = 0.3
_DEPTHS_M = (0.7 * RADII_M).astype(np.float32)  # Echoes come from the near side of the skin.
_STRAY = 2e-4  # The likelihood of a point that is not on the body.


class Placement(NamedTuple):
    """Takes a level track, with its floor at 0, to the sensor frame."""

    yaw: float  # In degrees, anticlockwise from above.
    x: float
    y: float
    height: float  # The radar's.
    tilt: float

    @property
    def rotation(self) -> np.ndarray:
        turn = Mounting(0, azimuth_degrees=-self.yaw).rotation
        return Mounting(0, self.tilt).rotation.T @ turn

    @property
    def translation(self) -> np.ndarray:
        return Mounting(self.height, self.tilt).to_sensor(np.array([self.x, self.y, 0]))

    def apply(self, xyz: np.ndarray) -> np.ndarray:
        return xyz @ self.rotation.T + self.translation


class Meeting:
    """The points, each with the body at its moment, for one clock offset."""

    def __init__(self, seen: Sightings, body: BodySamples, offset_s: float) -> None:
        moments = np.round((seen.time_s - offset_s) / STEP_S).astype(int)
        self.covered = (moments >= 0) & (moments < len(body.shares))
        self.covered[self.covered] = body.shares[moments[self.covered]].any(axis=1)
        self.seen = seen.chosen(self.covered)
        self._positions, self._velocities, self._shares = (v[moments[self.covered]] for v in body)

        self._xyz = self.seen.about_path
        distances = np.linalg.norm(self.seen.xyz, axis=1, keepdims=True)
        self._rays = self.seen.xyz / distances
        x, y, z = self._rays.T
        flat = np.hypot(x, y) + 1e-9
        across, up = (y / flat, -x / flat, 0 * z), (-z * x / flat, -z * y / flat, flat)
        axes = np.array([(x, y, z), across, up]).transpose(2, 0, 1)
        # [points, 3, 3]: turns a gap in metres into one in standard deviations.
        self._whiten = axes / np.hypot(_SCATTER_M, distances * _SCATTER_RADIANS)[..., None]

    def centred(self, placement: Placement) -> Placement:
        """With the body's middle on the points' middle: a start for `improved`."""
        middles = self._middles(self._shares)
        room = Mounting(placement.height, placement.tilt).to_room
        x, y, z = np.median(room(self._xyz) - room(placement.apply(middles)), axis=0)
        return placement._replace(x=placement.x + x, y=placement.y + y, height=placement.height - z)

    def improved(self, placement: Placement, free: Collection[str], rounds: int) -> Placement:
        """Expectation-maximisation of the `free` fields."""
        for _ in range(rounds):
            middles, inside, weights = self._expected(placement)
            whiten = self._whiten * np.sqrt(weights)[:, None, None]
            nudged = [placement._replace(**{k: getattr(placement, k) + 1e-3}) for k in free]
            gaps, *others = (
                np.einsum("pij,pj->pi", whiten, p.apply(middles) - inside).ravel()
                for p in (placement, *nudged)
            )
            steps = np.linalg.lstsq((np.array(others) - gaps).T / 1e-3, -gaps)[0]
            moved = {k: getattr(placement, k) + float(s) for k, s in zip(free, steps, strict=True)}
            placement = placement._replace(**moved)
        return placement

    def gaps(self, placement: Placement) -> tuple[np.ndarray, np.ndarray]:
        """How far each point would have the body move, and the chance that it is on the body."""
        middles, inside, weights = self._expected(placement)
        return inside - placement.apply(middles), weights

    def scores(self, placement: Placement) -> np.ndarray:
        """The log of how much likelier each point is than a stray one."""
        return np.log1p(self._affinities(placement).sum(axis=1) / _STRAY)

    def distances_m(self, placement: Placement) -> np.ndarray:
        """From each point to the nearest place on the bones."""
        xyz = (self._xyz - placement.translation) @ placement.rotation
        distances = np.linalg.norm(self._positions - xyz[..., None], axis=1)
        return np.where(self._shares > 0, distances, np.inf).min(axis=1)

    def _expected(self, placement: Placement) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each point's place on the track, the point moved in to the bone, and its weight."""
        affinities = self._affinities(placement)
        totals = affinities.sum(axis=1) + 1e-20
        inside = self._xyz + self._rays * (affinities @ _DEPTHS_M / totals)[:, None]
        return self._middles(affinities), inside, totals / (totals + _STRAY)

    def _middles(self, weights: np.ndarray) -> np.ndarray:
        sums = np.einsum("pkm,pm->pk", self._positions, weights)
        return sums / (weights.sum(axis=1, keepdims=True) + 1e-20)

    def _affinities(self, placement: Placement) -> np.ndarray:
        """[points, places]. The points go to the track's frame, as they are the fewer."""
        rotation = placement.rotation
        xyz = ((self._xyz - placement.translation) @ rotation).astype(np.float32)
        gaps = (self._whiten @ rotation).astype(np.float32) @ (self._positions - xyz[..., None])
        gaps[:, 0] -= _DEPTHS_M / np.float32(_SCATTER_M[0])
        squares = np.einsum("pkm,pkm->pm", gaps, gaps)
        if self.seen.doppler is not None:
            rays = (self._rays @ rotation).astype(np.float32)
            speeds = np.einsum("pk,pkm->pm", rays, self._velocities)
            squares += np.square((speeds - self.seen.doppler[:, None]) / _SCATTER_MPS)
        return self._shares * np.exp(-0.5 * np.minimum(squares, 60))
