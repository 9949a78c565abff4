"""The recording format, against files written here from its description in docs/live.md."""

import errno
import json
import os
import struct
import threading
import zlib

import numpy as np
import pytest

import data_pipeline
from data_pipeline.captures.recorded_file import Chunk, Setup, Writer
from data_pipeline.errors import InputError
from data_pipeline.mounting import Mounting
from tests.support import w2b
from tests.support.wire import CFG, floats

MOUNTING = {"height_m": 2.0, "tilt_degrees": 15.0, "azimuth_degrees": 0.0}
SETUP = {"board": "xWR18xx (SDK 3.6)", "cfg_name": "a.cfg", "cfg": CFG, "mounting": MOUNTING}
EPOCH, PERIOD = 1.8e9, 0.05


def block(host_s, data):
    checked = struct.pack("<dI", EPOCH + host_s, len(data)) + data
    return b"\xabW2B" + struct.pack("<I", zlib.crc32(checked)) + checked


def head(version=1, **changes):
    setup = json.dumps(SETUP | changes, separators=(",", ":")).encode()
    return b"w2b recording %d\n" % version + block(0, setup) + block(0, b"")


def frame(number, **header):
    return floats(number, [[number % 100, 2, 0, 0.5, 12]], **header)


BLOCKS = [block(i * PERIOD, frame(i)) for i in range(8)]


@pytest.fixture
def read(tmp_path):
    def read(*parts):
        (tmp_path / "a.w2b").write_bytes(b"".join(parts))
        return data_pipeline.read(tmp_path / "a.w2b")

    return read


def writer_at(path, overwrite=False):
    return Writer(path, Setup(**SETUP | {"mounting": Mounting(**MOUNTING)}), overwrite)


def test_the_writer_writes_what_is_described(tmp_path):
    writer = writer_at(tmp_path / "new" / "a.w2b")
    for chunk in [Chunk(EPOCH, b""), *(Chunk(EPOCH + i * PERIOD, frame(i)) for i in range(8))]:
        writer.write(chunk)
    writer.close()
    assert writer.path.read_bytes() == b"".join([head(), *BLOCKS])
    with pytest.raises(InputError, match="File exists"):  # It may appear after the first check.
        writer_at(writer.path).write(Chunk(EPOCH, b""))


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_file_is_overwritten_only_once_its_writer_has_closed_it(tmp_path, overwrite):
    first = writer_at(path := tmp_path / "a.w2b", overwrite)
    first.write(Chunk(EPOCH, b""))
    with pytest.raises(InputError, match="another w2b is recording to it"):
        writer_at(path, overwrite=True).write(Chunk(EPOCH + 1, b""))
    first.write(Chunk(EPOCH, frame(0)))
    first.close()
    assert path.read_bytes() == head() + BLOCKS[0]
    second = writer_at(path, overwrite=True)
    second.write(Chunk(EPOCH, b""))
    second.close()
    assert path.read_bytes() == head()


def test_what_is_written_reaches_the_disk_with_no_further_write(tmp_path, monkeypatch):
    writer, synced = writer_at(tmp_path / "a.w2b"), threading.Event()

    def fsync(descriptor):
        if os.path.samestat(os.fstat(descriptor), writer.path.stat()):
            assert writer.path.read_bytes() == head()
            synced.set()

    monkeypatch.setattr(os, "fsync", fsync)
    writer.write(Chunk(EPOCH, b""))
    assert synced.wait(60)
    writer.close()


def test_a_full_disk_is_named(tmp_path, monkeypatch):
    def fsync(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    (writer := writer_at(tmp_path / "a.w2b")).write(Chunk(EPOCH, b""))
    with pytest.raises(InputError, match=r"a\.w2b: .*No space left.*so far can be read"):
        writer.close()


@pytest.mark.parametrize("tail", [b"", bytes(4096)], ids=["cut", "then zeros"])
def test_a_file_cut_at_any_byte_gives_every_whole_frame(read, tail):
    data = b"".join([head(), *BLOCKS])
    ends = len(head()) + np.cumsum([len(block) for block in BLOCKS])
    for size in range(len(data) + 1):
        if whole := int((ends <= size).sum()):
            recording = read(data[:size], tail)
            assert recording.points[:, 0].tolist() == list(range(whole))
            assert ("unfinished" in str(recording.notes)) == bool(tail or size not in ends)
        else:
            with pytest.raises(InputError, match=r"a\.w2b: .*(cut off|before its first whole)"):
                read(data[:size], tail)


def test_a_damaged_byte_costs_only_its_own_block(read):
    for place in range(len(BLOCKS[3])):
        damaged = bytearray(BLOCKS[3])
        damaged[place] ^= 0x10
        recording = read(head(), *BLOCKS[:3], damaged, *BLOCKS[4:])
        assert recording.points[:, 0].tolist() == [0, 1, 2, 4, 5, 6, 7]
        assert recording.losses == {"damaged bytes of the file": len(damaged)}


def test_a_newer_version_is_refused(read):
    with pytest.raises(InputError, match=r"format version 2.*Upgrade"):
        read(head(version=2), *BLOCKS)


@pytest.mark.parametrize(
    ("arrivals", "periods"),
    [
        pytest.param([(5, 0), (6, 0.14), (7, 0.14), (8, 0.15)], [0, 1, 2, 3], id="jitter"),
        pytest.param([(5, 0), (9, 0.21), (209, 10.2)], [0, 4, 204], id="lost frames"),
        pytest.param([(5, 0), (6, 30), (7, 30), (606, 30.05)], [0, 1, 2, 601], id="a paused host"),
        pytest.param([(5, 0), (70000, 0.05), (7, 0.1)], [0, 1, 2], id="a damaged number"),
        pytest.param([(5, 0), (1, 3), (2, 3.06)], [0, 60, 61], id="a reset"),
        pytest.param([(5, 0), (None, 3), (6, 4), (7, 4)], [0, 80, 81], id="stopped and started"),
    ],
)
def test_time_is_the_radars_own_except_across_a_break(read, arrivals, periods):
    blocks = [block(host_s, frame(number) if number else b"") for number, host_s in arrivals]
    np.testing.assert_allclose(read(head(), *blocks).time_s, np.multiply(periods, PERIOD))


def test_subframes_are_joined(read):
    cfg = CFG + "dfeDataOutputMode 3\nadvFrameCfg 2 0 0 1 0\n"
    packets = [frame(n, tail=(1, 2, sub)) for n, sub in [(1, 0), (1, 1), (2, 0), (3, 0), (3, 1)]]
    assert read(head(cfg=cfg), block(0, b"".join(packets))).lengths.tolist() == [2, 1, 2]


def test_inspect_and_prepare_take_a_recording(read, tmp_path, capsys):
    read(head(), *BLOCKS)
    assert w2b(f"inspect {tmp_path}/a.w2b --json") == 0
    found = json.loads(capsys.readouterr().out)
    expected = {"format": "w2b_recording", "frames": 8, "frame_rate": 20, "mounting": MOUNTING}
    assert {key: found[key] for key in expected} == expected
    assert w2b(f"prepare {tmp_path} --format capture --out {tmp_path}/data") == 0
    capsys.readouterr()
    assert w2b(f"inspect {tmp_path}/data --json") == 0
    assert json.loads(capsys.readouterr().out)["points"] == 8
