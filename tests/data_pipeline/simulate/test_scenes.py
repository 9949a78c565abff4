import pickle

import numpy as np
import pytest

from data_pipeline.errors import InputError
from data_pipeline.records import Poses, Recording
from data_pipeline.simulate.body import RATE, Physique
from data_pipeline.simulate.dataset import simulate_dataset
from data_pipeline.simulate.motion import perform
from data_pipeline.simulate.scenes import simulate_activity, simulate_scenes
from data_pipeline.simulate.settings import Radar
from data_pipeline.skeletons import MARS_19, SMPL_22


def clip(seed, samples):
    rng = np.random.default_rng(seed)
    poses = Poses.of_one_person(perform(Physique.draw(rng), "walk", samples, rng), SMPL_22)
    return Recording.of_motion(f"clip{seed}", poses, RATE)


@pytest.fixture(scope="module")
def clips():
    return [clip(seed, 60 + 50 * seed) for seed in range(10)]


def test_subsets_share_no_person_and_no_clip(clips):
    dataset = simulate_scenes([*clips, clip(10, 9)], 60, Radar(), MARS_19, seed=0)
    assert dataset.simulated
    assert "Left out 1 clips" in dataset.notes[0]
    sources = {p.name: p.read.args[0] for p in dataset.recordings}
    subsets = dataset.splits["cross_subject"].values()
    frames = [sum(piece.stop for piece in pieces) for pieces in subsets]
    np.testing.assert_allclose(frames, (28800, 3600, 3600), atol=200)
    assert len({name.split("/")[0] for name in sources}) == len(dataset.recordings)
    played = [[p for p in pieces if p.recording.endswith("/clip")] for pieces in subsets]
    names = [{sources[p.recording].name for p in pieces} for pieces in played]
    assert [len(group) for group in names] == [8, 1, 1]
    assert len(set.union(*names)) == 10
    assert sum(p.stop for p in played[0]) / frames[0] == pytest.approx(0.4, abs=0.02)
    assert min(p.stop for p in played[0]) >= 50


@pytest.mark.parametrize("frame_rate", [4, 18.18])
def test_recordings_are_as_planned_and_in_view(clips, frame_rate):
    dataset = simulate_scenes(clips, 3, Radar(frame_rate=frame_rate), MARS_19, seed=1)
    stops = {p.recording: p.stop for ps in dataset.splits["cross_subject"].values() for p in ps}
    recordings = [pickle.loads(pickle.dumps(pending)).read() for pending in dataset.recordings]
    assert {r.name: len(r) for r in recordings} == stops
    x, y, _ = np.concatenate([r.poses.joints[:, 0, 0] for r in recordings]).T
    assert 0.9 < np.hypot(x, y).min() < 2 < 4 < np.hypot(x, y).max() < 6.1
    assert 25 < np.degrees(abs(np.arctan2(x, y))).max() < 60


def test_the_seed_decides_everything():
    first, again, other = (simulate_activity("sit", 3, Radar(), SMPL_22, s) for s in (1, 1, 2))
    np.testing.assert_array_equal(first.points, again.points)
    np.testing.assert_array_equal(first.poses.joints, again.poses.joints)
    assert abs(first.poses.joints - other.poses.joints).max() > 0.1


def test_no_time_is_refused():
    with pytest.raises(InputError, match="minutes"):
        simulate_scenes([], 0, Radar(), MARS_19, seed=0)
    with pytest.raises(InputError, match="seconds"):
        simulate_activity("walk", -1, Radar(), MARS_19, seed=0)


def test_the_demo_has_points_in_every_frame():
    recordings = simulate_dataset(people=3, frames=30).recordings
    assert {len(r) for r in recordings} == {30}
    assert min(r.lengths.min() for r in recordings) > 10
