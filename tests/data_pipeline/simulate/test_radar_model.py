from dataclasses import replace

import numpy as np
import pytest

from data_pipeline.captures.ti_cfg import TiConfig
from data_pipeline.errors import InputError
from data_pipeline.mounting import Mounting
from data_pipeline.simulate.body import Physique, in_skeleton
from data_pipeline.simulate.motion import perform
from data_pipeline.simulate.radar import observe
from data_pipeline.simulate.scenes import simulate_activity
from data_pipeline.simulate.settings import Radar
from data_pipeline.simulate.surface import patches
from data_pipeline.skeletons import MARS_19, SMPL_22

CLEAN = Radar(ghost_strength=0, clutter_points=0, elevation_bias=0)


def rng():
    return np.random.default_rng(0)


def gliding(start=(0, 2.5), velocity=(0, 0), frames=20):
    """A rigid, standing person at 10 Hz, in the frame of the default radar."""
    pose = perform(Physique.draw(rng()), "turn", 2, rng())[0] + (*start, -0.95)
    return pose + np.arange(frames)[:, None, None] / 10 * (*velocity, 0)


def seen(joints, radar=CLEAN, **settings):
    """Every point, and the frame of each."""
    clouds = observe(joints, SMPL_22, 10, rng(), replace(radar, **settings))
    return np.concatenate(clouds), np.repeat(range(len(clouds)), [len(c) for c in clouds])


def ranges(points):
    return np.linalg.norm(points[..., :3], axis=-1)


@pytest.mark.parametrize("velocity", [(0, 1.4), (0.8, -0.9)])
def test_doppler_is_the_rate_of_change_of_range(velocity):
    joints = gliding((0, 3), velocity, frames=10)
    points, _ = seen(joints, max_points=500)
    expected = 10 * np.diff(ranges(joints[:, 9])).mean()
    assert np.average(points[:, 3], weights=points[:, 4]) == pytest.approx(expected, abs=0.1)


def test_doppler_wraps_beyond_the_top_speed():
    points, _ = seen(gliding(velocity=(0, 2.5), frames=8), doppler_step_mps=0.25, max_speed_mps=2)
    assert -2 <= points[:, 3].min() <= points[:, 3].max() < 2
    on_circle = np.average(np.exp(1j * np.pi * points[:, 3] / 2), weights=points[:, 4])
    assert 2 * np.angle(on_circle) / np.pi == pytest.approx(2.5 - 4, abs=0.2)


def test_points_lie_in_cells_with_one_in_each():
    radar = Radar(range_step_m=0.05, doppler_step_mps=0.2, max_points=40, clutter_points=5)
    points, frames = seen(gliding(velocity=(0.5, 0.5)), radar)
    assert np.bincount(frames).max() == 40
    ahead = points[:, 1] > 0
    points, frames = points[ahead], frames[ahead]
    cells = np.column_stack(
        [frames, ranges(points) / 0.05, points[:, 3] / 0.2, 32 * points[:, 0] / ranges(points)]
    )
    np.testing.assert_allclose(cells, cells.round(), atol=1e-3)
    assert len(np.unique(cells[:, :3].round(), axis=0)) == len(cells)


def test_clutter_removal_loses_a_still_person():
    removed, kept = (len(seen(gliding(), clutter_removal=flag)[0]) for flag in (True, False))
    assert removed < 20 * 5 < 20 * 30 < kept


def test_echoes_fade_with_range_and_end_with_the_view():
    near, far = (seen(gliding((0, y), (0, 0.2)))[0] for y in (2, 5))
    assert np.percentile(near[:, 4], 90) > 2 * np.percentile(far[:, 4], 90)
    assert ranges(far).min() > 4.5
    assert not len(seen(gliding((0, 5), (0, 0.2)), max_range_m=4)[0])
    assert not len(seen(gliding((3, 0.5), (0.3, 0)))[0])


