"""A file is taken a block of frames at a time, and a stream a frame at a time."""

import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import w2b_tf
from data_pipeline.captures import point_csv
from data_pipeline.channels import Channels
from data_pipeline.io import spool
from data_pipeline.mounting import Mounting
from data_pipeline.simulate.scenes import simulate_activity
from data_pipeline.simulate.settings import Radar
from data_pipeline.skeletons import MARS_19
from data_pipeline.tracking.clouds import BLOCK_SLOTS, blocks
from tests.support import posed, w2b
from tests.support.recordings import moved, overlaid
from w2b_tf.inference.outputs import context
from w2b_tf.inference.outputs.formats import write_poses


def centred(activity, seed):
    scene = replace(simulate_activity(activity, 12, Radar(), MARS_19, seed), mounting=None)
    x, y, _ = scene.poses.joints[0, 0, 0]
    return moved(scene, -x, 2.5 - y)


ALONE = centred("squat", 1)


@pytest.fixture(scope="module")
def eventful():
    """Two people, who keep still for a while. The clock then jumps on, and later back."""
    both = overlaid(ALONE, centred("box", 2), 2, 0)
    clouds = [f.points[: 0 if 40 <= i < 52 else None] for i, f in enumerate(both)]
    steps = np.arange(len(both))
    return replace(
        both,
        points=np.concatenate(clouds),
        lengths=np.array([len(cloud) for cloud in clouds]),
        time_s=both.time_s + 1000 * (steps >= 75) - 20 * (steps >= 100),
    )


def plain(people):
    return [
        p._replace(joints=p.joints.tolist(), radius=np.array(p.radius).tolist()) for p in people
    ]


@pytest.mark.parametrize("block", [37, 512])
@pytest.mark.parametrize("kind", ["shipped", "mounted", "no doppler", "windows"])
def test_a_file_gives_exactly_the_people_of_a_stream(eventful, kind, block, request):
    estimator = w2b_tf.load(request.getfixturevalue("exported") if kind == "windows" else None)
    estimator._block_frames = block
    if kind == "no doppler":
        eventful = replace(eventful, points=eventful.points * np.float32([1, 1, 1, 0, 1]))
    mounting = Mounting(1.1, 4) if kind == "mounted" else None
    at_once = [plain(p) for _, p in estimator.predict(replace(eventful, mounting=mounting))]
    estimator.reset(10, Channels(eventful.channels, eventful.intensity), mounting, as_is=True)
    assert at_once == [plain(estimator.step(f.points, f.time_s)) for f in eventful]
    ids = {person.id for people in at_once for person in people}
    assert len(ids) >= (1 if kind == "windows" else 4)


def test_the_shipped_model_takes_many_frames_at_once():
    assert sorted(w2b_tf.load().runtime._networks) == [1, 16]


def test_a_huge_frame_gets_a_block_of_its_own():
    frames = [posed.frame(i, np.ones((BLOCK_SLOTS if i == 3 else 9, 5))) for i in range(9)]
    assert [len(block) for block in blocks(iter(frames), 4)] == [3, 1, 4, 1]


def hold_at_most(rows, monkeypatch):
    monkeypatch.setattr(context, "ROWS_AT_ONCE", rows)
    monkeypatch.setattr(spool, "BLOCK_ROWS", rows)
    monkeypatch.setattr(spool, "HELD_BYTES", 500 * rows)


def written(folder, suffix, count):
    people = [posed.person(0), posed.person(1, at=(2, 3, 0))]
    frames = ((posed.frame(i), people[: i % 3]) for i in range(count))
    asked = context.Context(posed.card(), 20.0, angles=True)
    return write_poses(folder / f"poses{suffix}", asked, frames).files


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".npz", ".trc"])
def test_a_writer_gives_the_same_files_however_many_rows_it_holds(tmp_path, monkeypatch, suffix):
    whole = [path.read_bytes() for path in written(tmp_path / "a", suffix, 20)]
    hold_at_most(4, monkeypatch)
    assert [path.read_bytes() for path in written(tmp_path / "b", suffix, 20)] == whole


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".npz", ".trc"])
def test_a_writers_memory_stays_level(tmp_path, monkeypatch, suffix):
    hold_at_most(50, monkeypatch)
    peaks = []
    for count in (200, 200, 1000):
        tracemalloc.start()
        written(tmp_path, suffix, count)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


@pytest.mark.parametrize("flags", ["", "--height 2 --tilt 15"])
def test_room_coordinates_have_the_floor_at_zero(tmp_path, flags):
    mounting, points = Mounting(2, 15 * bool(flags)), ALONE.points.copy()
    points[:, :3] = mounting.to_sensor(Mounting(0.95).to_room(points[:, :3]))
    point_csv.write(tmp_path / "a.csv", replace(ALONE, points=points))
    assert w2b(f"predict {tmp_path}/a.csv --out {tmp_path}/a.npz --room {flags}") == 0
    joints = np.load(tmp_path / "a.npz")["joints"][20:]
    assert np.median(joints[..., 2].min(axis=1)) == pytest.approx(0, abs=0.12)
    assert np.median(joints[:, 0, :2], axis=0) == pytest.approx((0, 2.5), abs=0.25)

    for name, room in (("b", ""), ("c", "--room")):  # A TRC is on the floor with it or without.
        assert w2b(f"predict {tmp_path}/a.csv --out {tmp_path}/{name}/a.trc {room} {flags}") == 0
    assert (tmp_path / "b/a.trc").read_text() == (tmp_path / "c/a.trc").read_text()


def test_room_coordinates_are_refused_where_the_floor_is_unknown(exported, tmp_path, capsys):
    point_csv.write(tmp_path / "a.csv", ALONE)
    line = f"predict {tmp_path}/a.csv --out {tmp_path}/b.csv --model {exported} --room"
    assert w2b(line) == 1
    assert "Give --height" in capsys.readouterr().err
    assert w2b(f"{line} --height 1") == 0


def test_by_default_predict_is_quiet_and_imports_nothing_heavy(tmp_path):
    point_csv.write(tmp_path / "a.csv", ALONE)
    script = (
        "import sys; from w2b_tf.cli.main import run; run('predict a.csv --out b.csv'.split());"
        "print({'tensorflow', 'keras', 'scipy', 'matplotlib'} & {*sys.modules})"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, cwd=tmp_path)
    assert (done.stdout.splitlines()[-1], done.stderr) == (b"set()", b"")
