from dataclasses import replace

import numpy as np
import pytest

from data_pipeline.camera.depth import estimate_radar_boxes
from data_pipeline.errors import InputError
from data_pipeline.heatmaps import geometry
from data_pipeline.heatmaps.geometry import VIEWS
from data_pipeline.heatmaps.mmvr_files import read_frame
from data_pipeline.preparation import write_store
from data_pipeline.simulate.body import Physique, rotation
from data_pipeline.simulate.heatmaps.labels import Labeller
from data_pipeline.simulate.heatmaps.maps import MapRenderer
from data_pipeline.simulate.heatmaps.paths import moving_reflectors
from data_pipeline.simulate.heatmaps.people import Actor
from data_pipeline.simulate.heatmaps.rig import RADAR_AT, Reflectors
from data_pipeline.simulate.heatmaps.scenes import RoomScene, simulate_rooms
from data_pipeline.simulate.motion import perform
from data_pipeline.store.heatmaps import HeatmapStore
from tests.support import w2b

NOTHING = Reflectors(np.zeros((0, 3)), np.zeros(0), np.zeros(0))
DESK = np.array([[(-0.3, 2.0, -1.1), (1.3, 2.6, -0.35)]])


def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def scenes():
    return [RoomScene((seed,), frames=3) for seed in range(16)]


@pytest.fixture
def room(scenes):
    walls = np.array([(-2, 0, -1.1), (2.5, 7.5, 1.6)])
    return replace(scenes[0].room, walls=walls, furniture=DESK[:0], mirrors=np.zeros(4))


def standing(right, ahead, turn=0.0):
    joints = perform(Physique.draw(rng()), "turn", 2, rng())[:1]
    joints = joints @ rotation("z", np.array(turn)).T + np.array([right, ahead, -1.1])
    return Actor("turn", joints, 0 * joints, 1.0)


@pytest.mark.parametrize(
    ("view", "place", "cell"),
    [("horizontal", (1.5, 4, -0.2), (128, 64)), ("vertical", (0.05, 3, 0.5), (160, 64))],
)
def test_a_reflector_is_drawn_where_mmvr_would_have_it(view, place, cell):
    one = Reflectors(np.array([place]) - RADAR_AT, np.array([0.7]), np.ones(1))
    drawn = MapRenderer(view, NOTHING).render(one, rng())
    peak = np.unravel_index(np.nanargmax(drawn), drawn.shape)
    assert abs(np.add(peak, 0.5) - cell).max() <= 1


def test_the_maps_have_the_real_frames_corner_and_range(scenes, real_data):
    real = np.log(read_frame(real_data / "mmvr_frame", 383).maps)
    logs = np.log([scene.maps(0) for scene in scenes])
    assert (np.isnan(logs) == np.isnan(real)).all()
    theirs, ours = (np.nanpercentile(v, [1, 50, 99, 100], axis=(-2, -1)) for v in (real, logs))
    assert abs(np.median(ours, axis=1) - theirs).max() < 0.7


def test_labels_agree_with_each_other_and_with_the_maps(scenes):
    overlaps, depth_errors = [], []
    for scene in scenes:
        people = scene.people(1)
        for box, keypoints, mask in zip(people.boxes, people.keypoints, people.masks, strict=True):
            places = np.argwhere(mask)[:, ::-1]
            assert box.tolist() == [*places.min(axis=0), *(places.max(axis=0) + 1)]
            x, y = keypoints[keypoints[:, 2] > 0.5, :2].astype(int).T
            assert mask[y, x].all()
        assert people.masks.sum(axis=0).max() <= 1
        box_3d = geometry.to_box_3d(people.horizontal_boxes, people.vertical_boxes)
        overlaps += geometry.box_iou(geometry.to_image_box(box_3d), people.boxes).tolist()
        found = estimate_radar_boxes(people.boxes, np.stack([scene.maps(i)[0] for i in range(3)]))
        depth_errors += abs((found[0] - people.horizontal_boxes)[:, 1::2].mean(axis=1)).tolist()

    assert len(overlaps) >= 0.9 * sum(len(scene.actors) for scene in scenes)
    assert {len(scene.actors) for scene in scenes} >= {1, 2, 3}
    assert np.median(overlaps) > 0.5
    assert np.percentile(depth_errors, 90) * geometry.ROW_M < 0.3