def test_a_radar_without_elevation_gives_a_flat_cloud():
    points, _ = seen(gliding(velocity=(0, 0.5)), Radar(has_elevation=False))
    assert len(points) > 200
    assert not points[:, 2].any()


def left_forearm_amplitude(elbow, wrist):
    joints = gliding()
    joints[:, 18], joints[:, 20] = elbow, wrist
    joints[:, 16, 0] = 0.2
    moving = np.zeros_like(joints)
    moving[:, [18, 20], 1] = 1  # Marks the forearm's patches by their speed.
    found = patches(joints, moving, SMPL_22, rng())
    return np.median(found.amplitude[found.speed > 0.97])


def test_the_trunk_hides_an_arm_behind_it():
    before, behind = (left_forearm_amplitude((0.05, y, 0), (0.05, y, 0.2)) for y in (2.1, 2.9))
    assert behind < before / 4


def test_a_limb_shines_when_it_is_square_on():
    square_on = left_forearm_amplitude((0, 1.8, 0), (0, 1.8, 0.2))
    slanted = left_forearm_amplitude((0, 1.8, 0), (0, 1.66, 0.14))
    assert slanted < square_on / 2


def test_ghosts_are_farther_and_weaker_than_the_body():
    joints = gliding(velocity=(0, 0.3))
    body, frames = seen(joints, max_points=999)
    both, both_frames = seen(joints, max_points=999, ghost_strength=0.1)
    real = {row.tobytes() for row in body}
    is_ghost = np.array([row.tobytes() not in real for row in both])
    nearest = np.array([ranges(body[frames == f]).min() for f in range(len(joints))])
    farther = ranges(both[is_ghost]) - nearest[both_frames[is_ghost]]
    assert is_ghost.sum() > 100
    assert farther.min() > 0
    assert np.median(farther) > 0.5
    assert np.median(both[is_ghost, 4]) < np.median(body[:, 4])


def test_the_mean_points_on_the_body_can_be_set():
    recording = simulate_activity("walk", 20, replace(CLEAN, body_points=3), MARS_19, seed=0)
    assert recording.lengths.mean() == pytest.approx(3, abs=0.3)


def test_a_tilted_radar_gives_points_and_labels_in_its_own_frame():
    radar = replace(CLEAN, mounting=Mounting(2, 15), frame_rate=18)
    recording = simulate_activity("walk", 5, radar, MARS_19, seed=0)
    assert (len(recording), recording.mounting) == (90, radar.mounting)
    joints = recording.poses.joints[:, 0]
    heights = 2 + joints[..., 2] * np.cos(np.radians(15)) - joints[..., 1] * np.sin(np.radians(15))
    np.testing.assert_allclose(heights.min(axis=1), 0, atol=0.01)
    offsets = recording.points[:, :3] - np.repeat(joints[:, 1], recording.lengths, axis=0)
    assert np.linalg.norm(np.median(offsets, axis=0)) < 0.25


def test_both_skeletons_give_much_the_same_cloud():
    joints = perform(Physique.draw(rng()), "squat", 150, rng()) + np.array([0, 2.5, -0.95])
    smpl, mars = (
        np.concatenate(observe(in_skeleton(joints, s), s, 30, rng(), CLEAN))
        for s in (SMPL_22, MARS_19)
    )
    assert len(mars) == pytest.approx(len(smpl), rel=0.1)
    np.testing.assert_allclose(*(np.median(c[:, :3], axis=0) for c in (smpl, mars)), atol=0.06)


def test_a_cfg_changes_only_what_it_states():
    config = TiConfig(frame_rate=20, clutter_removal=False, mounting=Mounting(2, 15))
    expected = Radar(frame_rate=20, clutter_removal=False, mounting=Mounting(2, 15))
    assert Radar.from_cfg(config) == expected
    with pytest.raises(InputError, match="range_step_m must be positive"):
        Radar.from_cfg(TiConfig(range_step_m=0))
