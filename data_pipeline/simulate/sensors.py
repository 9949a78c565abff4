"""A radar drawn from the range that users have. docs/results.md compares it with real ones."""

from dataclasses import replace
from typing import Any

import numpy as np

from data_pipeline.captures.profile import Coverage
from data_pipeline.mounting import Mounting
from data_pipeline.simulate.placement import FARTHEST_M
from data_pipeline.simulate.settings import Glint, Radar

FRAME_RATES = (5.0, 33.0)
MOST_POINTS = 100
HEIGHTS_M, MOST_TILT_DEGREES = (0.6, 2.5), 30.0
COVERAGE = Coverage(FRAME_RATES, MOST_POINTS, FARTHEST_M, HEIGHTS_M, MOST_TILT_DEGREES)

# What is known of some real radars. A scene that is like one of them draws the rest.
LIKE: dict[str, dict[str, Any]] = {
    "mars": {
        name: getattr(Radar(), name)
        for name in (
            *("frame_rate", "range_step_m", "doppler_step_mps", "max_speed_mps", "glint"),
            *("elevation_bias", "elevation_beam_degrees", "body_points", "gain", "max_points"),
        )
    },
    "walkers": {  # Two radars at 60 and 77 GHz, known by their statistics alone.
        "frame_rate": 10.0,
        "range_step_m": 0.044,
        "doppler_step_mps": 0.21,
        "max_speed_mps": 2.35,
        "body_points": 20.0,
        "floor_ghosts": 0.06,
    },
    "radhar": {
        "frame_rate": 30.0,
        "range_step_m": 0.044,
        "doppler_step_mps": 0.615,
        "max_speed_mps": 4.92,
        "clutter_removal": False,
        "peak_grouping": True,
        "body_points": 4.5,
        "selectivity": 0.85,
        "elevation_beam_degrees": 20.0,
        "elevation_scale": 0.65,
        "angle_noise": (0.025, 0.05),
        "wild_share": 0.1,
        "glint": Glint(arms=1.0, legs=0.7, head=0.7, diffuse=0.35),
        "fixtures": 5,
        "floor_ghosts": 0.0,
        "clutter_points": 0.2,
    },
    "mmpose_nlp": {
        "frame_rate": 20.0,
        "range_step_m": 0.044,
        "doppler_step_mps": 0.1,
        "max_speed_mps": 3.2,
        "doppler_sign": 0,
        "body_points": 46.0,
        "max_points": 90,
        "selectivity": 0.4,
        "one_patch_a_cell": True,
        "elevation_beam_degrees": 60.0,
        "angle_noise": (0.025, 0.04),
        "wild_share": 0.01,
        "glint": Glint(arms=0.14, legs=0.8, head=0.6, diffuse=0.5),
        "gain": 20000.0,
        "ghost_strength": 0.002,
    },
    "tracking_firmware": {  # TI's, which has fine Doppler and gives little of someone still.
        "frame_rate": 18.0,
        "range_step_m": 0.07,
        "doppler_step_mps": 0.07,
        "max_speed_mps": 4.5,
        "body_points": 14.0,
        "one_patch_a_cell": True,
        "bursts": 1.0,
        "clutter_points": 0.05,
    },
}
_SHARES = {
    "mars": 0.07,
    "walkers": 0.2,
    "radhar": 0.11,
    "mmpose_nlp": 0.11,
    "tracking_firmware": 0.11,
}
_USUAL = {"clutter_removal": True, "doppler_sign": 1, "peak_grouping": False, "fixtures": 0}
_VARIED = (
    "range_step_m",
    "doppler_step_mps",
    "body_points",
    "elevation_beam_degrees",
    "elevation_scale",
)


def like(name: str, mounting: Mounting) -> Radar:
    return Radar(mounting=mounting, **LIKE[name])


def draw_radar(rng: np.random.Generator) -> Radar:
    """Two in five are any radar, and the rest are near one of LIKE."""
    radar = _any_radar(rng)
    name = rng.choice([*_SHARES, ""], p=[*_SHARES.values(), 1 - sum(_SHARES.values())])
    if not name:
        return radar
    known: dict[str, Any] = _USUAL | LIKE[name]
    known |= {k: known[k] * rng.lognormal(0, 0.25) for k in _VARIED if known.get(k)}
    if "glint" in known:
        known["glint"] = Glint(*(known["glint"] * rng.lognormal(0, (0.3, 0.3, 0.3, 0.15))).tolist())
    return replace(radar, **known)


def _any_radar(rng: np.random.Generator) -> Radar:
    def chance(probability: float) -> bool:
        return bool(rng.random() < probability)

    def spread(low: float, high: float) -> float:
        """Evenly in the logarithm."""
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    slowest, fastest = FRAME_RATES
    rates = [10, rng.uniform(slowest, 10), rng.uniform(12, 20), rng.uniform(20, fastest)]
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
        doppler_sign=int(rng.choice([1, 0, -1], p=(0.83, 0.12, 0.05))),
        clutter_removal=removes_clutter,
        max_points=MOST_POINTS if chance(0.3) else 64,
        body_points=spread(1, 5)
        if chance(0.08)
        else spread(9, 60)
        if removes_clutter
        else spread(3, 30),
        selectivity=rng.uniform(0.3, 1),
        peak_grouping=chance(0.25 if removes_clutter else 0.6),
        elevation_beam_degrees=spread(15, 70),
        elevation_bias=rng.uniform(-0.18, 0.1) if chance(0.12) else rng.normal(0.01, 0.035),
        elevation_scale=float(np.clip(rng.normal(1, 0.1), 0.7, 1.25)),
        angle_noise=(
            spread(0.005, 0.05),
            spread(0.015, 0.11) if separates else spread(0.005, 0.09),
        ),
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
    tilt = np.clip(rng.normal(18 * (height_m - 1.1), 6), 0, MOST_TILT_DEGREES)
    return Mounting(height_m, float(tilt))
