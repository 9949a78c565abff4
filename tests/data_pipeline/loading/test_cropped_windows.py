from dataclasses import replace

import numpy as np
import pytest

from data_pipeline.channels import Channels
from data_pipeline.datasets import mmbody
from data_pipeline.loading.cropped_windows import AuthorsWindows, TrackedWindows
from data_pipeline.loading.examples import Source
from data_pipeline.options import Options
from data_pipeline.preparation import write_store
from data_pipeline.records import XYZ, Dataset, Piece
from data_pipeline.store.points import Store
from data_pipeline.windows import Window
from tests.support import miniatures


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    """In each frame, 120 points on a person and then 200 of clutter."""
    source = miniatures.mmbody(tmp_path_factory.mktemp("mmbody"))
    return mmbody.read(source, Options()).recordings[0].read()


def load(kind, recording, folder):
    write_store(Dataset([recording]), folder, "test")
    source = Source(Store(folder), [Piece(recording.name, 0, len(recording))])
    return kind([source], Window(3, 5), Channels(XYZ, None), True).load(np.arange(len(recording)))


def clouds(batch, row):
    pairs = zip(batch["points"][row], batch["lengths"][row], strict=True)
    return [cloud[:length].tolist() for cloud, length in pairs if length]


@pytest.mark.parametrize(("frame", "seen"), [(0, [0, 1, 2]), (5, [4, 5, 6]), (15, [14, 15])])
def test_the_authors_windows_are_centred_and_cut_round_the_true_pelvis(room, tmp_path, frame, seen):
    pelvis, frames = room.poses.joints[frame, 0, 0], list(room)
    expected = [
        [point for point in frames[i].points[:, :3].tolist() if max(abs(point - pelvis)) <= 1]
        for i in seen
    ]
    batch = load(AuthorsWindows, room, tmp_path / "data")
    assert clouds(batch, frame) == expected
    np.testing.assert_array_equal(batch["joints"][frame, 0], pelvis)


def test_tracked_windows_keep_the_person_and_drop_the_room(room, tmp_path):
    batch = load(TrackedWindows, room, tmp_path / "data")
    for frame in range(3, len(room)):
        assert clouds(batch, frame)[-1] == list(room)[frame].points[:120, :3].tolist()


def test_tracked_windows_use_no_label_and_no_later_frame(room, tmp_path):
    points = room.points.copy()
    points[room.lengths[:9].sum() :, 0] += 0.4
    other = replace(room, points=points, poses=replace(room.poses, joints=room.poses.joints + 3))
    first, second = (load(TrackedWindows, r, tmp_path / n) for r, n in ((room, "a"), (other, "b")))
    assert [clouds(first, i) == clouds(second, i) for i in range(10)] == [True] * 9 + [False]
