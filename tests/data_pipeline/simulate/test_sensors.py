from dataclasses import replace

import numpy as np
import pytest

from data_pipeline.simulate.scenes import simulate_activity, simulate_scenes
from data_pipeline.simulate.sensors import COVERAGE, draw_radar
from data_pipeline.simulate.settings import Radar
from data_pipeline.skeletons import MARS_19

QUIET = Radar(ghost_strength=0, clutter_points=0)


def test_drawn_radars_fill_the_range_that_the_card_claims():
    radars = [draw_radar(np.random.default_rng(seed)) for seed in range(2000)]
    for values, claimed in (
        ([r.frame_rate for r in radars], COVERAGE.frame_rates),
        ([r.mounting.height_m for r in radars], COVERAGE.heights_m),
        ([max(r.mounting.tilt_degrees, 0) for r in radars], (0, COVERAGE.most_tilt_degrees)),
    ):
        assert (min(values), max(values)) == pytest.approx(claimed, rel=0.12)
    assert {r.doppler_sign for r in radars} == {-1, 0, 1}
    assert {r.clutter_removal for r in radars} == {False, True}
    assert min(r.max_speed_mps for r in radars) < 0.5


def test_each_scene_has_its_own_radar_and_only_some_give_its_mounting():
    dataset = simulate_scenes([], 2.5, None, MARS_19, seed=3)
    stops = {p.recording: p.stop for ps in dataset.splits["cross_subject"].values() for p in ps}
    recordings = [pending.read() for pending in dataset.recordings]
    assert {r.name: len(r) for r in recordings} == stops
    assert len({r.frame_rate for r in recordings}) > 2
    assert {r.mounting is None for r in recordings} == {False, True}


def test_fixtures_keep_their_range_and_have_no_doppler():
    scene = simulate_activity("walk", 10, replace(QUIET, gain=0, fixtures=3), MARS_19, seed=0)
    assert scene.lengths.mean() > 1
    assert not scene.points[:, 3].any()
    assert len(np.unique(np.linalg.norm(scene.points[:, :3], axis=1).round(3))) <= 9


def test_floor_ghosts_lie_under_the_floor():
    def share_below(radar):
        scene = simulate_activity("walk", 10, radar, MARS_19, seed=0)
        return np.mean(radar.mounting.to_room(scene.points[:, :3])[:, 2] < -0.3)

    assert share_below(QUIET) < 0.02 < 0.1 < share_below(replace(QUIET, floor_ghosts=0.3))


def test_a_selective_radar_sees_more_trunk_and_so_less_spread_in_doppler():
    def spread(selectivity):
        radar = replace(QUIET, body_points=15, selectivity=selectivity)
        scene = simulate_activity("pace", 10, radar, MARS_19, seed=0)
        return np.median([f.points[:, 3].std() for f in scene if len(f.points) > 2])

    assert spread(1) < 0.7 * spread(0)