def test_the_camera_labels_only_what_it_sees(room):
    def labels(room, *actors):
        return Labeller(room, actors).people(0, rng())

    facing = labels(room, standing(0.5, 3))
    assert (facing.keypoints[..., 2] > 0.5).all()
    assert facing.keypoints[0, 5, 0] > facing.keypoints[0, 6, 0]  # Their left is on our right.
    away = labels(room, standing(0.5, 3, np.pi))
    assert (away.keypoints[0, :, 2] > 0.5).tolist() == [False] * 3 + [True] * 14
    at_desk = labels(replace(room, furniture=DESK), standing(0.5, 3))
    assert (at_desk.keypoints[0, :, 2] > 0.5).tolist() == [True] * 13 + [False] * 4
    assert at_desk.boxes[0, 3] < facing.boxes[0, 3] - 50
    hidden = labels(room, standing(0.75, 4.5), standing(0.5, 3))
    np.testing.assert_array_equal(hidden.masks, facing.masks)


def test_walls_make_ghosts_and_furniture_makes_shadows(room):
    def level(room, right, ahead):
        moving = moving_reflectors(room, [standing(1.5, 3)], 1, rng()).select(0)
        drawn = MapRenderer("horizontal", NOTHING).render(moving, rng())
        across, depth = geometry.cell_centres("horizontal")
        return drawn[np.hypot(across - right, depth - ahead) < 0.3].max()

    mirrored = replace(room, mirrors=np.array([0, 0.7, 0, 0]))
    assert level(mirrored, 3.5, 3) > 3 * level(room, 3.5, 3)
    screened = replace(room, furniture=np.array([[(0, 2, -1.1), (2, 2.1, 1.5)]]))
    assert level(screened, 1.5, 3) == pytest.approx(0.4 * level(room, 1.5, 3), rel=0.1)


def test_data_is_repeatable_movable_and_split_by_room(tmp_path):
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        write_store(simulate_rooms(8, seed, clip_frames=2), tmp_path / name, "simulated")
    (tmp_path / "a").rename(tmp_path / "moved")
    moved, same, other = (HeatmapStore(tmp_path / name) for name in ("moved", "b", "c"))

    assert moved.manifest.fingerprint == same.manifest.fingerprint != other.manifest.fingerprint
    assert moved.manifest.simulated
    assert moved.manifest.split_sizes() == {
        "unseen_rooms": {"train": 4, "validation": 2, "test": 2}
    }
    rooms = np.corrcoef([np.log(moved.maps(position)[0]).ravel() for position in range(8)])
    assert ((rooms > 0.8) == np.kron(np.eye(4), np.ones((2, 2)))).all()
    on_disk = read_frame(moved.source / "test/00000", 1)
    np.testing.assert_equal(on_disk.people.arrays(), moved.people(7).arrays())


def test_adc_samples_give_the_same_maps_through_the_signal_chain(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert w2b("simulate --task heatmap --adc 1 --seed 3 --out raw") == 0
    for next_step in capsys.readouterr().out.splitlines()[1:]:
        assert w2b(next_step.removeprefix("  w2b ")) == 0

    scene, (_, maps, people) = (
        RoomScene((3,), 1, people=2),
        HeatmapStore(tmp_path / "DATA").frame(0),
    )
    for view, slow, fast in zip(VIEWS, np.log(maps), np.log(scene.maps(0)), strict=True):
        slow, fast = slow[:253], fast[:253]
        assert np.corrcoef(slow.ravel(), fast.ravel())[0, 1] > 0.88, view
        assert abs(np.mean(slow - fast)) < 0.05
        assert np.sqrt(np.mean((slow - fast)[fast > 17.5] ** 2)) < 0.2
    for name, values in scene.people(0).arrays().items():
        np.testing.assert_allclose(getattr(people, name), values, atol=1e-3)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--task heatmap --skeleton smpl22", "--skeleton does not apply"),
        ("--adc 2", "--adc does not apply"),
        ("--task heatmap --adc 0", "--adc takes 1 to"),
        ("--task heatmap --minutes 60000", "would take 15,660.0 GB"),
    ],
)
def test_bad_flags_are_refused_at_once(tmp_path, capsys, flags, message):
    assert w2b(f"simulate {flags} --out {tmp_path}/data") != 0
    assert message in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_a_stopped_simulation_leaves_no_stray_clips(tmp_path):
    longer = simulate_rooms(4, clip_frames=1)
    with pytest.raises(InputError, match="same name"):
        write_store(
            replace(longer, recordings=longer.recordings[:2] * 2), tmp_path / "data", "simulated"
        )

    write_store(simulate_rooms(3, clip_frames=1), tmp_path / "data", "simulated")

    clips = sorted(path.parent.name for path in tmp_path.glob("data/frames/*/*"))
    assert clips == ["test", "train", "validation"]
