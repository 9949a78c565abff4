"""A long capture is read a block at a time. With small blocks, a short one stands in for it."""

import struct
import tracemalloc

import numpy as np
import pytest
from rosbags import rosbag1

import data_pipeline
from data_pipeline.captures import hex_text
from data_pipeline.captures.formats import open_capture
from data_pipeline.captures.ros1_reader import ChunkwiseReader
from data_pipeline.errors import InputError
from data_pipeline.formats import read_and_describe
from data_pipeline.io import spool, text
from data_pipeline.options import Options
from data_pipeline.records import TI_CHANNELS, Recording
from data_pipeline.store import summary
from tests.support import wire
from tests.support.long_captures import FORMATS, RATE, write_repeated


def clouds_of(lengths):
    rng, numbers = np.random.default_rng(0), np.arange(len(lengths))
    points = rng.normal((0, 2, 0, 0, 20), (0.2, 0.2, 0.4, 0.3, 3), (sum(lengths), 5))
    points = np.c_[points[:, :4].round(3), points[:, 4].round(1)].astype(np.float32)
    return Recording(
        "", points, np.array(lengths), numbers, numbers / RATE, TI_CHANNELS, RATE, "db"
    )


SOURCE = clouds_of([3, 9, 1, 30, 5] * 8)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(spool, "BLOCK_ROWS", 23)
    monkeypatch.setattr(spool, "HELD_BYTES", 0)
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 700)


def assert_is_source(recording):
    assert isinstance(recording.points, spool.LongArray)
    for found, frame in zip(recording, SOURCE, strict=True):
        assert found.time_s == pytest.approx(frame.time_s, abs=1e-5)
        np.testing.assert_allclose(found.points, frame.points, atol=1e-6)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("name", FORMATS)
def test_each_format(tmp_path, name):
    path = write_repeated(tmp_path, name, len(SOURCE) / RATE, SOURCE)
    assert_is_source(recording := read_and_describe(path, Options()))
    assert not recording.losses
    np.testing.assert_allclose(recording.extent, np.sort(SOURCE.points, 0)[[0, -1], :3])
    assert isinstance(data_pipeline.read(path).points, np.ndarray)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    ("name", "change", "losses"),
    [
        ("csv", lambda rows: rows[192:] + rows[:192], {}),
        ("csv", lambda rows: sorted(rows, key=lambda row: row.split(",")[0]), {}),
        ("csv", lambda rows: rows[:192] + rows[96:], {"repeated frames": 10}),
        ("csv", lambda rows: rows[:3] + rows, {"repeated points": 3}),
        ("csv", lambda rows: [*rows[:99], "\n", "# A remark\n", *rows[99:]], {}),
        ("csv", lambda rows: [row.replace("\n", ",\r\n") for row in rows], {}),
        ("csv", lambda rows: [row.replace(",3,", ',"3' + "\n" * 999 + '",') for row in rows], {}),
        ("hex", lambda rows: [*rows[:9], f"\x1b[32m{rows[9][:-1]}\x1b[0m\n", *rows[10:]], {}),
        ("hex", lambda rows: rows[:20] + rows[10:], {"repeated frames": 10}),
        ("radhar", lambda rows: rows[: 16 * 192] + rows[16 * 96 - 1 :], {"repeated messages": 96}),
    ],
)
def test_what_is_mended(tmp_path, name, change, losses):
    path = write_repeated(tmp_path, name, len(SOURCE) / RATE, SOURCE)
    lines, titles = path.read_text().splitlines(keepends=True), int(name == "csv")
    path.write_text("".join(lines[:titles] + change(lines[titles:])), newline="")
    recording = open_capture(path, Options())
    assert recording.losses == losses
    by_x = (np.sort(np.asarray(own.points)[:, 0]) for own in (recording, SOURCE))
    np.testing.assert_allclose(*by_x, atol=1e-6)
    assert recording.lengths.tolist() == SOURCE.lengths.tolist()


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    ("name", "line", "written"),
    [
        ("csv", 300, "9,1,0,a,0,0,0,0\n"),
        ("csv", 300, "9.5,1,0,2,0,0,0,0\n"),
        ("radhar", 808, "x: a\n"),
    ],
)
def test_a_fault_in_a_later_block_is_named_by_its_line(tmp_path, name, line, written):
    path = write_repeated(tmp_path, name, len(SOURCE) / RATE, SOURCE)
    lines = path.read_text().splitlines(keepends=True)
    path.write_text(
        "".join([*lines[:50], "\n", *lines[50 : line - 2], written, *lines[line - 1 :]])
    )
    with pytest.raises(InputError, match=f"line {line}: "):
        data_pipeline.read(path)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("between", ["", " ", ",0x", "\\x"])
def test_hex_on_one_endless_line(tmp_path, monkeypatch, between):
    for module in (text, hex_text):
        monkeypatch.setattr(module, "LONGEST_LINE", 101)
    data = b"".join(wire.floats(number, points) for number, _, points in SOURCE)
    (tmp_path / "a.txt").write_text("".join(f"{between}{byte:02x}" for byte in data))
    assert_is_source(open_capture(tmp_path / "a.txt", Options()))


@pytest.mark.usefixtures("small_blocks")
def test_tracks_stay_with_their_frames(tmp_path):
    def packet(number):
        tracks = (struct.pack("<I2f100x", i, number, i) for i in range(number % 3))
        return wire.packet(number, [(1010, b"".join(tracks))])

    (tmp_path / "a.dat").write_bytes(b"".join(map(packet, [*range(40, 80), *range(40)])))
    frames = list(open_capture(tmp_path / "a.dat", Options()))
    assert [frame.number for frame in frames] == list(range(80))
    for frame in frames:
        expected = [[frame.number, i] for i in range(frame.number % 3)] or None
        assert (None if frame.tracks is None else frame.tracks.tolist()) == expected


def test_a_bag_in_many_chunks_gives_the_librarys_messages(tmp_path):
    with rosbag1.Writer(path := tmp_path / "a.bag") as bag:
        bag.chunk_threshold = 300
        kind = {"msgtype": "std_msgs/msg/Int8", "msgdef": "int8 data", "md5sum": "0" * 32}
        topics = [bag.add_connection(name, **kind) for name in ("/a", "/b")]
        for i in range(100):
            bag.write(topics[i // 20 % 2], 1000 + 10 * i - 95 * (i % 17 == 0), bytes([i]))

    def read(reader):
        with reader:
            assert len(reader.chunk_infos) > 10
            own = [(c.msgcount, list(reader.messages([c]))) for c in reader.connections]
        return [(count, [message[1:] for message in messages]) for count, messages in own]

    assert read(ChunkwiseReader(path)) == read(rosbag1.Reader(path))


@pytest.mark.parametrize("name", ["packets", "w2b", "csv"])
def test_memory_does_not_grow_with_the_points(tmp_path, name):
    def peak_bytes(frames):
        path = write_repeated(tmp_path, name, frames / RATE, clouds_of([100] * 50))
        tracemalloc.start()
        try:
            recording = read_and_describe(path, Options(as_is=True))
            assert summary.of_recording(recording)["points"] == sum(
                len(f.points) for f in recording
            )
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak_bytes(3600) - peak_bytes(1200) < 2400 * 100 * 4  # Under a number for each point.
