import numpy as np
import pytest

from data_pipeline.mounting import LEVEL_HEIGHT_M, Mounting
from data_pipeline.records import TI_CHANNELS
from data_pipeline.tracking.clouds import Clouds
from data_pipeline.tracking.floor import STANDING_M
from data_pipeline.tracking.scene import Scene
from data_pipeline.tracking.steps import SceneSteps


def watch(mounting, middle, seconds, given=None):
    """`middle` gives the place of someone's cloud in the room, at each time."""
    rng, scene = np.random.default_rng(0), Scene(TI_CHANNELS, given, SceneSteps(True, True))
    for time_s in np.arange(10 * seconds) / 10:
        xyz = rng.normal(middle(time_s), (0.15, 0.1, 0.35), (20, 3))
        xyz[:2, 2] -= 3  # Ghosts under the floor.
        points = np.column_stack([mounting.to_sensor(xyz), rng.normal(0, 0.5, 20), np.ones(20)])
        view = scene.view(Clouds.of([points.astype("f")]), [time_s])
    return scene, view


def walker(time_s):
    return 0, 3.5 + 1.5 * np.sin(time_s / 1.5), STANDING_M


@pytest.mark.parametrize(
    "mounting", [Mounting(0.7), Mounting(1.5), Mounting(2, 15), Mounting(2.5, 28)]
)
def test_a_walker_gives_the_height_and_the_tilt(mounting):
    scene, view = watch(mounting, walker, 20)
    [track] = view.tracks
    assert view.knows_floor == [True]
    assert scene.mounting.tilt_degrees == pytest.approx(mounting.tilt_degrees, abs=3.5)
    assert scene.mounting.height_m == pytest.approx(mounting.height_m, abs=0.2)
    heights = track.points[:, 2] + LEVEL_HEIGHT_M
    assert np.median(heights) == pytest.approx(STANDING_M, abs=0.25)
    assert len(heights) == 18


def test_someone_on_the_spot_gives_a_height_that_is_not_sure():
    scene, view = watch(Mounting(1.4), lambda t: (0, 2, STANDING_M), 5)
    assert scene.mounting == Mounting(pytest.approx(1.4, abs=0.08))
    assert view.hints.tolist() == [[0, 0, 0]]


def test_the_floor_stays_where_it_is_while_someone_sits_for_minutes():
    scene, _ = watch(Mounting(1.4), lambda t: (0, 2, STANDING_M - 0.4 * (t > 8)), 150)
    assert scene.mounting.height_m == pytest.approx(1.4, abs=0.1)


def test_someone_first_seen_seated_corrects_it_by_standing_up():
    scene, _ = watch(Mounting(1.4), lambda t: (0, 2, STANDING_M - 0.4 * (t < 5)), 40)
    assert scene.mounting.height_m == pytest.approx(1.4, abs=0.1)


def test_a_given_mounting_wins_even_if_it_is_wrong():
    scene, view = watch(Mounting(2, 15), walker, 10, given=Mounting(1.5, 7.5))
    assert scene.mounting == Mounting(1.5, 7.5)
    assert view.hints.tolist() == [[1, 1, 0.5]]
