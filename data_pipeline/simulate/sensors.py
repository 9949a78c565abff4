"""A radar drawn from the range that users have. docs/simulator.md compares it with real ones."""

import numpy as np

from data_pipeline.mounting import Mounting
from data_pipeline.profile import Coverage
from data_pipeline.simulate.placement import FARTHEST_M
from data_pipeline.simulate.settings import Glint, Radar

FRAME_RATES = (5.0, 33.0)
MOST_POINTS = 100
HEIGHTS_M, MOST_TILT_DEGREES = (0.6, 2.5), 30.0
COVERAGE = Coverage(FRAME_RATES, MOST_POINTS, FARTHEST_M, HEIGHTS_M, MOST_TILT_DEGREES)

# After TI's people-tracking firmware on a wall: fine Doppler, and little of someone who is still.
TRACKING_FIRMWARE = Radar(
    frame_rate=18.0,
    mounting=Mounting(2.0, 15.0),
    range_step_m=0.07,
    doppler_step_mps=0.07,
    max_speed_mps=4.5,
    elevation_beam_degrees=45.0,
    elevation_bias=0.0,
    body_points=14.0,
    selectivity=0.8,
    angle_noise=(0.03, 0.04),
    one_patch_a_cell=True,
    glint=Glint(arms=0.5, legs=1.5, head=0.6),
    ghost_strength=0.01,
    clutter_points=0.05,
    bursts=1.0,
)


def draw_radar(rng: np.random.Generator) -> Radar:
    def chance(probability: float) -> bool:
        return bool(rng.random() < probability)

    def spread(low: float, high: float) -> float:
        """Evenly in the logarithm."""
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    rates = [10, rng.uniform(FRAME_RATES[0], 10), rng.uniform(12, 20), rng.uniform(20, FRAME_RATES[1])]
    wraps, removes_clutter, separates = chance(0.05), chance(0.72), chance(0.45)
    doppler_step = spread(0.02, 0.1) if wraps else spread(0.06, 0.7)
    cells = 32 if wraps else 2 ** np.ceil(np.log2(2 * spread(1.5, 3.5) / doppler_step))
    # Some radars see hands as well as trunks. Most see a trunk, and limbs now and then.
    limbs, louder = spread(0.2, 1.2), spread(0.8, 6)
    return Radar(
        frame_rate=float(rng.choice(rates, p=(0.48, 0.05, 0.32, 0.15))),
        mounting=_draw_mounting(rng),
        range_step_m=spread(0.028, 0.09),
        doppler_step_mps=doppler_step,
        max_speed_mps=float(max(cells, 16) * doppler_step / 2),
        doppler_sign=int(rng.choice([1, 0, -1], p=(0.81, 0.16, 0.03))),
        clutter_removal=removes_clutter,
        max_points=MOST_POINTS if chance(0.3) else 64,
        body_points=spread(1, 5) if chance(0.08) else spread(9, 60) if removes_clutter else spread(3, 30),
        selectivity=rng.uniform(0.3, 1),
        peak_grouping=chance(0.25 if removes_clutter else 0.6),
        elevation_beam_degrees=spread(15, 70),
        elevation_bias=rng.uniform(-0.18, 0.1) if chance(0.12) else rng.normal(0.01, 0.035),
        elevation_scale=float(np.clip(rng.normal(1, 0.1), 0.7, 1.25)),
        angle_noise=(spread(0.005, 0.05), spread(0.015, 0.11) if separates else spread(0.005, 0.09)),
        wild_share=spread(0.005, 0.2),
        one_patch_a_cell=separates,
        glint=Glint(
            arms=limbs * spread(0.7, 1.4),
            legs=limbs * spread(1, 4.5),
            head=spread(0.25, 1.1),
            diffuse=spread(0.12, 0.7),
        ),
        gain=Radar.gain * louder,
        ghost_strength=spread(0.005, 0.03) / louder,
        floor_ghosts=spread(0.02, 0.25) * chance(0.4),
        clutter_points=spread(0.05, 3),
        fixtures=int(rng.integers(1, 3) * chance(0.12) if removes_clutter else rng.integers(2, 10)),
        bursts=rng.uniform(0, 1.2),
    )


def _draw_mounting(rng: np.random.Generator) -> Mounting:
    if rng.random() < 0.6:  # A desk, a tripod or a shelf.
        return Mounting(rng.triangular(HEIGHTS_M[0], 0.95, 1.8), rng.normal(0, 1.5))
    height_m = rng.uniform(1.5, HEIGHTS_M[1])
    return Mounting(height_m, float(np.clip(rng.normal(18 * (height_m - 1.1), 6), 0, MOST_TILT_DEGREES)))
